"""Averaged power spectra."""

import math
from functools import lru_cache

import numpy as np

from edgediag.arrays import Float32Array, Float64Array


@lru_cache(maxsize=16)
def hann(length: int) -> Float32Array:
    """The periodic Hann window. It is kept, since making one takes as long as an FFT."""
    return np.hanning(length + 1)[:-1].astype(np.float32)


def mean_power(rows: Float32Array | Float64Array, segment: int, size: int) -> Float64Array:
    """Welch's spectrum along the last axis, in which a sine of peak A stands A² high.

    Hann segments overlap by half or more, to reach both ends, and are padded to `size`.
    """
    spare = rows.shape[-1] - segment
    starts = np.linspace(0, spare, math.ceil(2 * spare / segment) + 1).astype(np.intp)
    pieces = np.lib.stride_tricks.sliding_window_view(rows, segment, axis=-1)[..., starts, :]
    spectra = np.fft.rfft((pieces - pieces.mean(axis=-1, keepdims=True)) * hann(segment), size)
    power: Float64Array = np.square(np.abs(spectra)).mean(axis=-2, dtype=np.float64)
    return power * (4 / segment) ** 2


def fast_length(limit: int) -> int:
    """The greatest length up to `limit` with no prime factor above 5, at which FFTs are quick."""
    odd_parts: list[int] = [3**threes * 5**fives for threes in range(6) for fives in range(6)]
    return max(odd << ((limit // odd).bit_length() - 1) for odd in odd_parts if odd <= limit)
