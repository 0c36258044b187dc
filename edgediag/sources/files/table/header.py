"""What the lines above a table say: its columns' names and units, and perhaps a rate."""

import re
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from edgediag.errors import DataError
from edgediag.sources.files.headings import canonical_unit, split_unit
from edgediag.sources.files.table.layout import SEPARATORS, Layout
from edgediag.sources.files.table.lines import SPACES, cells_of, filled, is_blank, is_comment
from edgediag.sources.files.table.numbers import is_number, number
from edgediag.sources.files.table.stamps import is_stamp
from edgediag.sources.rates import MAX_RATE_HZ, MIN_RATE_HZ

_HEADER_LINES = 4
_LONGEST_NAME = 200
_RATE = re.compile(
    r"(?<![a-z])(?:(?P<plainly>sampl(?:e|ing)[ _-]?(?:rate|freq(?:uency)?)|abtast(?:rate|frequenz))"
    r"|(?:^[\W_]*|data )rate|fs|odr)"
    r'[ _\[(]{0,3}(?P<before>k?hz)?[\])\s":=,;|]{1,40}'
    r"(?P<value>\d+(?:[.,' ]\d+)*(?:e\+?\d+)?)"
    r'[\s",;|\[(]{0,9}'
    r"(?:(?P<after>k?(?:hz|sps|s/s|sa/s|samples/s))|(?P<other>[^\W\d]+\b(?![ \w]*[:=])))?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Heading:
    """A column's name, which may be empty, and its unit."""

    name: str = ""
    unit: str | None = None


def read_headings(above: list[str], layout: Layout, path: Path) -> list[Heading]:
    """A heading for each of the layout's columns."""
    lines = [line for line in above if not is_blank(line) and re.search(r"[^\W_]", line)]
    rows: list[list[str]] = []
    for line in reversed(lines[-_HEADER_LINES:]):
        if cells := _matching_cells(line, layout):
            rows.append(cells)
        elif rows:
            break
        elif not is_comment(line):
            _refuse_split_decimals(line, layout, path)
    # The rows run upwards, so the names follow their units.
    units, names = next(
        (pair for pair in pairwise(rows) if _is_units(pair[0])),
        ([""] * len(layout.columns), rows[0] if rows else [""] * len(layout.columns)),
    )
    return [_heading(name, unit) for name, unit in zip(names, units, strict=True)]


def _heading(cell: str, below: str) -> Heading:
    name, unit = split_unit(cell)
    # On their own, `h` and `v` are directions.
    itself = None if cell.casefold() in ("h", "v", "min", "count") else canonical_unit(cell)
    return Heading(name, unit or canonical_unit(below) or itself)


def numbers_its_columns(line: str, layout: Layout) -> bool:
    """Whether a first row is `0,1,2` over fractions, as pandas heads columns without names."""
    cells = [cell for cell in cells_of(line, layout.separator) if cell]
    counts = len(cells) > 1 and cells == [str(index) for index in range(len(cells))]
    return counts and bool(layout.decimal)


def stated_rate(above: list[str]) -> tuple[float | None, str]:
    """The sample rate that the lines state, or else why what they state cannot be used."""
    rates = set()
    for found in (found for line in above for found in _RATE.finditer(line[:1000])):
        unit = (found["after"] or found["before"] or "").lower()
        # Without a unit, `FS` may be the full scale and `rate` a board's baud rate.
        if not unit and (found["other"] or not found["plainly"]):
            continue
        kilo = unit.startswith("k")
        if not kilo and re.fullmatch(r"\d{1,3}[.,]\d{3}", found["value"]):
            return None, f"the mark in its rate, {found['value']}, may be for decimals or thousands"
        rates.add(number(found["value"]) * (1000 if kilo else 1))
    if len(rates) > 1:
        return None, "its header states more than one rate"
    return next((rate for rate in rates if MIN_RATE_HZ <= rate <= MAX_RATE_HZ), None), ""


def _matching_cells(line: str, layout: Layout) -> list[str] | None:
    """The cells over the layout's columns, if the line has one for each."""
    found = _RATE.search(line[:1000])
    if found and (found["plainly"] or found["before"] or found["after"]):
        return None
    line = re.sub(r"^\s*(?:#|%|//)+ *(?=[^,;|\t])", "", line)
    splits = [cells_of(line, each) for each in (layout.separator, *SEPARATORS[:-1])]
    if layout.separator == SPACES:
        splits.append(re.split(r"\s{2,}", line.strip()))
        splits.append(re.split(r"\s+(?![\s(\[])", line.strip()))
        splits.append(re.split(r"(?<=[)\]])\s+", line.strip()))
    for cells in splits:
        if 1 < len(cells) == layout.width - 1 and _starts_with_row_numbers(layout):
            cells = ["", *cells]  # R gives them no heading.
        spaced = layout.separator == SPACES or layout.width == 1
        if len(cells) <= layout.columns[-1] or (spaced and filled(cells) > layout.width):
            continue
        over = [cells[column] for column in layout.columns]
        if _is_units(over) or _is_names(over):
            return over
    return None


def _starts_with_row_numbers(layout: Layout) -> bool:
    firsts = [int(row[0]) for row in layout.sample if re.fullmatch(r"[0-9]{1,9}", row[0])]
    return len(firsts) == len(layout.sample) and all(a < b for a, b in pairwise(firsts))


def _is_names(cells: list[str]) -> bool:
    """Not a title padded with empty cells, nor a row of samples with a bad one."""
    if max(map(len, cells)) > _LONGEST_NAME:
        return False
    values = [cell for cell in cells if is_number(cell) or is_stamp(cell)]
    if cells[0] in values or any(not re.fullmatch(r"\d\d?", cell) for cell in values):
        return False
    return any(cells) and cells[1:].count("") <= len(cells) // 4


def _is_units(cells: list[str]) -> bool:
    given = [cell for cell in cells if cell]
    units = [
        cell for cell in given if canonical_unit(cell) or re.fullmatch(r"[\[(].*[\])]|-", cell)
    ]
    return bool(units) and 2 * len(units) >= len(given)


def _refuse_split_decimals(line: str, layout: Layout, path: Path) -> None:
    count = filled(cells_of(line, ","))
    whole = all(re.fullmatch(r"[+-]?\d*(?:[eE].*)?", cell) for row in layout.sample for cell in row)
    if layout.separator == "," and whole and 1 < count < len(layout.columns) <= 2 * count:
        raise DataError(
            f"{path} has {count} headings over {len(layout.columns)} columns, as if commas marked "
            "both cells and decimals. Save it with semicolons or with decimal points."
        )
