"""Standard input or a FIFO, which can be read only once and may never end."""

import io
import os
import select
import threading
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from edgediag.arrays import Float32Array
from edgediag.errors import DataError, UsageError
from edgediag.signal.frames import Frame, Gap
from edgediag.sources.binary.decoder import BinaryDecoder
from edgediag.sources.binary.packet import MAX_WIRE_BYTES
from edgediag.sources.files.reader import PIPE_PROBE_ROWS, Reader

STANDARD_INPUT = Path("-")
_READ_BYTES = 1 << 16
_LOOK_MS = 100


def is_pipe(path: Path) -> bool:
    """Whether a path is something else than a file that can be looked into and read again."""
    return path == STANDARD_INPUT or path.is_fifo() or path.is_char_device()


class Pipe(io.RawIOBase):
    """Waits for a writer and for bytes, until `stopping` is set from any thread."""

    _descriptor = -1

    def __init__(self, path: Path) -> None:
        self.name = "standard input" if path == STANDARD_INPUT else str(path)
        self.stopping = threading.Event()
        self._start = b""
        # Opening a FIFO would otherwise wait for its writer, deaf to any request to stop.
        self._descriptor = (
            os.dup(0) if path == STANDARD_INPUT else os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        )
        if os.isatty(self._descriptor):
            self.close()
            raise UsageError(
                f"{self.name} is a terminal or a serial port. Pipe a signal in, or name the port.",
                setting="file",
            )
        self._poll = select.poll()
        self._poll.register(self._descriptor, select.POLLIN)

    def start(self, count: int) -> bytes:
        """At least so many of the first bytes, if there are. They are still read afterwards."""
        while len(self._start) < count and (more := self._next(_READ_BYTES)):
            self._start += more
        return self._start

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data, self._start = self._start[: len(buffer)], self._start[len(buffer) :]
        data = data or self._next(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def close(self) -> None:
        if not self.closed and self._descriptor >= 0:
            os.close(self._descriptor)
        super().close()

    def _next(self, most: int) -> bytes:
        while not self.stopping.is_set():
            if self._poll.poll(_LOOK_MS):
                return os.read(self._descriptor, most)
        return b""


def packets_reader(pipe: Pipe) -> Reader | None:
    """The reader of a pipe that carries the binary protocol, which may start mid-packet."""
    probe, seen = BinaryDecoder(), 0
    while not probe.packets and seen < 2 * MAX_WIRE_BYTES and len(pipe.start(seen + 1)) > seen:
        list(probe.feed(pipe.start(0)[seen:]))
        seen = len(pipe.start(0))
    if not probe.packets:
        return None
    items = _decoded(pipe)
    first = next(items)
    assert isinstance(first, Frame)

    def blocks() -> Iterator[Float32Array | Gap]:
        kind = first.rate_hz, first.channels, first.units
        for item in chain([first], items):
            if isinstance(item, Frame) and (item.rate_hz, item.channels, item.units) != kind:
                raise DataError(f"The rate, channels or unit in {pipe.name} changed. Start again.")
            yield item.samples if isinstance(item, Frame) else item

    units = first.units or (None,) * len(first.channels)
    return Reader(first.rate_hz, first.channels, units, blocks(), probe_rows=PIPE_PROBE_ROWS)


def _decoded(pipe: Pipe) -> Iterator[Frame | Gap]:
    decoder = BinaryDecoder()
    while data := pipe.read(_READ_BYTES):
        yield from decoder.feed(data)
    yield from decoder.finish()
