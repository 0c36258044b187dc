"""What the service knows, as the outputs and the status page see it."""

from msgspec import Struct

STATES = ("learning", "ok", "warning", "alarm", "stopped", "sensor_fault", "offline")


class Envelope(Struct, frozen=True, kw_only=True):
    """An envelope spectrum, thinned to a few hundred values. Value `i` lies at `i * step_hz`."""

    time: float
    step_hz: float
    depths: tuple[float, ...]
    """Modulation, as a share of the mean envelope."""
    faults_hz: dict[str, float] = {}
    """Where each fault would show, if speed and bearing are known."""


class PointView(Struct, frozen=True, kw_only=True):
    """One measuring point now. A figure is None where it is unknown, as when it is offline."""

    name: str
    state: str
    cause: str
    message: str = ""
    standing: str | None = None
    """`warning` or `alarm` while one stands, also through a stop, a sensor fault or an outage."""
    standing_cause: str | None = None
    acknowledged: bool = False
    since: float
    """When the state began. Like every time here, in seconds since 1970."""
    measured: float | None = None
    """When the latest reading ended."""
    verdict: str = "unknown"
    unit: str | None = None
    rms: float | None = None
    peak: float | None = None
    crest_factor: float | None = None
    kurtosis: float | None = None
    velocity_mm_s: float | None = None
    zone: str | None = None
    rpm: float | None = None
    rise_db: float | None = None
    samples: int = 0
    """Like the next two, counted since the service started."""
    lost_samples: int = 0
    gaps: int = 0
    envelope: Envelope | None = None


class Event(Struct, frozen=True, kw_only=True):
    """Something that happened. `sequence` orders events, since a board's clock may jump."""

    sequence: int
    time: float
    point: str | None
    """None where it concerns the whole service."""
    kind: str
    """`state`, `acknowledged`, `reset`, `started`, `trouble` or `recovered`."""
    state: str | None = None
    cause: str = ""
    message: str = ""
    standing: str | None = None
    waveform: str | None = None
    """The WAV file saved around it, relative to the state folder."""


class TrendRow(Struct, frozen=True, kw_only=True):
    """About a minute of one point."""

    time: float
    state: str
    rms: float | None = None
    peak: float | None = None
    kurtosis: float | None = None
    velocity_mm_s: float | None = None
    rpm: float | None = None
    rise_db: float | None = None


class Overview(Struct, frozen=True, kw_only=True):
    """The whole service at one moment."""

    site: str
    time: float
    points: tuple[PointView, ...]
    """In the order of the config."""
    troubles: dict[str, str] = {}
    """What is wrong with the service itself (`disk`, `mqtt`, `clock`), and in words."""
    stalled: bool = False
    """Whether the monitoring has stopped moving, so that `points` is out of date."""
