"""What one reading shows, and when one of its lines is too high. Every finder starts here."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from edgediag.diagnosis.examination import RATIO_PREFIX, Examination
from edgediag.diagnosis.faults import Fault
from edgediag.diagnosis.findings import Confidence, Finding, Severity, severity_rank
from edgediag.diagnosis.levels import decibels
from edgediag.diagnosis.limits import (
    ANY_CLASS_MM_S,
    PLAIN_DB,
    ZONE_SEVERITIES,
    Limits,
    Rise,
    severity_by,
    times,
)
from edgediag.diagnosis.measurement import Figures
from edgediag.diagnosis.symptoms import Symptom, Symptoms
from edgediag.machine.description import Machine

# The shares of a velocity in zone C or D at which a line is too high, and is graded by that zone.
_ZONE_SHARE, _MAIN_SHARE = 0.4, 0.6
# A line that stands lower over the noise comes and goes by several dB.
_STEADY_SIGMAS = 10.0
_SMOOTH_KURTOSIS = 4.0


class High(Struct, frozen=True):
    """A symptom that is too high on one axis."""

    channel: str
    symptom: Symptom
    why: str
    """As a clause."""
    severity: Severity | None
    """None where it has passed no limit, and so is only suspected."""

    def finding(self, fault: Fault, part: str | None, subject: str) -> Finding:
        """`subject` names the lines in a sentence."""
        return Finding(
            fault=fault,
            part=part,
            channel=self.channel,
            confidence=Confidence.CONFIRMED if self.severity else Confidence.SUSPECTED,
            severity=self.severity,
            evidence=(f"{subject} {self.why}.",),
            lines=self.symptom.lines,
            measure_db=decibels(self.symptom.velocity**2),
        )


class Signs(Struct, frozen=True, kw_only=True):
    """Of the working axes."""

    machine: Machine
    examination: Examination | None
    figures: Sequence[Figures]
    levels_db: Mapping[str, Mapping[str, float]]
    rises: Mapping[str, Rise]
    """Of the axes that have a baseline."""
    limits: Limits
    fixed_hz: Sequence[float] = ()
    """The rates of series that the machine has also had at another speed."""

    @property
    def symptoms(self) -> Symptoms:
        """Empty without an examination and a speed."""
        return self.examination.symptoms if self.examination else {}

    def size(self, channel: str, name: str) -> float:
        """A symptom's velocity, or 0."""
        symptom = self.symptoms[channel].get(name)
        return symptom.velocity if symptom else 0.0

    def high(self, name: str, fewest: int = 1) -> list[High]:
        """The axes on which a symptom of so many lines is too high, the tallest first."""
        found = [
            max(ways, key=lambda each: severity_rank(each.severity))
            for channel, own in self.symptoms.items()
            if name in own
            and len(own[name].lines) >= fewest
            and (ways := [*self._grown(channel, own[name]), *self._shaking(channel, own[name])])
        ]
        return sorted(found, key=lambda each: each.symptom.velocity, reverse=True)

    def is_smooth(self, channel: str) -> bool:
        """Whether this reading has no impacts. An examination shows new ones only later."""
        own = (each.kurtosis or 0 for each in self.figures if each.channel == channel)
        return max(own, default=0) <= _SMOOTH_KURTOSIS

    def impacts_db(self, channel: str) -> float:
        """How far the envelope's tallest line, or a bearing's own, stand over the baseline's."""
        lines_db = rise.lines_db if (rise := self.rises.get(channel)) else {}
        return max(
            (db for name, db in lines_db.items() if name.startswith(RATIO_PREFIX)), default=0
        )

    def _grown(self, channel: str, symptom: Symptom) -> list[High]:
        rise, limits_db = self.rises.get(channel), self.limits.rise_db
        grown_db = rise.lines_db.get(symptom.name, 0) if rise else 0
        steady = any(each.sigmas >= _STEADY_SIGMAS for each in symptom.lines)
        least_db = min(PLAIN_DB, limits_db[0]) if steady else limits_db[0]
        if not (rise and rise.from_sound) or symptom.slight or grown_db < least_db:
            return []
        # However much a line has grown, it is no worse than what it does to the levels.
        severity = severity_by(min(grown_db, rise.excess_db), limits_db) or Severity.EARLY
        why = f"is {times(grown_db)} the top of its normal range"
        return [High(channel, symptom, why, severity if grown_db >= limits_db[0] else None)]

    def _shaking(self, channel: str, symptom: Symptom) -> list[High]:
        own = next((each for each in self.figures if each.channel == channel), None)
        rise, mm_s = self.rises.get(channel), own.velocity_mm_s if own else None
        if not (own and mm_s and symptom.velocity >= _ZONE_SHARE * mm_s):
            return []
        # What has only risen with everything else names no part.
        if rise and rise.from_sound and rise.is_broad and symptom.name not in rise.lines_db:
            return []
        start = f"makes {symptom.velocity:.2g} mm/s of a velocity"
        if severity := ZONE_SEVERITIES.get(own.zone):
            severity = severity if symptom.velocity >= _MAIN_SHARE * mm_s else Severity.ADVANCED
            return [High(channel, symptom, f"{start} in zone {own.zone}", severity)]
        beyond = own.zone is None and mm_s > ANY_CLASS_MM_S
        return [High(channel, symptom, f"{start} that is too high for any class", None)] * beyond
