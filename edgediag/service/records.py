"""What the service knows, as the outputs and the status page see it, and how they ask for it."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from msgspec import Struct
from msgspec.structs import asdict, replace

from edgediag.diagnosis.examination import Examination
from edgediag.diagnosis.findings import Confidence, Finding, Severity
from edgediag.diagnosis.limits import RISE_LIMITS_DB
from edgediag.diagnosis.measurement import Figures
from edgediag.monitoring.alarms import Alarm, Shelf

if TYPE_CHECKING:
    from edgediag.service.actions import Request

UNKNOWN = "unknown"
"""The state of a point while the service has stalled or stopped."""
UNREADABLE = "unreadable"
"""The cause that takes the place of `ok` after a point's stored memory was lost."""
NO_MODEL = "no_model"
"""The cause that takes the place of `ok` while a point's model cannot be loaded."""
LAG = "lag"
"""The cause that takes the place of `ok` while what is measured is long past."""
NO_FIGURES = Figures(channel="")
LEVELS = ("rms", "peak", "crest_factor", "kurtosis", "velocity_mm_s", "rpm", "rise_db")
"""The numbers among `Figures` that every output gives and the trend keeps."""


class LastRun(Struct, frozen=True, kw_only=True):
    """The latest reading of the running machine that had spectra. It outlasts a stop or outage."""

    time: float
    axes: tuple[Figures, ...]
    examination: Examination


class Repair(Struct, frozen=True, kw_only=True):
    """The latest reset of an alarm, with the loudest reading of that alarm."""

    time: float
    found: str | None
    before: tuple[Figures, ...]


class PointView(Struct, frozen=True, kw_only=True):
    """One measuring point now. Times are in seconds since 1970."""

    name: str
    machine: str | None = None
    """The name in its machine's description."""
    state: str
    cause: str
    message: str = ""
    since: float
    """When the state began. For a warning or an alarm, when that did."""
    standing: str | None = None
    """`warning` or `alarm` while one stands, also through a stop, a sensor fault or an outage."""
    standing_cause: str | None = None
    standing_since: float | None = None
    raised: float | None = None
    """When it first rose, to whichever grade."""
    acknowledged: bool = False
    alarms: tuple[Alarm, ...] = ()
    """Those that stand, and those that have returned to normal and wait to be acknowledged."""
    shelf: Shelf | None = None
    findings: tuple[Finding, ...] = ()
    measured: float | None = None
    """When the latest reading ended."""
    verdict: str = UNKNOWN
    cleared: bool = False
    """Whether the verdict is `healthy`, or a model's word for that."""
    leading: Figures = NO_FIGURES
    axes: tuple[Figures, ...] = ()
    """Empty while nothing is measured."""
    rise_limits_db: tuple[float, float] = RISE_LIMITS_DB
    samples: int = 0
    """Like the next two, counted since the service started."""
    lost_samples: int = 0
    gaps: int = 0
    lag_s: float = 0.0
    """How long the latest samples waited to be measured."""
    last_run: LastRun | None = None
    model: str | None = None
    """The name of the file that the user's network in use came from."""
    model_sha256: str | None = None
    repair: Repair | None = None
    block: int | None = None
    """Its own among the Modbus registers, from 1. It stays when other points come and go."""

    @property
    def unacknowledged(self) -> int:
        """How many of its alarms nobody has seen yet."""
        return sum(not each.acknowledged for each in self.alarms)

    def fields(self) -> dict[str, Any]:
        """As JSON shows it, with the leading axis's figures among its own."""
        fields, leading = asdict(self), self.leading
        del fields["leading"], fields["rise_limits_db"], fields["last_run"], fields["raised"]
        del fields["cleared"], fields["repair"]
        figures = {name: getattr(leading, name) for name in ("unit", *LEVELS, "zone")}
        return {**fields, "channel": leading.channel or None, **figures}

    def unwatched(self, cause: str) -> "PointView":
        """The point when it is not being monitored. A warning or alarm still stands."""
        return replace(
            self,
            state=UNKNOWN,
            cause=cause,
            message="The point is not being monitored.",
            since=self.measured or self.since,
            verdict=UNKNOWN,
            cleared=False,
            leading=Figures(channel=self.leading.channel, unit=self.leading.unit),
            axes=(),
        )


class Event(Struct, frozen=True, kw_only=True):
    """Something that happened. `sequence` orders events, since a board's clock may jump."""

    sequence: int
    time: float
    point: str | None
    """None where it concerns the whole service."""
    kind: str
    """docs/service.md lists them."""
    state: str | None = None
    cause: str = ""
    message: str = ""
    standing: str | None = None
    waveform: str | None = None
    """The WAV file saved around it, relative to the state folder."""
    findings: tuple[Finding, ...] = ()
    model: str | None = None
    """Like `model_sha256`, of the user's network that the point was using."""
    model_sha256: str | None = None
    by: str | None = None
    """Who acted."""
    note: str | None = None
    """What they had to say."""

    @property
    def is_raised(self) -> bool:
        """Whether it announces a warning or an alarm."""
        return self.standing is not None and self.state == self.standing


class Measure(Struct, frozen=True, kw_only=True):
    """How far one finding had come."""

    fault: str
    part: str | None = None
    cause: str = ""
    channel: str | None = None
    confidence: Confidence = Confidence.CONFIRMED
    severity: Severity | None = None
    measure_db: float | None = None
    """The finding's own measure, which grows with the fault."""

    @classmethod
    def of(cls, finding: Finding) -> "Measure":
        """What the history keeps of it."""
        kept: dict[str, Any] = {name: getattr(finding, name) for name in cls.__struct_fields__}
        kept["cause"] = finding.cause or ""
        return cls(**kept)

    @property
    def key(self) -> tuple[str, str | None, str]:
        """Two with the same key are of one finding."""
        return self.fault, self.part, self.cause


class TrendRow(Struct, frozen=True, kw_only=True):
    """About a minute of one point."""

    sequence: int = 0
    point: str = ""
    time: float
    state: str
    seconds: float | None = None
    """How much signal was measured in it."""
    leading: Figures = NO_FIGURES
    axes: tuple[Figures, ...] = ()
    findings: tuple[Measure, ...] = ()
    unwatched: tuple[float, float] | None = None
    """After thinning, the start and end of the longest break among the rows that it stands for."""


class Overview(Struct, frozen=True, kw_only=True):
    """The whole service at one moment."""

    site: str
    time: float
    points: tuple[PointView, ...]
    """In the order of the config."""
    troubles: dict[str, str] = {}
    """What is wrong with the service itself, such as `disk` or `mqtt`, and in words."""
    stalled: bool = False
    """Whether the monitoring has stopped moving, so that `points` is out of date."""

    def shown_points(self) -> list[PointView]:
        """What an output may say of them, so that nothing out of date passes for current."""
        return [point.unwatched("stalled") if self.stalled else point for point in self.points]


class Subscription(Protocol):
    """A topic that the service wants to hear, over the MQTT output's connection."""

    topic: str

    def hear(self, payload: bytes) -> None:
        """Take a message that was published just now."""

    def explain(self, trouble: str | None) -> None:
        """Note why nothing can be heard, or with None that the broker has agreed."""


class Hub(Protocol):
    """What an output may ask of the service. Any thread may call it, and no call raises."""

    site: str
    subscriptions: Sequence[Subscription]
    config_path: Path | None

    def carry_out(self, request: "Request") -> str:
        """Have the working loop do it, and give its answer. This alone raises, if it refuses."""

    def overview(self) -> Overview:
        """The latest, which is at most about a second old unless it is `stalled`."""

    def recent_events(
        self, limit: int, point: str | None = None, before: float = math.inf
    ) -> Sequence[Event]:
        """Newest first: of all points or of one, and numbered lower than `before`."""

    def waveform(self, sequence: int) -> Path | None:
        """The file that was saved with an event, if it is still kept."""

    def history(self, point: str, seconds: float) -> Iterator[TrendRow]:
        """Like `trend`, with every row. If the disk fails, it raises rather than end early."""

    def trend(self, point: str, seconds: float, most_rows: int) -> Sequence[TrendRow]:
        """The latest stretch of a point's history, oldest first, thinned to its worst rows."""

    def undelivered(self, output: str, limit: int) -> Sequence[Event]:
        """The oldest events that `output` has not confirmed, also from before a restart."""

    def confirm(self, output: str, sequence: int) -> None:
        """Every event up to `sequence` has arrived."""

    def report(self, subject: str, trouble: str | None) -> None:
        """Say what is wrong with `subject`, or with None that all is well. Repeats are ignored."""


class Output(Protocol):
    """Built from its section of the config and a `Hub`. It works on threads of its own."""

    def close(self) -> None:
        """Stop within a few seconds."""
