"""How the lines of a port or a file are read and headed, decided from the first of them.

One rule chooses: every number on a line is read, or else stands in a column of text that is
reported as left out. If its numbers change, such a column must have a heading of its own.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from edgediag.arrays import Float64Array
from edgediag.errors import DataError
from edgediag.signal.frames import Gap
from edgediag.signal.roles import NO_CHANNEL, Role, names_an_axis, role_of, words_of
from edgediag.signal.units import Heading, split_unit, symbol_of
from edgediag.sources.text.batches import find_batches
from edgediag.sources.text.cells import SEPARATORS, SPACES, cells_of, filled, is_blank, is_value
from edgediag.sources.text.labelled import Labelled
from edgediag.sources.text.shapes import STAMP, Shape, headings_of, shape_of
from edgediag.sources.text.table import Table

_MONITOR_PREFIX = re.compile(rf"^\[?(?:{STAMP})\]?\s*(?:-?> )?")
_NAMES_KEY = re.compile(
    r"(signal|legend|channel|sensor|column|header|name|label|field)s?( names?)?"
)
_VALUE_COLUMN = re.compile(r'(?i)(^|[,;\t])"?_?value"?($|[,;\t])')
_UNITS_KEY = re.compile(r"(\w+ )?units?")
# A boot message or a title has words too. Without separators, a header must have a usual name.
_HEADER = re.compile(r"(?i).*([,;\t]|\b((a|g|gyro?)?_?[xyz]|ch\d+|t|time\w*|acc\w*)\b)")
_REMARK_MARK = re.compile(r"(?i)^\s*(#|%|//|;(?!.*;))+ *((headers?|columns?)[:,] *)?(?=[^,;|\t])")
_HEADER_LINES = 4
_LONGEST_NAME = 200
_SETTING = re.compile(r"(?i)[:=][ ,]*[-+]?\d|(rate|freq|interval)[^,]*,\d[\d.]")


Parsed = Float64Array | int | Gap
"""Rows, a count of lost samples, or a pause. A counter soon outgrows a float32's 24 bits."""


class Layout(NamedTuple):
    """What reads the lines from `first_line` on, and a heading for each column that it gives."""

    parse: Callable[[list[str]], Iterator[Parsed]]
    headings: list[Heading]
    first_line: int
    table: Table | None = None
    left_out: tuple[str, ...] = ()
    """The columns of text that hold numbers."""
    names: tuple[str, ...] = ()
    """Those of all a table's columns, text too, if it has a header."""


def find_layout(
    lines: list[str],
    cycle: list[Shape],
    source: object,
    *,
    header: list[str] | None = None,
    axes: int | None = None,
) -> Layout | None:
    """`cycle` is the round of shapes that the lines keep to, or empty.

    A file's lines start with its header. A port gives any `header` apart, and is read strictly.
    """
    header = header and list(filter(_HEADER.match, header))
    layout = _as_table(lines, cycle, source, header) or _as_labelled(lines, cycle, header)
    if layout is None:
        return None

    def first_rows() -> Float64Array:
        # A parser remembers where it is.
        parsed = deepcopy(layout.parse)(lines[layout.first_line :])
        blocks = [each for each in parsed if isinstance(each, np.ndarray)]
        return np.concatenate([np.empty((0, len(layout.headings))), *blocks])

    if batches := find_batches(layout.headings, first_rows, axes):
        parse = partial(batches.unfolded, layout.parse)
        return layout._replace(parse=parse, headings=batches.headings)
    return layout


def _as_table(
    lines: list[str], cycle: list[Shape], source: object, header: list[str] | None
) -> Layout | None:
    strict, text = header is not None, "".join(text for shape in cycle for text in shape.texts)
    # A column of values belongs to whichever series its row names, however those take turns.
    in_turns = len(cycle) > 1 and not any(map(_VALUE_COLUMN.search, lines[:_HEADER_LINES]))
    labelled = in_turns or (strict and bool(text))
    table = None if labelled else Table.find(lines, source, strict=strict)
    if not table or (first := table.first_row(lines)) is None or (table.hidden and cycle):
        return None
    if header is None:
        first += _numbers_its_columns(lines[first], table)
        headings = _table_headings(lines[:first], table, source)
    else:
        headings = _header(header, SPACES, table.width, table.columns)
    # A column of text may change, where a label would not; but a colon makes it a label.
    if not headings and re.search(r"\w.*[:=]|>", text):
        return None
    everything = _header(lines[:first], table.separator, table.width, range(table.width))
    names = tuple(each.name for each in everything or ())
    if any(not names or _holds_fractions(table.by_column[at]) for at in table.hidden):
        return None
    own = headings_of(cycle) if text else []
    own = own if len(own) == len(table.columns) else [Heading()] * len(table.columns)
    headings = [
        Heading(name, "s" if column in table.stamps else unit or beside.unit)
        for column, (name, unit), beside in zip(table.columns, headings or own, own, strict=True)
    ]
    left_out = (
        (names[at] if names else "") or f"column {at + 1}"
        for at in table.unread
        if not symbol_of(table.by_column[at][0])
    )
    return Layout(table.parse, headings, first, table, tuple(left_out), names)


def _holds_fractions(cells: Sequence[str]) -> bool:
    return len({found for cell in cells for found in re.findall(r"\d[.,]\d+", cell)}) > 1


def _as_labelled(lines: list[str], cycle: list[Shape], header: list[str] | None) -> Layout | None:
    if not cycle:
        return None
    parser = Labelled(cycle, lines)
    first = parser.first_row(lines) or 0
    headings = _with_header(headings_of(parser.cycle), header or lines[:first], lines[first])
    return Layout(parser.parse, headings, first)


def _with_header(headings: list[Heading], above: list[str], line: str) -> list[Heading]:
    """Names from a header, for the numbers of a line that have none beside them."""
    unnamed = [at for at, heading in enumerate(headings) if not heading.name]
    above = [_MONITOR_PREFIX.sub("", each) for each in above]
    tries = [(SPACES, len(unnamed), list(range(len(unnamed))), unnamed)] if unnamed else []
    for separator in SEPARATORS if unnamed else ():
        cells = cells_of(line, separator)
        columns = [at for at, cell in enumerate(cells) if re.search(r"\d", cell)]
        # A cell may hold a list, whose numbers all stand under its name.
        counts = [len(shape.values) if (shape := shape_of(cells[at])) else 0 for at in columns]
        is_list = separator != SPACES and len(cells) > 1 and max(counts, default=0) > 3
        if is_list and sum(counts) == len(headings):
            columns = np.repeat(columns, counts).tolist()
        tries.insert(0, (separator, len(cells), columns, list(range(len(headings)))))
    for separator, width, columns, named in tries:
        if len(columns) == len(named) and (header := _header(above, separator, width, columns)):
            for at, column, (name, unit) in zip(named, columns, header, strict=True):
                name += f"[{at - columns.index(column)}]" * (columns.count(column) > 1)
                headings[at] = Heading(name, unit or headings[at].unit)
            break
    return headings


def _numbers_its_columns(line: str, table: Table) -> bool:
    """Whether a first row is `0,1,2` over fractions, as pandas heads columns without names."""
    cells = [cell for cell in cells_of(line, table.separator) if cell]
    return len(cells) > 1 and cells == list(map(str, range(len(cells)))) and bool(table.decimal)


def _table_headings(above: list[str], table: Table, source: object) -> list[Heading] | None:
    last = next((line for line in reversed(above) if not is_blank(line)), "")
    names = cells_of(last, table.separator)
    if table.separator != SPACES:  # A row may carry a remark that few others do.
        table.most_cells = max(table.width, filled(names))
    if headings := _keyed_header(above, table):
        return headings
    if headings := _header(above, table.separator, table.width, table.columns):
        return headings
    firsts = [int(cell) for cell in table.by_column[0] if re.fullmatch(r"[0-9]{1,9}", cell)]
    numbered = len(firsts) == len(table.sample) and firsts == sorted(set(firsts))
    if numbered and 1 < len(names) == table.width - 1:  # R gives its row numbers no heading.
        return _header([table.separator + last], table.separator, table.width, table.columns)
    whole = not re.search(r"\.", "".join(map("".join, table.sample)))
    split = 1 < filled(names) < len(table.columns) <= 2 * filled(names)
    if table.separator == "," and whole and split and last[0] not in "#%/":
        raise DataError(
            f"{source} has {filled(names)} headings over {len(table.columns)} columns, as if "
            "commas marked both cells and decimals. Save it with semicolons or decimal points."
        )
    return None


def _keyed_header(above: list[str], table: Table) -> list[Heading] | None:
    """From rows that have one cell more than the data, since each starts with its key."""
    width = max(map(filled, table.sample))
    rows = [
        cells for line in above if filled(cells := cells_of(line, table.separator)) == width + 1
    ]
    names = units = [""] * width
    for key, *cells in rows:
        # Under any other key, a time in second place or an axis past the end shows the shift.
        timed = role_of(cells[0]) is Role.TIME and role_of(key) not in NO_CHANNEL
        shifted = timed or (names_an_axis(cells[width - 1]) and not names_an_axis(key))
        if _UNITS_KEY.fullmatch(words_of(key)):
            units = cells
        elif (_NAMES_KEY.fullmatch(words_of(key)) or shifted) and _is_names(cells[:width]):
            names = cells
    return [_heading(names[at], units[at]) for at in table.columns] if any(names) else None


def _header(
    above: list[str], separator: str, width: int, columns: Sequence[int]
) -> list[Heading] | None:
    """A heading for each of these columns, if one of the last lines has a cell for each."""
    rows: list[list[str]] = []
    for line in reversed([line for line in above if re.search(r"[^\W_]", line)][-_HEADER_LINES:]):
        if cells := _cells_over(line, separator, width, columns):
            rows.append(cells)
        elif rows:
            break
    if not rows:
        return None
    # The rows run upwards, so the names follow their units.
    units, names = next(
        (pair for pair in pairwise(rows) if _is_units(pair[0])), ([""] * len(columns), rows[0])
    )
    return [_heading(name, unit) for name, unit in zip(names, units, strict=True)]


def _heading(cell: str, below: str) -> Heading:
    name, unit = split_unit(cell)
    # On their own, `h` and `v` are directions.
    itself = None if cell.casefold() in ("h", "v", "rad", "min", "count") else symbol_of(cell)
    return Heading(name, unit or symbol_of(below) or itself)


def _cells_over(line: str, separator: str, width: int, columns: Sequence[int]) -> list[str] | None:
    line = _REMARK_MARK.sub("", line)
    splits = [cells_of(line, each) for each in (separator, *SEPARATORS) if each != SPACES]
    if separator == SPACES or (_HEADER.match(line) and not re.search("[,;\t]", line)):
        splits.append(cells_of(line, SPACES))
    if separator == SPACES:
        gaps = (r"\s{2,}", r"\s+(?![\s(\[])", r"(?<=[)\]])\s+")
        splits += [re.split(gap, line.strip()) for gap in gaps]
    for cells in splits:
        exact = separator == SPACES or width == 1 or separator not in line
        if len(cells) <= columns[-1] or (exact and filled(cells) > width):
            continue
        over = [cells[column] for column in columns]
        # As a setting does that has a number for each column, after its key.
        overhangs = filled(cells) > columns[-1] + 1 and is_value(cells[filled(cells) - 1])
        if (_is_units(over) or (_is_names(over) and not overhangs)) and not _SETTING.search(
            ",".join(over)
        ):
            return over
    return None


def _is_names(cells: list[str]) -> bool:
    """Not a title padded with empty cells, nor a row of samples with a bad one."""
    if max(map(len, cells)) > _LONGEST_NAME:
        return False
    values = list(filter(is_value, cells))
    if cells[0] in values or any(not re.fullmatch(r"\d\d?", cell) for cell in values):
        return False
    return any(cells) and cells[1:].count("") <= len(cells) // 4


def _is_units(cells: list[str]) -> bool:
    given = [cell for cell in cells if cell]
    units = [cell for cell in given if symbol_of(cell) or re.fullmatch(r"[\[(].*[\])]|-", cell)]
    return bool(units) and 2 * len(units) >= len(given)


def distinct_names(headings: list[Heading]) -> tuple[str, ...]:
    """Names to choose channels by: a repeated one takes its unit, or else its number."""
    chosen: dict[str, None] = {}
    for index, (name, unit) in enumerate(headings):
        name = "".join(filter(str.isprintable, name)) or f"ch{index}"
        if name in chosen and unit:
            name = f"{name} [{unit}]"
        while name in chosen:
            name = f"{name} ({index})"
        chosen[name] = None
    return tuple(chosen)
