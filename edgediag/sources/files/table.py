"""CSV, TSV and logs of a serial port. The first rows settle the columns and the rate."""

import logging
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain, groupby
from pathlib import Path

import numpy as np

from edgediag.arrays import Float32Array, Float64Array
from edgediag.errors import DataError
from edgediag.signal.frames import Gap
from edgediag.signal.roles import NO_CHANNEL, Role, role_of, roles_of
from edgediag.signal.units import Heading
from edgediag.sources.files.clocks import Clock, find_clock
from edgediag.sources.files.limits import check_size
from edgediag.sources.files.lines import Lines, file_lines, piped_lines
from edgediag.sources.files.long_rows import MOST_ROWS, read_long_rows
from edgediag.sources.files.pipe import Pipe
from edgediag.sources.files.reader import (
    BLOCK_VALUES,
    PIPE_PROBE_ROWS,
    PROBE_ROWS,
    Reader,
    first_stretch,
)
from edgediag.sources.files.series import lines_of, series_in, side_by_side
from edgediag.sources.files.settings import stated_rate, stated_unit
from edgediag.sources.files.traces import spectrum_error
from edgediag.sources.text.cells import cells_of
from edgediag.sources.text.layout import Layout, Parsed, distinct_names, find_layout
from edgediag.sources.text.shapes import AGREEING_LINES, find_round, shape_of
from edgediag.sources.text.unsigned import find_unsigned

MAX_LINES_ABOVE = 1000
_HEAD_LINES = 3 * MAX_LINES_ABOVE
_HEAD_CHARACTERS, _LONGEST_SHAPED_LINE = 1 << 21, 1 << 19
_LINES_BESIDE = 64
_MOST_FOOTER_LINES = 100
_OVER_RANGE = 9.9e37
"""SCPI's number for an infinity."""
_UNREADABLE = Gap(None, "a line that cannot be read")
_log = logging.getLogger(__name__)


@contextmanager
def open_table(path: Path, axes: int | None) -> Iterator[list[Reader]]:
    """Open a text table for reading in blocks."""
    yield table_readers(partial(file_lines, path), path, axes)


def table_readers(lines: Lines, path: Path, axes: int | None) -> list[Reader]:
    """Of a table that can be gone through again, as it is for each series that a column names."""
    head, layout = _start(batches := lines(), path, axes)
    if not (names := series_in(lines, layout)):
        return [_reader(head, layout, batches, path, PROBE_ROWS)]
    above = head[: layout.first_line]
    readers = {
        name: _reader(above, layout, lines_of(name, lines, layout), path, PROBE_ROWS)
        for name in names
    }
    return side_by_side(readers, path)


def piped_table(pipe: Pipe, axes: int | None) -> Reader:
    """A table as it comes, in small steps."""
    head, layout = _start(batches := piped_lines(pipe), path := Path(pipe.name), axes)
    if series_in(lambda: iter([head]), layout):
        raise DataError(f"{path} mixes the rows of several sensors. Save it as a file.")
    return _reader(head, layout, batches, path, PIPE_PROBE_ROWS)


def _start(batches: Iterator[list[str]], path: Path, axes: int | None) -> tuple[list[str], Layout]:
    """The first lines, turned on their side if each is a series, and their layout."""
    head: list[str] = []
    for lines in batches:
        head += lines
        if len(head) >= _HEAD_LINES or (
            len(head) > MOST_ROWS and sum(map(len, head)) > _HEAD_CHARACTERS
        ):
            break
    head, layout = read_long_rows(head, path, axes)
    if layout is None:
        lines = [line for line in head[:_HEAD_LINES] if len(line) < _LONGEST_SHAPED_LINE]
        # Lines above the samples may agree too, and so may a summary below them.
        later = lines[len(lines) // 3 :][: 16 * AGREEING_LINES]
        shapes = list(filter(None, map(shape_of, later)))
        rounds = (find_round(shapes[:end]) for end in range(len(shapes), 0, -1))
        cycle, _ = next(filter(None, rounds), ([], 0))
        # A round that few lines keep to would lose the rest. Teleplot allows any others.
        if 2 * sum(each in cycle or each.is_teleplot for each in shapes) < sum(
            bool(each.values) for each in shapes
        ):
            cycle = []
        layout = find_layout(lines, cycle, path, axes=axes)
    if layout is None or layout.first_line > MAX_LINES_ABOVE:
        raise _no_recording(head, path)
    return head, layout


def _reader(
    head: list[str], layout: Layout, batches: Iterator[list[str]], path: Path, probe_rows: int
) -> Reader:
    headings, table = layout.headings, layout.table
    parsed = chain.from_iterable(
        map(layout.parse, filter(None, chain([head[layout.first_line :]], batches)))
    )
    rows, items = first_stretch(parsed, len(headings), probe_rows)
    if not len(rows):
        raise _no_recording(head, path)
    if _is_newest_first(rows, headings):
        rows, items = first_stretch(_reversed(items, path), len(headings), probe_rows)
    unsigned = find_unsigned(rows, headings, path)
    rows = unsigned.signed(rows)
    items = (unsigned.signed(each) if isinstance(each, np.ndarray) else each for each in items)
    roles = roles_of([each.name for each in headings], [each.unit for each in headings], rows)
    signal = [at for at, role in enumerate(roles) if role not in NO_CHANNEL]
    if Role.FREQUENCY in roles and Role.TIME not in roles:
        raise spectrum_error(path)
    if not signal:
        raise DataError(
            f"{path} holds no signal: its numbers are all times, counters or labels. "
            "Save it with a column of samples."
        )
    settings, separator = head[: layout.first_line], table.separator if table else ","
    if table and table.columns[0] > 1:  # Some oscilloscopes write theirs beside the first rows.
        beside = (cells_of(line, separator) for line in head[layout.first_line :][:_LINES_BESIDE])
        settings += [": ".join(cells[: table.columns[0]]) for cells in beside]
    rate_hz, why_no_rate = stated_rate(settings, separator)
    clock = find_clock(rows, headings, roles, path, rate_hz)
    if clock and clock.unit_s and clock.timeline.period:
        rate_hz, why_no_rate = clock.timeline.rate_hz, ""
    unit = stated_unit(settings)
    channels = [Heading(headings[at].name, headings[at].unit or unit) for at in signal]
    rails = np.array([_rails(rows[:, at]) for at in signal]).T
    left_out = [
        f"{name or f'column {at + 1}'} ({role})"
        for at, ((name, _), role) in enumerate(zip(headings, roles, strict=True))
        if role in NO_CHANNEL
    ]
    return Reader(
        rate_hz,
        distinct_names(channels),
        tuple(each.unit for each in channels),
        _samples(items, signal, rails, clock if clock and clock.timeline.period else None),
        "" if rate_hz else why_no_rate or (clock.why_no_rate if clock else ""),
        probe_rows=probe_rows,
        left_out=(*left_out, *(f"{name} (text)" for name in layout.left_out)),
    )


def _rails(column: Float64Array) -> tuple[float, float]:
    """The extremes that are no mark for a sample beyond the range."""
    known = np.where(np.abs(column) < _OVER_RANGE, column, np.nan)
    return np.fmin.reduce(known), np.fmax.reduce(known)


def _is_newest_first(rows: Float64Array, headings: list[Heading]) -> bool:
    """Whether a time, or a first column that could be one, falls all along."""
    for at, (heading, column) in enumerate(zip(headings, rows.T, strict=True)):
        steps = np.diff(column[:_HEAD_LINES])
        if np.count_nonzero(steps < 0) > 10 * np.count_nonzero(steps > 0) + 2:
            role = role_of(*heading, column[::-1])
            if role is Role.TIME or (role is Role.COUNTER and at == 0):
                return True
    return False


def _reversed(items: Iterator[Parsed], path: Path) -> Iterator[Parsed]:
    held, size = [], 0
    for item in items:
        held.append(item[::-1] if isinstance(item, np.ndarray) else item)
        check_size(path, size := size + getattr(item, "nbytes", 0))
    _log.warning(f"{path} has its newest row first, and is read from its end.")
    return reversed(held)


def _no_recording(head: list[str], path: Path) -> DataError:
    start = "".join(head[:100])[:2000]
    if start.startswith(("PK\3\4", "\ufffd\ufffd\x11")) or path.suffix.lower() in (".xls", ".ods"):
        why = "it is a workbook or an archive. Save the workbook as CSV or .xlsx, or unpack it."
    elif 50 * len(re.findall(r"[\0-\x08\x0e-\x1a]", start)) > len(start) or (
        len(head) < 3 and not re.search(r"\w", start, re.ASCII)
    ):
        why = (
            "it is in a binary format that edgediag does not read. Export it as CSV, WAV or a "
            "MATLAB file with the program that made it."
        )
    else:
        why = (
            f"no rows of numbers start in its first {MAX_LINES_ABOVE:,} lines. Give one sample a "
            "line, with the same separator, names and units on every line."
        )
        if seen := [line for line in head if re.search(r"\d", line)]:
            why += f" One of its lines is {seen[len(seen) // 2][:60]!r}."
    return DataError(f"{path} is not a recording: {why}")


def _samples(
    items: Iterable[Parsed], signal: list[int], rails: Float64Array, clock: Clock | None
) -> Iterator[Float32Array | Gap]:
    """The signal, with a gap wherever the time jumps or lines between rows cannot be read."""

    def samples(rows: Float64Array) -> Float32Array:
        values = rows[:, signal]
        if (beyond := np.abs(values) >= _OVER_RANGE).any():
            # Clipped, as the converter itself would have shown it.
            values = np.where(beyond, np.where(values < 0, *rails), values)
        return np.ascontiguousarray(values, np.float32)

    started, gap, unread = False, None, 0
    for readable, run in groupby(_pieces(items, clock), lambda each: isinstance(each, np.ndarray)):
        if not readable:
            for each in run:
                gap = each if isinstance(each, Gap) else _UNREADABLE
                unread += each if isinstance(each, int) else 0
            continue
        if started and gap:
            yield gap
        started, unread = True, 0
        pieces = (each for each in run if isinstance(each, np.ndarray))
        if clock:
            yield from clock.timeline.split((clock.times(each), samples(each)) for each in pieces)
        else:
            yield from map(samples, pieces)
    if unread > _MOST_FOOTER_LINES:
        yield _UNREADABLE


def _pieces(items: Iterable[Parsed], clock: Clock | None) -> Iterator[Parsed]:
    """Blocks of rows, with a count in place of those that have no time, as totals do not."""
    for item in items:
        if not isinstance(item, np.ndarray):
            yield item
            continue
        size = max(1, BLOCK_VALUES // item.shape[1])
        for rows in (item[at : at + size] for at in range(0, len(item), size)):
            timed = np.isfinite(clock.times(rows)) if clock else np.ones(1, bool)
            edges = np.flatnonzero(np.diff(timed)) + 1
            for piece, readable in zip(np.split(rows, edges), timed[[0, *edges]], strict=True):
                yield piece if readable else len(piece)
