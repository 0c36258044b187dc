"""From the time of each sample to a sample rate and gaps.

A late or rounded time is made up for by those that follow; a lost sample never is. So a long step
is a jump only if every time for a while after it lags the count of samples by more than every time
for a while before it. Rows that share a time count as one tick, at their middle.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from edgediag.arrays import Float32Array, Float64Array
from edgediag.errors import DataError
from edgediag.signal.frames import Gap
from edgediag.signal.rates import MAX_RATE_HZ, MIN_RATE_HZ
from edgediag.sources.exact_clock import exact_step
from edgediag.sources.files.reader import PROBE_ROWS

CHANGING = "its times show a rate that changes along the way"
_WORST_ERROR = 0.01
_STRETCH_TICKS, _MEASURED_TICKS = 1024, 1 << 16
_WORST_DRIFT = 0.1
_MOST_COUNTED = 1 << 31
_REACH = 64
"""How many ticks a late time has to be made up in."""
_Indices = NDArray[np.intp]


class _Ticks(NamedTuple):
    """Each run of equal times: its first row, its middle row and its time."""

    starts: _Indices
    middles: Float64Array
    times: Float64Array
    coarse: bool

    @classmethod
    def of(cls, times: Float64Array) -> Self:
        starts = np.flatnonzero(np.diff(times, prepend=np.nan) != 0)
        middles = (starts + np.append(starts[1:], len(times)) - 1) / 2
        return cls(starts, middles, times[starts], len(times) > 1.1 * len(starts))


class _Pace(NamedTuple):
    """The time a sample takes, the longest ordinary step, and the least shift that is a jump."""

    period: float
    longest_step: float
    least_shift: float

    def jumps(self, ticks: _Ticks) -> tuple[_Indices, Float64Array]:
        """The ticks that follow a jump, and how many samples fit into each jump."""
        steps = np.diff(ticks.times)
        at = np.flatnonzero((steps > self.longest_step) | (steps < 0)) + 1
        if not len(at):
            return at, np.empty(0)
        lag = ticks.times - np.nanmin(ticks.times) - ticks.middles * self.period
        windows = sliding_window_view(np.pad(lag, _REACH, "edge"), _REACH)
        lowest, highest = np.fmin.reduce(windows, axis=1), np.fmax.reduce(windows, axis=1)
        step = steps[at - 1]
        shift = np.where(
            step > 0, lowest[at + _REACH] - highest[at], lowest[at] - highest[at + _REACH]
        )
        real = shift > np.maximum(self.least_shift, np.abs(step) / 4)
        return at[real], np.where(step > 0, np.maximum(step / self.period - 1, 1), np.nan)[real]


class Timeline:
    """What the first times of a recording show. `split` then takes all of it, from the start.

    Times are in seconds, or in units of `unit_s` seconds. With None for that, there are only gaps.
    """

    def __init__(self, times: Float64Array, source: object, unit_s: float | None = 1.0) -> None:
        self.rate_hz: float | None = None
        self.why_no_rate = ""
        self._source = source
        self._pace: _Pace | None = None
        self.period: float | None = None
        """The time from one sample to the next, in the times' own unit."""
        times = np.asarray(times[:PROBE_ROWS], np.float64)
        with np.errstate(all="ignore"):
            self._measure(_first_ticks(times[np.isfinite(times)]), unit_s)

    def _measure(self, times: Float64Array, unit_s: float | None) -> None:
        if len(times) < 2:
            self.why_no_rate = "it has too few times to show a rate"
            return
        ticks = _Ticks.of(times)
        found = _find_pace(ticks)
        if found is None or not found[1] <= _WORST_ERROR:
            fault = (
                "are rounded too coarsely to show a rate" if ticks.coarse else "do not rise evenly"
            )
            self.why_no_rate = f"its times {fault}"
            return
        self._pace, error = found
        self.period = self._pace.period
        if _drift(ticks, self._pace, self._pace.jumps(ticks)[0]) is not None:
            self.why_no_rate = CHANGING
        elif unit_s is None:
            self.why_no_rate = "the unit of its times is not stated"
        else:
            rate_hz = _rounded(1 / self._pace.period / unit_s, error)
            if MIN_RATE_HZ <= rate_hz <= MAX_RATE_HZ:
                self.rate_hz = rate_hz
            else:
                self.why_no_rate = f"its times give {rate_hz:.3g} Hz, which no vibration sensor has"

    def split(
        self, blocks: Iterable[tuple[Float64Array, Float32Array]]
    ) -> Iterator[Float32Array | Gap]:
        """The samples of consecutive `(times, samples)` blocks, with a gap at each jump."""
        if self._pace is None:
            yield from (samples for _, samples in blocks if len(samples))
            return
        # `times` starts with some rows already given out, to compare the next ones with.
        times, waiting = np.empty(0), list[Float32Array]()
        for block_times, block in blocks:
            times = np.concatenate([times, block_times])
            waiting.append(block)
            if sum(map(len, waiting)) < 4 * _STRETCH_TICKS:
                continue
            samples, starts = np.concatenate(waiting), _Ticks.of(times).starts
            done = len(times) - len(samples)
            end = max(starts[max(len(starts) - _REACH - 1, 0)], len(times) - PROBE_ROWS, done)
            yield from self._cut(self._pace, times, samples, end)
            kept = max(starts[max(np.searchsorted(starts, end) - _REACH, 0)], end - PROBE_ROWS)
            times, waiting = times[kept:], [samples[end - done :]]
        if sum(map(len, waiting)):
            yield from self._cut(self._pace, times, np.concatenate(waiting), len(times))

    def _cut(
        self, pace: _Pace, times: Float64Array, samples: Float32Array, end: int
    ) -> Iterator[Float32Array | Gap]:
        done = start = len(times) - len(samples)
        with np.errstate(all="ignore"):
            ticks = _Ticks.of(times)
            at, lost = pace.jumps(ticks)
            drift = _drift(ticks, pace, at) if self.rate_hz else None
        if self.rate_hz and drift is not None:
            raise DataError(
                f"The times in {self._source} start at {self.rate_hz:g} Hz, but later on samples "
                f"lie {drift:.2g} times as far apart. Split the file where its rate changes."
            )
        for row, count in zip(ticks.starts[at].tolist(), lost.tolist(), strict=True):
            if done <= row < end:
                if row > start:
                    yield samples[start - done : row - done]
                cause = "the time jumps" if count > 0 else "the time goes back"
                yield Gap(round(count) if count < _MOST_COUNTED else None, cause)
                start = row
        if end > start:
            yield samples[start - done : end - done]


def _first_ticks(times: Float64Array) -> Float64Array:
    """As many as settle a rate. Measuring them takes ten times their memory."""
    changes = np.flatnonzero(times[1:] != times[:-1])
    return times[: changes[_MEASURED_TICKS] + 1].copy() if len(changes) > _MEASURED_TICKS else times


def _drift(ticks: _Ticks, pace: _Pace, jumps: _Indices) -> float | None:
    """The period of a stretch that keeps another pace, as a multiple of the usual one."""
    steps, rows = np.diff(ticks.times), np.diff(ticks.middles)
    steps[jumps - 1] = rows[jumps - 1] = 0
    starts = np.arange(max(len(steps) // _STRETCH_TICKS, 0)) * _STRETCH_TICKS
    ratios = np.add.reduceat(steps, starts) / np.add.reduceat(rows, starts) / pace.period
    return next((float(each) for each in ratios if abs(each - 1) > _WORST_DRIFT), None)


def _rounded(rate_hz: float, error: float) -> float:
    """The roundest rate that the times cannot tell from the measured one."""
    rounded = (float(f"{rate_hz:.{digits}g}") for digits in range(2, 10))
    return next((x for x in rounded if abs(x - rate_hz) <= (3 * error + 1e-7) * rate_hz), rate_hz)


def _find_pace(ticks: _Ticks) -> tuple[_Pace, float] | None:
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
    steady = steady or (not ticks.coarse and exact_step(ticks.times) is not None)
    span, times, rows = max(1, min(_REACH, len(ticks.times) // 5)), ticks.times, ticks.middles
    stretches = (times[span:] - times[:-span]) / (rows[span:] - rows[:-span])
    period = float(alike.mean() if steady else np.median(stretches))
    error, rounding = 0.0, 0.0
    for _ in range(2):
        if not 0 < period < np.inf:
            return None
        pace = _Pace(period, 1.5 * max(period, usual), period / 2 + 4 * jitter + rounding)
        at, lost = pace.jumps(ticks)
        if _is_rounding(at, lost, usual):
            at, rounding = at[:0], usual
        period, error = _fit(ticks, at)
    if not 0 < period < np.inf:
        return None
    return _Pace(period, pace.longest_step, pace.least_shift), error


def _is_rounding(at: _Indices, lost: Float64Array, step: float) -> bool:
    """Whether the last digit skips evenly, as whole milliseconds do at 998 Hz."""
    if len(at) < 3 or step <= 0 or abs(np.log10(step) - np.rint(np.log10(step))) > 0.001:
        return False
    spacing = np.diff(at[lost < 1.5])
    return len(spacing) >= 2 and bool(np.mean(np.abs(spacing / np.median(spacing) - 1) < 0.2) > 0.8)


def _fit(ticks: _Ticks, jumps: _Indices) -> tuple[float, float]:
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
