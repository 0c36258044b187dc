"""Tables in which a column names the series of each row, as a database exports them."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from edgediag.errors import DataError
from edgediag.signal.roles import words_of
from edgediag.sources.files.limits import check_size
from edgediag.sources.files.lines import Lines
from edgediag.sources.files.reader import Reader
from edgediag.sources.files.traces import Timing, readers_of, trace_of
from edgediag.sources.text.cells import cells_of, is_remark, is_value
from edgediag.sources.text.layout import Layout

Name = tuple[str, ...]

_NAMING = re.compile(
    r"(sensor|device|node|channel|axis|type|tag|field|series|variable|measurement|metric|signal"
    r"|name|key|topic|entity)( (id|type|name))?"
)
_MOST_SERIES = 32
_BATCH_LINES = 1 << 13


def series_in(lines: Lines, layout: Layout) -> list[Name]:
    """Their names, if there are several. A column with very many values is no name."""
    if not _naming_columns(layout):
        return []
    names: dict[Name, None] = {}
    for name, _ in _named_lines(lines, layout):
        names[name] = None
        if len(names) > _MOST_SERIES:
            if any(map(is_value, chain.from_iterable(names))):
                return []
            raise DataError(f"It mixes the rows of over {_MOST_SERIES} sensors. Save fewer.")
    return list(names) if len(names) > 1 else []


def lines_of(name: Name, lines: Lines, layout: Layout) -> Iterator[list[str]]:
    """The rows of one series."""
    own = (line for its_name, line in _named_lines(lines, layout) if its_name == name)
    return iter(lambda: list(islice(own, _BATCH_LINES)), [])


def side_by_side(readers: dict[Name, Reader], path: Path) -> list[Reader]:
    """The series as channels. They are read whole, since one may end before the next begins."""
    telling = [len(set(each)) > 1 for each in zip(*readers, strict=True)]
    traces, left_out, size = [], list[str](), 0

    def check_more(more: int) -> None:
        check_size(path, size + more)

    for name, reader in readers.items():
        samples, gaps = reader.whole(check_more)
        columns, size = samples.T, size + samples.nbytes
        # What never changes within a series is a part of its name.
        varying = [at for at, each in enumerate(columns) if (each != each[0]).any()]
        varying = varying or [len(columns) - 1]
        left_out += reader.left_out
        left_out += [f"{e} (label)" for at, e in enumerate(reader.channels) if at not in varying]
        place = " ".join(part for part, tells in zip(name, telling, strict=True) if tells)
        timing = Timing(reader.rate_hz, reader.why_no_rate, gaps)
        for at in varying:
            own = f"{place} {reader.channels[at]}" if len(varying) > 1 else place
            traces.append(replace(trace_of((own,), columns[at], reader.units[at]), timing=timing))
    joined = readers_of(traces, path, "a table")
    return [replace(each, left_out=tuple(dict.fromkeys(left_out))) for each in joined]


def _naming_columns(layout: Layout) -> list[int]:
    table = layout.table
    return [
        at
        for at, name in enumerate(layout.names)
        if table
        and _NAMING.fullmatch(words_of(name))
        and (at not in table.columns or len(set(table.by_column[at])) <= _MOST_SERIES // 4)
        and (at not in table.columns or len(table.columns) > 1)
    ]


def _named_lines(lines: Lines, layout: Layout) -> Iterator[tuple[Name, str]]:
    table, columns = layout.table, _naming_columns(layout)
    assert table
    for line in islice(chain.from_iterable(lines()), layout.first_line, None):
        cells = cells_of(line, table.separator)
        # A database repeats its header for each series.
        if len(cells) == table.width and is_value(cells[table.columns[0]]) and not is_remark(line):
            yield tuple(cells[at] for at in columns), line
