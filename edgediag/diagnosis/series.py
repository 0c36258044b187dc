"""Series of harmonics in the envelope spectra, which anything that strikes regularly makes."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec import Struct, structs
from numpy.typing import NDArray

from edgediag.arrays import Float32Array, Float64Array
from edgediag.diagnosis.order_spectra import OrderSpectra, heights, peak_offset

HARMONICS = np.arange(1, 5)
LINE_SIGMAS = 3.0
"""Noise reaches this in about one bin of 700."""

_WEIGHTS = np.array([1.2, 1, 0.8, 0.6], np.float32)
_PEAKS, _KEPT, _KEPT_A_WINDOW = 48, 14, 2
_TRIALS = np.linspace(-0.6, 0.6, 7)
_LOWEST_ORDER_OF_A_RESOLUTION = 4


class Series(Struct, frozen=True, eq=False):
    """Several candidates, each with the axis and the band that show it best."""

    frequencies_hz: Float64Array
    axes: NDArray[np.intp]
    bands: NDArray[np.intp]
    scores: Float32Array

    def __len__(self) -> int:
        return len(self.frequencies_hz)

    def chosen(self, which: NDArray[np.bool_] | NDArray[np.intp]) -> "Series":
        """Some of them."""
        return Series(*(each[which] for each in structs.astuple(self)))

    def sigmas_at(self, spectra: OrderSpectra, frequencies_hz: Float64Array) -> Float32Array:
        """Each one's own spectrum at its `[series, ...]` frequencies."""
        _, bands, bins = spectra.sigmas.shape
        firsts = (self.axes * bands + self.bands) * bins
        firsts = firsts.reshape(-1, *[1] * (frequencies_hz.ndim - 1))
        return np.asarray(spectra.sigmas.take(firsts + spectra.bins(frequencies_hz)))


def find_series(
    spectra: OrderSpectra, range_hz: tuple[float, float], windows_hz: Sequence[tuple[float, float]]
) -> Series:
    """The strongest that start within a range, and in each window the strongest however weak."""
    tallest = spectra.tallest_sigmas
    rising, falling = tallest[1:-1] > tallest[:-2], tallest[1:-1] >= tallest[2:]
    peaks = np.flatnonzero(rising & falling & (tallest[1:-1] >= LINE_SIGMAS - 1)) + 1
    peaks = peaks[peaks * spectra.step_hz >= _LOWEST_ORDER_OF_A_RESOLUTION * spectra.resolution_hz]
    peaks = peaks[peaks <= max(high for _, high in [range_hz, *windows_hz]) / spectra.step_hz]
    peaks = peaks[np.argsort(-tallest[peaks])]

    def within(indices: NDArray[np.intp], low_hz: float, high_hz: float) -> NDArray[np.bool_]:
        return (indices >= low_hz / spectra.step_hz) & (indices <= high_hz / spectra.step_hz)

    in_windows = (peaks[within(peaks, *each)][: 2 * _KEPT_A_WINDOW] for each in windows_hz)
    chosen = {*np.concatenate([peaks[within(peaks, *range_hz)][:_PEAKS], *in_windows]).tolist()}
    peaks = np.array(sorted(chosen), np.intp)
    # The harmonics place the fundamental more finely than its own bin does.
    trials_hz = (peaks[:, None] + _TRIALS) * spectra.step_hz
    lines = heights(spectra.sigmas.take(spectra.bins(HARMONICS[:, None] * trials_hz.ravel()), 2))
    scores = _WEIGHTS @ lines + np.minimum(lines[:, :, 0] - 1, 0) * 3
    scores = scores.reshape(*scores.shape[:2], *trials_hz.shape).transpose(2, 0, 1, 3)
    flat = scores.reshape(len(peaks), math.prod(scores.shape[1:]))
    axes, bands, trials = np.unravel_index(flat.argmax(axis=1), scores.shape[1:])
    rough = Series(trials_hz[np.arange(len(peaks)), trials], axes, bands, flat.max(axis=1))
    found = structs.replace(rough, frequencies_hz=_refined_hz(spectra, rough))
    order = np.argsort(-found.scores)
    kept, ranked = np.zeros(len(peaks), np.bool_), peaks[order]
    for each, most in [(range_hz, _KEPT), *((each, _KEPT_A_WINDOW) for each in windows_hz)]:
        kept[np.flatnonzero(within(ranked, *each))[:most]] = True
    return found.chosen(order[kept])


def _refined_hz(spectra: OrderSpectra, series: Series) -> Float64Array:
    """The fundamentals that best fit the peaks themselves, by weighted least squares."""
    bins = np.maximum(spectra.bins(series.frequencies_hz[:, None] * HARMONICS), 1)
    own = series.axes[:, None, None], series.bands[:, None, None], bins[..., None] + [-1, 0, 1]
    places_hz = (bins + peak_offset(spectra.depths[own])) * spectra.step_hz / HARMONICS
    weights = (np.maximum(spectra.sigmas[own][..., 1] - 2, 0) * HARMONICS) ** 2
    total = (weights * places_hz).sum(axis=1) + series.frequencies_hz
    return np.asarray(total / (weights.sum(axis=1) + 1))
