"""From a text file to a `Reader`. The first rows settle the columns and the rate."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, groupby
from pathlib import Path
from typing import TextIO

import numpy as np

from edgediag.arrays import Float32Array, Float64Array
from edgediag.errors import DataError
from edgediag.signal.frames import Gap
from edgediag.sources.charset import encoding_of
from edgediag.sources.files.reader import BLOCK_VALUES, Reader
from edgediag.sources.files.table.header import numbers_its_columns, read_headings, stated_rate
from edgediag.sources.files.table.layout import MAX_LINES_ABOVE, find_layout, no_numbers
from edgediag.sources.files.table.lines import batches, cells_of, filled, is_blank
from edgediag.sources.files.table.roles import Clock, best_clock, find_roles
from edgediag.sources.files.table.rows import Rows
from edgediag.sources.files.timeline import PROBE_ROWS, Timeline

_ENCODING_BYTES = 1 << 16
_HEAD_LINES = 3 * MAX_LINES_ABOVE
_HEAD_CHARACTERS = 1 << 21
_PROBE_VALUES = 1 << 21


@contextmanager
def open_table(path: Path) -> Iterator[Reader]:
    """Open a text table for reading in blocks."""
    with path.open("rb") as raw:
        start = raw.read(_ENCODING_BYTES)
    with path.open(encoding=encoding_of(_whole_characters(start)), errors="replace") as file:
        yield _reader(file, path)


def _whole_characters(start: bytes) -> bytes:
    """Cut where neither UTF-8 nor UTF-16 is in the middle of a character."""
    ends = range(len(start) & ~1, 0, -2)
    return start[: next((end for end in ends if start[end - 1] < 0x80), 0)]


def _reader(file: TextIO, path: Path) -> Reader:
    head = _head(file, path)
    layout = find_layout(head, path)
    if numbers_its_columns(head[layout.first_line], layout):
        layout = replace(layout, first_line=layout.first_line + 1)
    above = head[: layout.first_line]
    headings = read_headings(above, layout, path)
    last_above = next((line for line in reversed(above) if not is_blank(line)), "")
    most_cells = filled(cells_of(last_above, layout.separator))
    blocks = Rows(layout, most_cells).parse(batches(file, path))
    first_blocks, probe = _probe(blocks, len(layout.columns))
    if not len(probe):
        raise no_numbers(path)

    stamps = {at for at, column in enumerate(layout.columns) if column in layout.stamps}
    with np.errstate(all="ignore"):
        signal, clocks = find_roles(probe, headings, stamps)
    if not signal:
        raise DataError(
            f"{path} holds no signal: its numbers are all times, counters or labels. "
            "Save it with a column of samples."
        )
    clock, timeline = best_clock(clocks, probe, headings, path) or (None, None)
    rate_hz, why_no_rate = stated_rate(above)
    if clock and timeline and clock.unit_s and timeline.period:
        rate_hz, why_no_rate = timeline.rate_hz, timeline.why_no_rate
    elif clock and timeline:
        why_no_rate = why_no_rate or (timeline.why_no_rate if clock.unit_s else clock.why_no_unit)
    return Reader(
        rate_hz,
        _distinct(
            [headings[column].name for column in signal], [headings[at].unit for at in signal]
        ),
        tuple(headings[column].unit for column in signal),
        _samples(chain(first_blocks, blocks), signal, clock, timeline),
        "" if rate_hz else why_no_rate,
    )


def _head(file: TextIO, path: Path) -> list[str]:
    head: list[str] = []
    for lines, ended in batches(file, path):
        # A line that may be cut short says little about the others.
        head += lines if ended or len(head) < 3 else []
        if len(head) >= _HEAD_LINES or sum(map(len, head)) > _HEAD_CHARACTERS:
            break
    return head[:_HEAD_LINES]


def _probe(blocks: Iterator[Float64Array], width: int) -> tuple[list[Float64Array], Float64Array]:
    """The first blocks, and their readable rows as one array."""
    first, count = [np.empty((0, width))], 0
    while (
        count < min(PROBE_ROWS, _PROBE_VALUES // width)
        and (block := next(blocks, None)) is not None
    ):
        first += [block] if len(block) else []
        count += len(block)
    rows = np.concatenate(first)
    return [rows], rows[~np.isinf(rows[:, 0])] if np.isinf(rows[:, 0]).any() else rows


def _distinct(names: list[str], units: list[str | None]) -> tuple[str, ...]:
    """Names to choose channels by: a repeated one takes its unit, or else its number."""
    chosen: dict[str, None] = {}
    for index, (name, unit) in enumerate(zip(names, units, strict=True)):
        name = "".join(filter(str.isprintable, name)) or f"ch{index}"
        if name in chosen and unit:
            name = f"{name} [{unit}]"
        while name in chosen:
            name = f"{name} ({index})"
        chosen[name] = None
    return tuple(chosen)


def _samples(
    blocks: Iterable[Float64Array],
    signal: list[int],
    clock: Clock | None,
    timeline: Timeline | None,
) -> Iterator[Float32Array | Gap]:
    """The signal, with a gap wherever the time jumps or lines between rows cannot be read."""
    clock = clock if timeline and timeline.period else None
    started = False
    for readable, run in groupby(_pieces(blocks, clock), lambda piece: piece is not None):
        if not readable:
            continue
        if started:
            yield Gap(None, "a line that cannot be read")
        started = True
        pieces = (piece for piece in run if piece is not None)
        if clock and timeline:
            yield from timeline.split((clock.times(each), _single(each, signal)) for each in pieces)
        else:
            yield from (_single(each, signal) for each in pieces)


def _pieces(blocks: Iterable[Float64Array], clock: Clock | None) -> Iterator[Float64Array | None]:
    """Runs of readable rows, and None in place of the others. A row of totals has no time."""
    for block in blocks:
        size = max(1, BLOCK_VALUES // block.shape[1])
        for rows in (block[at : at + size] for at in range(0, len(block), size)):
            good = np.isfinite(clock.times(rows)) if clock else ~np.isinf(rows[:, 0])
            edges = np.flatnonzero(np.diff(good)) + 1
            for piece, readable in zip(np.split(rows, edges), good[[0, *edges]], strict=True):
                yield piece if readable else None


def _single(rows: Float64Array, signal: list[int]) -> Float32Array:
    with np.errstate(over="ignore"):
        return np.ascontiguousarray(rows[:, signal], np.float32)
