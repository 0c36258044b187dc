"""Finding the rows of numbers in the first lines of a file, and how they are written."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from edgediag.errors import DataError
from edgediag.sources.files.headings import canonical_unit
from edgediag.sources.files.table.lines import (
    MAX_COLUMNS,
    SPACES,
    cells_of,
    filled,
    is_blank,
    is_comment,
)
from edgediag.sources.files.table.numbers import decimal_mark, is_missing, is_number
from edgediag.sources.files.table.stamps import is_stamp

MAX_LINES_ABOVE = 1000
SEPARATORS = ("\t", ";", "|", ",", SPACES)
"""In this order, since a comma may be a decimal mark and a space may be part of a cell."""
_SAMPLE_CHARACTERS = 30_000
_ENOUGH_FRACTIONS = 50
_MOST_SETTINGS = 4
"""A column with no more values than this may state a setting, such as a range of `2g`."""
_DIGITS_AND_MARKS = re.compile(r"[\d\s.,;|eE+-]+")
_NAMED_NUMBER = re.compile(r"(?:^|[\s,;>])([A-Za-z]\w{0,30}:[+-]?\d+(?:\.\d+)?)(?:$|[\s,;])")
_DATE = re.compile(r"\d{1,4}([-.])\d\d?\1\d{1,4}")


@dataclass(frozen=True)
class Layout:
    """Where a table's values are. Lines and columns count from 0."""

    first_line: int
    separator: str
    decimal: str
    width: int
    """The cells of a usual row, with empty ones at its end."""
    columns: tuple[int, ...]
    """Those that hold numbers or timestamps."""
    stamps: frozenset[int]
    sample: list[list[str]]


def find_layout(lines: list[str], path: Path) -> Layout:
    """The layout of a table that starts with these lines."""
    used = {
        at: line for at, line in enumerate(lines) if not is_blank(line) and not is_comment(line)
    }
    # What stands above the data, or below it, seldom has as many lines.
    later = [line for line in used.values() if re.search(r"\d", line)]
    later = later[len(later) // 3 :]
    later = later[:: 1 + sum(map(len, later)) // _SAMPLE_CHARACTERS]
    _refuse_named_numbers(later, path)
    separator = _separator(later, list(used.values()))
    sample = [cells for line in later if any(map(_is_value, cells := cells_of(line, separator)))]
    if not sample:
        raise no_numbers(path)
    width = Counter(map(len, sample)).most_common(1)[0][0]
    if width > MAX_COLUMNS:
        raise DataError(
            f"{path} has {width:,} columns; the limit is {MAX_COLUMNS:,}. "
            "Save it with one sample a line and one channel a column."
        )
    sample = [cells for cells in sample if len(cells) == width]
    by_column = list(zip(*sample, strict=True))
    columns = tuple(at for at, cells in enumerate(by_column) if _holds_values(cells))
    for at in sorted(set(range(width)) - set(columns)):
        _refuse_unread_numbers(by_column[at], path)
    first_line = _first_line(used, separator, width, columns)
    if first_line is None:
        raise no_numbers(path)
    stamps = frozenset(at for at in columns if 2 * sum(map(is_stamp, by_column[at])) > len(sample))
    numbers = (list(filter(is_number, by_column[at])) for at in columns)
    decimal = decimal_mark(numbers, separator, path)
    return Layout(first_line, separator, decimal, width, columns, stamps, sample)


def no_numbers(path: Path) -> DataError:
    """The error for a file that is no table of samples."""
    return DataError(
        f"{path} is not a recording: no rows of numbers start in its first {MAX_LINES_ABOVE:,} "
        "lines. Give a WAV file, or a table with one sample a line. Save a workbook as CSV."
    )


def _is_value(cell: str) -> bool:
    return is_number(cell) or is_stamp(cell)


def _holds_values(cells: tuple[str, ...]) -> bool:
    return 2 * sum(map(_is_value, cells)) > len(cells)


def _is_garbled(cell: str) -> bool:
    """Whether a cell looks like numbers that another separator would have parted."""
    return bool(
        re.search(r"[\s,;|]", cell)
        and _DIGITS_AND_MARKS.fullmatch(cell)
        and not _is_value(cell)
        and not _DATE.match(cell)
    )


def _refuse_named_numbers(lines: list[str], path: Path) -> None:
    named = [found[1] for line in lines if (found := _NAMED_NUMBER.search(line))]
    if 2 * len(named) > len(lines) and len(set(named)) > _MOST_SETTINGS:
        raise DataError(
            f"{path} has names inside its cells, such as {named[0][:40]!r}. Keep the names in a "
            "heading, or capture the board with `edgediag record --port`."
        )


def _refuse_unread_numbers(cells: tuple[str, ...], path: Path) -> None:
    """Keep a column of samples from being passed over as text."""
    garbled = list(filter(_is_garbled, cells))
    if 2 * len(garbled) > len(cells):
        raise DataError(
            f"{path} has cells such as {garbled[0][:40]!r}, which are not one number each. "
            "Save it with one separator throughout."
        )
    suffixed = {
        cell
        for cell in cells
        if re.match(r"[+-]?\d", cell) and canonical_unit(cell.lstrip("+-.,0123456789"))
    }
    if len(suffixed) > _MOST_SETTINGS:
        raise DataError(
            f"{path} has units inside its cells, such as {min(suffixed)[:40]!r}. "
            "Move the unit to the heading, as in ax [g]."
        )


def _separator(sample: list[str], lines: list[str]) -> str:
    if _is_one_column_with_decimal_commas(sample, lines):
        return ";"
    present = []
    for separator in SEPARATORS:
        rows = [cells_of(line, separator) for line in sample]
        rows = [cells for cells in rows if len(cells) > 1 and any(map(_is_value, cells))]
        if 2 * len(rows) > len(sample):
            if 2 * sum(any(map(_is_garbled, cells)) for cells in rows) < len(rows):
                # A space also lies between a date and its time.
                whole = separator == SPACES and all(is_stamp(line.strip()) for line in sample)
                return ";" if whole else separator
            present.append(separator)
    return present[0] if present else "\t"


def _is_one_column_with_decimal_commas(sample: list[str], lines: list[str]) -> bool:
    """`0,5` could be two whole numbers, but `0,05` and `-0,5` could not, nor under one heading."""
    pairs = [line.strip() for line in sample if is_number(line.strip()) and "," in line]
    if 2 * len(pairs) <= len(sample) or any(re.search(r",-|, |\.", line) for line in sample[:-1]):
        return False
    above = next((at for at, line in enumerate(lines) if is_number(line.strip())), 0)
    one_heading = above > 0 and "," not in lines[above - 1]
    # A tenth of all longer fractions start with 0. Without one, the heading is a title.
    unproven = len(pairs) < _ENOUGH_FRACTIONS or not any(
        re.search(r",\d\d", pair) for pair in pairs
    )
    return (one_heading and unproven) or any(re.search(r"^-0,|,0\d", pair) for pair in pairs)


def _first_line(
    used: dict[int, str], separator: str, width: int, columns: tuple[int, ...]
) -> int | None:
    """The first row of the first run of rows, which only a line of words would have ended."""
    first, run = None, 0
    for at, line in used.items():
        if at > MAX_LINES_ABOVE and first is None:
            break
        cells = cells_of(line, separator)
        values = [cells[column] for column in columns if column < len(cells)]
        fits = len(values) == len(columns) and (separator != SPACES or len(cells) == width)
        fits = fits and (filled(cells) <= width or len(columns) > 1)
        count = sum(map(_is_value, values))
        if (
            fits
            and 2 * count >= len(values) > 0
            and all(_is_value(v) or is_missing(v) for v in values)
        ):
            first, run = at if first is None else first, run + 1
            if run == 3:
                break
        else:
            first, run = (first if count else None), 0
    return first
