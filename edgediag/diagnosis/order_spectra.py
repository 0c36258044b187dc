"""The spectra of several seconds: of each envelope and of the signal, against their own floors."""

import math
from collections.abc import Iterable
from functools import cached_property

import numpy as np
from msgspec import Struct
from numpy.typing import ArrayLike, NDArray

from edgediag.arrays import Float32Array
from edgediag.diagnosis.averaging import PADDING
from edgediag.signal.spectra import running_median

_SHARP_BINS = 24
_FLOOR_ORDERS, _FLOOR_BINS, _DIRECT_FLOOR_BINS = 2, 64, 48


class OrderSpectra(Struct, frozen=True, eq=False, kw_only=True, dict=True):
    """Bin `i` lies at `i * step_hz`. Where the speed varied, that is at its mean."""

    channels: tuple[str, ...]
    bands_hz: tuple[tuple[float, float], ...]
    step_hz: float
    averages: float
    depths: Float32Array
    """`[axis, band, bin]` peak modulation of each envelope."""
    sigmas: Float32Array
    """Likewise its height above the floor, in standard deviations of noise."""
    amplitudes: Float32Array
    """`[axis, bin]` peaks of the signal itself, where the shaft's tones are."""
    direct_sigmas: Float32Array
    kurtosis: Float32Array
    """`[axis, band]`, of the narrowest bands."""
    low_bands: Float32Array
    """`[axis, n]` the signal itself, over its longest unbroken run."""
    rate_hz: float

    @property
    def resolution_hz(self) -> float:
        """The inverse of a frame's duration."""
        return PADDING * self.step_hz

    @property
    def top_hz(self) -> float:
        """The frequency of the last bin."""
        return (int(self.amplitudes.shape[1]) - 1) * self.step_hz

    @cached_property
    def tallest_sigmas(self) -> Float32Array:
        """`[bin]` the highest of any axis and band."""
        return np.asarray(self.sigmas.reshape(-1, self.sigmas.shape[2]).max(axis=0))

    def bins(self, frequencies_hz: ArrayLike) -> NDArray[np.intp]:
        """The nearest bins. Frequencies out of range get bin 0, which never holds a line."""
        nearest = (np.divide(frequencies_hz, self.step_hz) + 0.5).astype(np.intp)
        return np.asarray(nearest * (nearest.view(np.uintp) < self.amplitudes.shape[1] - 1))

    def prominences(self, from_hz: float) -> Float32Array:
        """`[axis]` how many times its floor's power the tallest envelope line has."""
        tallest = self.sigmas[:, :, math.ceil(from_hz / self.step_hz) :].max(axis=(1, 2))
        return np.asarray((1 + tallest / _sigma_scale(self.averages)) ** 3)

    def tallest_line(self, channel: str) -> tuple[float, float, float]:
        """The frequency, the depth and the height of an axis's tallest envelope line."""
        row = self.channels.index(channel)
        band, at = np.unravel_index(self.sigmas[row].argmax(), self.sigmas[row].shape)
        depth, sigmas = self.depths[row, band, at], self.sigmas[row, band, at]
        return int(at) * self.step_hz, float(depth), float(sigmas)

    def sharpness(self) -> float:
        """It falls when a change of speed smears the lines."""
        rows = self.tallest_sigmas, self.direct_sigmas.max(axis=0)
        return float(sum(np.sort(each)[-_SHARP_BINS:].sum() for each in rows))


def peak_offset(sizes: Float32Array) -> Float32Array:
    """Where a peak lies, in bins from the middle of the three `[..., 3]` sizes around it."""
    logs = np.log(sizes)
    left, middle, right = logs[..., 0], logs[..., 1], logs[..., 2]
    offset = (right - left) / np.maximum(4 * middle - 2 * (left + right), 1e-6)
    return np.asarray(np.minimum(np.maximum(offset, -1), 1))


def heights(sigmas: Float32Array) -> Float32Array:
    """On a scale where noise is near 0, a clear line 2 and the tallest about 5."""
    return np.log(np.maximum(sigmas, 1))


def order_spectra(
    channels: tuple[str, ...],
    powers: Iterable[Float32Array],
    frame: int,
    averages: float,
    low_bands: Float32Array,
    rate_hz: float,
    shaft_hz: float,
    bands_hz: tuple[tuple[float, float], ...],
    kurtosis: Float32Array,
) -> OrderSpectra:
    """From each axis's mean `[bands + 1, bin]` power, whose last row is that of the signal."""
    shape = len(channels), len(bands_hz), frame + 1
    step_hz = rate_hz / (PADDING * frame)
    width = max(round(_FLOOR_ORDERS * shaft_hz / step_hz), _FLOOR_BINS)
    depths, sigmas = np.empty(shape, np.float32), np.empty(shape, np.float32)
    direct = np.empty((len(channels), frame + 1), np.float32)
    for axis, power in enumerate(powers):
        _sizes_and_sigmas(power[:-1], width, averages, depths[axis], sigmas[axis])
        direct[axis] = power[-1]
    amplitudes, direct_sigmas = np.empty_like(direct), np.empty_like(direct)
    _sizes_and_sigmas(direct, _DIRECT_FLOOR_BINS, averages, amplitudes, direct_sigmas)
    return OrderSpectra(
        channels=channels,
        bands_hz=bands_hz,
        step_hz=step_hz,
        averages=averages,
        depths=depths,
        sigmas=sigmas,
        amplitudes=amplitudes,
        direct_sigmas=direct_sigmas,
        kurtosis=kurtosis,
        low_bands=low_bands,
        rate_hz=rate_hz,
    )


def _sizes_and_sigmas(
    power: Float32Array, floor_bins: int, averages: float, sizes: Float32Array, sigmas: Float32Array
) -> None:
    np.add(power, np.float32(1e-30), out=sizes)
    np.divide(sizes, running_median(sizes, floor_bins), out=sigmas)
    np.sqrt(sizes, out=sizes)
    # Averaged noise power is gamma distributed, so its cube root is normal (Wilson-Hilferty).
    np.cbrt(sigmas, out=sigmas)
    sigmas -= 1
    sigmas *= _sigma_scale(averages)
    sigmas[:, : 2 * PADDING] = 0


def _sigma_scale(averages: float) -> float:
    return 3 * math.sqrt(averages) * (1 - 1 / (9 * averages))
