"""Decoding lines of numbers, one sample a line, from bytes that arrive in any pieces."""

from collections.abc import Iterator

import numpy as np

from edgediag.arrays import Float32Array
from edgediag.signal.frames import Frame, Gap, numbered_channels
from edgediag.sources.rates import check_rate

MAX_LINE_BYTES = 1024
# A boot message can hold a stray number, so one line does not settle the number of columns.
_AGREEING_LINES = 8
_UNREADABLE = "?"


def _byte_table() -> bytes:
    """Separators become spaces, CR becomes LF, and what is not printable spoils its line."""
    table = bytearray(byte if 32 <= byte < 127 else ord(_UNREADABLE) for byte in range(256))
    table[ord(",")] = table[ord("\t")] = ord(" ")
    table[ord("\r")] = table[ord("\n")] = ord("\n")
    return bytes(table)


_BYTE_TABLE = _byte_table()


class LineDecoder:
    """Turns bytes into frames and gaps, the same ones however the bytes are split.

    Whatever comes before the first run of good lines is skipped and counted. After that, each
    unreadable line is one lost sample, and a run of them is one gap.
    """

    def __init__(self, rate_hz: float, *, mid_line: bool = False) -> None:
        """`mid_line` drops the first line, whose tail could pass for a number."""
        self._rate_hz = check_rate(rate_hz)
        self._partial = _UNREADABLE if mid_line else ""
        self._candidates: list[Float32Array] = []
        self._position = 0
        self._unreported = 0
        self.channels: tuple[str, ...] = ()
        """Empty until the lines have shown how many there are."""
        self.skipped_lines = 0
        """Lines that came before the signal."""

    def feed(self, data: bytes) -> Iterator[Frame | Gap]:
        """The frames and gaps that these bytes complete."""
        *lines, partial = (self._partial + data.translate(_BYTE_TABLE).decode()).split("\n")
        self._partial = _capped(partial)
        if max(map(len, lines), default=0) > MAX_LINE_BYTES:
            lines = list(map(_capped, lines))
        lines = list(filter(str.strip, lines))
        start = 0
        while not self.channels and start < len(lines):
            yield from self._find_columns(lines[start])
            start += 1
        if start < len(lines):
            yield from self._decode(lines[start:])

    def finish(self) -> Iterator[Gap]:
        """Report the unreadable lines at the end. An unfinished line is one of them."""
        if self.channels and self._partial.strip():
            self._unreported += 1
        self._partial = ""
        yield from self._gap()

    def _find_columns(self, line: str) -> Iterator[Frame | Gap]:
        row = _parse([line])
        if row is None or (self._candidates and row.shape != self._candidates[0].shape):
            self.skipped_lines += len(self._candidates) + (row is None)
            self._candidates.clear()
        if row is not None:
            self._candidates.append(row)
            if len(self._candidates) == _AGREEING_LINES:
                self.channels = numbered_channels(row.shape[1])
                yield from self._frame(np.concatenate(self._candidates))

    def _decode(self, lines: list[str]) -> Iterator[Frame | Gap]:
        """Parse in bulk, and halve a batch that fails until the bad lines stand alone."""
        samples = _parse(lines)
        if samples is not None and samples.shape[1] == len(self.channels):
            yield from self._frame(samples)
        elif samples is not None or len(lines) == 1:
            self._unreported += len(lines)
        else:
            yield from self._decode(lines[: len(lines) // 2])
            yield from self._decode(lines[len(lines) // 2 :])

    def _frame(self, samples: Float32Array) -> Iterator[Frame | Gap]:
        yield from self._gap()
        first, self._position = self._position, self._position + len(samples)
        yield Frame(samples, self._rate_hz, first, self.channels)

    def _gap(self) -> Iterator[Gap]:
        lost, self._unreported = self._unreported, 0
        if lost:
            self._position += lost
            yield Gap(lost, "unreadable text")


def _capped(line: str) -> str:
    return line if len(line) <= MAX_LINE_BYTES else _UNREADABLE


def _parse(lines: list[str]) -> Float32Array | None:
    try:
        return np.loadtxt(lines, np.float32, comments=None, ndmin=2)
    except ValueError:
        return None
