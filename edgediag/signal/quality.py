"""Telling a window that the sensor spoiled from one that can be classified."""

import math
from enum import StrEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgediag.arrays import Float32Array
from edgediag.signal.repeats import LEAST_SHARE, is_repeated

CLIPPED_SHARE = 0.02
STUCK_SHARE = 0.25
# Above zero, because a counter wraps round: one of 8 bits does so on 0.4% of its steps.
RAMP_REVERSAL_SHARE = 0.01
_FLICKER_LEVELS = 3
_FLICKER_SHARE = 0.99
_MAX_FLAT_LEVELS = 8
# A span of a few float32 steps of the offset is rounding, not vibration.
_ROUNDING = 4e-7
# Rounding a sine fills its top level at most 2.4 times as much as the next one.
_PILE_UP = 3
_TONE_IMPURITY = 1e-3
_TONE_HALF_WIDTH_BINS = 4
# Vibration spends most of its time in the middle of its range. Pulses only pass through it.
_PASSING_SHARE = 0.05
_FEWEST_PULSES = 3
_SHORTEST_PULSE = 4


class SensorFault(StrEnum):
    """Why an axis's samples cannot be trusted."""

    NOT_FINITE = "not_finite"
    FLAT = "flat"
    CLIPPED = "clipped"
    RAMP = "ramp"
    PULSES = "pulses"
    REPEATED = "repeated"
    WRAPPED = "wrapped"
    # One window cannot show the rest.
    SETTLING = "sensor_settling"
    TOO_QUIET = "too_quiet"
    MUFFLED = "muffled"
    SIGNAL_CHANGED = "signal_changed"


REMEDIES = {
    SensorFault.NOT_FINITE: "The signal holds NaN or infinite values. Check the sensor and its "
    "scaling.",
    SensorFault.FLAT: "The signal is flat or stuck. Check the sensor and its cable, and that the "
    "machine is running.",
    SensorFault.CLIPPED: "The signal is clipped. Lower the gain or choose a wider sensor range.",
    SensorFault.RAMP: "The values run one way, like a clock or a counter, and do not vibrate. "
    "Choose the sensor's channel.",
    SensorFault.PULSES: "The signal jumps between two levels, like a tachometer's pulses, and does "
    "not vibrate. Choose the sensor's channel, or check its cable.",
    SensorFault.REPEATED: "Each value is repeated, so the sensor is slower than the sample rate. "
    "Read it only when it has a new sample, and set it to a higher rate.",
    SensorFault.WRAPPED: "Negative values wrap round to the top of the range. Read the sensor's "
    "counts as signed numbers.",
    SensorFault.SETTLING: "The sensor's offset is moving, as after power-up or a blow.",
    SensorFault.TOO_QUIET: "There is far too little vibration for the running machine. Check that "
    "the sensor has not come loose.",
    SensorFault.MUFFLED: "The high frequencies have gone while the machine shakes as usual, so "
    "early damage would be missed. Check the sensor's mounting. If the bearing was renewed or "
    "greased, have the point relearn.",
    SensorFault.SIGNAL_CHANGED: "The signal's unit has changed, and cannot be converted.",
}


def find_fault(samples: Float32Array) -> SensorFault | None:
    """The fault of a `[n]` or `[n, channels]` window, or None.

    Give it the source's own samples: resampling rounds off clipped peaks and stuck stretches.
    """
    for channel in [samples] if samples.ndim == 1 else samples.T:
        if fault := _channel_fault(np.ascontiguousarray(channel)):
            return fault
    return None


def _channel_fault(samples: Float32Array) -> SensorFault | None:
    low, high = float(samples[samples.argmin()]), float(samples[samples.argmax()])
    if not (math.isfinite(low) and math.isfinite(high)):
        return SensorFault.NOT_FINITE
    if high - low <= _ROUNDING * abs(high):
        return SensorFault.FLAT
    repeats = int(np.count_nonzero(samples[1:] == samples[:-1]))
    often_repeats = repeats >= STUCK_SHARE * len(samples)
    above = int(np.count_nonzero(samples > 0.75 * high + 0.25 * low))
    below = int(np.count_nonzero(samples < 0.25 * high + 0.75 * low))
    passing = len(samples) - above - below
    two_levels = passing < _PASSING_SHARE * len(samples)
    if two_levels and is_pulse_train(samples):
        return SensorFault.PULSES
    if often_repeats and _only_flickers(samples):
        return SensorFault.FLAT
    at_rails = int(np.count_nonzero(samples == low)) + int(np.count_nonzero(samples == high))
    # In a very short window the two extremes alone would make up the share.
    fewest = max(CLIPPED_SHARE * len(samples), 3)
    if at_rails >= fewest and clipped_samples(samples) >= fewest:
        return SensorFault.CLIPPED
    if often_repeats and _longest_run(samples) >= STUCK_SHARE * len(samples):
        return SensorFault.FLAT
    if repeats >= LEAST_SHARE * len(samples) and is_repeated(samples):
        return SensorFault.REPEATED
    steps = len(samples) - 1 - repeats
    rises = int(np.count_nonzero(samples[1:] > samples[:-1]))
    if min(rises, steps - rises) <= RAMP_REVERSAL_SHARE * steps:
        return SensorFault.RAMP
    if not passing and _is_wrapped(samples, low, high):
        return SensorFault.WRAPPED
    # A window may hold only one of a tachometer's pulses: flat on top and, unlike a step, ending.
    if two_levels and min(above, below) >= max(_SHORTEST_PULSE, 2 * passing):
        upper = samples > 0.5 * high + 0.5 * low
        if 2 <= np.count_nonzero(upper[1:] != upper[:-1]) <= min(above, below):
            return SensorFault.PULSES
    return None


def is_pulse_train(samples: NDArray[np.floating[Any]]) -> bool:
    """Whether finite samples rest on one level and leave it in like pulses at a steady pace.

    A bearing's impacts are regular too, but each rings through several peaks, and their heights
    vary. Clipped vibration changes sides at uneven times.
    """
    if len(samples) < _FEWEST_PULSES * _SHORTEST_PULSE:
        return False
    low, lower, median, upper, high = _quartiles(samples)
    rest = lower if median - lower <= upper - median else upper
    level = np.subtract(samples, rest, dtype=np.float64)
    level /= max(high - rest, low - rest, key=abs) or 1
    # Two thresholds, so that noise on an edge is no second pulse.
    raised, rests = level > 0.35, level < 0.2
    rises = np.flatnonzero(raised[1:] > raised[:-1]) + 1
    rested = np.flatnonzero(rests[:-1] > rests[1:]).searchsorted(rises)
    starts = rises[np.diff(rested, prepend=0) > 0]
    # The peaks of one ringing impact are even too, but soon over.
    if len(starts) < _FEWEST_PULSES or np.ptp(starts) < len(samples) / 4:
        return False
    # Only while the pulses last: a machine that stops leaves any signal at rest.
    active = level[starts[0] : starts[-1]]
    passing = np.count_nonzero((active > 0.25) & (active < 0.6))
    # A tone at a quarter of the sample rate swings both ways, and seems to rest half of the time.
    resting = np.count_nonzero((active > -0.15) & (active < 0.15))
    least_rest = 0.6 if level.min() < -0.4 else 0.35
    if resting < least_rest * len(active) or passing > 2 * _PASSING_SHARE * len(active):
        return False
    # A clipped tone rests on both rails: either side of zero, or with a slope between them.
    on_rails = min(np.mean(samples == low), np.mean(samples == high))
    centred = abs(high + low) < 0.01 * high
    if (centred and on_rails > _PASSING_SHARE) or (on_rails > 0.25 and passing > 2 * len(starts)):
        return False
    periods, peaks = np.diff(starts), np.maximum.reduceat(level, starts)[:-1]
    even = np.abs(np.diff(periods)) <= 0.1 * periods[1:] + (periods[1:] > _SHORTEST_PULSE)
    if even.mean() <= 0.85:
        return False
    if level.min() < -0.4 and len(np.unique(samples)) <= _MAX_FLAT_LEVELS:
        return False  # Any periodic vibration, on a converter that barely resolves it.
    # A few smooth humps may be a rub, once a turn.
    if len(starts) < 4 * _FEWEST_PULSES and 2 * passing > np.count_nonzero(active > 0.85):
        return False
    # The samples may miss the top of a narrow pulse.
    narrow = np.count_nonzero(raised) < _SHORTEST_PULSE * len(starts)
    alike = peaks.std() < (0.15 if narrow else 0.06) * peaks.mean()
    return bool(alike and np.median(periods) > 2)


def _quartiles(samples: NDArray[np.floating[Any]]) -> list[float]:
    """With both extremes. A sort takes a tenth of the time of numpy's own percentiles."""
    ordered, (below, share) = np.sort(samples), np.divmod(np.arange(5) * (len(samples) - 1), 4)
    lower, upper = (ordered[each].astype(np.float64) for each in (below, below + (share > 0)))
    return [*(lower + (upper - lower) * share / 4).tolist()]


def _is_wrapped(samples: Float32Array, low: float, high: float) -> bool:
    """Whether samples at both ends of their range crowd its edges, as if cut apart at zero."""
    upper = samples > 0.5 * high + 0.5 * low
    depths = samples[~upper] - low, high - samples[upper]
    if np.count_nonzero(np.diff(upper)) < 2 * _FEWEST_PULSES or min(map(np.ptp, depths)) == 0:
        return False
    return any(np.median(each) < 0.3 * each.max() for each in depths)


def _only_flickers(samples: Float32Array) -> bool:
    """Whether the signal is below the converter's resolution. Rare impacts add many levels."""
    counts = np.sort(np.unique(samples, return_counts=True)[1])
    commonest = int(counts[-_FLICKER_LEVELS:].sum())
    return len(counts) <= _MAX_FLAT_LEVELS and commonest >= _FLICKER_SHARE * len(samples)


def clipped_samples(samples: Float32Array) -> int:
    """How many pile up at an extreme. A quiet, coarsely quantised signal thins out there."""
    counts = np.unique(samples, return_counts=True)[1]
    piled = sum(
        int(counts[rail])
        for rail, inner in ((0, 1), (-1, -2))
        if len(counts) <= 2 or counts[rail] > _PILE_UP * counts[inner]
    )
    return 0 if piled and _is_tone(samples) else piled


def _is_tone(samples: Float32Array) -> bool:
    """A sine in step with the sample clock repeats its peak value without being clipped."""
    centred = samples - samples.mean(dtype=np.float64)
    power = np.abs(np.fft.rfft(centred * np.hanning(len(samples)))) ** 2
    peak = int(power.argmax())
    near = power[max(peak - _TONE_HALF_WIDTH_BINS, 0) : peak + _TONE_HALF_WIDTH_BINS + 1]
    return peak > _TONE_HALF_WIDTH_BINS and bool(near.sum() > (1 - _TONE_IMPURITY) * power.sum())


def _longest_run(samples: Float32Array) -> int:
    changes = np.flatnonzero(samples[1:] != samples[:-1])
    return int(np.diff(changes, prepend=-1, append=len(samples) - 1).max())
