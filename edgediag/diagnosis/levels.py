"""How strong and how spiky one axis is, overall and by octave, and which tones it holds.

The levels that a baseline keeps are medians over short frames or over frequency, so that a knock,
or a gear tone that wanders into another octave, does not move them. Stored baselines hold them by
name: a change of definition needs a new name.
"""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np
from msgspec import Struct
from numpy.typing import ArrayLike

from edgediag.arrays import Float32Array
from edgediag.signal.spectra import (
    Spectrum,
    frames_of,
    hann,
    medians,
    running_median,
    tapered_power,
)

OVERALL, VELOCITY, NOISE = "overall", "velocity", "noise from "
RINGING, RINGING_FROM_HZ = "ringing", 500
"""All that lies above the shaft's own tones, where a bearing's blows ring the structure."""
USABLE_SHARE = 0.45
"""The share of the sample rate that a converter's anti-alias filter leaves intact, at best."""

_FRAME_S = 0.125
_VELOCITY_BAND_HZ = (10, 1000)
_MIN_OCTAVE_BINS = 12
_MAX_TONE_HZ = 2000
_FLOOR_BINS = 24
# One bin of noise in a thousand million stands this far over the median power.
_TONE_PROMINENCE = 30
_MAINS_TOLERANCE = 0.005
_HUMP_FRAME_S = 0.02
_HUMP_FROM_HZ = 80
_HUMP_DB = 4.0
_TONE_DB = 36.0


class Levels(Struct, frozen=True):
    """In the samples' own unit, about their mean. All are 0 for a constant signal."""

    rms: float
    peak: float
    kurtosis: float
    """3 for Gaussian noise, 1.5 for a sine, and more where there are impacts."""

    @property
    def crest_factor(self) -> float:
        """The peak over the RMS."""
        return self.peak / self.rms if self.rms else 0.0

    def pooled(self, other: "Levels", share: float) -> "Levels":
        """The levels of both stretches together, of which `other` is `share`."""
        second = (1 - share) * self.rms**2 + share * other.rms**2
        fourth = (1 - share) * self.kurtosis * self.rms**4 + share * other.kurtosis * other.rms**4
        kurtosis = fourth / second**2 if second**2 else 0.0
        return Levels(math.sqrt(second), max(self.peak, other.peak), kurtosis)


class Tones(Struct, frozen=True):
    """The sines that stand clear of the noise, in rising order."""

    machine_hz: tuple[float, ...] = ()
    hum_hz: tuple[float, ...] = ()
    """Multiples of the mains, which go on while the machine stands."""
    resolution_hz: float = 1.0

    def has(self, frequency_hz: float) -> bool:
        """Whether a tone or hum lies at this frequency, allowing for a motor's slip."""
        reach_hz = max(0.03 * frequency_hz, self.resolution_hz / 2)
        return any(abs(each - frequency_hz) <= reach_hz for each in self.machine_hz + self.hum_hz)


def measure_levels(centred: Float32Array, peak: float) -> Levels:
    """From what `unit_peak` gives."""
    squares = np.square(centred)
    second, fourth = (float(each @ each) / len(each) for each in (centred, squares))
    return Levels(peak * math.sqrt(second), peak, fourth / second**2 if second else 0.0)


def band_levels_db(
    centred: Float32Array, peaks: Sequence[float], rate_hz: float
) -> list[dict[str, float]]:
    """Each axis's power overall, of the velocity and of the ringing, and its octaves' noise."""
    bin_hz, powers, scale = _frame_powers(centred, rate_hz, _FRAME_S)
    names, weights, octaves = _bands(rate_hz, bin_hz, powers.shape[2])
    levels = [
        *medians((weights @ powers.reshape(-1, powers.shape[2]).T).reshape(-1, *powers.shape[:2])),
        *(medians(powers[:, :, each].reshape(len(powers), -1)) for each in octaves),
    ]
    return [
        {name: decibels(each * scale * peak**2) for name, each in zip(names, own, strict=True)}
        for own, peak in zip(np.array(levels).T.tolist(), peaks, strict=True)
    ]


@lru_cache(maxsize=8)
def _bands(rate_hz: float, bin_hz: float, bins: int) -> tuple[list[str], Float32Array, list[slice]]:
    """The levels' names, the `[level, bin]` weights of the sums, and the bins of the octaves."""
    frequencies_hz = np.arange(bins) * bin_hz
    sums: dict[str, ArrayLike] = {OVERALL: np.ones(bins)}
    slow = (frequencies_hz >= _VELOCITY_BAND_HZ[0]) & (frequencies_hz <= _VELOCITY_BAND_HZ[1])
    if slow.any():
        sums[VELOCITY] = slow / (2 * math.pi * frequencies_hz.clip(bin_hz)) ** 2
    if rate_hz > 4 * RINGING_FROM_HZ:
        sums[RINGING] = 1.0 * (np.arange(bins) >= int(RINGING_FROM_HZ / bin_hz))
    octaves = {}
    # The edges are fixed, so that rates can be compared.
    for low_hz in (125 * 2.0**power for power in range(-4, 10)):
        first, end = int(low_hz / bin_hz), int(min(2 * low_hz, USABLE_SHARE * rate_hz) / bin_hz)
        if end - first >= _MIN_OCTAVE_BINS:
            octaves[f"{NOISE}{round(low_hz)} Hz"] = slice(first, end)
    weights = (bin_hz * np.array([*sums.values()])).astype(np.float32)
    return [*sums, *octaves], weights, [*octaves.values()]


def is_pure_tone(levels_db: Mapping[str, float]) -> bool:
    """Whether, by `band_levels_db`, next to nothing lies between the lines."""
    between_db = noise_db(octaves_db(levels_db))
    return between_db is not None and between_db < levels_db[OVERALL] - _TONE_DB


def noise_db(octaves: Mapping[float, float]) -> float | None:
    """The power in some octaves together, from their densities. None if there are none."""
    power = sum(low_hz * 10 ** (db / 10) for low_hz, db in octaves.items())
    return decibels(power) if octaves else None


def octaves_db(by_level: Mapping[str, float]) -> dict[float, float]:
    """Those of the noise, by the lower edge of their octave."""
    return {hz: db for name, db in by_level.items() if (hz := _octave_hz(name))}


def resonates(centred: Float32Array, rate_hz: float) -> bool:
    """Whether the noise rises anywhere with frequency, which a sensor's own does not."""
    bin_hz, powers, _ = _frame_powers(centred, rate_hz, _HUMP_FRAME_S)
    usable = powers[:, math.ceil(_HUMP_FROM_HZ / bin_hz) : int(0.4 * rate_hz / bin_hz) + 1]
    # The quieter frames are those between knocks.
    quiet = usable[np.argsort(usable.sum(axis=1))[: max(len(usable) // 4, 4)]]
    # Some 200 values a band keep the scatter of noise under a fifth of a hump.
    width = math.ceil(200 / len(quiet))
    count = quiet.shape[1] // width
    if count < 2:
        return False
    bands = quiet[:, : count * width].reshape(len(quiet), count, width).mean(axis=(0, 2))
    return bool((bands > np.minimum.accumulate(bands) * 10 ** (_HUMP_DB / 10)).any())


def find_tones(spectra: Spectrum, bin_hz: float, rate_hz: float) -> list[Tones]:
    """From each axis's spectrum of a whole segment, without a window."""
    top = max(int(min(_MAX_TONE_HZ, USABLE_SHARE * rate_hz) / bin_hz), _FLOOR_BINS)
    # A Hann window, applied to the spectrum.
    padded = np.concatenate([spectra[:, 1:2].conj(), spectra[:, : top + 1]], axis=1)
    size = np.abs(2 * padded[:, 1:-1] - padded[:, :-2] - padded[:, 2:])
    floor = np.maximum(running_median(size, _FLOOR_BINS), 1e-6 * size.max(axis=1, keepdims=True))
    tall = size > math.sqrt(_TONE_PROMINENCE) * floor
    # Drift fills the lowest bins.
    tall[:, :4] = tall[:, -1] = False
    axes, bins = np.divmod(np.flatnonzero(tall), tall.shape[1])
    below, at, above = (size[axes, bins + side] for side in (-1, 0, 1))
    places_hz = (bins + 2 * (above - below) / (below + 2 * at + above)) * bin_hz
    peaks = (at > below) & (at >= above)
    return [_tones(places_hz[peaks & (axes == at)].tolist(), bin_hz) for at in range(len(spectra))]


def decibels(power: float) -> float:
    """To two places, which keeps a stored baseline short."""
    return round(10 * math.log10(max(float(power), 1e-300)), 2)


def _frame_powers(
    centred: Float32Array, rate_hz: float, seconds: float
) -> tuple[float, Float32Array, float]:
    """The width of a bin, each half-overlapping frame's power, and what makes that a density."""
    length = 2 ** round(math.log2(max(min(seconds * rate_hz, centred.shape[-1] / 4), 32)))
    powers, taper = tapered_power(frames_of(centred, length, length // 2), length), hann(length)
    return rate_hz / length, powers, 2 * length**2 / (rate_hz * float(taper @ taper))


@lru_cache(maxsize=256)
def _octave_hz(name: str) -> float | None:
    return float(name.split()[-2]) if name.startswith(NOISE) else None


def _tones(found_hz: list[float], bin_hz: float) -> Tones:
    hum = _hum_hz(found_hz, bin_hz)
    return Tones(tuple(each for each in found_hz if each not in hum), tuple(sorted(hum)), bin_hz)


def _hum_hz(tones_hz: list[float], resolution_hz: float) -> set[float]:
    """The tones in a series of mains harmonics that starts at its first or second."""
    hum: set[float] = set()
    for mains_hz in (50, 60):
        series = [
            each
            for each in tones_hz
            if abs(each - mains_hz * max(round(each / mains_hz), 1))
            <= max(_MAINS_TOLERANCE * each, 0.3 * resolution_hz)
        ]
        if series and series[0] < 2.5 * mains_hz:
            hum.update(series)
    return hum
