"""CSV, TSV and logs of a serial port. The first rows settle the columns and the rate."""

import io
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, groupby, zip_longest
from pathlib import Path
from typing import TextIO

import numpy as np

from edgediag.arrays import Float32Array, Float64Array
from edgediag.errors import DataError, UsageError
from edgediag.signal.frames import Gap
from edgediag.signal.roles import NO_CHANNEL, Role, roles_of
from edgediag.signal.units import Heading
from edgediag.sources.charset import encoding_of
from edgediag.sources.files.clocks import Clock, find_clock
from edgediag.sources.files.limits import MAX_CHANNELS
from edgediag.sources.files.pipe import Pipe
from edgediag.sources.files.reader import (
    BLOCK_VALUES,
    PIPE_PROBE_ROWS,
    PROBE_ROWS,
    Reader,
    first_stretch,
)
from edgediag.sources.files.settings import stated_rate, stated_unit
from edgediag.sources.files.traces import spectrum_error
from edgediag.sources.text.buffers import Buffers, values_of
from edgediag.sources.text.cells import cells_of, filled, is_blank, is_number, is_remark
from edgediag.sources.text.layout import Layout, Parsed, distinct_names, find_layout
from edgediag.sources.text.shapes import AGREEING_LINES, find_round, shape_of
from edgediag.sources.text.table import find_separator

MAX_LINE_CHARACTERS = 1 << 24
MAX_LINES_ABOVE = 1000
_HEADER_BYTES = 500
"""Where the names are. The numbers that follow say nothing of the encoding."""
_BATCH_CHARACTERS = 1 << 19
_PIPE_CHARACTERS = 1 << 13
_HEAD_LINES = 3 * MAX_LINES_ABOVE
_HEAD_CHARACTERS = 1 << 21
_WIDE_CELLS = 64
"""A row with more cells than this, and no heading, is more likely a series than an instant."""
_MOST_SERIES = 8
_MOST_FOOTER_LINES = 100
_OVER_RANGE = 9.9e37
"""SCPI's number for an infinity."""
_UNREADABLE = Gap(None, "a line that cannot be read")


@contextmanager
def open_table(path: Path) -> Iterator[Reader]:
    """Open a text table for reading in blocks."""
    with path.open("rb") as raw:
        start = raw.read(_HEADER_BYTES)
    with path.open(encoding=_encoding(start), errors="replace") as file:
        yield _reader(_batches(file, path, _BATCH_CHARACTERS), path, PROBE_ROWS)


def piped_table(pipe: Pipe) -> Reader:
    """A table as it comes, in small steps."""
    encoding, path = _encoding(pipe.start(_HEADER_BYTES)[:_HEADER_BYTES]), Path(pipe.name)
    file = io.TextIOWrapper(io.BufferedReader(pipe), encoding, errors="replace")
    return _reader(_batches(file, path, _PIPE_CHARACTERS), path, PIPE_PROBE_ROWS)


def _encoding(start: bytes) -> str:
    # Cut where neither UTF-8 nor UTF-16 is in the middle of a character.
    end = next((end for end in range(len(start) & ~1, 0, -2) if start[end - 1] < 0x80), 0)
    return encoding_of(start[:end])


def _batches(file: TextIO, path: Path, characters: int) -> Iterator[list[str]]:
    rest, lines = file.read(1).lstrip("\N{ZERO WIDTH NO-BREAK SPACE}"), list[str]()
    while text := file.read(characters):
        *whole, rest = (rest + text).split("\n")
        if len(rest) > MAX_LINE_CHARACTERS:
            raise DataError(
                f"{path} has a line of more than {MAX_LINE_CHARACTERS:,} characters, the limit "
                "for a table. Save it with one sample a line."
            )
        if whole:
            yield (lines := whole)
    if rest and not _is_cut_short(rest, lines[-200:]):
        yield [rest]


def _is_cut_short(line: str, others: list[str]) -> bool:
    """Whether a last line without its ending lacks digits or an exponent that the others have."""

    def ending(line: str) -> tuple[int, ...]:
        found = re.search(r"([.,]?)(\d+)(?:[eE][-+]?(\d*))?([ \t,;]*)$", line[-64:])
        if not found:
            return 0, 0, 0
        mark, digits, exponent, after = found.groups("")
        return 100 * (mark in marks) + len(digits), len(exponent), not after

    others = [each for each in others if not is_blank(each) and not is_remark(each)][1:]
    marks = {".", ","} if re.search(r"[;\t]", line) else {"."}
    if len(others) < AGREEING_LINES:
        return False
    least = np.percentile([ending(each) for each in others], 2, axis=0, method="lower")
    return bool((ending(line) < least).any())


def _reader(batches: Iterator[list[str]], path: Path, probe_rows: int) -> Reader:
    head: list[str] = []
    for lines in batches:
        head += lines
        if len(head) >= _HEAD_LINES or (
            len(head) > 4 * _MOST_SERIES and sum(map(len, head)) > _HEAD_CHARACTERS
        ):
            break
    head, layout = _layout(head, path)
    headings, table = layout.headings, layout.table
    parsed = chain.from_iterable(map(layout.parse, chain([head[layout.first_line :]], batches)))
    rows, items = first_stretch(parsed, len(headings), probe_rows)
    if not len(rows):
        raise _no_recording(head, path)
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
        beside = (cells_of(line, separator) for line in head[layout.first_line :][:_WIDE_CELLS])
        settings += [": ".join(cells[: table.columns[0]]) for cells in beside]
    rate_hz, why_no_rate = stated_rate(settings, separator)
    clock = find_clock(rows, headings, roles, path, rate_hz)
    if clock and clock.unit_s and clock.timeline.period:
        rate_hz, why_no_rate = clock.timeline.rate_hz, ""
    unit = stated_unit(settings)
    channels = [Heading(headings[at].name, headings[at].unit or unit) for at in signal]
    known = np.where(np.abs(rows[:, signal]) < _OVER_RANGE, rows[:, signal], np.nan)
    rails = np.array([np.fmin.reduce(known), np.fmax.reduce(known)])
    return Reader(
        rate_hz,
        distinct_names(channels),
        tuple(each.unit for each in channels),
        _samples(items, signal, rails, clock if clock and clock.timeline.period else None),
        "" if rate_hz else why_no_rate or (clock.why_no_rate if clock else ""),
        probe_rows=probe_rows,
    )


def _layout(head: list[str], path: Path) -> tuple[list[str], Layout]:
    """The first lines, turned on their side if each is a series, and their layout."""
    used = [line for line in head[:_HEAD_LINES] if not is_blank(line) and not is_remark(line)]
    separator = find_separator([line[:1000] for line in used[-_MOST_SERIES:]])
    last = cells_of(used[-1], separator) if used else []
    if filled(last) > _WIDE_CELLS and is_number(last[_WIDE_CELLS]):
        wide = [line for line in used[: 4 * _MOST_SERIES] if line.count(separator) >= _WIDE_CELLS]
        if len(used) <= 4 * _MOST_SERIES and 0 < len(wide) <= _MOST_SERIES:
            series = [cells_of(line.strip("[] "), separator) for line in wide]
            series = [cells for cells in series if any(map(is_number, cells[:3]))]
            titles = [line for line in head if line not in wide]
            head = titles + list(map("\t".join, zip_longest(*series, fillvalue="")))
        elif wide and len(values := values_of(wide[0])) == filled(last):
            with suppress(UsageError):  # Then it is no logger's buffer.
                buffers = Buffers(values[None], None)
                return head, Layout(buffers.parse, [Heading()] * buffers.axes, head.index(wide[0]))
        if filled(last) > MAX_CHANNELS and wide and wide[-1] in head:
            raise DataError(
                f"{path} has {filled(last):,} columns; the limit is {MAX_CHANNELS:,}. "
                "Save it with one sample a line and one channel a column."
            )
    lines = [line for line in head[:_HEAD_LINES] if len(line) < _BATCH_CHARACTERS]
    # Lines above the samples may agree too, and so may a summary below them.
    shapes = list(filter(None, map(shape_of, lines[len(lines) // 3 :][: 16 * AGREEING_LINES])))
    rounds = (find_round(shapes[:end]) for end in range(len(shapes), 0, -1))
    cycle, _ = next(filter(None, rounds), ([], 0))
    layout = find_layout(lines, cycle, path)
    if layout is None or layout.first_line > MAX_LINES_ABOVE:
        raise _no_recording(head, path)
    return head, layout


def _no_recording(head: list[str], path: Path) -> DataError:
    start = "".join(head[:100])[:2000]
    if start.startswith(("PK\3\4", "\ufffd\ufffd\x11")) or path.suffix.lower() in (".xls", ".ods"):
        why = "it is a workbook or an archive. Save the workbook as CSV, or unpack the archive."
    elif 50 * len(re.findall(r"[\0-\x08\x0e-\x1a]", start)) > len(start):
        why = (
            "it is in a binary format that edgediag does not read. Export it as CSV, WAV or a "
            "MATLAB file with the program that made it."
        )
    else:
        why = (
            f"no rows of numbers start in its first {MAX_LINES_ABOVE:,} lines. Give one sample a "
            "line, with the same separator, names and units on every line."
        )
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
