"""Averaged power spectra."""

import math
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edgediag.arrays import Float32Array, Float64Array

Spectrum = np.typing.NDArray[np.complexfloating]


@lru_cache(maxsize=16)
def hann(length: int) -> Float32Array:
    """The periodic Hann window. It is kept, since making one takes as long as an FFT."""
    return np.hanning(length + 1)[:-1].astype(np.float32)


def spectrum_of(rows: Float32Array, size: int | None = None) -> Spectrum:
    """The real FFT along the last axis, divided by its length.

    Without a scale, numpy transforms float32 by way of float64, which takes five times as long.
    """
    return np.fft.rfft(rows, size, norm="forward")


def unit_peak(samples: Float32Array) -> tuple[Float32Array, float]:
    """The samples about their mean and over their peak, and that peak.

    Their powers then fit float32, whatever the unit.
    """
    centred = samples - np.float32(samples.mean(dtype=np.float64))
    centred -= centred.mean()
    peak = max(float(centred.max()), -float(centred.min())) or 1.0
    centred /= peak
    return centred, peak


def mean_power(rows: Float32Array, segment: int, size: int) -> Float64Array:
    """Welch's spectrum along the last axis, in which a sine of peak A stands A² high.

    Hann segments overlap by half or more, to reach both ends, and are padded to `size`.
    """
    spare = rows.shape[-1] - segment
    starts = np.linspace(0, spare, math.ceil(2 * spare / segment) + 1).astype(np.intp)
    pieces: Float32Array = sliding_window_view(rows, segment, axis=-1)[..., starts, :]
    pieces -= pieces.mean(axis=-1, keepdims=True)
    pieces *= hann(segment)
    power: Float64Array = np.square(np.abs(spectrum_of(pieces, size))).mean(-2, dtype=np.float64)
    return power * (4 * size / segment) ** 2


@lru_cache(maxsize=256)
def fast_length(limit: int) -> int:
    """The greatest length up to `limit` with no prime factor above 5, at which FFTs are quick."""
    odd_parts: list[int] = [3**threes * 5**fives for threes in range(6) for fives in range(6)]
    return max(odd << ((limit // odd).bit_length() - 1) for odd in odd_parts if odd <= limit)
