"""Spectra, and the floors that their lines stand on."""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from edgediag.arrays import Float32Array, Float64Array

Spectrum = NDArray[np.complexfloating]

LANES = 4
"""numpy transforms so many rows in the time of one, but only if it need not pad them."""

# glibc hands freed memory back, and faults it in again, in blocks as large as any it has yet freed.
# Without this one, which is never touched, that takes twice as long as the FFTs themselves.
np.empty(4 << 20, np.uint8)


@lru_cache(maxsize=16)
def hann(length: int) -> Float32Array:
    """The periodic Hann window. It is kept, since making one takes as long as an FFT."""
    return np.hanning(length + 1)[:-1].astype(np.float32)


def spectrum_of(rows: Float32Array) -> Spectrum:
    """The real FFT along the last axis, divided by its length.

    Without a scale, numpy transforms float32 by way of float64, which takes five times as long.
    """
    return _like(rows, np.fft.rfft(_in_lanes(rows, rows.shape[-1]), norm="forward"))


def signal_of(spectra: Spectrum, length: int) -> Float32Array:
    """The inverse of `spectrum_of` at any length, which resamples."""
    signals = np.fft.irfft(_in_lanes(spectra, length // 2 + 1), length)
    signals *= length
    return _like(spectra, signals.astype(np.float32, copy=False))


def envelopes_of(bands: Spectrum, length: int) -> Float32Array:
    """The magnitude of each band's analytic signal at `length` even times, to some scale."""
    sizes = np.abs(_like(bands, np.fft.ifft(_in_lanes(bands, length))))
    return np.asarray(sizes, np.float32)


def tapered_power(frames: Float32Array, size: int) -> Float32Array:
    """The power spectra of `[..., n]` frames about their means, under Hann's window, padded."""
    length = frames.shape[-1]
    lanes = _lanes_for(frames, size)
    tapered = _like(frames, lanes)[..., :length]
    np.subtract(frames, means(frames), out=tapered)
    tapered *= hann(length)
    spectra = _like(frames, spectrum_of(lanes))
    del lanes, tapered
    return power_of(spectra)


def frames_of(rows: Float32Array, length: int, hop: int) -> Float32Array:
    """A `[..., frame, length]` view of `[..., n]` rows, with a frame every `hop` values."""
    count, step = (rows.shape[-1] - length) // hop + 1, rows.strides[-1]
    strides = (*rows.strides[:-1], hop * step, step)
    return as_strided(rows, (*rows.shape[:-1], count, length), strides, writeable=False)


def means(rows: Float32Array) -> Float32Array:
    """`[..., 1]`, in a quarter of the time that numpy's own take."""
    return np.asarray(np.einsum("...n->...", rows)[..., None] / np.float32(rows.shape[-1]))


def medians(rows: Float32Array) -> Float32Array:
    """Along the last axis, as numpy's own, which take several times as long."""
    count, ordered = rows.shape[-1], np.sort(rows)
    return np.asarray((ordered[..., count // 2] + ordered[..., (count - 1) // 2]) / 2)


def power_of(spectra: Spectrum) -> Float32Array:
    """The squared magnitudes."""
    power: Float32Array = np.abs(spectra)
    power *= power
    return power


def unit_peak(samples: Float32Array) -> tuple[Float32Array, float]:
    """The samples about their mean and over their peak, and that peak.

    Their powers then fit float32, whatever the unit.
    """
    centred = samples - np.float32(samples.mean(dtype=np.float64))
    centred -= means(centred)
    peak = max(float(centred.max()), -float(centred.min()))
    centred /= peak or 1.0
    return centred, peak


def mean_power(rows: Float32Array, frame: int, size: int) -> Float64Array:
    """Welch's spectrum along the last axis, in which a sine of peak A stands A² high.

    Hann frames overlap by half or more, to reach both ends, and are padded to `size`.
    """
    spare = rows.shape[-1] - frame
    if spare:
        starts = np.linspace(0, spare, math.ceil(2 * spare / frame) + 1).astype(np.intp)
        frames = frames_of(rows, frame, 1)[..., starts, :]
        power: Float64Array = tapered_power(frames, size).mean(-2, dtype=np.float64)
    else:
        power = tapered_power(rows, size).astype(np.float64)
    return power * (4 * size / frame) ** 2


def running_median(values: Float32Array, width: int) -> Float32Array:
    """Along the last axis: the medians of blocks of `width`, joined by straight lines."""
    bins = values.shape[-1]
    width = min(max(width, 16), bins)
    blocks = values[..., : bins // width * width].reshape(*values.shape[:-1], -1, width)
    middles = np.sort(blocks)[..., width // 2]
    floor = np.empty(values.shape, np.float32)
    first, count = width // 2, middles.shape[-1] - 1
    end = first + count * width
    floor[..., :first], floor[..., end:] = middles[..., :1], middles[..., -1:]
    ends = np.empty((*middles.shape[:-1], count, 2), np.float32)
    ends[..., 0], ends[..., 1] = middles[..., :-1], middles[..., 1:]
    np.matmul(ends, _slopes(width), out=floor[..., first:end].reshape(*ends.shape[:-1], width))
    return floor


@lru_cache(maxsize=256)
def fast_length(limit: int) -> int:
    """The greatest length up to `limit` with no prime factor above 7, at which FFTs are quick."""
    odd_parts: list[int] = [
        3**a * 5**b * 7**c for a in range(6) for b in range(6) for c in range(3)
    ]
    return max(odd << ((limit // odd).bit_length() - 1) for odd in odd_parts if odd <= limit)


@lru_cache(maxsize=16)
def _slopes(width: int) -> Float32Array:
    """The weights of two values, at each step from the first towards the second."""
    rising = np.arange(width, dtype=np.float32) / width
    return np.array([1 - rising, rising])


def _lanes_for(rows: NDArray[Any], size: int) -> NDArray[Any]:
    """Room for `rows`, with zeros up to `size`, and in any more rows that make the FFT quicker."""
    lanes = np.empty((_lane_count(rows), size), rows.dtype)
    lanes[:, rows.shape[-1] :] = lanes[math.prod(rows.shape[:-1]) :] = 0
    return lanes


def _lane_count(rows: NDArray[Any]) -> int:
    count = math.prod(rows.shape[:-1])
    return count if count % LANES == 1 else count + -count % LANES


def _in_lanes(rows: NDArray[Any], size: int) -> NDArray[Any]:
    """The rows in `_lanes_for` them, cut or padded to `size`."""
    if rows.size == _lane_count(rows) * size and rows.shape[-1] == size:
        return rows.reshape(-1, size)
    lanes, length = _lanes_for(rows, size), min(rows.shape[-1], size)
    _like(rows, lanes)[..., :length] = rows[..., :length]
    return lanes


def _like(rows: NDArray[Any], lanes: NDArray[Any]) -> NDArray[Any]:
    """The lanes that stand for `rows`, arranged as those are."""
    return lanes[: math.prod(rows.shape[:-1])].reshape(*rows.shape[:-1], lanes.shape[1])
