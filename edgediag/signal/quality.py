"""Telling a window that the sensor spoiled from one that can be classified."""

import math
from enum import StrEnum

import numpy as np

from edgediag.arrays import Float32Array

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


class Fault(StrEnum):
    """Why a window's samples cannot be trusted."""

    NOT_FINITE = "not_finite"
    FLAT = "flat"
    CLIPPED = "clipped"
    RAMP = "ramp"


def find_fault(samples: Float32Array) -> Fault | None:
    """The fault of a `[n]` or `[n, channels]` window, or None.

    Give it the source's own samples: resampling rounds off clipped peaks and stuck stretches.
    """
    for channel in [samples] if samples.ndim == 1 else samples.T:
        if fault := _channel_fault(channel):
            return fault
    return None


def _channel_fault(samples: Float32Array) -> Fault | None:
    low, high = float(samples.min()), float(samples.max())
    if not (math.isfinite(low) and math.isfinite(high)):
        return Fault.NOT_FINITE
    if high - low <= _ROUNDING * abs(high):
        return Fault.FLAT
    repeats = np.count_nonzero(samples[1:] == samples[:-1])
    often_repeats = repeats >= STUCK_SHARE * len(samples)
    if often_repeats and _only_flickers(samples):
        return Fault.FLAT
    at_rails = np.count_nonzero(samples == low) + np.count_nonzero(samples == high)
    if at_rails >= CLIPPED_SHARE * len(samples) and _is_clipped(samples):
        return Fault.CLIPPED
    if often_repeats and _longest_run(samples) >= STUCK_SHARE * len(samples):
        return Fault.FLAT
    steps = len(samples) - 1 - repeats
    rises = np.count_nonzero(samples[1:] > samples[:-1])
    if min(rises, steps - rises) <= RAMP_REVERSAL_SHARE * steps:
        return Fault.RAMP
    return None


def _only_flickers(samples: Float32Array) -> bool:
    """Whether the signal is below the converter's resolution. Rare impacts add many levels."""
    counts = np.sort(np.unique(samples, return_counts=True)[1])
    commonest = int(counts[-_FLICKER_LEVELS:].sum())
    return len(counts) <= _MAX_FLAT_LEVELS and commonest >= _FLICKER_SHARE * len(samples)


def _is_clipped(samples: Float32Array) -> bool:
    """Whether samples pile up at an extreme. A quiet, coarsely quantised signal thins out there."""
    counts = np.unique(samples, return_counts=True)[1]
    piled = sum(
        int(counts[rail])
        for rail, inner in ((0, 1), (-1, -2))
        if counts[rail] > _PILE_UP * counts[inner] or len(counts) == 2
    )
    # In a very short window the two extremes alone would make up the share.
    return piled >= max(CLIPPED_SHARE * len(samples), 3) and not _is_tone(samples)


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
