"""Telling a jump in a column of times from rounding and jitter, and the period between jumps.

A late or rounded time is made up for by those that follow; a lost sample never is. So a long step
is a jump only if every time for a while after it lags the count of samples by more than every time
for a while before it. Rows that share a time count as one tick, at their middle.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from edgediag.arrays import Float64Array

REACH = 64
"""How many ticks a late time has to be made up in."""
Indices = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Ticks:
    """Each run of equal times: its first row, its middle row and its time."""

    starts: Indices
    middles: Float64Array
    times: Float64Array
    coarse: bool

    @classmethod
    def of(cls, times: Float64Array) -> Self:
        starts = np.flatnonzero(np.diff(times, prepend=np.nan) != 0)
        middles = (starts + np.append(starts[1:], len(times)) - 1) / 2
        return cls(starts, middles, times[starts], len(times) > 1.1 * len(starts))


@dataclass(frozen=True)
class Pace:
    """The time a sample takes, the longest ordinary step, and the least shift that is a jump."""

    period: float
    longest_step: float
    least_shift: float

    def jumps(self, ticks: Ticks) -> tuple[Indices, Float64Array]:
        """The ticks that follow a jump, and how many samples fit into each jump."""
        steps = np.diff(ticks.times)
        at = np.flatnonzero((steps > self.longest_step) | (steps < 0)) + 1
        if not len(at):
            return at, np.empty(0)
        lag = ticks.times - ticks.times[0] - ticks.middles * self.period
        windows = sliding_window_view(np.pad(lag, REACH, "edge"), REACH)
        lowest, highest = windows.min(axis=1), windows.max(axis=1)
        step = steps[at - 1]
        shift = np.where(
            step > 0, lowest[at + REACH] - highest[at], lowest[at] - highest[at + REACH]
        )
        real = shift > np.maximum(self.least_shift, np.abs(step) / 4)
        return at[real], np.where(step > 0, np.maximum(step / self.period - 1, 1), np.nan)[real]


def find_pace(ticks: Ticks) -> tuple[Pace, float] | None:
    """The pace and the relative standard error of its period, if the times rise at all."""
    steps = np.diff(ticks.times)
    if len(steps) < (3 if ticks.coarse else 1):
        return None
    usual = float(np.median(steps))
    jitter = 1.5 * float(np.median(np.abs(steps - usual)))
    alike = steps[np.abs(steps - usual) <= usual / 4]
    steady = (
        not ticks.coarse
        and len(alike) >= 0.9 * len(steps)
        and alike.sum() >= np.minimum(steps, np.percentile(steps, 99, method="lower")).sum() / 2
    )
    period = float(alike.mean()) if steady else _period_over_stretches(ticks)
    error, rounding = 0.0, 0.0
    for _ in range(2):
        if not 0 < period < np.inf:
            return None
        pace = Pace(period, 1.5 * max(period, usual), period / 2 + 4 * jitter + rounding)
        at, lost = pace.jumps(ticks)
        if _is_rounding(at, lost, usual):
            at, rounding = at[:0], usual
        period, error = _fit(ticks, at)
    if not 0 < period < np.inf:
        return None
    return Pace(period, pace.longest_step, pace.least_shift), error


def _period_over_stretches(ticks: Ticks) -> float:
    span = max(1, min(REACH, len(ticks.times) // 5))
    times, rows = ticks.times, ticks.middles
    return float(np.median((times[span:] - times[:-span]) / (rows[span:] - rows[:-span])))


def _is_rounding(at: Indices, lost: Float64Array, step: float) -> bool:
    """Whether the last digit skips evenly, as whole milliseconds do at 998 Hz."""
    if len(at) < 3 or step <= 0 or abs(np.log10(step) - np.rint(np.log10(step))) > 0.001:
        return False
    spacing = np.diff(at[lost < 1.5])
    return len(spacing) >= 2 and bool(np.mean(np.abs(spacing / np.median(spacing) - 1) < 0.2) > 0.8)


def _fit(ticks: Ticks, jumps: Indices) -> tuple[float, float]:
    """The slope that all stretches between jumps share, by least squares."""
    stretch = np.searchsorted(jumps, np.arange(len(ticks.times)), "right")
    # The first and last tick of a stretch hold only some of their rows.
    whole = np.diff(stretch, prepend=-1) + np.diff(stretch, append=len(jumps) + 1) == 0
    keep = whole if ticks.coarse else slice(None)
    stretch = stretch[keep]
    if len(stretch) < 2:
        return np.nan, np.nan
    counts = np.maximum(np.bincount(stretch), 1)
    rows, times = (
        values - (np.bincount(stretch, values) / counts)[stretch]
        for values in (ticks.middles[keep], ticks.times[keep] - ticks.times[0])
    )
    spread = np.square(rows).sum()
    period = (rows * times).sum() / spread
    variance = np.square(times - period * rows).sum() / max(len(rows) - 2, 1)
    return float(period), float(np.sqrt(variance / spread) / period)
