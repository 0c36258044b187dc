"""What is stored and what still waits to be, as one whole."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from msgspec.structs import astuple

from edgediag.errors import DataError
from edgediag.service.records import Event, TrendRow
from edgediag.service.store.database import TREND_COLUMNS, DamagedError, Database, insert
from edgediag.service.store.waveforms import saved_waveforms

MAX_WAITING_EVENTS, MAX_WAITING_TRENDS = 2000, 20_000
BATCH_EVENTS = 500
# Each commit books this many numbers ahead, so that none which was shown is used again after
# a kill.
_BOOKED = 2 * BATCH_EVENTS
_BOOKED_MARK, _OUTPUT_MARK = "booked", "delivered to "
_Row = TypeVar("_Row")


class Ledger:
    """One thread adds and commits. Any thread may read, and confirm deliveries."""

    def __init__(self, folder: Path) -> None:
        self.database = Database(folder)
        self.records: dict[str, str] = {}
        """What each point remembers. A change is stored with the next commit."""
        self.failure: str | None = None
        """Why the last commit failed, if it did."""
        self.damage: str | None = None
        """What was set aside, and why."""
        self.dropped = 0
        self.sequence = max((number for number, _ in saved_waveforms(folder)), default=0)
        """Of the newest event."""
        self.last_time = 0.0
        self._lock = threading.Lock()
        self._events: list[Event] = []
        self._trends: deque[tuple[int, str, TrendRow]] = deque(maxlen=MAX_WAITING_TRENDS)
        self._trend_sequence = 0
        self._stored: dict[str, str] = {}
        self._delivered: dict[str, int] = {}
        self._found_damaged: DamagedError | None = None
        try:
            self._load()
        except DamagedError as error:
            self._found_damaged = error
        self._start = self.sequence

    @property
    def is_due(self) -> bool:
        """Whether a commit should not wait for its time."""
        return bool(self._found_damaged) or len(self._events) >= BATCH_EVENTS

    @property
    def has_rows_waiting(self) -> bool:
        """Whether there is history that the database does not have yet."""
        return bool(self._events or self._trends)

    def add_event(self, event: Event, *, durable: bool) -> None:
        """Take the event that is numbered next. If `durable`, no reader sees it before the disk."""
        if not (durable and self.commit(event)):
            with self._lock:
                self._events.append(event)
                if len(self._events) > MAX_WAITING_EVENTS:
                    self._events.remove(min(self._events, key=lambda each: bool(each.standing)))
                    self.dropped += 1
        self.sequence = event.sequence

    def add_trend(self, point: str, row: TrendRow) -> None:
        """Take a row for the next commit."""
        with self._lock:
            self._trend_sequence += 1
            self.dropped += len(self._trends) == MAX_WAITING_TRENDS
            self._trends.append((self._trend_sequence, point, row))

    def commit(self, *events: Event, last: bool = False) -> bool:
        """Store all that waits, or leave it waiting and say why in `failure`."""
        try:
            if not self._found_damaged:
                try:
                    self._write(events, last)
                except DamagedError as error:
                    self._found_damaged = error
            if self._found_damaged:
                self._set_aside()
                self._write(events, last)
        except (OSError, DataError) as error:
            self.failure = getattr(error, "strerror", None) or str(error)
            return False
        self.failure = None
        return True

    def recent_events(self, limit: int) -> list[Event]:
        """Newest first."""
        with self._lock:
            waiting, bound = self._events[::-1], self._first_waiting()
        clause, more = "sequence < ? ORDER BY sequence DESC LIMIT ?", max(limit - len(waiting), 0)
        return (waiting + self._read(self.database.events, clause, bound, more))[: max(limit, 0)]

    def undelivered(self, output: str, limit: int) -> list[Event]:
        """Oldest first. An output that is new starts with this run, not with the whole past."""
        with self._lock:
            after, bound = self._delivered.setdefault(output, self._start), self._first_waiting()
            waiting = [event for event in self._events if event.sequence > after]
        clause, limit = "sequence > ? AND sequence < ? ORDER BY sequence LIMIT ?", max(limit, 0)
        if after + 1 >= bound:
            return waiting[:limit]
        with self.surviving():
            return (self.database.events(clause, after, bound, limit) + waiting)[:limit]
        # Confirming later events would pass over stored ones, so only a failed disk allows it.
        return waiting[:limit] if self.failure else []

    def confirm(self, output: str, sequence: int) -> None:
        """Stored with the next commit, so a kill may have an event delivered twice."""
        with self._lock:
            self._delivered[output] = max(self._delivered.get(output, 0), sequence)

    def delivered(self, outputs: Iterable[str]) -> int:
        """The newest event that all these outputs have."""
        with self._lock:
            marks = [self._delivered.setdefault(output, self._start) for output in outputs]
        return min(marks, default=self.sequence)

    def trend(self, point: str, most_rows: int) -> list[TrendRow]:
        """A point's latest rows, oldest first."""
        with self._lock:
            waiting = [row for _, name, row in self._trends if name == point]
            bound = self._trends[0][0] if self._trends else self._trend_sequence + 1
        query = (
            f"SELECT {', '.join(TREND_COLUMNS)} FROM trends WHERE point = ? AND sequence < ? "
            "ORDER BY sequence DESC LIMIT ?"
        )
        rows = self._read(self.database.rows, query, point, bound, most_rows)
        stored = [TrendRow(**dict(zip(TREND_COLUMNS, row, strict=True))) for row in reversed(rows)]
        return (stored + waiting)[-most_rows:]

    @contextmanager
    def surviving(self) -> Iterator[None]:
        """Leave a block in which the disk fails. Damage is dealt with by the next commit."""
        known = self.damage
        try:
            yield
        except (OSError, DataError) as error:
            # The file that was being read may have been set aside since.
            if isinstance(error, DamagedError) and self.damage is known:
                self._found_damaged = error

    def _first_waiting(self) -> int:
        return self._events[0].sequence if self._events else self.sequence + 1

    def _read(self, query: Callable[..., list[_Row]], *arguments: Any) -> list[_Row]:
        with self.surviving():
            return query(*arguments)
        return []

    def _load(self) -> None:
        rows = self.database.rows
        self.records.update(rows("SELECT name, record FROM points"))
        self._stored = dict(self.records)
        for name, sequence in rows("SELECT name, sequence FROM marks"):
            self.sequence = max(self.sequence, sequence)
            if name != _BOOKED_MARK:
                self._delivered[name.removeprefix(_OUTPUT_MARK)] = sequence
        for (time,) in rows("SELECT time FROM events ORDER BY sequence DESC LIMIT 1"):
            self.last_time = time
        for sequence, time in rows("SELECT sequence, time FROM trends ORDER BY 1 DESC LIMIT 1"):
            self._trend_sequence, self.last_time = sequence, max(self.last_time, time)
        self.database.check()

    def _write(self, more: tuple[Event, ...], last: bool) -> None:
        if not self.database.size():
            self._stored = {}
        with self._lock:
            events, trends = [*self._events, *more], list(self._trends)
            marks = [(_OUTPUT_MARK + name, mark) for name, mark in self._delivered.items()]
        marks.append((_BOOKED_MARK, self.sequence + len(more) + (0 if last else _BOOKED)))
        with self.database.writing() as link:
            insert(link, "points", list(self.records.items() - self._stored.items()))
            insert(link, "marks", marks)
            insert(link, "events", [astuple(event) for event in events])
            insert(link, "trends", [(number, name, *astuple(row)) for number, name, row in trends])
        self._stored = dict(self.records)
        with self._lock:
            self._events.clear()
            self._trends.clear()

    def _set_aside(self) -> None:
        """The baselines are in memory, and the latest events are rescued if they can be read."""
        rescued = []
        with suppress(DamagedError):
            clause = "sequence < ? ORDER BY sequence DESC LIMIT ?"
            rescued = self.database.events(clause, self._first_waiting(), BATCH_EVENTS)[::-1]
        aside = self.database.set_aside()
        with self._lock:
            self._events[:0] = rescued
        self.damage = f"{self._found_damaged} It is kept as {aside.name}, and a new one is in use."
        self._found_damaged = None
