"""Vibration that is too high: against the machine's own baseline, or against a fixed limit."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct, structs

from edgediag.diagnosis.faults import Fault
from edgediag.diagnosis.findings import Confidence, Finding, Limit, Severity
from edgediag.diagnosis.levels import decibels
from edgediag.diagnosis.measurement import Figures, level_scale
from edgediag.machine.zones import CLASSES, ZONE_MEANINGS

RISE_LIMITS_DB = (8.0, 16.0)
"""A factor of 2.5, the usual mark of a significant change, and its square."""
ZONE_SEVERITIES: dict[str | None, Severity] = {"C": Severity.ADVANCED, "D": Severity.SEVERE}
_DEADBAND_SHARE = 3 / 8
ANY_CLASS_MM_S = CLASSES["large-flexible"].limits_mm_s[1]
"""Zone C for the most lenient class of ISO 20816-3."""
PLAIN_DB = 3.5
"""The least change that is worth a suspicion, however steady the machine is."""


class Limits(Struct, frozen=True, kw_only=True):
    """Each is the value that gives a warning, and the one that gives an alarm."""

    rise_db: tuple[float, float] = RISE_LIMITS_DB
    rms: tuple[float, float] | None = None
    """In g, mm/s or V where the unit converts to one of these."""
    velocity_mm_s: tuple[float, float] | None = None
    """They take the place of zones C and D."""

    def lowered(self) -> "Limits":
        """By the deadband, so that a rise which hovers at its limit does not come and go."""
        warning_db, alarm_db = self.rise_db
        deadband_db = _DEADBAND_SHARE * warning_db
        return structs.replace(self, rise_db=(warning_db - deadband_db, alarm_db - deadband_db))


class Rise(Struct, frozen=True, kw_only=True):
    """How one axis has changed since its baseline, in dB."""

    excesses_db: Mapping[str, float]
    """How far each level stands over its normal range, less what a change of speed explains."""
    rises_db: Mapping[str, float]
    """The true ratio of each to its usual value."""
    plain_db: Mapping[str, float]
    """The excesses that lie far beyond the machine's own scatter, however small they are."""
    overall_db: float
    is_broad: bool
    """Whether the noise has risen markedly, and not only some lines."""
    lines_db: Mapping[str, float]
    """Like `excesses_db`, for the lines of an examination that rose by themselves."""
    doubt_db: float
    """What each excess allows for a speed that is only in doubt."""
    like_for_like: bool
    """False at a speed or a sample rate that was not learned."""
    from_sound: bool
    """Whether the baseline is of the sound machine, and so shows that little has changed."""

    @property
    def level(self) -> str:
        """The one with the largest excess."""
        return max(self.excesses_db, key=self.excesses_db.__getitem__)

    @property
    def excess_db(self) -> float:
        """That excess."""
        return max(self.excesses_db.values())


def severity_by(value: float | None, limits: tuple[float, float] | None) -> Severity | None:
    """`advanced` from a warning's limit, and `severe` from an alarm's."""
    passed = sum(value >= each for each in limits) if limits and value else 0
    return (None, Severity.ADVANCED, Severity.SEVERE)[passed]


def times(rise_db: float) -> str:
    """Such as `5.6 times`."""
    return f"{10 ** (rise_db / 20):.1f} times"


def level_findings(
    figures: Sequence[Figures], rises: Mapping[str, Rise], limits: Limits
) -> Iterator[Finding]:
    """For each axis that has risen, or whose RMS is over its limit."""
    for channel, rise in sorted(rises.items(), key=lambda each: -each[1].excess_db):
        if severity := severity_by(rise.excess_db, limits.rise_db):
            rise_db, text = rise.rises_db[rise.level], f"The RMS is {times(rise.overall_db)}"
            own = f", and the {rise.level} {times(rise_db)}" * (rise_db >= rise.overall_db + 1)
            yield vibration(Limit.LEVEL, channel, severity, f"{text} the baseline{own}.", rise_db)
    for each in figures:
        rms = (each.rms or 0) * level_scale(each.unit)
        if severity := severity_by(rms, limits.rms):
            text = f"The RMS is {each.rms:.3g} {each.unit or ''}".strip() + ", over its limit."
            yield vibration(Limit.LEVEL, each.channel, severity, text, None)


def velocity_findings(figures: Sequence[Figures], limits: Limits) -> Iterator[Finding]:
    """The fastest axis first. A velocity that passes no limit may still be suspected."""
    for each in sorted(figures, key=lambda each: each.velocity_mm_s or 0, reverse=True):
        mm_s, zoned = each.velocity_mm_s or 0, ZONE_SEVERITIES.get(each.zone)
        severity = severity_by(mm_s, limits.velocity_mm_s) if limits.velocity_mm_s else zoned
        if each.zone and zoned:
            where = f"in zone {each.zone}: {ZONE_MEANINGS[each.zone]}"
        elif severity:
            where = "over its limit"
        elif each.zone is None and mm_s > ANY_CLASS_MM_S:
            where = "zone C or D even for a large machine. Give this one's class or limits"
        else:
            continue
        text = f"The velocity is {mm_s:.3g} mm/s, {where}."
        yield vibration(Limit.VELOCITY, each.channel, severity, text, decibels(mm_s**2))


def vibration(
    limit: Limit, channel: str, severity: Severity | None, text: str, measure_db: float | None
) -> Finding:
    """Without a severity it has passed no limit, and is only suspected."""
    return Finding(
        fault=Fault.VIBRATION,
        cause=limit,
        channel=channel,
        confidence=Confidence.CONFIRMED if severity else Confidence.SUSPECTED,
        severity=severity,
        evidence=(text,),
        measure_db=None if measure_db is None else round(measure_db, 2),
    )
