"""A fault with its part, axis, confidence, severity and evidence."""

from collections.abc import Iterable
from enum import StrEnum, auto

from msgspec import Struct, structs

from edgediag.diagnosis.faults import BEARING_FAULTS, FAULTS, INSPECT, Fault
from edgediag.durations import duration


class Limit(StrEnum):
    """What is too high in a finding of `vibration`."""

    VELOCITY = auto()
    LEVEL = auto()
    IMPACTS = auto()


SENSOR_FAULT = "sensor_fault"
"""The fault of a finding that is about an axis, and not about the machine."""


class Confidence(StrEnum):
    """In rising order. Only a confirmed finding is a verdict or raises a warning."""

    SUSPECTED = auto()
    CONFIRMED = auto()


class Severity(StrEnum):
    """In rising order."""

    EARLY = auto()
    ADVANCED = auto()
    SEVERE = auto()


SEVERITIES = (None, *Severity)
"""In rising order. None is not known."""
Key = tuple[str, str | None]

_AT_ONCE_S = 600
_URGENCIES = {
    Severity.EARLY: " at the next planned stop, and measure every week until then.",
    Severity.ADVANCED: " within the next weeks, and measure every day until then.",
    Severity.SEVERE: " now: stop the machine as soon as that is safe.",
    None: ". One recording cannot tell how soon: measure again within days, and compare.",
}


class Line(Struct, frozen=True):
    """A peak where a fault would put one."""

    frequency_hz: float
    depth: float
    """In an envelope spectrum the modulation, as a share of the mean; otherwise the amplitude."""
    sigmas: float
    harmonic: int
    sideband: int = 0
    """-1 or 1 for the line below or above a harmonic."""


class Finding(Struct, frozen=True, kw_only=True):
    """It is stored with an alarm, so a new field needs a default."""

    fault: str
    part: str | None = None
    """Its name in the machine's description."""
    channel: str | None = None
    """The axis that shows it best."""
    confidence: Confidence = Confidence.CONFIRMED
    severity: Severity | None = None
    evidence: tuple[str, ...] = ()
    lines: tuple[Line, ...] = ()
    probability: float | None = None
    from_model: bool = False
    """Whether only the user's network says so."""
    cause: str | None = None
    """The `Limit` that a vibration passes, or the kind of a sensor fault."""
    measure_db: float | None = None
    """Its own size, on a scale that stays the same from one reading to the next."""
    act_within_s: float | None = None
    """While it stands: a cautious time in which to act, from how fast it has grown."""
    measure_again_s: float | None = None
    """In its place, while there is too little history for that."""

    @property
    def key(self) -> Key:
        """Two findings with the same key are one fault."""
        return self.fault if self.fault == SENSOR_FAULT else self.code, self.part

    @property
    def code(self) -> str:
        """What it is called as the cause of a state."""
        return self.cause or self.fault

    @property
    def named(self) -> bool:
        """Whether it says what is wrong, and not only that something is."""
        return self.fault != Fault.VIBRATION

    @property
    def confirmed(self) -> bool:
        """As opposed to suspected."""
        return self.confidence is Confidence.CONFIRMED

    @property
    def words(self) -> str:
        """Such as `outer race damage`."""
        return words_of(self.fault)

    @property
    def action(self) -> str:
        """What to do, and how soon."""
        if not self.confirmed:
            return "Measure again within a week, and compare."
        remedy = FAULTS[self.fault].remedy if self.fault in FAULTS else INSPECT
        if (within_s := self.act_within_s) is not None:
            soon = f" within {duration(within_s)} of running, to judge by how fast it has grown."
            return remedy + (_URGENCIES[Severity.SEVERE] if within_s < _AT_ONCE_S else soon)
        if self.measure_again_s and self.severity is not Severity.SEVERE:
            again = duration(self.measure_again_s)
            return f"{remedy}. How fast it grows is not yet known: look again in {again}."
        return remedy + _URGENCIES[self.severity]


def words_of(fault: str) -> str:
    """A class of a user's model keeps its own name."""
    return (
        FAULTS[fault].words
        if fault in FAULTS
        else {SENSOR_FAULT: "a sensor fault"}.get(fault, fault)
    )


def severity_rank(severity: Severity | None) -> int:
    """0 where it is not known."""
    return SEVERITIES.index(severity)


def soonest_s(findings: Iterable[Finding]) -> float | None:
    """The shortest time to act, if any has one."""
    return min((e.act_within_s for e in findings if e.act_within_s is not None), default=None)


def ranked(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """The most serious first, each fault once. Among equals the earlier one leads."""
    if len(findings := tuple(findings)) < 2:
        return findings
    kept: dict[Key, Finding] = {}
    for finding in sorted(findings, key=_seriousness, reverse=True):
        kept.setdefault((finding.fault, finding.part), finding)
    for key, vague in list(kept.items()):
        if placed := next((each for each in kept.values() if _places(each, vague)), None):
            severity = max(placed.severity, vague.severity, key=severity_rank)
            kept[placed.fault, placed.part] = structs.replace(placed, severity=severity)
            del kept[key]
    named = [severity_rank(e.severity) for e in kept.values() if e.confirmed and e.named]
    # High vibration is news only where it is worse than every fault that could explain it.
    news = (e for e in kept.values() if e.named or severity_rank(e.severity) > max([-1, *named]))
    return tuple(sorted(news, key=_seriousness, reverse=True))


def is_same_fault(one: Finding, other: Finding) -> bool:
    """Whether two findings of different keys differ only in how well they place the fault."""
    return _places(one, other) or _places(other, one)


def _seriousness(finding: Finding) -> tuple[bool, bool, bool, int]:
    severe = finding.severity is Severity.SEVERE
    return finding.confirmed, severe, finding.named, severity_rank(finding.severity)


def _places(finding: Finding, vague: Finding) -> bool:
    """Whether it is the same fault as `vague`, at least as sure, and says where it is."""
    if vague.confirmed and not finding.confirmed:
        return False
    if vague.fault == Fault.BEARING:
        return finding.fault in BEARING_FAULTS and finding.fault != Fault.BEARING
    return finding.fault == vague.fault and vague.part is None and finding.part is not None
