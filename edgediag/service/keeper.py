"""What one point remembers across restarts, and when that no longer applies."""

from copy import copy

import msgspec
from msgspec import Struct

from edgediag.diagnosis.baseline import BAND_RATIO
from edgediag.diagnosis.memory import Memory, parse_memory
from edgediag.errors import DataError
from edgediag.service.journal import Journal

# A rate that is measured differs a little from one start to the next.
_SAME_RATE_RATIO = 1.05


class Sensing(Struct, frozen=True, kw_only=True):
    """What a baseline's levels depend on, besides the machine's health."""

    source: str
    channel: str
    unit: str | None
    sensitivity: float | None
    rate_hz: float | None
    """None where it is in doubt."""
    rpm: float | None

    def changes_from(self, old: "Sensing") -> list[str]:
        """In words, each difference that makes the old baseline invalid."""
        ratios = {"rate_hz": _SAME_RATE_RATIO, "rpm": BAND_RATIO}
        changes = []
        for name in self.__struct_fields__:
            was, now = getattr(old, name), getattr(self, name)
            if name in ratios and not (was and now and max(was / now, now / was) > ratios[name]):
                continue
            if was != now:
                changes.append(
                    f"{name.removesuffix('_hz')} from {was or 'none'} to {now or 'none'}"
                )
        return changes


class _Record(Struct, kw_only=True):
    """A row of the table `points`."""

    memory: str = Memory().to_json().decode()
    sensing: Sensing | None = None
    acknowledged: bool = False
    former_memory: str | None = None
    """The last that was put away, which comes back if its sensing does."""
    former_sensing: Sensing | None = None


class Keeper:
    """A monitor changes `memory` in place. Whoever replaces it must start a new monitor."""

    def __init__(self, name: str, journal: Journal) -> None:
        self._name, self._journal = name, journal
        self._record, self.memory = _Record(), Memory()
        stored = journal.ledger.records.get(name)
        try:
            self._record = msgspec.json.decode(stored or "{}", type=_Record)
            self.memory = parse_memory(self._record.memory.encode())
        except (msgspec.DecodeError, DataError):
            self._record = _Record(former_memory=stored)
            message = "The stored baseline is damaged or of a later format. Learning a new one."
            journal.announce("reset", message, point=name, cause="unreadable")
        self.announced = copy(self.memory.alarm)
        """The alarm as the last event told of it."""

    @property
    def acknowledged(self) -> bool:
        """Whether someone has seen the standing warning or alarm."""
        return self._record.acknowledged

    @property
    def standing(self) -> str | None:
        """`warning` or `alarm` while one stands."""
        severity = self.memory.alarm.severity
        return severity.name.lower() if severity else None

    def save(self) -> None:
        """Hand the record to the ledger. An alarm stays in it until its end is announced."""
        alarm = max(self.memory.alarm, self.announced, key=lambda each: each.severity)
        self._record.memory = Memory(baseline=self.memory.baseline, alarm=alarm).to_json().decode()
        self._journal.ledger.records[self._name] = msgspec.json.encode(self._record).decode()

    def note_announcement(self) -> None:
        """The alarm as it is now is about to be announced."""
        severity = self.memory.alarm.severity
        if not severity or severity > self.announced.severity:
            self._record.acknowledged = False
        self.announced = copy(self.memory.alarm)
        self.save()

    def adapt(self, sensing: Sensing) -> str | None:
        """Put the baseline away if it does not fit `sensing`, and then say so. An alarm stays."""
        record = self._record
        old = record.sensing or sensing
        if not (changes := sensing.changes_from(old)):
            known = {"rate_hz": old.rate_hz or sensing.rate_hz, "rpm": old.rpm or sensing.rpm}
            record.sensing = msgspec.structs.replace(old, **known)
            return None
        memory, outcome = Memory(), "Learning a new baseline."
        former, former_sensing = record.former_memory, record.former_sensing
        if former and former_sensing and not sensing.changes_from(former_sensing):
            memory, outcome = parse_memory(former.encode()), "Its earlier baseline is back."
        if self.memory.baseline.learned(damaged=False) or memory.baseline.bands or not former:
            record.former_memory, record.former_sensing = self.memory.to_json().decode(), old
        memory.alarm = self.memory.alarm
        self.memory, record.sensing = memory, sensing
        self.save()
        return f"The signal changed: {'; '.join(changes)}. {outcome}"

    def acknowledge(self) -> str:
        """Mark the standing warning or alarm as seen. Returns what to tell the user."""
        if not self.announced.severity:
            return "No warning or alarm stands."
        standing = self.announced.severity.name.lower()
        if self._record.acknowledged:
            return f"The {standing} has already been acknowledged."
        self._record.acknowledged = True
        self.save()
        message = f"The {standing} is acknowledged. It stands until the vibration falls."
        self._journal.announce(
            "acknowledged",
            message,
            point=self._name,
            cause=self.announced.cause,
            standing=standing,
            durable=True,
        )
        return message

    def reset(self) -> str:
        """Forget the baseline and any alarm. Returns what to tell the user."""
        self._record, self.memory = _Record(sensing=self._record.sensing), Memory()
        self.note_announcement()
        message = "The baseline and any alarm are forgotten. A new baseline will be learned."
        self._journal.announce("reset", message, point=self._name, cause="command", durable=True)
        return message
