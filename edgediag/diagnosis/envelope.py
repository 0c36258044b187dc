"""Demodulation: how the vibration swells and fades in each of many bands.

Impacts ring whichever resonances the structure has, so no one band suits every machine. The
spectrum is flattened, which takes out resonances and tones, and its range is halved three times
over. A segment is demodulated once, and the envelopes of consecutive segments are joined later.
"""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from edgediag.arrays import Float32Array
from edgediag.signal.spectra import (
    Spectrum,
    envelopes_of,
    fast_length,
    means,
    running_median,
    signal_of,
    spectrum_of,
)

MIN_RATE_HZ = 1000
# Below the range lie the shaft's own tones.
_LOWEST_HZ, _HIGHEST_HZ = 500.0, 25_000.0
_TOP_SHARE = 0.48
_SPLITS = (1, 2, 4, 8)
_NARROWEST_HZ = 500
_FLOOR_HZ = 120
# Tones beat with each other, which makes lines in the envelope that no impact made. Noise passes
# this many times its median in one bin of 500.
_TONE_LIMIT = 3
# A segment is transformed as if it repeated, which leaves a click where its ends meet.
_BLANKED_S = 0.006
_SHORTEST_S = 0.05
_OVERSAMPLING = 1.6
# Summing fewer parts saves too little time, and more lose too many beats.
_SUMMED_PARTS = 4
# A line loses the share of its depth that its frequency is of a part's width.
_WIDTHS_A_LINE = 4
# Of an envelope's mean. Only a larger swing makes the steps in which it is kept any coarser.
_LEAST_SWING = 16.0


class Envelopes(Struct, frozen=True, eq=False):
    """One axis of one segment."""

    bands_hz: tuple[tuple[float, float], ...]
    steps: NDArray[np.int16]
    """`[bands, n]`, about their mean, spread evenly over the segment. Many seconds are kept."""
    step: np.float32
    """As a share of that mean."""
    kurtosis: Float32Array
    """Of each of the narrowest bands: 2 for noise, and more where there are impacts."""


def searched_band_hz(rate_hz: float) -> tuple[float, float]:
    """The range that is demodulated."""
    return min(_LOWEST_HZ, rate_hz / 8), min(_TOP_SHARE * rate_hz, _HIGHEST_HZ)


def demodulate(
    spectra: Spectrum, centred: Float32Array, rate_hz: float, count: int, top_line_hz: float
) -> Sequence[Envelopes | None]:
    """`count` values of each band's envelope, from `[axis, n]` samples and their spectra."""
    axes, length = centred.shape
    seconds = length / rate_hz
    if rate_hz < MIN_RATE_HZ or seconds < _SHORTEST_S:
        return [None] * axes
    low_hz, high_hz = searched_band_hz(rate_hz)
    first, end = int(low_hz * seconds), int(high_hz * seconds)
    # The step between the segment's ends would leak over the whole spectrum.
    flat = (centred[:, :1] - centred[:, -1:]) * _ramp(length)[first:end]
    flat += spectra[:, first:end]
    sizes = np.abs(flat) + np.float32(1e-12)
    floor = running_median(sizes, round(_FLOOR_HZ * seconds))
    flat *= (1 / np.maximum(floor, sizes / _TONE_LIMIT)).astype(np.complex64)

    splits = [n for n in _SPLITS if n == 1 or (high_hz - low_hz) / n >= _NARROWEST_HZ]
    slow = np.zeros((axes, sum(splits), count // 2 + 1), np.complex64)
    least_width = max(count, _WIDTHS_A_LINE * top_line_hz * seconds)
    for parts, envelopes in _by_split(flat, splits, least_width):
        blank = math.ceil(envelopes.shape[2] * _BLANKED_S / seconds)
        inner = envelopes[..., blank:-blank]
        if parts == splits[-1]:
            kurtosis = _kurtosis(inner)
        envelopes[..., :blank] = envelopes[..., -blank:] = mean = means(inner)
        swings = spectrum_of(envelopes)[..., 1 : min((end - first) // parts, count // 2)]
        own = slow[:, parts - 1 : 2 * parts - 1, 1 : 1 + swings.shape[2]]
        np.multiply(swings, 1 / (mean + np.float32(1e-30)), out=own)
    rows = signal_of(slow, count)
    step = np.float32(max(rows.max(), -rows.min(), _LEAST_SWING) / np.iinfo(np.int16).max)
    rows *= 1 / step
    steps = np.rint(rows, out=rows).astype(np.int16)
    edges_hz = ([low_hz + (high_hz - low_hz) * at / n for at in range(n + 1)] for n in splits)
    bands_hz = tuple(band for each in edges_hz for band in pairwise(each))
    return [Envelopes(bands_hz, s, step, k) for s, k in zip(steps, kurtosis, strict=True)]


def _by_split(
    flat: Spectrum, splits: list[int], least_width: float
) -> Iterator[tuple[int, Float32Array]]:
    """The `[axis, band, n]` envelopes of each split, the finest first.

    A band's power is that of its parts, but for their beats. If they span `least_width` bins, few
    of those are slow enough to count, and the band needs no FFT of its own.
    """
    powers = None
    for parts in reversed(splits):
        width = flat.shape[1] // parts
        if powers is None:
            bands = flat[:, : parts * width].reshape(len(flat), parts, width)
            envelopes = envelopes_of(bands, fast_length(int(_OVERSAMPLING * width)))
            powers = (
                np.square(envelopes) if width >= least_width and parts == _SUMMED_PARTS else None
            )
        else:
            powers = powers[:, ::2] + powers[:, 1::2]
            envelopes = np.sqrt(powers)
        yield parts, envelopes


def _kurtosis(envelopes: Float32Array) -> Float32Array:
    powers = np.square(envelopes)
    fourth = np.einsum("abn,abn->ab", powers, powers) / powers.shape[2]
    return np.asarray(fourth / (means(powers)[..., 0] ** 2 + np.float32(1e-30)))


@lru_cache(maxsize=4)
def _ramp(length: int) -> Spectrum:
    return spectrum_of(np.linspace(0, 1, length, dtype=np.float32))
