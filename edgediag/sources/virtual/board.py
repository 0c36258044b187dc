"""A board on a pseudo-terminal, which sends a signal at the pace of its sample rate."""

import math
import os
import select
import threading
import time
import tty
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from itertools import chain

from edgediag.arrays import Float32Array
from edgediag.errors import UsageError
from edgediag.signal.frames import Frame, Gap
from edgediag.sources.binary.encoder import BinaryEncoder
from edgediag.sources.binary.packet import UNITS, SampleFormat

PROTOCOLS = ("binary", "text")
_TICK_S = 0.01
# The board's own memory. A reader that falls further behind loses samples.
_OUTBOX_S = 1.0
# pyserial empties the port as it opens it.
_BOOT_S = 0.1
_DRAIN_S = 0.5
# A recording's longer gaps are sent as breaks of unknown length, so that no one waits them out.
_LONGEST_GAP_S = 1.0


class _Text:
    """One sample a line, with the digits that a float32 needs."""

    def __init__(self, first: Frame) -> None:
        self._line = ",".join(["%.9g"] * len(first.channels)) + "\r\n"
        self._lost = 0
        self._overflowed = False

    def encode(self, samples: Float32Array) -> bytes:
        # Text has no counter, so the loss is marked by a line that cannot be read.
        notice = f"ERR {self._lost} samples lost\r\n" if self._lost else ""
        notice += "ERR overflow\r\n" if self._overflowed else ""
        self._lost, self._overflowed = 0, False
        return (notice + self._line * len(samples) % tuple(samples.ravel().tolist())).encode()

    def skip(self, count: int) -> None:
        self._lost += count

    def overflow(self) -> None:
        self._overflowed = True


def _binary(first: Frame) -> BinaryEncoder:
    unit, *others = set(first.units) or {None}
    known = unit if unit in UNITS and not others else None
    return BinaryEncoder(SampleFormat(first.rate_hz, first.channels, unit=known, encoding="<f4"))


@dataclass(frozen=True)
class Played:
    """Samples that were sent, and those that a slow or absent reader missed."""

    sent: int
    dropped: int


class VirtualBoard:
    """Like an Arduino, it starts when its port is first opened. Then it waits for no one."""

    def __init__(self, protocol: str, first: Frame) -> None:
        """`first` shows the format of the frames that will be played."""
        if protocol not in PROTOCOLS:
            raise UsageError(f"There is no protocol {protocol!r}. Choose binary or text.")
        self._encoder = _binary(first) if protocol == "binary" else _Text(first)
        self._rate_hz = first.rate_hz
        self._outbox = bytearray()
        self._master, port = os.openpty()
        self.device = os.ttyname(port)
        tty.setraw(port)
        # With no other end open, the master reports a hang-up: that is how a reader is noticed.
        os.close(port)
        os.set_blocking(self._master, False)
        self._poll = select.poll()
        self._poll.register(self._master, select.POLLOUT)

    def play(
        self, frames: Iterable[Frame | Gap], stopped: Callable[[], bool], speed_up: float = 1
    ) -> Played:
        """Send the frames, until they end or `stopped` says so."""
        while not (self._has_reader() or stopped()):
            time.sleep(_TICK_S)
        time.sleep(_BOOT_S)
        sent = dropped = 0
        due = emptied = time.monotonic()
        for frame in frames:
            if isinstance(frame, Gap):
                due += self._lose(frame) / speed_up
                continue
            step = math.ceil(_TICK_S * frame.rate_hz)
            for start in range(0, len(frame.samples), step):
                if stopped():
                    return Played(sent, dropped)
                samples = frame.samples[start : start + step]
                due += len(samples) / frame.rate_hz / speed_up
                self._send_until(due)
                emptied = emptied if self._outbox else due
                if self._has_reader() and due - emptied < _OUTBOX_S:
                    self._outbox += self._encoder.encode(samples)
                    sent += len(samples)
                else:
                    self._encoder.skip(len(samples))
                    dropped += len(samples)
        self._drain()
        return Played(sent, dropped)

    def close(self) -> None:
        """Unplug the board."""
        os.close(self._master)

    def _lose(self, gap: Gap) -> float:
        """Tell the reader of a gap, and return the seconds to leave for it."""
        if not gap.lost_samples or gap.lost_samples > _LONGEST_GAP_S * self._rate_hz:
            self._encoder.overflow()
            return 0.0
        self._encoder.skip(gap.lost_samples)
        return gap.lost_samples / self._rate_hz

    def _has_reader(self) -> bool:
        return not any(events & select.POLLHUP for _, events in self._poll.poll(0))

    def _send_until(self, deadline: float) -> None:
        while self._outbox and self._has_reader():
            if self._poll.poll(max(0, 1000 * (deadline - time.monotonic()))):
                with suppress(BlockingIOError):
                    del self._outbox[: os.write(self._master, self._outbox)]
            if time.monotonic() >= deadline:
                return
        self._outbox.clear()
        time.sleep(max(0, deadline - time.monotonic()))

    def _drain(self) -> None:
        """Give the reader time for the last bytes, which closing the port would throw away."""
        deadline = time.monotonic() + _OUTBOX_S
        while self._outbox and time.monotonic() < deadline:
            self._send_until(time.monotonic() + _TICK_S)
        time.sleep(_DRAIN_S)


@contextmanager
def running_board(frames: Iterator[Frame], speed_up: float = 1) -> Iterator[str]:
    """Play from a thread for as long as the block lasts, and give it the port's path."""
    first, stopping = next(frames), threading.Event()
    with closing(VirtualBoard("binary", first)) as board:
        arguments = chain([first], frames), stopping.is_set, speed_up
        thread = threading.Thread(target=board.play, args=arguments, name="board", daemon=True)
        thread.start()
        try:
            yield board.device
        finally:
            stopping.set()
            thread.join()
