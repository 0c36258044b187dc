"""Envelope spectra of many bands of one buffer, each measured against its own noise floor.

Impacts ring whichever resonances the structure has, so no one band suits every machine. The
range is halved three times over, and every part is demodulated twice: with only its tones cut down,
and pre-whitened, which keeps nothing but the spectrum's phase.
"""

import math
from dataclasses import dataclass

import numpy as np

from edgediag.arrays import Float32Array, Float64Array
from edgediag.diagnosis.spectra import Spectrum, fast_length, mean_power, spectrum_of, unit_peak

# Longer segments would resolve lines more finely than slip lets them stand still.
_SEGMENT_TURNS = 40
_PADDING = 2
_LOWEST_HZ, _HIGHEST_HZ = 500.0, 25_000.0
_SPLITS = (1, 2, 4, 8)
_FLOOR_ORDERS = 2.0
_TONE_SURROUNDINGS_HZ = 200
# Times the median magnitude, which noise exceeds in one bin of 65,000.
_TONE_LIMIT = 4
# Further averaging earns no credit, or a long recording would make any trace significant.
_MAX_AVERAGES = 4.0


@dataclass(frozen=True, slots=True)
class Band:
    """A part of the spectrum that was demodulated."""

    low_hz: float
    high_hz: float
    whitened: bool


@dataclass(frozen=True, eq=False)
class Envelopes:
    """Arrays are `[band, bin]`, and bin `i` lies at `i * step_hz`."""

    bands: tuple[Band, ...]
    step_hz: float
    depths: Float64Array
    """Peak modulation, as a share of the mean envelope."""
    floors: Float64Array
    sigmas: Float64Array
    """Height above the floor, in standard deviations of noise."""
    direct_sigmas: Float64Array
    """Likewise `[bin]` for the spectrum of the signal itself, where the shaft's tones are."""

    @property
    def resolution_hz(self) -> float:
        """The inverse of a segment's duration."""
        return _PADDING * self.step_hz

    def bins(self, frequencies_hz: Float64Array) -> np.typing.NDArray[np.intp]:
        """The nearest bins. Frequencies out of range get bin 0, which never holds a line."""
        nearest = np.rint(frequencies_hz / self.step_hz).astype(np.intp)
        return np.where((nearest > 0) & (nearest < self.sigmas.shape[1]), nearest, 0)

    def peak_near(self, band: int, frequency_hz: float) -> tuple[float, float]:
        """The place and height of the peak within one resolution cell. The height is 0 if none."""
        row = self.sigmas[band]
        reach = _PADDING + 1
        centre = round(frequency_hz / self.step_hz)
        if not reach <= centre < len(row) - reach:
            return frequency_hz, 0.0
        top = centre - reach + int(row[centre - reach : centre + reach + 1].argmax())
        if abs(top - centre) == reach:
            return frequency_hz, 0.0
        # A parabola through three bins places the peak between them.
        left, middle, right = row[top - 1 : top + 2].tolist()
        offset = (right - left) / (4 * middle - 2 * left - 2 * right)
        return (top + offset) * self.step_hz, middle


def widest_band_hz(rate_hz: float) -> tuple[float, float]:
    """The range that is searched. Below it lie the shaft's own tones."""
    return min(_LOWEST_HZ, rate_hz / 8), min(rate_hz / 2, _HIGHEST_HZ)


def demodulate(samples: Float32Array, rate_hz: float, shaft_hz: float, top_hz: float) -> Envelopes:
    """The envelope spectra up to `top_hz` of a 1-D buffer that is finite and not constant."""
    centred, _ = unit_peak(samples[-fast_length(len(samples)) :])
    seconds = len(centred) / rate_hz
    spectrum = spectrum_of(centred) * len(centred)
    phases: Spectrum = spectrum / (np.abs(spectrum) + 1e-20)
    both = np.stack([_without_tones(spectrum, seconds), phases])
    low, high = (int(edge_hz * seconds) for edge_hz in widest_band_hz(rate_hz))
    top_hz = min(top_hz, (high - low) / seconds * 0.7)
    length = fast_length(int(2.3 * top_hz * seconds))

    bands: list[Band] = []
    rows = []
    for parts in _SPLITS:
        width = (high - low) // parts
        # A band cannot carry a modulation that is faster than it is wide.
        if parts > 1 and width < 0.7 * top_hz * seconds:
            break
        slices = both[:, low : low + parts * width].reshape(2 * parts, width)
        envelopes = np.abs(np.fft.ifft(slices, fast_length(int(1.6 * width))))
        envelopes /= envelopes.mean(axis=1, keepdims=True) + 1e-30
        rows.append(_resampled(spectrum_of(envelopes), length))
        edges_hz = [(low + part * width) / seconds for part in range(parts + 1)]
        bands += [
            Band(edges_hz[part], edges_hz[part + 1], whitened)
            for whitened in (False, True)
            for part in range(parts)
        ]
    rows.append(_resampled(spectrum[None], length))

    segment = min(length, fast_length(round(_SEGMENT_TURNS / shaft_hz * length / seconds)))
    step_hz = length / seconds / (_PADDING * segment)
    power = mean_power(np.concatenate(rows), segment, _PADDING * segment)
    power = power[:, : int(top_hz / step_hz)]
    floor = _running_median(power, round(_FLOOR_ORDERS * shaft_hz / step_hz)) + 1e-20
    sigmas = _sigmas(power / floor, min(1 + 1.8 * (length / segment - 1), _MAX_AVERAGES))
    sigmas[:, : 2 * _PADDING] = 0
    return Envelopes(
        tuple(bands), step_hz, np.sqrt(power[:-1]), np.sqrt(floor[:-1]), sigmas[:-1], sigmas[-1]
    )


def _without_tones(spectrum: Spectrum, seconds: float) -> Spectrum:
    """Tones beat with each other, which makes lines in the envelope that no impact made."""
    magnitudes = np.abs(spectrum) + 1e-20
    usual = _running_median(magnitudes[None], round(_TONE_SURROUNDINGS_HZ * seconds))[0]
    gains: Float32Array = np.minimum(_TONE_LIMIT * usual / magnitudes, 1).astype(np.float32)
    return spectrum * gains


def _resampled(spectra: Spectrum, length: int) -> Float32Array:
    return (np.fft.irfft(spectra, length) * length).astype(np.float32, copy=False)


def _running_median(power: Float64Array, width: int) -> Float64Array:
    """Medians of half-overlapping stretches, joined by straight lines."""
    bins = power.shape[1]
    width = min(max(width, 64), bins)
    starts = np.linspace(0, bins - width, math.ceil(2 * bins / width) - 1).astype(np.intp)
    stretches = np.lib.stride_tricks.sliding_window_view(power, width, axis=1)[:, starts]
    medians = np.sort(stretches, axis=2)[:, :, width // 2]
    return np.stack([np.interp(np.arange(bins), starts + width / 2, row) for row in medians])


def _sigmas(over_median: Float64Array, averages: float) -> Float64Array:
    """Averaged noise power is gamma distributed, so its cube root is normal (Wilson-Hilferty)."""
    scale = 3 * math.sqrt(averages) * (1 - 1 / (9 * averages))
    return np.asarray((np.cbrt(over_median) - 1) * scale, np.float64)
