"""Decoding a board's text from bytes that arrive in any pieces."""

from collections import deque
from collections.abc import Iterator

import numpy as np

from edgediag.arrays import Float32Array
from edgediag.signal.frames import BURST_PAUSE, Gap
from edgediag.sources.text import layouts
from edgediag.sources.text.buffers import MIN_BUFFER_VALUES, count_axes
from edgediag.sources.text.clocks import PROBE_ROWS, Clocks
from edgediag.sources.text.layouts import Layout, Rows
from edgediag.sources.text.teleplot import Teleplot, is_variable

MAX_LINE_BYTES = 1 << 19
"""Three times the longest buffer that a NanoEdge logger prints."""
AGREEING_LINES = 16
"""Boot messages hold stray numbers, so a few lines do not settle the layout."""
_TELEPLOT_LINES = 48
_SPOILED = b"?"
_BLANK = b" ,;\t"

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
        self._recent: deque[bytes] = deque(maxlen=AGREEING_LINES + 1)
        self._variables: list[bytes] = []
        self._teleplot: Teleplot | None = None
        self._layout: Layout | None = None
        self._clocks: Clocks | None = None
        self._probe: list[Rows | Gap] = []
        self._signal: list[int] = []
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
        if self._layout is None:
            lines = iter(text.split(b"\n"))
            for line in lines:
                if line.strip(_BLANK):
                    yield from self._recognise(line)
                if self._layout is not None:
                    break
            text = b"\n".join(lines)
        if text and self._teleplot:
            text = self._teleplot.gather(text)
        if text:
            yield from self._parse(text)

    def finish(self) -> Decoded:
        """Give up all that is held, at the end or in a pause. An unfinished line is lost."""
        if self._partial.strip(_BLANK):
            self._partial[:] = _SPOILED
            self._lose()
        yield from self._report_losses()
        yield from self.settle()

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

    def _recognise(self, line: bytes) -> Decoded:
        self.skipped_lines += 1
        self._note_unreadable(line)
        self._recent.append(line)
        if is_variable(line):
            self._variables.append(line)
            if len(self._variables) == _TELEPLOT_LINES:
                self._teleplot = Teleplot(self._variables)
                self._layout = self._teleplot.layout
                self.skipped_lines -= _TELEPLOT_LINES
                yield from self._parse(self._teleplot.gather(b"\n".join(self._variables)))
            return
        previous = self._recent[-2] if len(self._recent) > 1 else b""
        pair = layouts.recognise([previous, line]) if previous else None
        if pair is None:
            return
        is_buffer = len(pair.names) >= MIN_BUFFER_VALUES
        needed = 2 if is_buffer else AGREEING_LINES
        header = self._recent[0] if len(self._recent) > AGREEING_LINES else b""
        lines = list(self._recent)[-needed:]
        layout = layouts.recognise(lines, header) if len(lines) == needed else None
        if layout is None or (rows := layout.parse(b"\n".join(lines))) is None:
            return
        if is_buffer:
            axes = count_axes(rows, self._axes)
            self.buffer_samples = rows.shape[1] // axes
            self._name_channels((None,) * axes, (None,) * axes)
        self._layout = layout
        self.skipped_lines -= needed
        self._recent.clear()
        yield from self._accept(rows)

    def _parse(self, text: bytes) -> Decoded:
        """Parse in bulk, and halve a batch that fails until the bad lines stand alone."""
        if self._layout is None or not text.strip(_BLANK + b"\n"):
            return
        rows = self._layout.parse(text)
        if rows is not None:
            yield from self._accept(rows)
            return
        cut = text.find(b"\n", len(text) // 2)
        cut = text.rfind(b"\n") if cut < 0 else cut
        if cut < 0:
            self._note_unreadable(text)
            self._lose()
        else:
            yield from self._parse(text[:cut])
            yield from self._parse(text[cut + 1 :])

    def _note_unreadable(self, line: bytes) -> None:
        self.last_unreadable = line
        if line.startswith(b"ERR"):
            self.last_error = line

    def _lose(self) -> None:
        if self._layout is not None:
            self._unreported += self.buffer_samples or 1
            self.samples_lost += self.buffer_samples or 1

    def _report_losses(self) -> Decoded:
        lost, self._unreported = self._unreported, 0
        if lost:
            yield from self._pass_on(Gap(lost, "unreadable text"))

    def _accept(self, rows: Rows) -> Decoded:
        yield from self._report_losses()
        if self.buffer_samples:
            self.samples_read += len(rows) * self.buffer_samples
            for row in rows:
                yield _single(row.reshape(self.buffer_samples, -1))
                yield Gap(None, BURST_PAUSE)
            return
        if self._clocks is None:
            room = PROBE_ROWS - self.samples_read
            self._probe.append(rows[:room])
            self.samples_read += len(rows[:room])
            rows = rows[room:]
            if self.samples_read == PROBE_ROWS:
                yield from self.settle()
        if len(rows):
            self.samples_read += len(rows)
            yield from self._pass_on(rows)

    def settle(self) -> Decoded:
        """Decide which columns are signal, and release the rows that showed it."""
        probed = [item for item in self._probe if not isinstance(item, Gap)]
        if self._layout is None or not probed:
            return
        names, units = self._layout.names, self._layout.units
        self._clocks = Clocks(np.concatenate(probed), names)
        self._signal = [index for index in range(len(names)) if index not in self._clocks.columns]
        self._name_channels(*(tuple(each[i] for i in self._signal) for each in (names, units)))
        held, self._probe = self._probe, []
        for item in held:
            yield from self._pass_on(item)

    def _pass_on(self, item: Rows | Gap) -> Decoded:
        if isinstance(item, Gap) and self.buffer_samples:
            yield item
        elif self._clocks is None:
            self._probe.append(item)
        elif isinstance(item, Gap):
            self._clocks.forget()
            yield item
        else:
            for part in self._clocks.split(item):
                yield part if isinstance(part, Gap) else _single(part[:, self._signal])

    def _name_channels(self, names: tuple[str | None, ...], units: tuple[str | None, ...]) -> None:
        self.channels = tuple(name or f"ch{index}" for index, name in enumerate(names))
        self.units = units if any(units) else ()


def _single(rows: Rows) -> Float32Array:
    with np.errstate(over="ignore"):
        return rows.astype(np.float32, order="C")
