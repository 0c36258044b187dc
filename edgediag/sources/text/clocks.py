"""Columns of times and sample numbers: kept out of the signal, and read for losses."""

import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from edgediag.signal.frames import Gap
from edgediag.sources.text.layouts import Rows

PROBE_ROWS = 512
"""Enough for a count of milliseconds to tick several times at 64 kHz."""
_TIME_NAME = re.compile(r"time.*|millis|micros|t_?[mu]?s", re.IGNORECASE)
_MIN_TICKS = 3
_MAX_WRAP_SHARE = 0.01
_MAX_COUNTED = 1 << 31


class Clocks:
    """What the first rows of a stream show about its columns."""

    def __init__(self, rows: Rows, names: tuple[str | None, ...]) -> None:
        with np.errstate(all="ignore"):
            clocks = [
                index
                for index, name in enumerate(names)
                if _TIME_NAME.fullmatch(name or "") or _counts_up(rows[:, index])
            ]
            # With nothing else to choose, the check on each window says what is wrong.
            self.columns = clocks if len(clocks) < len(names) else []
            steps = {index: _exact_step(rows[:, index]) for index in self.columns}
        self._counter = next(((index, step) for index, step in steps.items() if step), None)
        self._last: float | None = None

    def split(self, rows: Rows) -> Iterator[Rows | Gap]:
        """The rows, with a gap wherever a counter shows that lines are missing."""
        if self._counter is None:
            yield rows
            return
        column, step = self._counter
        counts = rows[:, column]
        with np.errstate(all="ignore"):
            before = counts[0] - step if self._last is None else self._last
            missing = np.rint(np.diff(counts, prepend=before) / step) - 1
            wrapped = (missing < -1) & (counts < step) & _is_round(-missing * step)
        self._last = counts[-1]
        start = 0
        for index in np.flatnonzero((missing != 0) & (missing != -1) & ~wrapped).tolist():
            if index > start:
                yield rows[start:index]
            lost = int(missing[index]) if 0 < missing[index] < _MAX_COUNTED else None
            yield Gap(lost, "the board's own count jumped")
            start = index
        yield rows[start:]

    def forget(self) -> None:
        """Take the next count as it comes, since a gap already stands for the jump."""
        self._last = None


def _is_round(limits: Rows) -> NDArray[np.bool_]:
    """Whether a counter could wrap here: at a power of two or of ten, not at a reset."""
    twos, tens = np.log2(limits), np.log10(limits)
    return np.asarray((twos == np.rint(twos)) | (tens == np.rint(tens)))


def _counts_up(values: Rows) -> bool:
    """Whether values climb along a straight line, which even a slow vibration soon leaves."""
    steps = np.diff(values)
    rises = steps[steps > 0]
    if len(rises) < _MIN_TICKS or np.count_nonzero(steps < 0) > _MAX_WRAP_SHARE * len(steps):
        return False
    steps = np.maximum(steps, 0)
    return bool(np.abs(np.cumsum(steps - steps.mean())).max() <= 4 * rises.max())


def _exact_step(values: Rows) -> float:
    """The step of a whole-numbered counter, or 0 for a clock that jitters."""
    steps = np.diff(values)
    step = float(np.median(steps)) if len(steps) else 0.0
    exact = np.count_nonzero(steps != step) <= _MAX_WRAP_SHARE * len(steps)
    return step if exact and step >= 1 and step.is_integer() else 0
