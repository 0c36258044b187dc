"""Vibration velocity in the band of ISO 20816, by integrating the spectrum."""

import math
from collections.abc import Sequence
from functools import lru_cache
from statistics import median

import numpy as np
from msgspec import Struct

from edgediag.arrays import Float32Array, Float64Array
from edgediag.machine.zones import Zones
from edgediag.signal.spectra import mean_power
from edgediag.signal.units import Quantity, factor_of

LOW_HZ, SLOW_LOW_HZ, HIGH_HZ = 10.0, 2.0, 1000.0
SLOW_RPM, _SLOWEST_RPM = 600, 120
# In periods of the band's lower edge. Fewer would put a sine there out by more than 1%.
_MIN_PERIODS, _FRAME_PERIODS = 9.5, 40
_HANN_HALF_WIDTH_BINS, _HANN_BANDWIDTH_BINS = 2, 1.5


class Velocity(Struct, frozen=True):
    """An RMS velocity, and the band that it was measured in."""

    mm_s: float
    band_hz: tuple[float, float]


class VelocitySpectrum(Struct, frozen=True, eq=False):
    """Squared peaks of velocity, in the samples' unit integrated where it is no velocity."""

    frequencies_hz: Float64Array
    squares: Float64Array
    band_hz: tuple[float, float]
    in_band: np.typing.NDArray[np.bool_]

    def velocity(self, scale: float, unit: str | None) -> Velocity | None:
        """For samples that are `scale` times as large. None unless the unit is calibrated."""
        if (factor := mm_s_factor(unit)) is None:
            return None
        square = self.squares[self.in_band].sum() / (2 * _HANN_BANDWIDTH_BINS)
        return Velocity(factor * scale * math.sqrt(square), self.band_hz)

    def is_ski_slope(self) -> bool:
        """Whether it is only the tail of a jump in the offset, which falls as 1/f⁴."""
        edges = self.frequencies_hz / self.band_hz[0]
        first_octave = self.squares[self.in_band & (edges < 2)]
        # Of a jump, that octave holds 7/8 and the bins below stand 400 times higher; of white
        # noise, 1/2 and 20 times. A tone would lift the octave's mean far above its median.
        if first_octave.sum() <= 0.7 * self.squares[self.in_band].sum():
            return False
        below, middle = self.squares[(edges > 0.15) & (edges < 0.5)], median(first_octave)
        return bool(median(below) > 100 * middle and middle > 0.1 * first_octave.mean())


@lru_cache(maxsize=64)
def mm_s_factor(unit: str | None) -> float | None:
    """What brings a velocity, or an integrated acceleration, to mm/s."""
    factor = factor_of(unit, Quantity.VELOCITY) or factor_of(unit, Quantity.ACCELERATION)
    return factor and 1000 * factor


def velocity_spectra(
    rows: Float32Array,
    rate_hz: float,
    usable_hz: float,
    units: Sequence[str | None],
    *,
    slow: bool = False,
) -> Sequence[VelocitySpectrum | None]:
    """Of `[axis, n]` samples, unless too few. If `slow`, the band starts lower, given enough."""
    seconds = rows.shape[1] / rate_hz
    low_hz = SLOW_LOW_HZ if slow and seconds * SLOW_LOW_HZ >= _MIN_PERIODS else LOW_HZ
    high_hz = min(HIGH_HZ, usable_hz)
    if seconds * low_hz < _MIN_PERIODS or high_hz < 2 * low_hz:
        return [None] * len(rows)
    frame = min(rows.shape[1], round(_FRAME_PERIODS * rate_hz / low_hz))
    step_hz = rate_hz / frame
    powers = mean_power(rows, frame, frame)[:, 1 : int(high_hz / step_hz) + 4]
    frequencies_hz = step_hz * np.arange(1.0, powers.shape[1] + 1)
    integrated = powers / (2 * np.pi * frequencies_hz) ** 2
    # The window spreads a tone at the very edge of the band over the bins next to it.
    margin_hz = _HANN_HALF_WIDTH_BINS * step_hz
    in_band = (frequencies_hz > low_hz - margin_hz) & (frequencies_hz < high_hz + margin_hz)
    return [
        VelocitySpectrum(frequencies_hz, squares[row], (low_hz, high_hz), in_band)
        for row, unit in enumerate(units)
        for squares in [powers if factor_of(unit, Quantity.VELOCITY) else integrated]
    ]


def zone_of(
    velocity: Velocity | None, unit: str | None, zones: Zones | None, rpm: float | None
) -> tuple[str | None, str]:
    """The zone, and a sentence on whatever keeps it or the velocity from being told."""
    if velocity is None and mm_s_factor(unit) is None:
        lacking = "No velocity and no zone" if zones else "No velocity"
        return None, f"{lacking}: the signal has no calibrated unit, such as g."
    if velocity is None:
        return None, "No velocity: it needs a sound second of signal, sampled at 50 Hz or more."
    if zones is None:
        return None, "No zone: the machine's class is not given."
    if rpm is not None and rpm < _SLOWEST_RPM:
        return None, f"No zone: the zones do not apply below {_SLOWEST_RPM} rpm."
    (low_hz, high_hz), zone = velocity.band_hz, zones.zone(velocity.mm_s)
    if high_hz < HIGH_HZ:
        gap = f"the sample rate does not cover the band up to {HIGH_HZ:g} Hz"
    elif rpm is not None and rpm < SLOW_RPM and low_hz > SLOW_LOW_HZ:
        gap = f"below {SLOW_RPM} rpm the band starts at 2 Hz, which takes 5 s of signal"
    else:
        return zone, ""
    # The rest of the band could only add to it.
    return (zone, f"It may be higher: {gap}.") if zone in "CD" else (None, f"No zone: {gap}.")
