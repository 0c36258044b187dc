"""Lines to rows of numbers: in bulk where they are regular, cell by cell where they are not."""

import math
import re
from collections.abc import Iterable, Iterator
from itertools import repeat

import msgspec
import numpy as np

from edgediag.arrays import Float64Array
from edgediag.sources.files.table.layout import Layout
from edgediag.sources.files.table.lines import SPACES, cells_of, filled, is_blank, is_comment
from edgediag.sources.files.table.numbers import is_missing, number
from edgediag.sources.files.table.stamps import Stamps

_PIECE_LINES = 128
_SWAPPED_MARKS = str.maketrans(",.", ".,")
_ROWS_TO_COMPARE = 20
_NUMBERS = msgspec.json.Decoder(list[float])


class Rows:
    """Gives `[n, columns]` arrays. An unreadable cell is NaN, and such a line is all inf."""

    def __init__(self, layout: Layout, most_cells: int) -> None:
        """A row may have up to `most_cells`, such as a remark that only few rows carry."""
        self._layout = layout
        self._most_cells = (
            max(most_cells, layout.width) if layout.separator != SPACES else layout.width
        )
        self._stamps: dict[int | str, Stamps] = {column: Stamps() for column in layout.stamps}
        self._swap = layout.decimal == "," and layout.separator != ","
        # Naming every cell makes NumPy check their count, which `usecols` would not.
        self._record = np.dtype(
            [(f"c{at}", "f8" if at in layout.columns else "U1") for at in range(layout.width)]
        )

    def parse(self, batches: Iterable[tuple[list[str], bool]]) -> Iterator[Float64Array]:
        """The rows of each batch of a file's lines."""
        skip = self._layout.first_line
        for lines, ended in batches:
            lines, skip = lines[skip:], max(0, skip - len(lines))
            if not lines or (not ended and self._is_cut_short(lines[-1])):
                continue
            if (rows := self._in_bulk(lines)) is not None:
                yield rows
                continue
            # Quotes around nothing are how a single column shows an empty cell.
            single = self._layout.width == 1
            lines = [line for line in lines if not is_blank(line) or (single and line == '""')]
            pieces = (lines[at : at + _PIECE_LINES] for at in range(0, len(lines), _PIECE_LINES))
            if parsed := [self._piece(piece) for piece in pieces]:
                yield np.concatenate(parsed)

    def _piece(self, lines: list[str]) -> Float64Array:
        if (rows := self._in_bulk(lines)) is not None:
            return rows
        cells = [self._row(line) for line in lines if not is_comment(line)]
        return np.array(cells, np.float64).reshape(-1, len(self._layout.columns))

    def _in_bulk(self, lines: list[str]) -> Float64Array | None:
        rows = self._as_json(lines)
        return self._as_records(lines) if rows is None else rows

    def _as_json(self, lines: list[str]) -> Float64Array | None:
        """Rows of plain numbers make a JSON list, which is read in half the time of `loadtxt`."""
        separator, width = self._layout.separator, self._layout.width
        if self._stamps or len(self._layout.columns) < width:
            return None
        if width > 1 and set(map(str.count, lines, repeat(separator))) != {width - 1}:
            return None
        text = separator.join(lines)
        text = text.translate(_SWAPPED_MARKS) if self._swap else text
        if separator != "," and "," in text:
            return None
        try:
            values = _NUMBERS.decode(f"[{text.replace(separator, ',')}]")
        except msgspec.DecodeError:
            return None
        if len(values) != len(lines) * width:
            return None
        return np.fromiter(values, np.float64, len(values)).reshape(-1, width)

    def _as_records(self, lines: list[str]) -> Float64Array | None:
        layout, text = self._layout, "\n".join(lines)
        if not lines[0].strip() or (layout.columns[0] > 0 and re.search(r"(?m)^[#%/]", text)):
            return None
        try:
            records = np.loadtxt(
                text.translate(_SWAPPED_MARKS).split("\n") if self._swap else lines,
                self._record,
                comments=None,
                delimiter=None if layout.separator == SPACES else layout.separator,
                converters=self._stamps,
                ndmin=1,
                encoding=None,
                quotechar='"',
            )
        except ValueError:
            return None
        # A quote that is never closed swallows the lines after it.
        if len(records) != len(lines) - lines.count(""):
            return None
        rows = np.column_stack([records[f"c{column}"] for column in layout.columns])
        rows[np.isinf(rows)] = np.nan
        return rows

    def _row(self, line: str) -> list[float]:
        layout = self._layout
        cells, unreadable = cells_of(line, layout.separator), [math.inf] * len(layout.columns)
        if len(cells) <= layout.columns[-1] or filled(cells) > self._most_cells:
            return unreadable
        row = [
            self._stamps[at](cells[at]) if at in self._stamps else number(cells[at], layout.decimal)
            for at in layout.columns
        ]
        if all(map(math.isnan, row)) and not all(is_missing(cells[at]) for at in layout.columns):
            return unreadable
        # With a cell gone, the others may have moved up.
        if len(cells) < layout.width and math.isnan(row[-1]):
            return unreadable
        return [value if math.isfinite(value) else math.nan for value in row]

    def _is_cut_short(self, line: str) -> bool:
        """Whether a last line without its ending may lack cells, digits or an exponent."""
        layout = self._layout
        cells, last = cells_of(line, layout.separator), layout.columns[-1]
        if len(cells) != last + 1:
            return len(cells) <= last
        if math.isnan(self._row(line)[-1]):
            return True
        others = [row[last] for row in layout.sample if row != cells]
        if len(others) < _ROWS_TO_COMPARE:
            return False
        return any(
            measure(cells[last]) < min(map(measure, others)) for measure in (_digits, _exponent)
        )


def _digits(cell: str) -> int:
    """The length of the fraction, with its mark, or else of the whole number."""
    parts = re.split(r"[.,]", cell.lstrip("+-"))
    return len(parts[-1]) + 100 * (len(parts) > 1)


def _exponent(cell: str) -> int:
    return len(cell.lower().partition("e")[2].lstrip("+-"))
