"""From the time of each sample to a sample rate and gaps."""

from collections.abc import Iterable, Iterator

import numpy as np

from edgediag.arrays import Float32Array, Float64Array
from edgediag.errors import DataError
from edgediag.signal.frames import Gap
from edgediag.sources.files.jumps import REACH, Indices, Pace, Ticks, find_pace
from edgediag.sources.rates import MAX_RATE_HZ, MIN_RATE_HZ

PROBE_ROWS = 1 << 18
"""How many times the rate is taken from."""
_WORST_ERROR = 0.01
_STRETCH_TICKS = 1024
_WORST_DRIFT = 0.1
_MOST_COUNTED = 1 << 31


class Timeline:
    """What the first times of a recording show. `split` then takes all of it, from the start.

        timeline = Timeline(times, path)
        blocks = timeline.split([(times, samples)])
        Reader(timeline.rate_hz, channels, units, blocks, timeline.why_no_rate)

    Times are in seconds, or in units of `unit_s` seconds. With None for that, there are only gaps.
    """

    def __init__(self, times: Float64Array, source: object, unit_s: float | None = 1.0) -> None:
        self.rate_hz: float | None = None
        self.why_no_rate = ""
        self._source = source
        self._pace: Pace | None = None
        times = np.asarray(times[:PROBE_ROWS], np.float64)
        with np.errstate(all="ignore"):
            self._measure(times[np.isfinite(times)], unit_s)

    @property
    def period(self) -> float | None:
        """The time from one sample to the next, in the times' own unit."""
        return self._pace.period if self._pace else None

    def _measure(self, times: Float64Array, unit_s: float | None) -> None:
        if len(times) < 2:
            self.why_no_rate = "it has too few times to show a rate"
            return
        ticks = Ticks.of(times)
        found = find_pace(ticks)
        if found is None or not found[1] <= _WORST_ERROR:
            self.why_no_rate = (
                "its times are rounded too coarsely to show a rate"
                if ticks.coarse
                else "its times do not rise evenly"
            )
            return
        self._pace, error = found
        if _drift(ticks, self._pace, self._pace.jumps(ticks)[0]) is not None:
            self.why_no_rate = "its times show a rate that changes along the way"
        elif unit_s is None:
            self.why_no_rate = "the unit of its times is not stated"
        elif (
            MIN_RATE_HZ
            <= (rate_hz := _rounded(1 / self._pace.period / unit_s, error))
            <= MAX_RATE_HZ
        ):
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
            samples, starts = np.concatenate(waiting), Ticks.of(times).starts
            done = len(times) - len(samples)
            end = max(starts[max(len(starts) - REACH - 1, 0)], len(times) - PROBE_ROWS, done)
            yield from self._cut(self._pace, times, samples, end)
            kept = max(starts[max(np.searchsorted(starts, end) - REACH, 0)], end - PROBE_ROWS)
            times, waiting = times[kept:], [samples[end - done :]]
        if sum(map(len, waiting)):
            yield from self._cut(self._pace, times, np.concatenate(waiting), len(times))

    def _cut(
        self, pace: Pace, times: Float64Array, samples: Float32Array, end: int
    ) -> Iterator[Float32Array | Gap]:
        done = start = len(times) - len(samples)
        with np.errstate(all="ignore"):
            ticks = Ticks.of(_bridged(times, pace.period))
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


def _bridged(times: Float64Array, period: float) -> Float64Array:
    """Times in which a missing one follows from the last that is known."""
    known = np.isfinite(times)
    if known.all():
        return times
    rows = np.arange(len(times))
    last = np.maximum.accumulate(np.where(known, rows, known.argmax()))
    return np.asarray(times[last] + (rows - last) * period)


def _drift(ticks: Ticks, pace: Pace, jumps: Indices) -> float | None:
    """The period of a stretch that keeps another pace, as a multiple of the usual one."""
    steps, rows = np.diff(ticks.times), np.diff(ticks.middles)
    steps[jumps - 1] = rows[jumps - 1] = 0
    starts = np.arange(max(len(steps) // _STRETCH_TICKS, 0)) * _STRETCH_TICKS
    ratios = np.add.reduceat(steps, starts) / np.add.reduceat(rows, starts) / pace.period
    return next((float(each) for each in ratios if abs(each - 1) > _WORST_DRIFT), None)


def _rounded(rate_hz: float, error: float) -> float:
    """The roundest rate that the times cannot tell from the measured one."""
    for digits in range(2, 10):
        if (
            abs((rounded := float(f"{rate_hz:.{digits}g}")) - rate_hz)
            <= (3 * error + 1e-7) * rate_hz
        ):
            return rounded
    return rate_hz
