"""Warning and alarm, with persistence on the way up and hysteresis on the way down."""

from dataclasses import dataclass
from enum import IntEnum

from msgspec import Struct

from edgediag.diagnosis.baseline import Comparison
from edgediag.diagnosis.combs import LINE_SIGMAS
from edgediag.diagnosis.evidence import Evidence

SIGNIFICANT_DB = 8.0
"""A factor of 2.5, the usual mark of a significant change. Twice as many dB is an alarm."""
HYSTERESIS_DB = 3.0
RAISING_VOTES, RAISING_READINGS = 4, 5
CLEARING_READINGS = 10


class Severity(IntEnum):
    """In rising order."""

    OK = 0
    WARNING = 1
    ALARM = 2


@dataclass(frozen=True, slots=True, kw_only=True)
class Signs:
    """What one reading of the running machine holds against it."""

    comparison: Comparison | None = None
    fault: str | None = None
    """Named by the envelope, or by a network that was trained for this machine."""
    hint: str | None = None
    """Named by the built-in network. It may name the cause, but raises nothing."""
    faint: str | None = None
    """Named by the envelope, however weakly. It keeps a warning of that name from clearing."""
    zone: str | None = None
    may_lower: bool = True
    """False where the reading can understate the vibration, as when it is clipped."""

    def severity(self, margin_db: float = 0) -> Severity:
        """What this reading alone calls for, with the thresholds lowered by `margin_db`."""
        level_db = rhythm_db = 0.0
        if self.comparison:
            level_db = self.comparison.level_db + margin_db
            rhythm_db = self.comparison.rhythm_db + margin_db
        louder = level_db >= SIGNIFICANT_DB
        impacts = self.fault is not None or rhythm_db >= SIGNIFICANT_DB
        if self.zone == "D" or level_db >= 2 * SIGNIFICANT_DB or (louder and impacts):
            return Severity.ALARM
        return Severity.WARNING if louder or impacts or self.zone == "C" else Severity.OK

    def reason(self) -> tuple[str, str]:
        """The kind of sign that counts most, and all of them in words."""
        found, rise = {}, self.comparison
        if self.zone in ("C", "D"):
            found["velocity"] = f"The velocity is in zone {self.zone}."
        if rise and rise.level_db >= SIGNIFICANT_DB:
            times = 10 ** (rise.level_db / 20)
            found["level"] = f"Vibration ({rise.level}) is {times:.1f} times the baseline."
        if rise and rise.rhythm_db >= SIGNIFICANT_DB:
            found["impacts"] = "There are regular impacts that the baseline did not have."
        return next(iter(found), "level"), " ".join(found.values())


def is_telling(evidence: Evidence, comparison: Comparison | None) -> bool:
    """Whether lines are strong by any machine's standard, or new on this one."""
    before = comparison.line_sigmas if comparison else None
    return evidence.strong or (before is not None and evidence.strength >= before + LINE_SIGMAS)


class Alarm(Struct, kw_only=True):
    """Plain data. Only readings of the running machine move it, so it outlasts a stop."""

    severity: Severity = Severity.OK
    cause: str = ""
    message: str = ""
    named: bool = False
    """Whether `cause` is a fault's class."""
    votes: list[Severity] = []
    names: list[str | None] = []
    calm: list[Severity] = []
    """The unbroken run of readings that were clearly below `severity`."""

    def take(self, signs: Signs) -> None:
        """Count one reading."""
        before = self.severity
        self.votes = [*self.votes, signs.severity()][-RAISING_READINGS:]
        self.names = [*self.names, signs.fault or signs.hint][-RAISING_READINGS:]
        held = signs.severity(HYSTERESIS_DB)
        if signs.faint == self.cause:
            held = max(held, Severity.WARNING)
        if held >= self.severity:
            self.calm = []
        elif signs.may_lower:
            self.calm.append(held)
        if len(self.calm) >= CLEARING_READINGS:
            self.severity, self.calm = max(self.calm), []
        if len(self.votes) >= RAISING_VOTES:
            self.severity = max(self.severity, sorted(self.votes)[-RAISING_VOTES])
        self._explain(signs, before)

    def _explain(self, signs: Signs, before: Severity) -> None:
        if self.severity == Severity.OK:
            self.cause, self.message, self.named = "", "", False
            return
        kind, words = signs.reason()
        name = self.names[-1]
        # A first name comes with the warning. Only one that persists replaces it, and it stays
        # when spreading damage smears its lines.
        if name and (self.names.count(name) >= RAISING_VOTES or (signs.fault and not self.cause)):
            self.cause, self.named = name, True
        elif not self.named and (self.severity > before or not self.cause):
            self.cause = kind
        if self.named:
            words = f"The signs are those of {self.cause.replace('_', ' ')} damage. {words}"
        self.message = words.strip() or self.message
