"""The shape of a window's spectrum, whatever its scale and offset."""

import math

import numpy as np
from msgspec import Struct

from edgediag.arrays import Float32Array, Float64Array

# Training keeps this share of the sample rate, and the resampler leaves it untouched.
_BANDWIDTH = 0.45
_MOST_BANDS = 32
_MOST_FINE_BANDS = 112
_FEWEST_BINS_A_BAND = 4
_TAPERED_SHARE = 0.125
# Bands 30 dB under the mean show the sensor and the converter rather than the machine.
_QUIETEST_SHARE = 1e-3
_EMPTY_BAND = 0.01
_BELOW_ROLL_OFF = 0.88
_LEVEL_RATIO = 1.5
_LEAKED_BANDS = 2
_DB = 10 / math.log(10)
_TINY = 1e-200


class Shape(Struct, frozen=True, eq=False):
    """One window's."""

    shares: Float64Array
    """`[channels, bands]` power, as multiples of each channel's mean."""
    fine_shares: Float64Array
    """The same in bands narrow enough to show a resonance."""
    floor_db: float
    """The median bin against the mean bin, in the channel where that is lowest."""


class Shapes(Struct, frozen=True, eq=False):
    """Those of several windows, which are far quicker to judge together than one by one."""

    shares: Float64Array
    fine_shares: Float64Array
    floors_db: list[float]

    def __getitem__(self, window: int) -> Shape:
        return Shape(self.shares[window], self.fine_shares[window], self.floors_db[window])


class _Bands:
    """Equal runs of bins, from the first above 0 Hz."""

    def __init__(self, bins: int, most: int) -> None:
        self.count = min(most, bins // _FEWEST_BINS_A_BAND)
        self.width = bins // self.count
        self.end = 1 + self.width * self.count
        self._starts = 1 + self.width * np.arange(self.count)

    def shares(self, power: Float64Array) -> Float64Array:
        shares = np.add.reduceat(power[..., : self.end], self._starts, axis=-1)
        shares *= self.count / shares.sum(-1, keepdims=True)
        return shares


class ShapeMeter:
    """Measures `[channels, window]` samples."""

    def __init__(self, window: int, filled_share: float) -> None:
        self.bins = bins = int(_BANDWIDTH * window)
        self._coarse, self._fine = _Bands(bins, _MOST_BANDS), _Bands(bins, _MOST_FINE_BANDS)
        self.bands, self.fine_bands = self._coarse.count, self._fine.count
        self.filled_bins = max(int(filled_share * bins), 2)
        self.filled_bands = max(int(filled_share * self.bands), 1)
        # Tapered at the ends only, so that an impact counts wherever it falls.
        from_end = np.minimum(np.arange(window), np.arange(window)[::-1]) + 0.5
        self._taper = np.sin(np.pi / 2 * np.minimum(from_end / (_TAPERED_SHARE * window), 1)) ** 2
        self._bin_variance = float(np.mean(self._taper**4) / np.mean(self._taper**2) ** 2)
        # Cosines weighted by the root of their order: a machine's resonances stay where they are
        # at any speed, while the broad slope of its spectrum does not.
        orders = np.arange(self.fine_bands)
        phases = np.outer(orders + 0.5, orders) * np.pi / self.fine_bands
        self._peaks = np.cos(phases) * np.sqrt(orders)

    def measure(self, samples: Float32Array) -> Shape:
        """The shape of one window of finite samples."""
        return self.measure_each(samples[None])[0]

    def measure_each(self, windows: Float32Array) -> Shapes:
        """Those of `[n, channels, window]` finite samples."""
        power = self._power(windows)
        shares, fine_shares = self._coarse.shares(power), self._fine.shares(power)
        total = power.sum(-1)
        filled, middle = power[..., 1 : 1 + self.filled_bins], self.filled_bins // 2
        filled.partition(middle)
        floors = (filled[..., middle] / total).min(1) * power.shape[-1]
        return Shapes(shares, fine_shares, [_DB * math.log(e + _TINY) for e in floors.tolist()])

    def pattern(self, fine_db: Float64Array) -> Float64Array:
        """Where the peaks of fine spectra lie. The product of two is their correlation."""
        peaks = (fine_db.reshape(-1, self.fine_bands) @ self._peaks).reshape(fine_db.shape)
        unit: Float64Array = peaks / np.sqrt(np.square(peaks).sum(-1, keepdims=True) + _TINY)
        return unit

    def peaks_size(self, fine_db: Float64Array) -> Float64Array:
        """What `pattern` divides the peaks of each spectrum by."""
        return np.array(np.linalg.norm(fine_db @ self._peaks, axis=-1))

    def white_channels(self, shape: Shape, deviations: float) -> list[int]:
        """Those whose bands differ from those of white noise by no more than so many deviations."""
        return [
            at for at, each in enumerate(shape.shares.tolist()) if self._is_flat(each, deviations)
        ]

    def leaning(self, fine_shares: Float64Array, towards: Float64Array) -> float:
        """How far nearly white channels lean to the best of several spectra, in deviations.

        It is a matched filter, on cube roots because those of noise are close to normal.
        """
        count = int(_BELOW_ROLL_OFF * self.fine_bands)
        if count < 2:
            return 0.0
        seen, sought = np.cbrt(fine_shares[:, :count]), np.cbrt(towards[..., :count])
        sought -= sought.mean(-1, keepdims=True)
        deviation = math.sqrt(self._bin_variance / self._fine.width) / 3
        matches = (sought * seen / seen.mean(1, keepdims=True)).sum((1, 2))
        return float((matches / np.sqrt(np.square(sought).sum((1, 2)) + _TINY)).max() / deviation)

    def is_white_between_lines(self, samples: Float32Array) -> bool:
        """Whether a channel has only a level floor under its lines, as a noisy tone has."""
        power = self._power(samples)[:, 1 : self._coarse.end]
        floors = np.median(power.reshape(len(power), self.bands, -1), axis=2)
        floors /= np.median(floors[:, : self.filled_bands], axis=1, keepdims=True)
        uneven = (floors > _LEVEL_RATIO).sum(1)
        uneven += (floors[:, : self.filled_bands] < 1 / _LEVEL_RATIO).sum(1)
        return bool(uneven.min() <= _LEAKED_BANDS)

    def _power(self, samples: Float32Array) -> Float64Array:
        signal = samples.astype(np.float64, order="C")
        signal -= signal.sum(-1, keepdims=True) / signal.shape[-1]
        signal *= self._taper
        power: Float64Array = np.abs(np.fft.rfft(signal))
        power *= power
        power += _TINY
        return power

    def _is_flat(self, shares: list[float], deviations: float) -> bool:
        # A slower source leaves the top bands empty, and the resampler dims those just below.
        edge, empty = len(shares), _EMPTY_BAND * max(shares)
        while shares[edge - 1] < empty:
            edge -= 1
        count = int(_BELOW_ROLL_OFF * edge)
        if edge < self.filled_bands or count < 2:
            return False
        mean = sum(shares[:count]) / count
        unevenness = math.dist(shares[:count], [mean] * count) ** 2
        unevenness += sum((each - mean) ** 2 for each in shares[count:edge] if each > mean)
        # Chi-squared, for white noise.
        limit = count + deviations * math.sqrt(2 * count)
        return unevenness < limit * self._bin_variance / self._coarse.width * mean**2


def levels_db(shares: Float64Array) -> Float64Array:
    """Band levels, in which spectra are compared."""
    return _DB * np.log(shares + _QUIETEST_SHARE)


def shares_under_noise(spectra_db: Float64Array, snr_db: float) -> Float64Array:
    """The shares that these band levels would have with white noise added."""
    noise = 10 ** (-snr_db / 10)
    shares = np.maximum(np.exp(spectra_db / _DB) - _QUIETEST_SHARE, 0)
    noisy: Float64Array = (shares + noise) / (1 + noise)
    return noisy


def under_noise(spectra_db: Float64Array, snr_db: float) -> Float64Array:
    """The band levels that these would have with white noise added."""
    return levels_db(shares_under_noise(spectra_db, snr_db))
