"""Every point's baseline and alarm, across restarts, edits of the config and damaged files."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count

import msgspec
from msgspec import Struct

from edgediag.diagnosis.measurement import Figures
from edgediag.errors import DataError
from edgediag.monitoring.earlier_formats import dated
from edgediag.monitoring.memory import Memory, parse_memory
from edgediag.service.config import PointSection, source_identity
from edgediag.service.event_log import EventLog, tidy
from edgediag.service.records import UNREADABLE, Repair
from edgediag.signal.segments import Axis
from edgediag.signal.units import symbol_of

RECORD_VERSION = 2
LOST = (
    "What was stored is lost, wholly or in part, so an alarm may be missing and damage may have "
    "been learned as normal. Check the machine, then run `edgediag reset`, and have it "
    "relearn if it needed a repair."
)
_URGENCIES = ("alarm", "warning", None)
_ANY_RECORDING = "a recording"
"""All that version 1 kept of a `file`."""


@dataclass(kw_only=True)
class PointMemory:
    """A monitor changes `memory` in place. Whoever replaces it must start a new monitor."""

    memory: Memory = field(default_factory=Memory)
    source: str = ""
    """With `channels`, it tells whose this is after a point is renamed."""
    channels: tuple[str, ...] = ()
    unreadable: str | None = None
    """What is left of a record that was lost or is in doubt. It withholds `ok` until a reset."""
    block: int | None = None
    ailing: tuple[Figures, ...] = ()
    """The loudest reading of the latest warning or alarm."""
    repair: Repair | None = None

    @property
    def standing(self) -> str | None:
        """`warning` or `alarm` while one stands."""
        return self.memory.alarms.standing.state if self.memory.alarms.standing else None

    @property
    def is_lost(self) -> bool:
        """Whether an alarm may have stood that is no longer known."""
        return self.unreadable is not None


class _Record(Struct, kw_only=True):
    """A point's entry in the ledger."""

    version: int = RECORD_VERSION
    source: str
    channels: tuple[str, ...]
    unreadable: str | None
    memory: msgspec.Raw
    block: int | None = None
    ailing: tuple[Figures, ...] = ()
    repair: Repair | None = None


class _Versioned(Struct):
    version: int = 1


class _Sensing1(Struct):
    source: str
    channel: str
    unit: str | None
    sensitivity: float | None
    rate_hz: float | None


class _Record1(Struct):
    memory: str
    sensing: _Sensing1 | None = None
    acknowledged: bool = False


class Memories:
    """Those of the config's points, and of points that have left it."""

    def __init__(self, points: Sequence[PointSection], log: EventLog) -> None:
        self._log, self._store = log, log.store
        self._all = {name: self._read(name) for name in self._store.records}
        # Before a rename is followed, and then for the points that have no record.
        self._doubt(self._all)
        self.watch(points)
        self._doubt(each.name for each in points)

    def watch(self, points: Sequence[PointSection]) -> None:
        """Take these as the config's points."""
        self._watched = {point.name for point in points}
        self._follow_renames(points)
        for point in points:
            own = self._all.setdefault(point.name, PointMemory())
            own.source, own.channels = tidy(point.source), point.channels
            own.block = own.block or self._free_block()
        self.save(*self._all)

    def __getitem__(self, name: str) -> PointMemory:
        return self._all[name]

    def __contains__(self, name: str) -> bool:
        return name in self._all

    def save(self, *names: str) -> None:
        """Have these points' records written, or with no name all that are watched.

        A point whose record has changed is shown as it was until that is on the disk.
        """
        for name in names or self._watched:
            own = self._all[name]
            record = _Record(
                source=own.source,
                channels=own.channels,
                unreadable=own.unreadable,
                memory=msgspec.Raw(own.memory.to_json()),
                block=own.block,
                ailing=own.ailing,
                repair=own.repair,
            )
            self._store.remember(name, msgspec.json.encode(record).decode())

    def troubles(self) -> dict[str, str | None]:
        """What only a person can put right, by subject."""
        lost = ", ".join(repr(name) for name, own in self._all.items() if own.is_lost)
        removed = ", ".join(
            f"{name!r} ({standing.state}, {standing.cause})"
            for name, own in self._all.items()
            if name not in self._watched and (standing := own.memory.alarms.standing)
        )
        return {
            "baseline": f"{LOST} This concerns {lost}." if lost else None,
            "removed_point": (
                "A warning or alarm stands on a point that is no longer in the config. Put the "
                f"point back, or run `edgediag reset` with its name: {removed}."
                if removed
                else None
            ),
        }

    def is_watched(self, name: str) -> bool:
        """Whether the config has the point."""
        return name in self._watched

    def forget(self, name: str) -> None:
        """Drop the record of a point that has left the config."""
        del self._all[name]
        self._store.remember(name, None)

    def _free_block(self) -> int:
        """A point that has left the config keeps its own until it is reset, and so forgotten."""
        taken = {each.block for each in self._all.values()}
        return next(each for each in count(1) if each not in taken)

    def _read(self, name: str) -> PointMemory:
        stored = self._store.records[name]
        with suppress(msgspec.DecodeError, DataError):
            return self._parse(name, stored)
        self._log.add("reset", LOST, point=name, cause=UNREADABLE)
        return PointMemory(unreadable=stored)

    def _doubt(self, names: Iterable[str]) -> None:
        """Withhold `ok` from those of which the store may have lost an alarm."""
        for name in names:
            if self._store.may_have_lost(name) and not self._all[name].is_lost:
                self._all[name].unreadable = ""
                self._log.add("reset", LOST, point=name, cause=UNREADABLE)
                self.save(name)

    def _parse(self, name: str, stored: str) -> PointMemory:
        version = msgspec.json.decode(stored, type=_Versioned).version
        if version == 1:
            return self._from_version_1(name, msgspec.json.decode(stored, type=_Record1))
        if version != RECORD_VERSION:
            raise DataError(f"The record has version {version}.")
        record = msgspec.json.decode(stored, type=_Record)
        return PointMemory(
            memory=parse_memory(bytes(record.memory)),
            source=record.source,
            channels=record.channels,
            unreadable=record.unreadable,
            block=record.block,
            ailing=record.ailing,
            repair=record.repair,
        )

    def _from_version_1(self, name: str, record: _Record1) -> PointMemory:
        was, stored = record.sensing, record.memory.encode()
        if was is None:
            return PointMemory(memory=parse_memory(stored))
        axis = Axis(was.channel, symbol_of(was.unit) or was.unit, None, was.sensitivity)
        memory = parse_memory(stored, axis, was.rate_hz)
        if standing := memory.alarms.standing:
            raised = self._standing_since(name, "warning", "alarm")
            since = self._standing_since(name, standing.state)
            memory.alarms = dated(memory.alarms, raised, since, acknowledged=record.acknowledged)
        return PointMemory(memory=memory, source=was.source)

    def _standing_since(self, name: str, *standing: str | None) -> float:
        """The time of the first of the point's latest events in which one of these stood."""
        ours = "point = ?1 AND (kind = 'state' OR cause = 'command')"
        others = f"{ours} AND coalesce(standing, '') NOT IN (?2, ?3)"
        last_other = f"SELECT coalesce(max(sequence), 0) FROM events WHERE {others}"
        clause = f"{ours} AND sequence > ({last_other}) ORDER BY sequence LIMIT 1"
        with suppress(OSError, DataError):
            for event in self._store.database.events(clause, name, standing[0], standing[-1]):
                return event.time
        return self._log.clock.wall()

    def _follow_renames(self, points: Sequence[PointSection]) -> None:
        """A record whose name has left the config goes to the one new point on its sensor."""
        left = [name for name in self._all if name not in self._watched]
        # Of several that one sensor has had, an alarm must not be the one that is left behind.
        for name in sorted(left, key=lambda each: _URGENCIES.index(self._all[each].standing)):
            heirs = [point for point in points if self._may_inherit(point, self._all[name])]
            if len(heirs) != 1:
                continue
            own = self._all[heirs[0].name] = self._all.pop(name)
            self._store.remember(name, None)
            self._log.add(
                "renamed",
                f"It was named {name!r}, and keeps that point's baseline and any alarm.",
                point=heirs[0].name,
                standing=own.standing,
            )

    def _may_inherit(self, point: PointSection, stored: PointMemory) -> bool:
        own = self._all.get(point.name)
        # One that has measured nothing may have been started once with a mistyped port.
        is_new = not own or (own.memory == Memory() and not own.is_lost and stored.standing)
        return bool(is_new) and _is_on_sensor(point, stored)


def _is_on_sensor(point: PointSection, stored: PointMemory) -> bool:
    if stored.source == _ANY_RECORDING:
        return point.file is not None
    shared = set(point.channels) & set(stored.channels) or not (point.channels and stored.channels)
    return bool(shared) and source_identity(point.source) == source_identity(stored.source)
