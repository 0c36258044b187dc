"""What goes into a monitor, and what comes out."""

from dataclasses import dataclass

from edgediag.arrays import Float32Array
from edgediag.diagnosis.baseline import LEARNING_READINGS
from edgediag.diagnosis.facts import MachineFacts
from edgediag.diagnosis.levels import Levels
from edgediag.diagnosis.speed import VariableSpeed
from edgediag.diagnosis.velocity import Velocity
from edgediag.errors import UsageError

MIN_LEARNING_READINGS, MAX_LEARNING_READINGS = 5, 10_000


@dataclass(frozen=True, kw_only=True)
class MonitorSettings:
    """What the user says about one measuring point."""

    facts: MachineFacts = MachineFacts()  # noqa: RUF009 (frozen)
    speed: VariableSpeed | None = None
    learning_readings: int = LEARNING_READINGS
    own_model: bool = False
    """Whether the network was trained on this very machine, and so may raise a warning."""
    assume_running: bool = False
    """For a machine whose vibration cannot be told from a sensor's noise by its shape."""

    def __post_init__(self) -> None:
        if self.speed and self.facts.rpm is not None:
            raise UsageError("--rpm is for one fixed speed. Leave it out where the speed varies.")
        if self.facts.orders and not (self.speed or self.facts.rpm):
            raise UsageError("A bearing needs a speed: give --rpm, --rpm-range or --speed-channel.")
        if not MIN_LEARNING_READINGS <= self.learning_readings <= MAX_LEARNING_READINGS:
            raise UsageError(
                f"Cannot learn from {self.learning_readings} readings. Give --learn from "
                f"{MIN_LEARNING_READINGS} to {MAX_LEARNING_READINGS:,}."
            )


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Reading:
    """One second of a stream, one burst or one snapshot, of one channel."""

    samples: Float32Array
    rate_hz: float
    start_s: float = 0.0
    unit: str | None = None
    speed: Float32Array | None = None
    """The speed channel over the same time."""
    joined: bool = False
    """Whether it follows the reading before without a break."""
    alone: bool = False
    """Whether it is all there is of its stretch."""
    rate_trusted: bool = True

    @property
    def end_s(self) -> float:
        """In seconds of signal."""
        return self.start_s + len(self.samples) / self.rate_hz


@dataclass(frozen=True, slots=True)
class Status:
    """The state of a measuring point, with its cause as a code and in words."""

    state: str
    cause: str
    message: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class Figures:
    """What was measured on one reading. None where it could not be."""

    levels: Levels | None = None
    velocity: Velocity = Velocity()  # noqa: RUF009 (frozen)
    rpm: float | None = None
    rise_db: float | None = None
    """The largest rise of any level over the baseline."""
