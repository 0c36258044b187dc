"""Numbers as each country writes them."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence

from edgediag.errors import DataError

_PLAIN = re.compile(r"[+-]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][+-]?\d+)?", re.ASCII)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([., '])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?", re.ASCII)
_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_MISSING = re.compile(r"|[+-]?(?:nan|inf|infinity)|n/?a|null|none|#[\w/]+[!?]?|#+|-+|\?", re.I)
_TYPESET = str.maketrans("\u2212\u2013\u2019", "--'")
_BOOKKEEPERS_MINUS = re.compile(r"\((\d.*)\)|(\d.*)-")


def number(cell: str, decimal: str = "") -> float:
    """A cell's value, or NaN. Where the `decimal` mark is known, the other one may group digits."""
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).translate(_TYPESET)
    cell = cell.removeprefix("'")
    if cell.endswith((")", "-")) and (negative := _BOOKKEEPERS_MINUS.fullmatch(cell)):
        cell = f"-{negative[1] or negative[2]}"
    grouped = _GROUPED.fullmatch(cell)
    if grouped and (decimal not in ("", grouped[1]) or not _PLAIN.fullmatch(cell)):
        cell = cell.replace(grouped[1], "")
    elif not _PLAIN.fullmatch(cell):
        return math.nan
    return float(cell.replace(",", "."))


def is_number(cell: str) -> bool:
    """Whether a cell holds a number in any spelling."""
    return not math.isnan(number(cell))


def is_missing(cell: str) -> bool:
    """Whether a cell is empty, or holds what programs write where they have no value."""
    return bool(_MISSING.fullmatch(cell))


def decimal_mark(columns: Iterable[Sequence[str]], separator: str, source: object) -> str:
    """The one mark that these columns of numbers use for decimals; empty if none or both."""
    marks, doubtful = set(), ""
    for cells in columns:
        unsure = [cell for cell in cells if _AMBIGUOUS.fullmatch(cell)]
        bare = any(cell.lstrip("+-").isdigit() for cell in cells)
        if unsure and (bare or ("," in unsure[0] and separator != ";")):
            doubtful = unsure[0]
        for cell in cells:
            mark = re.search(r"([.,])[^.,]*$", cell)
            if mark and cell.count(mark[1]) > 1:
                marks.add("." if mark[1] == "," else ",")
            elif mark and not _AMBIGUOUS.fullmatch(cell):
                marks.add(mark[1])
    if doubtful and not marks:
        raise DataError(
            f"{source} has numbers such as {doubtful}, whose mark may be for decimals or for "
            "thousands. Save it with a decimal point and no thousands separator."
        )
    return marks.pop() if len(marks) == 1 else ""
