"""Decoding a board's text from bytes that arrive in any pieces."""

import re
from collections import deque
from collections.abc import Iterator

import numpy as np

from edgediag.arrays import Float32Array, Float64Array
from edgediag.signal.frames import Gap
from edgediag.signal.roles import NO_CHANNEL, Role, roles_of
from edgediag.signal.units import Heading
from edgediag.sources.exact_clock import exact_step
from edgediag.sources.text.buffers import MIN_BUFFER_VALUES, Buffers, values_of
from edgediag.sources.text.cells import MINUS, is_blank
from edgediag.sources.text.layout import Layout, distinct_names, find_layout
from edgediag.sources.text.shapes import Shape, find_round, shape_of
from edgediag.sources.text.unsigned import Unsigned, find_unsigned

MAX_LINE_BYTES = 1 << 19
"""Three times the longest buffer that a NanoEdge logger prints."""
_PROBE_ROWS = 512
"""Enough for a count of milliseconds to tick several times at 64 kHz."""
_RECENT_LINES = 256
_MAX_COUNTED = 1 << 31
_SPOILED = b"?"

Decoded = Iterator[Float32Array | Gap]


class TextDecoder:
    """Turns bytes into `[n, channels]` samples and gaps, the same ones however they are split.

    Text carries no rate, so these are not yet frames. What comes before the first run of good
    lines is skipped and counted. After that, a run of unreadable lines is one gap.
    """

    def __init__(self, *, axes: int | None = None, mid_line: bool = False) -> None:
        """`mid_line` drops the first line, whose tail could pass for a number."""
        self._axes = axes
        self._partial = bytearray(_SPOILED if mid_line else b"")
        self._recent: deque[tuple[str, Shape]] = deque(maxlen=_RECENT_LINES)
        self._layout: Layout | None = None
        self._probe: list[Float64Array | Gap] = []
        self._signal: list[int] = []
        self._counter: _Counter | None = None
        self._unsigned = Unsigned([])
        self._unreported = 0
        self.channels: tuple[str, ...] = ()
        self.units: tuple[str | None, ...] = ()
        self.buffer_samples = 0
        """The samples in each line, if the lines are whole buffers."""
        self.samples_read = 0
        """Includes those held back while the time columns are looked for."""
        self.samples_lost = 0
        self.skipped_lines = 0
        self.last_unreadable = b""
        self.last_error = b""
        """The latest line in which the board reported a fault of its own."""

    def feed(self, data: bytes) -> Decoded:
        """The samples and gaps that these bytes complete."""
        text = self._whole_lines(data)
        if b"ERR" in text:
            self.last_error = [self.last_error, *re.findall(rb"(?m)^ERR.*", text)][-1]
        rest = iter(text.decode(errors="replace").replace(MINUS, "-").split("\n"))
        lines: list[str] = []
        while self._layout is None and (line := next(rest, None)) is not None:
            lines = self._recognise(line)
        if self._layout is None or not (lines := [*lines, *filter(None, rest)]):
            return
        for item in self._layout.parse(lines):
            if isinstance(item, int):
                self._lose(item)
            else:
                yield from self._report_losses()
                yield from self._accept(item)

    def finish(self) -> Decoded:
        """Give up all that is held, at the end or in a pause. An unfinished line is lost."""
        if self._partial.strip(b" ,;\t"):
            self._partial[:] = _SPOILED
            self._lose((self.buffer_samples or 1) if self._layout else 0)
        yield from self._report_losses()
        yield from self.settle()

    def settle(self) -> Decoded:
        """Decide which columns are channels, and release the rows that showed it."""
        probed = [item for item in self._probe if not isinstance(item, Gap)]
        if self._layout is None or not probed:
            return
        rows, headings = np.concatenate(probed), self._layout.headings
        self._unsigned = find_unsigned(rows, headings, "The board")
        rows = self._unsigned.signed(rows)
        roles = roles_of([each.name for each in headings], [each.unit for each in headings], rows)
        # With nothing else to choose, the check on each window says what is wrong.
        signal = [at for at, role in enumerate(roles) if role not in NO_CHANNEL]
        self._choose(signal or list(range(len(roles))), headings)
        counts = (
            at for at, role in enumerate(roles) if role in (Role.TIME, Role.COUNTER) and signal
        )
        self._counter = next(filter(None, (_Counter.of(rows, at) for at in counts)), None)
        held, self._probe = self._probe, []
        for item in held:
            yield from self._pass_on(item)

    def _whole_lines(self, data: bytes) -> bytes:
        if b"\r" in data:
            data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        head, newline, tail = data.rpartition(b"\n")
        text = b""
        if newline:
            text, self._partial = bytes(self._partial) + head, bytearray()
        # One byte over the limit is enough to spoil the line when it ends.
        self._partial += tail[: MAX_LINE_BYTES + 1 - len(self._partial)]
        if len(text) > MAX_LINE_BYTES:
            lines = text.split(b"\n")
            text = b"\n".join(each if len(each) <= MAX_LINE_BYTES else _SPOILED for each in lines)
        return text

    def _recognise(self, line: str) -> list[str]:
        """The first lines of the signal, once this one settles their layout."""
        if is_blank(line) or (shape := shape_of(line)) is None:
            return []
        self.skipped_lines += 1
        self.last_unreadable = line.encode()
        if (
            len(shape.values) >= MIN_BUFFER_VALUES
            and shape.is_bare
            and len(shape.values) != self._axes
        ):
            before = self._recent[-1][0] if self._recent else ""
            self._recent = deque([(line, shape)], _RECENT_LINES)
            if not 0 < len(values := values_of(line)) == len(values_of(before)):
                return []
            buffers = Buffers(np.stack([values_of(before), values]), self._axes)
            self.buffer_samples, lines = buffers.samples, [before, line]
            self._layout = Layout(buffers.parse, [Heading()] * buffers.axes, 0)
            self._choose(list(range(buffers.axes)), self._layout.headings)
        else:
            self._recent.append((line, shape))
            if not (found := find_round([each for _, each in self._recent])):
                return []
            recent = [each for each, _ in self._recent]
            header = recent[: -found[1]][-1:]
            self._layout = find_layout(
                recent[-found[1] :], found[0], "", header=header, axes=self._axes
            )
            lines = recent[-found[1] :][self._layout.first_line :] if self._layout else []
        self.skipped_lines -= len(lines)
        self._recent.clear()
        return lines

    def _choose(self, signal: list[int], headings: list[Heading]) -> None:
        self._signal, headings = signal, [headings[at] for at in signal]
        units = tuple(heading.unit for heading in headings)
        self.channels, self.units = distinct_names(headings), units if any(units) else ()

    def _lose(self, samples: int) -> None:
        self._unreported += samples
        self.samples_lost += samples

    def _report_losses(self) -> Decoded:
        lost, self._unreported = self._unreported, 0
        if lost:
            yield from self._pass_on(Gap(lost, "unreadable text"))

    def _accept(self, item: Float64Array | Gap) -> Decoded:
        if not isinstance(item, Gap):
            room = _PROBE_ROWS - self.samples_read
            self.samples_read += len(item)
            if not self._signal and len(item) >= room:
                self._probe.append(item[:room])
                yield from self.settle()
                if not len(item := item[room:]):
                    return
        yield from self._pass_on(item)

    def _pass_on(self, item: Float64Array | Gap) -> Decoded:
        if not self._signal:
            self._probe.append(item)
            return
        for part in self._counter.split(item) if self._counter else [item]:
            if isinstance(part, Gap):
                self.samples_lost += 0 if part is item else part.lost_samples or 0
                yield part
            else:
                with np.errstate(over="ignore"):
                    samples = self._unsigned.signed(part)[:, self._signal].astype(
                        np.float32, order="C"
                    )
                yield samples


class _Counter:
    """A column that rises by a fixed step, and so shows how many lines went missing."""

    def __init__(self, column: int, step: float) -> None:
        self._column, self._step = column, step
        self._last: float | None = None

    @classmethod
    def of(cls, rows: Float64Array, column: int) -> "_Counter | None":
        with np.errstate(all="ignore"):
            step = exact_step(rows[:, column])
        return cls(column, step) if step else None

    def split(self, rows: Float64Array | Gap) -> Iterator[Float64Array | Gap]:
        if isinstance(rows, Gap):
            self._last = None  # This gap already stands for the next jump.
            yield rows
            return
        counts, step = rows[:, self._column], self._step
        with np.errstate(all="ignore"):
            before = counts[0] - step if self._last is None else self._last
            missing = np.rint(np.diff(counts, prepend=before) / step) - 1
        self._last, start = counts[-1], 0
        for at in np.flatnonzero((missing > 0) | (missing < -1)).tolist():
            # A counter wraps at a power of two or of ten. Anywhere else, the board was reset.
            span = -missing[at] * step
            if span > 0 and counts[at] < step and not (np.log2(span) % 1 and np.log10(span) % 1):
                continue
            if at > start:
                yield rows[start:at]
            lost = int(missing[at]) if 0 < missing[at] < _MAX_COUNTED else None
            yield Gap(lost, "the board's own count jumped")
            start = at
        yield rows[start:]
