"""A line's cells, and the number or the timestamp in one, as each country writes them."""

import csv
import math
import re
import unicodedata
from collections.abc import Iterable
from datetime import date

SPACES = " "
"""The separator that stands for any run of spaces and tabs."""
SEPARATORS = ("\t", ";", "|", ",", SPACES)
"""In this order, since a comma may be a decimal mark and a space may be part of a cell."""
AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
"""A number whose mark may be for decimals or for thousands."""

MINUS = "\N{MINUS SIGN}"
"""It is made a hyphen as text comes in, so that such numbers are read in bulk too."""

_PLAIN = re.compile(r"[+-]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][+-]?\d+)?", re.ASCII)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([., '])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?", re.ASCII)
_OVER_RANGE = re.compile(r"[+-]?(?:∞|Infinity)")
_MISSING = re.compile(r"|[+-]?(?:nan|inf|ovf)|n/?a|null|none|#[\w/]+[!?]?|#+|-+|\?", re.I)
_REMARK = re.compile(r'[ \t"]*(?:#(?!N/A|NV|[A-Z/0]+[!?])|%|//)')
_TYPESET = str.maketrans("\u2013\u2019", "-'")
_BOOKKEEPERS_MINUS = re.compile(r"\((\d.*)\)|(\d.*)-")
_DATE = r"(?:\d{1,4}[-/., ]+(?:\d{1,2}|[^\W\d]{3,9})|[^\W\d]{3,9}\.? \d{1,2})[-/., ]+\d{1,4}\.?"
_STAMP = re.compile(
    rf"(?:(?P<date>(?:[^\W\d]{{2,9}},? )?{_DATE})(?:,? +|[T_:-]))?"
    r"(?P<hour>\d{1,2}):(?:(?P<minute>[0-5]?\d):)?(?P<last>(?:60|[0-5]?\d)(?P<fraction>[.,:]\d{1,18})?)"
    r"(?:,\d{3})? ?(?P<half>[AP]M)? ?(?:Z|UTC|GMT|[A-Z]{2,3}T)? ?"
    r"(?:(?P<sign>[+-])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?",
    re.IGNORECASE,
)
_DAY_S = 86400


def cells_of(line: str, separator: str) -> list[str]:
    """A line's cells, without their quotes and the spaces around them."""
    if '"' in line and len(line) < csv.field_size_limit():
        line = " ".join(line.split()) if separator == SPACES else line
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    else:
        cells = line.split(None if separator == SPACES else separator)
    return [cell.strip() for cell in cells]


def filled(cells: list[str]) -> int:
    """How many cells there are, up to the last that is not empty."""
    return next((count for count in range(len(cells), 0, -1) if cells[count - 1]), 0)


def is_blank(line: str) -> bool:
    """Whether a line holds nothing but separators and empty cells."""
    return not line.strip(' \t,;|"\u00a0\x1a')


def is_remark(line: str) -> bool:
    """Whether a line is a comment, and not a row that starts with a spreadsheet's `#N/A`."""
    return bool(_REMARK.match(line))


def number(cell: str, decimal: str = "") -> float:
    """A cell's value, or NaN. Where the `decimal` mark is known, the other one may group digits.

    An oscilloscope's mark for a sample beyond its range is an infinity.
    """
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).translate(_TYPESET)
    cell = cell.removeprefix("'").removesuffix(";")
    if cell.endswith((")", "-")) and (negative := _BOOKKEEPERS_MINUS.fullmatch(cell)):
        cell = f"-{negative[1] or negative[2]}"
    grouped = _GROUPED.fullmatch(cell)
    if grouped and (decimal not in ("", grouped[1]) or not _PLAIN.fullmatch(cell)):
        cell = cell.replace(grouped[1], "")
    elif not (_PLAIN.fullmatch(cell) or _OVER_RANGE.fullmatch(cell)):
        return math.nan
    return float(cell.replace(",", ".").replace("∞", "inf"))


def is_number(cell: str) -> bool:
    """Whether a cell holds a number in any spelling."""
    return not math.isnan(number(cell))


def is_stamp(cell: str) -> bool:
    """Whether a cell is a time of day, with or without a date."""
    return ":" in cell and bool(_STAMP.fullmatch(cell))


def is_value(cell: str) -> bool:
    """Whether a cell is a number or a timestamp."""
    return is_number(cell) or is_stamp(cell)


def is_missing(cell: str) -> bool:
    """Whether a cell is empty, or holds what programs write where they have no value."""
    return bool(_MISSING.fullmatch(cell))


class Stamps:
    """Converts the timestamps of one column, in order, to seconds. Any other cell gives NaN.

    Only the steps between them matter. So a date such as 01/02/2024, which may be in January or in
    February, is left unread, and each time of day is placed on the day nearest to the last.
    """

    def __init__(self) -> None:
        self._first_day = 0
        self._minute_s: float | None = None
        self._before, self._after = "\n", ""

    def __call__(self, cell: str) -> float:
        # Most cells differ from the last only in their seconds.
        before, after = self._before, self._after
        if self._minute_s is not None and cell.startswith(before) and cell.endswith(after):
            try:
                return self._minute_s + float(cell[len(before) : len(cell) - len(after)])
            except ValueError:
                pass
        found = _STAMP.fullmatch(cell, len(cell) - len(cell.lstrip()), len(cell.rstrip()))
        if not found:
            return math.nan
        last = float(re.sub("[,:]", ".", found["last"]))
        if not found["minute"] and not found["fraction"]:
            return self._place(found, int(found["hour"]), last)
        # A spreadsheet shows a stamp with milliseconds as minutes and seconds: 59:58.3.
        parts = (found["hour"], found["minute"]) if found["minute"] else (0, found["hour"])
        self._minute_s = self._place(found, *map(int, parts))
        self._before, self._after = cell[: found.start("last")], cell[found.end("last") :]
        return self._minute_s + last

    def _place(self, found: re.Match[str], hour: int, minute: float) -> float:
        if found["half"]:
            hour = hour % 12 + (12 if found["half"].upper() == "PM" else 0)
        zone = int(found["zone_hour"] or 0) * 60 + int(found["zone_minute"] or 0)
        seconds = 60 * (hour * 60 + minute + (zone if found["sign"] == "-" else -zone))
        if day := _day(found["date"] or ""):
            self._first_day = self._first_day or day
            return seconds + (day - self._first_day) * _DAY_S
        cycle = 3600 if found["fraction"] and not found["minute"] else _DAY_S
        near = seconds if self._minute_s is None else self._minute_s
        return seconds + cycle * round((near - seconds) / cycle)


def _day(text: str) -> int | None:
    found = re.fullmatch(r"(\d{4})\D(\d\d?)\D(\d\d?)", text)
    try:
        return date(*map(int, found.groups())).toordinal() if found else None
    except ValueError:
        return None


def line_of(values: Iterable[object]) -> str:
    """Values of any kind as a row between tabs."""
    return "\t".join(
        ""
        if each is None
        else " ".join(each.split()).replace('"', "")
        if isinstance(each, str)
        else str(each)
        for each in values
    )
