"""One point's source on a thread of its own, so that no fault of it can reach the working loop."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from typing import Protocol

from edgediag.errors import EdgediagError
from edgediag.service.point_section import PointSection
from edgediag.signal.frames import Frame, Gap
from edgediag.sources.backlog import Backlog
from edgediag.sources.opening import Source

FIRST_RETRY_S, LONGEST_RETRY_S = 1.0, 60.0
HUNG_S = 60.0
# A thread that hangs cannot be ended, only left behind.
_MOST_THREADS = 4
_POLL_S = 0.5
_IDLE_S = 0.02
_PIECE_S = 0.25
# A device has a backlog of its own behind this one.
_BACKLOG_BYTES = 128 << 10


class Pollable(Protocol):
    """What is needed of a `Source`."""

    @property
    def ended(self) -> bool:
        """Whether nothing more will come."""

    def poll(self, timeout_s: float = 0) -> list[Frame | Gap]:
        """The next frames and gaps, or none after at most `timeout_s`."""

    def close(self) -> None:
        """Let go of the source."""


@dataclass(frozen=True, slots=True)
class Outage(Gap):
    """Going offline, with the cause as a code as well as in words."""

    code: str = "device"


class Feed:
    """Opens the source, and opens it again after any failure. `given` takes its place."""

    def __init__(self, section: PointSection, given: Pollable | None = None) -> None:
        self._section, self._given = section, given
        self._backlog = Backlog(_BACKLOG_BYTES)
        self._threads: list[threading.Thread] = []
        self.note = ""
        """The last thing that the device had to say."""
        self._start()

    def take(self) -> list[Frame | Gap]:
        """All that has come. It never waits."""
        items = self._backlog.take(0)
        if not (items or self._given) and time.monotonic() - self._moved_s > HUNG_S:
            self._threads = [thread for thread in self._threads if thread.is_alive()]
            if len(self._threads) < _MOST_THREADS:
                self._stop.set()
                self._start()
                return [Outage(None, "The source hangs. Opening it again.", True, "hung")]
        return items

    def stop(self) -> None:
        """Begin to let go of the source."""
        self._stop.set()
        self._backlog.close()

    def join(self, deadline_s: float) -> None:
        """Wait for that, but not for a source that hangs."""
        self._threads[-1].join(max(deadline_s - time.monotonic(), 0))

    def _start(self) -> None:
        self._stop, self._moved_s = threading.Event(), time.monotonic()
        thread = threading.Thread(target=self._run, args=(self._stop,), daemon=True)
        self._threads.append(thread)
        thread.start()

    def _run(self, stop: threading.Event) -> None:
        delay_s = FIRST_RETRY_S
        while not stop.is_set():
            self._moved_s = began_s = time.monotonic()
            try:
                self._open_and_read(stop)
            except Exception as error:  # Whatever it is, it is this point's alone.
                self._put(Outage(None, explain(error), True, "error"), stop)
                if time.monotonic() - began_s > LONGEST_RETRY_S:
                    delay_s = FIRST_RETRY_S
                self._moved_s = time.monotonic() + delay_s
                stop.wait(delay_s)
                delay_s = min(2 * delay_s, LONGEST_RETRY_S)
            else:
                self._put(Outage(None, "The source has ended.", True, "ended"), stop)
                if not stop.is_set():
                    self._moved_s = math.inf
                break
        if self._given:
            with suppress(Exception):
                self._given.close()

    def _open_and_read(self, stop: threading.Event) -> None:
        if self._given:
            self._read(self._given, stop, paced=False)
            return
        section = self._section
        settings = section.source_settings()
        source = Source(settings, channel=section.channels, notify=self._take_note, wait=True)
        with closing(source):
            self._read(source, stop, paced=section.file is not None)

    def _read(self, source: Pollable, stop: threading.Event, *, paced: bool) -> None:
        due_s = time.monotonic()
        while not (source.ended or stop.is_set()):
            self._moved_s = time.monotonic()
            if not (items := source.poll(_POLL_S)):
                stop.wait(_IDLE_S)
            for item in _in_pieces(items) if paced else items:
                if paced and isinstance(item, Frame):
                    due_s += len(item.samples) / item.rate_hz
                    stop.wait(due_s - time.monotonic())
                self._put(item, stop)

    def _put(self, item: Frame | Gap, stop: threading.Event) -> None:
        if not stop.is_set():
            self._backlog.put([item], wait=True)
            self._moved_s = time.monotonic()

    def _take_note(self, note: str) -> None:
        self.note = note


def explain(error: Exception) -> str:
    """Any failure in words."""
    return str(error) if isinstance(error, EdgediagError) else f"{type(error).__name__}: {error}"


def _in_pieces(items: list[Frame | Gap]) -> Iterator[Frame | Gap]:
    for item in items:
        if isinstance(item, Gap):
            yield item
            continue
        step = math.ceil(_PIECE_S * item.rate_hz)
        for start in range(0, len(item.samples), step):
            samples = item.samples[start : start + step]
            yield replace(item, samples=samples, first_sample=item.first_sample + start)
