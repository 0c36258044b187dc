"""Timestamps, as seconds on one scale.

Only the steps between them matter. So a date such as 01/02/2024, which may be in January or in
February, is left unread, and each time of day is placed on the day that is nearest to the last.
"""

import math
import re
from datetime import date

_DATE = r"(?:\d{1,4}[-/., ]+(?:\d{1,2}|[^\W\d]{3,9})|[^\W\d]{3,9}\.? \d{1,2})[-/., ]+\d{1,4}\.?"
_STAMP = re.compile(
    rf"(?:(?P<date>(?:[^\W\d]{{2,9}},? )?{_DATE})(?:,? +|[T_:-]))?"
    r"(?P<hour>\d{1,2}):(?:(?P<minute>\d\d?):)?(?P<last>\d\d?(?P<fraction>[.,:]\d{1,18})?)"
    r" ?(?P<half>[AP]M)? ?(?:Z|UTC|GMT|[A-Z]{2,3}T)? ?"
    r"(?:(?P<sign>[+-])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?",
    re.IGNORECASE,
)
_ISO_DATE = re.compile(r"(\d{4})\D(\d\d?)\D(\d\d?)")
_DAY_S = 86400


def is_stamp(cell: str) -> bool:
    """Whether a cell is a time of day, with or without a date."""
    return ":" in cell and bool(_STAMP.fullmatch(cell))


class Stamps:
    """Converts the cells of one column, in order. One that is no timestamp gives NaN."""

    def __init__(self) -> None:
        self._first_day: int | None = None
        self._minute_s: float | None = None
        self._before, self._after = "\n", ""

    def __call__(self, cell: str) -> float:
        # Most cells differ from the last only in their seconds.
        if (
            cell.startswith(self._before)
            and cell.endswith(self._after)
            and self._minute_s is not None
        ):
            try:
                return self._minute_s + float(
                    cell[len(self._before) : len(cell) - len(self._after)]
                )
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
    found = _ISO_DATE.fullmatch(text)
    try:
        return date(*map(int, found.groups())).toordinal() if found else None
    except ValueError:
        return None
