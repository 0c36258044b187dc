"""Rows of cells between separators: read in bulk where they are regular, else cell by cell."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, repeat
from typing import Self, TypeVar

import msgspec
import numpy as np

from edgediag.arrays import Float64Array
from edgediag.errors import DataError
from edgediag.sources.text.cells import (
    AMBIGUOUS,
    SEPARATORS,
    SPACES,
    Stamps,
    cells_of,
    filled,
    is_blank,
    is_missing,
    is_number,
    is_remark,
    is_stamp,
    is_value,
    number,
)

_SAMPLE_CHARACTERS = 30_000
_PIECE_LINES = 128
_RUN_ROWS = 8
"""A few settings in a row, with a number for each channel, look like samples too."""
_ENOUGH_FRACTIONS = 50
_MOST_SETTINGS = 4
"""A column with no more values than this may state a setting, such as a range of `2g`."""
_GARBLED = re.compile(r"(?!\d{1,4}([-.])\d\d?\1\d)(?=.*[\s,;|])[\d\s.,;|eE+-]+")
_PRINTED = re.compile(r"[-+]?(?:[\d.,]+(?:[eE][-+]?\d+)?|nan|inf|ovf)", re.ASCII)
_SWAPPED_MARKS = str.maketrans(",.", ".,")
_NUMBERS = msgspec.json.Decoder(list[float])
_T = TypeVar("_T")


class Table:
    """How the rows in some lines are written. Columns count from 0.

    A cell that cannot be read is NaN. If `strict`, as on a link that can garble bytes, it spoils
    its line instead.
    """

    def __init__(self, separator: str, sample: list[list[str]], strict: bool) -> None:
        self.separator, self.sample, self._strict = separator, sample, strict
        self.width = self.most_cells = len(sample[0])
        self.by_column = list(zip(*sample, strict=True))
        self.columns = [at for at, cells in enumerate(self.by_column) if _mostly(is_value, cells)]
        self.stamps: dict[int | str, Stamps] = {
            at: Stamps() for at in self.columns if _mostly(is_stamp, self.by_column[at])
        }
        unread = [at for at in range(self.width) if at not in self.columns]
        self.unread = {at: count for at in unread if (count := _spellings(self.by_column[at]))}
        """The columns of text that hold numbers, each with how many different ones."""
        self.decimal = ""
        # Naming every cell makes NumPy check their count, which `usecols` would not.
        self._record = np.dtype(
            [(f"c{at}", "f8" if at in self.columns else "U1") for at in range(self.width)]
        )

    @classmethod
    def find(cls, lines: list[str], source: object, *, strict: bool = False) -> Self | None:
        """The table that these lines start. None if it has no numbers, or runs some together."""
        used = [line for line in lines if not is_blank(line) and not is_remark(line)]
        # What stands above the data, or below it, seldom has as many lines.
        later = [line for line in used if re.search(r"\d", line)]
        later = later[len(later) // 3 :]
        later = later[:: 1 + sum(map(len, later)) // _SAMPLE_CHARACTERS]
        separator = ";" if _is_one_column(later, used) else find_separator(later)
        rows = [cells for line in later if any(map(is_value, cells := cells_of(line, separator)))]
        if not rows:
            return None
        width = Counter(map(len, rows)).most_common(1)[0][0]
        table = cls(separator, [cells for cells in rows if len(cells) == width], strict)
        garbled = (_mostly(_is_garbled, table.by_column[at]) for at in table.unread)
        if not table.columns or any(garbled):
            return None
        table.decimal = table._decimal_mark(source)
        return table

    @property
    def hidden(self) -> list[int]:
        """The columns of text whose numbers change as samples do, like `X:0.12` and `0.12 g`."""
        return [at for at, count in self.unread.items() if count > _MOST_SETTINGS]

    def first_row(self, lines: list[str]) -> int | None:
        """The line that starts the first run of rows, which only a line of words could end."""
        first, run = None, 0
        for at, line in enumerate(lines):
            if is_blank(line) or is_remark(line):
                continue
            cells = cells_of(line, self.separator)
            values = [cells[column] for column in self.columns if column < len(cells)]
            exact = self.separator == SPACES or len(self.columns) == 1
            fits = len(values) == len(self.columns) and not (exact and filled(cells) > self.width)
            count = sum(map(is_value, values))
            if fits and 2 * count >= len(values) == count + sum(map(is_missing, values)):
                first, run = at if first is None else first, run + 1
                if run == _RUN_ROWS:
                    break
            else:
                first, run = (first if count else None), 0
        return first

    def parse(self, lines: list[str]) -> Iterator[Float64Array | int]:
        """The rows of these lines, and the counts of those between that cannot be read."""
        if (rows := self._in_bulk(lines)) is not None:
            yield rows
            return
        # Quotes around nothing are how a single column shows an empty cell.
        lines = [line for line in lines if not is_blank(line) or (line, self.width) == ('""', 1)]
        for piece in (lines[at : at + _PIECE_LINES] for at in range(0, len(lines), _PIECE_LINES)):
            if (rows := self._in_bulk(piece)) is not None:
                yield rows
                continue
            parsed = (self._row(line) for line in piece if not is_remark(line))
            for readable, run in groupby(parsed, bool):
                found = list(run)
                yield np.array(found) if readable else len(found)

    def _decimal_mark(self, source: object) -> str:
        """The one mark that the numbers use for decimals; empty if none or both."""
        marks, doubtful = set(), ""
        for cells in (list(filter(is_number, self.by_column[at])) for at in self.columns):
            unsure = next(filter(AMBIGUOUS.fullmatch, cells), "")
            whole = any(cell.lstrip("+-").isdigit() for cell in cells)
            if unsure and (whole or ("," in unsure and self.separator != ";")):
                doubtful = unsure
            for cell in cells:
                mark = re.search(r"([.,])[^.,]*$", cell)
                if mark and cell.count(mark[1]) > 1:
                    marks.add("." if mark[1] == "," else ",")
                elif mark and not AMBIGUOUS.fullmatch(cell):
                    marks.add(mark[1])
        if doubtful and not marks and not self._strict:  # Boards print no thousands separators.
            raise DataError(
                f"{source} has numbers such as {doubtful}, whose mark may be for decimals or for "
                "thousands. Save it with a decimal point and no thousands separator."
            )
        return marks.pop() if len(marks) == 1 else ""

    def _in_bulk(self, lines: list[str]) -> Float64Array | None:
        """Rows of plain numbers make a JSON list, which is read in half the time of `loadtxt`."""
        separator, width = self.separator, self.width
        swap = self.decimal == "," != separator
        plain = len(self.columns) == width and not self.stamps
        if plain and (width == 1 or set(map(str.count, lines, repeat(separator))) == {width - 1}):
            text = separator.join(lines)
            text = text.translate(_SWAPPED_MARKS) if swap else text
            try:
                clean = separator == "," or "," not in text
                values = _NUMBERS.decode(f"[{text.replace(separator, ',')}]") if clean else []
            except msgspec.DecodeError:
                values = []
            if len(values) == len(lines) * width:
                return np.fromiter(values, np.float64, len(values)).reshape(-1, width)
        return self._as_records(lines, swap)

    def _as_records(self, lines: list[str], swap: bool) -> Float64Array | None:
        text = "\n".join(lines)
        if not lines[0].strip() or (self.columns[0] > 0 and re.search(r"(?m)^[#%/]", text)):
            return None
        try:
            records = np.loadtxt(
                text.translate(_SWAPPED_MARKS).split("\n") if swap else lines,
                self._record,
                comments=None,
                delimiter=None if self.separator == SPACES else self.separator,
                converters=self.stamps,
                ndmin=1,
                encoding=None,
                quotechar='"',
            )
        except ValueError:
            return None
        rows = np.column_stack([records[f"c{column}"] for column in self.columns])
        # A quote that is never closed swallows the lines after it.
        whole = len(rows) == len(lines) - lines.count("")
        return rows if whole and np.isfinite(rows).all() else None

    def _row(self, line: str) -> list[float]:
        """Empty if the line cannot be read."""
        cells = cells_of(line, self.separator)
        if len(cells) <= self.columns[-1] or filled(cells) > self.most_cells:
            return []
        row = [
            self.stamps[at](cells[at]) if at in self.stamps else number(cells[at], self.decimal)
            for at in self.columns
        ]
        texts = [cells[at] for at in self.columns if at not in self.stamps]
        if self._strict:
            return row if all(map(_PRINTED.fullmatch, texts)) else []
        if all(map(math.isnan, row)) and not all(map(is_missing, texts)):
            return []
        # With a cell gone, the others may have moved up.
        return [] if len(cells) < self.width and math.isnan(row[-1]) else row


def find_separator(lines: list[str]) -> str:
    """The first separator that parts most lines into values."""
    present = []
    for separator in SEPARATORS:
        rows = [cells_of(line, separator) for line in lines]
        rows = [cells for cells in rows if len(cells) > 1 and any(map(is_value, cells))]
        if 2 * len(rows) > len(lines):
            if not _mostly(lambda cells: any(map(_is_garbled, cells)), rows):
                # A space also lies between a date and its time.
                whole = separator == SPACES and all(is_stamp(line.strip()) for line in lines)
                return ";" if whole else separator
            present.append(separator)
    return present[0] if present else "\t"


def _mostly(test: Callable[[_T], object], items: Sequence[_T]) -> bool:
    return 2 * sum(bool(test(each)) for each in items) > len(items)


def _is_garbled(cell: str) -> bool:
    """Whether a cell looks like numbers that another separator would have parted."""
    return bool(_GARBLED.fullmatch(cell)) and not is_value(cell)


def _spellings(cells: Sequence[str]) -> int:
    """How many different numbers a column holds, if most of its cells hold any."""
    digits = [tuple(re.findall(r"\d+", cell)) for cell in cells]
    return len(set(digits)) if _mostly(bool, digits) else 0


def _is_one_column(sample: list[str], lines: list[str]) -> bool:
    """`0,5` could be two whole numbers, but `0,05` and `-0,5` could not, nor under one heading."""
    pairs = [line.strip() for line in sample if is_number(line.strip()) and "," in line]
    if 2 * len(pairs) <= len(sample) or any(re.search(r",-|, |\.", line) for line in sample[:-1]):
        return False
    above = next((at for at, line in enumerate(lines) if is_number(line.strip())), 0)
    one_heading = above > 0 and "," not in lines[above - 1]
    # A tenth of all longer fractions start with 0. Without one, the heading is a title.
    unproven = len(pairs) < _ENOUGH_FRACTIONS or not re.search(r",\d\d", " ".join(pairs))
    return (one_heading and unproven) or any(re.search(r"^-0,|,0\d", pair) for pair in pairs)
