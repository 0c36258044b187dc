"""A reading boiled down to the figures that a baseline keeps. It needs no unit, speed or bearing.

Every figure is a median over short segments or over frequency, so that a knock, or a gear tone
that wanders into another band, does not move it.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edgediag.arrays import Float32Array, Float64Array
from edgediag.diagnosis.spectra import Spectrum, hann, spectrum_of, unit_peak

MIN_SAMPLES = 64
OVERALL = "overall"
RHYTHM = "rhythm"

_SEGMENT_S = 0.125
_USABLE_SHARE = 0.45
_VELOCITY_BAND_HZ = (10, 1000)
_MIN_BAND_BINS = 12
_RHYTHM_OCTAVES = 4
_MAX_TONE_HZ = 2000
_FLOOR_BINS = 24
# One bin of noise in a thousand million stands this far over the median power.
_TONE_PROMINENCE = 30
_MAINS_TOLERANCE = 0.005
_HUMP_SEGMENT_S = 0.02
_HUMP_FROM_HZ = 80
_HUMP_DB = 4.0
_TINY = 1e-30


@dataclass(frozen=True, slots=True)
class Signature:
    """Levels in dB of the signal's own unit, and the shape of its spectrum."""

    levels_db: dict[str, float]
    """`overall`, `velocity`, the noise in each octave, and the rhythm in each upper octave."""
    tones_hz: tuple[float, ...]
    """Rising, without mains hum."""
    hum_hz: tuple[float, ...]
    resolution_hz: float
    resonates: bool
    """Whether the noise rises anywhere with frequency, which a sensor's own does not."""

    @property
    def featureless(self) -> bool:
        """Whether this could be a sensor's noise and hum alone."""
        return not (self.tones_hz or self.resonates)

    def has_tone(self, frequency_hz: float) -> bool:
        """Whether a tone or hum lies at this frequency, allowing for a motor's slip."""
        reach_hz = max(0.03 * frequency_hz, self.resolution_hz / 2)
        return any(abs(each - frequency_hz) <= reach_hz for each in self.tones_hz + self.hum_hz)


def sign(samples: Float32Array, rate_hz: float) -> Signature:
    """The signature of at least `MIN_SAMPLES` finite samples."""
    centred, peak = unit_peak(samples)
    resolution_hz = rate_hz / len(samples)
    spectrum = spectrum_of(centred)
    found = _tones_hz(spectrum, resolution_hz, rate_hz)
    hum_hz = _hum_hz(found, resolution_hz)
    last_second = centred[-max(round(rate_hz), MIN_SAMPLES) :]
    if len(last_second) < len(centred):
        spectrum = spectrum_of(last_second)
    rhythms_db = _rhythms_db(spectrum, rate_hz / len(last_second), rate_hz)
    return Signature(
        levels_db=_levels_db(centred, peak, rate_hz) | rhythms_db,
        tones_hz=tuple(each for each in found if each not in hum_hz),
        hum_hz=hum_hz,
        resolution_hz=resolution_hz,
        resonates=_resonates(centred, rate_hz),
    )


def _db(power: float) -> float:
    return round(10 * math.log10(max(power, 1e-300)), 2)


def _median(values: Float32Array) -> float:
    """As numpy's own, which takes several times as long."""
    middle = values.size // 2
    parted = np.partition(values, middle, axis=None)
    return float(parted[middle] + parted[: values.size - middle].max()) / 2


def _densities(
    centred: Float32Array, rate_hz: float, seconds: float
) -> tuple[Float64Array, Float32Array]:
    """Frequencies, and the power density of each half-overlapping segment."""
    length = 2 ** round(math.log2(max(min(seconds * rate_hz, len(centred) / 4), 32)))
    segments = sliding_window_view(centred, length)[:: length // 2]
    taper = hann(length)
    tapered = segments - segments.mean(axis=1, keepdims=True)
    tapered *= taper
    densities: Float32Array = np.abs(spectrum_of(tapered))
    densities *= densities
    densities *= 2 * length**2 / (rate_hz * float(taper @ taper))
    return np.arange(densities.shape[1], dtype=np.float64) * (rate_hz / length), densities


def _octaves(rate_hz: float, bin_hz: float) -> list[tuple[int, slice]]:
    """Each octave's lower edge and bins. The edges are fixed, so that rates can be compared."""
    top = int(_USABLE_SHARE * rate_hz / bin_hz)
    edges_hz = (125 * 2.0**power for power in range(-4, 10))
    bands = [(low, slice(int(low / bin_hz), min(int(2 * low / bin_hz), top))) for low in edges_hz]
    return [(round(low), bins) for low, bins in bands if bins.stop - bins.start >= _MIN_BAND_BINS]


def _levels_db(centred: Float32Array, peak: float, rate_hz: float) -> dict[str, float]:
    frequencies_hz, densities = _densities(centred, rate_hz, _SEGMENT_S)
    bin_hz = float(frequencies_hz[1])
    levels = {OVERALL: _median(densities.sum(axis=1)) * bin_hz}
    low_hz, high_hz = _VELOCITY_BAND_HZ
    slow = (frequencies_hz >= low_hz) & (frequencies_hz <= high_hz)
    if slow.any():
        weights = bin_hz / (2 * math.pi * frequencies_hz[slow]) ** 2
        levels["velocity"] = _median(densities[:, slow] @ weights.astype(np.float32))
    for edge_hz, bins in _octaves(rate_hz, bin_hz):
        levels[f"noise from {edge_hz} Hz"] = _median(densities[:, bins])
    return {name: _db(power * peak**2) for name, power in levels.items()}


def _rhythms_db(spectrum: Spectrum, bin_hz: float, rate_hz: float) -> dict[str, float]:
    """How far the tallest envelope line stands over its floor, whatever its frequency.

    Regular impacts raise it long before they raise a level, and gain and load leave it alone.
    """
    # The phase alone: two strong tones would otherwise beat like a fault.
    whitened = spectrum * (1 / np.maximum(np.abs(spectrum), _TINY))
    # A line stands taller in a longer reading, so only readings of one length are compared.
    seconds = 2.0 ** round(-math.log2(bin_hz))
    rhythms = {}
    for edge_hz, bins in _octaves(rate_hz, bin_hz)[-_RHYTHM_OCTAVES:]:
        width = bins.stop - bins.start
        if width >= 4 * _FLOOR_BINS:
            envelope = np.abs(np.fft.ifft(whitened[bins], 1 << (2 * width - 1).bit_length())) ** 2
            power = np.abs(spectrum_of(envelope)[2 : width // 2]) ** 2
            tallest = _prominences(power, 2 * _FLOOR_BINS).max()
            rhythms[f"{RHYTHM} from {edge_hz} Hz in {seconds:g} s"] = _db(float(tallest))
    return rhythms


def _prominences(power: Float32Array, span: int) -> Float64Array:
    """Each bin over the median of its neighbourhood."""
    span = min(span, len(power))
    blocks = np.sort(sliding_window_view(power, span)[:: span // 2], axis=1)
    centres = np.arange(len(blocks)) * (span // 2) + span / 2
    floor = np.interp(np.arange(len(power)), centres, blocks[:, span // 2])
    return np.asarray(power / np.maximum(floor, max(1e-12 * float(power.max()), 1e-300)))


def _tones_hz(spectrum: Spectrum, bin_hz: float, rate_hz: float) -> list[float]:
    top = max(int(min(_MAX_TONE_HZ, _USABLE_SHARE * rate_hz) / bin_hz), _FLOOR_BINS)
    # A Hann window, applied to the spectrum.
    padded = np.concatenate([spectrum[1:2].conj(), spectrum[: top + 1]])
    size = np.abs(2 * padded[1:-1] - padded[:-2] - padded[2:])
    tall = _prominences(size**2, _FLOOR_BINS) > _TONE_PROMINENCE
    peaks = np.flatnonzero(tall[1:-1] & (size[1:-1] > size[:-2]) & (size[1:-1] >= size[2:])) + 1
    # Drift fills the lowest bins.
    peaks = peaks[peaks >= 4]
    below, at, above = size[peaks - 1], size[peaks], size[peaks + 1]
    offsets = 2 * (above - below) / (below + 2 * at + above)
    return [float(each) for each in (peaks + offsets) * bin_hz]


def _hum_hz(tones_hz: list[float], resolution_hz: float) -> tuple[float, ...]:
    """The tones in a series of mains harmonics that starts at its first or second."""
    hum: list[float] = []
    for mains_hz in (50, 60):
        series = [
            each
            for each in tones_hz
            if abs(each - mains_hz * max(round(each / mains_hz), 1))
            <= max(_MAINS_TOLERANCE * each, 0.3 * resolution_hz)
        ]
        if series and series[0] < 2.5 * mains_hz:
            hum += series
    return tuple(sorted(set(hum)))


def _resonates(centred: Float32Array, rate_hz: float) -> bool:
    frequencies_hz, densities = _densities(centred, rate_hz, _HUMP_SEGMENT_S)
    usable = densities[:, (frequencies_hz >= _HUMP_FROM_HZ) & (frequencies_hz <= 0.4 * rate_hz)]
    # The quieter segments are those between knocks.
    quiet = usable[np.argsort(usable.sum(axis=1))[: max(len(usable) // 4, 4)]]
    # Some 200 values a band keep the scatter of noise under a fifth of a hump.
    width = math.ceil(200 / len(quiet))
    count = quiet.shape[1] // width
    if count < 2:
        return False
    bands = quiet[:, : count * width].reshape(len(quiet), count, width).mean(axis=(0, 2))
    return bool((bands > np.minimum.accumulate(bands) * 10 ** (_HUMP_DB / 10)).any())
