"""All that is computed from a segment, once, and the figures that are shown of it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from msgspec import Struct

from edgediag.arrays import Float32Array, Float64Array
from edgediag.diagnosis.envelope import Envelopes, demodulate
from edgediag.diagnosis.findings import Finding
from edgediag.diagnosis.levels import (
    USABLE_SHARE,
    Levels,
    Tones,
    band_levels_db,
    find_tones,
    is_pure_tone,
    measure_levels,
    resonates,
)
from edgediag.diagnosis.velocity import Velocity, velocity_spectra, zone_of
from edgediag.machine.zones import Zones
from edgediag.signal.quality import SensorFault, find_fault
from edgediag.signal.segments import Axis, Segment
from edgediag.signal.spectra import means, medians, signal_of, spectrum_of, unit_peak
from edgediag.signal.units import STANDARD_GRAVITY, Quantity, factor_of

_DRIFT_PIECE_S = 0.5
# A converter that still works changes its last bit now and then, all through a segment.
_ALIVE_PARTS = 4
_STILL_EXAMINED = (None, SensorFault.CLIPPED, SensorFault.SETTLING)


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class AxisMeasurement:
    """One axis of one segment. What its sensor fault does not allow is None or empty."""

    axis: Axis
    sensor_fault: SensorFault | None = None
    flickers: bool = False
    """Whether a flat signal is only below the converter's resolution, and not stuck."""
    levels: Levels | None = None
    levels_db: dict[str, float]
    """For the baseline. Accelerations are in g, so that a change of unit is no change of level."""
    tones: Tones = Tones()  # noqa: RUF009 (frozen)
    featureless: bool = False
    """Whether it could be a sensor's own noise and hum: no other tone, and no resonance."""
    pure_tone: bool = False
    """Whether next to nothing lies between its lines."""
    velocity: Velocity | None = None
    low_band: Float32Array | None = None
    """The signal at the envelopes' rate, in the scale of `levels_db`."""
    envelopes: Envelopes | None = None


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Measurement:
    """Every axis of one segment. It keeps none of the samples."""

    axes: tuple[AxisMeasurement, ...]
    rate_hz: float
    start_s: float
    seconds: float
    joined: bool
    turns: Float64Array | None
    rate_doubt: str

    @property
    def signalled_rpm(self) -> float | None:
        """What the speed signal says, if there is one and it can be read."""
        return None if self.turns is None else 60 * float(self.turns[-1]) / self.seconds


class Figures(Struct, frozen=True, kw_only=True):
    """One axis as the page, the outputs, the store and the reports show it. None is unknown."""

    channel: str
    unit: str | None = None
    rms: float | None = None
    peak: float | None = None
    crest_factor: float | None = None
    kurtosis: float | None = None
    velocity_mm_s: float | None = None
    velocity_band_hz: tuple[float, float] | None = None
    zone: str | None = None
    velocity_note: str | None = None
    """Why the velocity or the zone is missing."""
    rpm: float | None = None
    rise_db: float | None = None
    """The largest rise of any level over its usual value in the baseline."""
    normal_rms: float | None = None
    normal_velocity_mm_s: float | None = None
    sensor_fault: SensorFault | None = None


def measure(segment: Segment, envelope_rate_hz: float, top_line_hz: float = 0) -> Measurement:
    """Transform and demodulate all axes. Lines up to `top_line_hz` keep their depth."""
    count = min(round(envelope_rate_hz * segment.seconds), segment.samples.shape[1])
    return Measurement(
        axes=_measure_axes(segment, max(count, 2), top_line_hz),
        rate_hz=segment.rate_hz,
        start_s=segment.start_s,
        seconds=segment.seconds,
        joined=segment.joined,
        turns=segment.turns,
        rate_doubt=segment.rate_doubt,
    )


def figures_of(
    axis: Axis,
    levels: Levels | None,
    velocity: Velocity | None,
    sensor_fault: SensorFault | None,
    zones: Zones | None,
    rpm: float | None,
) -> Figures:
    """Those that need no baseline."""
    zone, note = zone_of(velocity, axis.unit, zones, rpm)
    return Figures(
        channel=axis.name,
        unit=axis.unit,
        rms=shortened(levels.rms) if levels else None,
        peak=shortened(levels.peak) if levels else None,
        crest_factor=shortened(levels.crest_factor) if levels else None,
        kurtosis=shortened(levels.kurtosis) if levels else None,
        velocity_mm_s=shortened(velocity.mm_s) if velocity else None,
        velocity_band_hz=velocity.band_hz if velocity else None,
        zone=zone,
        velocity_note=note or None,
        rpm=rpm and shortened(rpm),
        sensor_fault=sensor_fault,
    )


def leading(figures: Sequence[Figures], findings: Sequence[Finding]) -> Figures | None:
    """Those of the worst finding's axis or else, as in ISO 20816, of the one that shakes most."""
    channel = next((each.channel for each in findings if each.confirmed), None)

    def weight(each: Figures) -> tuple[bool, bool, float]:
        size = each.normal_rms or each.rms or 0
        return each.channel == channel, each.sensor_fault is None, each.velocity_mm_s or size

    return max(figures, key=weight, default=None)


def shortened(value: float) -> float | None:
    """To six digits, which is more than any sensor has. None for what is no number."""
    return float(f"{value:.6g}") if math.isfinite(value) else None


@lru_cache(maxsize=64)
def level_scale(unit: str | None) -> float:
    """What brings an acceleration to g, a velocity to mm/s and a voltage to V."""
    if factor := factor_of(unit, Quantity.ACCELERATION):
        return factor / STANDARD_GRAVITY
    if factor := factor_of(unit, Quantity.VELOCITY):
        return 1000 * factor
    return factor_of(unit, Quantity.VOLTAGE) or 1.0


def _measure_axes(segment: Segment, count: int, top_line_hz: float) -> tuple[AxisMeasurement, ...]:
    checked = [_checked(*each) for each in zip(segment.axes, segment.samples, strict=True)]
    axes = [axis for axis, _, _ in checked]
    usable = [at for at, each in enumerate(axes) if each.sensor_fault in _STILL_EXAMINED]
    if not usable:
        return tuple(axes)
    rate_hz, seconds = segment.rate_hz, segment.seconds
    centred = np.array([checked[at][1] for at in usable])
    peaks = [levels.peak for at in usable if (levels := axes[at].levels)]
    scales = [level_scale(axes[at].axis.unit) for at in usable]
    spectra = spectrum_of(centred)
    low_bands = signal_of(spectra, count)
    units = [axes[at].axis.unit for at in usable]
    slow = velocity_spectra(low_bands, count / seconds, USABLE_SHARE * rate_hz, units)
    drifts, tones = _drifts(centred, seconds), find_tones(spectra, 1 / seconds, rate_hz)
    levels_db = band_levels_db(centred, np.multiply(peaks, scales).tolist(), rate_hz)
    envelopes = demodulate(spectra, centred, rate_hz, count, top_line_hz)
    for row, at in enumerate(usable):
        axis, fault, own = axes[at].axis, axes[at].sensor_fault, slow[row]
        if not fault and own and (drifts[row] or own.is_ski_slope()):
            fault = SensorFault.SETTLING
        # With the mean put back, the low bands of consecutive segments join without a step.
        scale, offset = peaks[row] * scales[row], checked[at][2] * scales[row]
        axes[at] = AxisMeasurement(
            axis=axis,
            sensor_fault=fault,
            levels=axes[at].levels,
            levels_db=levels_db[row],
            tones=tones[row],
            featureless=not (tones[row].machine_hz or resonates(centred[row], rate_hz)),
            pure_tone=is_pure_tone(levels_db[row]),
            velocity=own.velocity(peaks[row], axis.unit) if own and not fault else None,
            low_band=low_bands[row] * np.float32(scale) + np.float32(offset),
            envelopes=envelopes[row],
        )
    return tuple(axes)


def _checked(axis: Axis, samples: Float32Array) -> tuple[AxisMeasurement, Float32Array, float]:
    """Its sensor fault and levels alone, then its samples by `unit_peak`, and their mean."""
    fault = find_fault(samples)
    with np.errstate(over="ignore", invalid="ignore"):
        centred, peak = unit_peak(samples)
    if not math.isfinite(peak):
        spoiled = AxisMeasurement(axis=axis, sensor_fault=SensorFault.NOT_FINITE, levels_db={})
        return spoiled, centred, math.nan
    flickers = fault is SensorFault.FLAT and all(
        np.ptp(part) > 0 for part in np.array_split(samples, _ALIVE_PARTS)
    )
    levels = measure_levels(centred, peak)
    checked = AxisMeasurement(
        axis=axis, sensor_fault=fault, flickers=flickers, levels=levels, levels_db={}
    )
    return checked, centred, float(samples[0]) - float(centred[0]) * peak


def _drifts(centred: Float32Array, seconds: float) -> list[bool]:
    """Whether each axis's offset moves by more than the signal swings about it."""
    count = max(min(int(seconds / _DRIFT_PIECE_S), centred.shape[1]), 2)
    pieces = centred[:, : centred.shape[1] // count * count].reshape(len(centred), count, -1)
    offsets = means(pieces)[..., 0]
    variances = np.einsum("apn,apn->ap", pieces, pieces) / pieces.shape[2] - offsets**2
    return list(np.ptp(offsets, axis=1) > 2 * medians(np.sqrt(np.maximum(variances, 0))))
