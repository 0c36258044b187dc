"""Tables whose rows are long: each is a whole series, or a buffer of interleaved axes."""

import re
from itertools import zip_longest
from pathlib import Path

import numpy as np

from edgediag.errors import DataError, UsageError
from edgediag.signal.units import Heading
from edgediag.sources.files.limits import MAX_CHANNELS
from edgediag.sources.text.buffers import (
    MIN_BUFFER_VALUES,
    Buffers,
    are_alike,
    interleaves,
    values_of,
)
from edgediag.sources.text.cells import cells_of, filled, is_blank, is_number, is_remark
from edgediag.sources.text.layout import Layout
from edgediag.sources.text.table import find_separator

MOST_ROWS = 32
"""With their titles, in a table that has a series in each."""
_SERIES_CELLS, _MOST_SERIES = 64, 8
# One sensor has three axes, and perhaps their time.
_PLAINLY_SERIES = 4


def read_long_rows(
    head: list[str], path: Path, axes: int | None
) -> tuple[list[str], Layout | None]:
    """The lines, turned on their side if each is a series, and their layout if each is a buffer."""
    used = [line for line in head if not is_blank(line) and not is_remark(line)]
    separator = find_separator([line[:1000] for line in used[-_MOST_SERIES:]])
    last = cells_of(used[-1], separator) if used else []
    if filled(last) < MIN_BUFFER_VALUES or not is_number(last[MIN_BUFFER_VALUES - 1]):
        return head, None
    long = [line for line in used[:MOST_ROWS] if 2 * len(cells_of(line, separator)) > len(last)]
    values = list(map(values_of, long))
    bare = bool(long) and all(len(each) == filled(last) for each in values)
    few = len(used) <= MOST_ROWS and 0 < len(long) <= _MOST_SERIES and len(last) > _SERIES_CELLS
    if bare and axes != filled(last) and not (few and _are_series(np.stack(values), axes)):
        buffers = Buffers(np.stack(values), axes)
        return head, Layout(buffers.parse, [Heading()] * buffers.axes, head.index(long[0]))
    if few:
        long = [e for e in used if len(cells_of(e, separator)) >= _SERIES_CELLS]
        series = [_series(line, separator) for line in long]
        series = [cells for cells in series if any(map(is_number, cells[:3]))]
        titles = [line for line in head if line not in long]
        return titles + list(map("\t".join, zip_longest(*series, fillvalue=""))), None
    if filled(last) > MAX_CHANNELS:
        raise DataError(
            f"{path} has {filled(last):,} columns; the limit is {MAX_CHANNELS:,}. "
            "Save it with one sample a line and one channel a column."
        )
    return head, None


def _are_series(rows: np.ndarray, axes: int | None) -> bool:
    if interleaves(rows, 2) or interleaves(rows, 3):
        return False
    if axes is None and len(rows) > _PLAINLY_SERIES and are_alike(rows.T):
        raise UsageError(
            f"It has {len(rows)} lines of {rows.shape[1]:,} values. If each is a buffer, give the "
            f"number of axes in it. If each is a channel, give {len(rows)}.",
            setting="axes",
        )
    return axes in (None, len(rows))


def _series(line: str, separator: str) -> list[str]:
    """Its cells, also from a list such as `axis X: [0.1, 0.2]`."""
    name, numbers = "", line.strip()
    if found := re.match(r"([^\W\d][^,;\t:=]{0,200})[:=]", numbers):
        name, numbers = found[1].strip(), numbers[found.end() :]
    return [name] * bool(name) + cells_of(numbers.strip("[](), \t"), separator)
