"""The shaft speed of a variable-speed drive: from a channel, or from the vibration's own tones."""

import math
from dataclasses import dataclass

import numpy as np

from edgediag.arrays import Float32Array
from edgediag.diagnosis.signature import Signature
from edgediag.errors import UsageError

_HARMONICS = 8
# A multiple of the mains may be the shaft's, but is as likely to be hum.
_HUM_WEIGHT = 0.4


@dataclass(frozen=True, kw_only=True)
class VariableSpeed:
    """Where the speed comes from: `channel`, or an estimate within `range_rpm`."""

    channel: str | None = None
    """It holds the speed in rpm or, given `pulses_per_turn`, a tachometer's pulses."""
    pulses_per_turn: int | None = None
    range_rpm: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        if (self.channel is None) == (self.range_rpm is None):
            raise UsageError("Give one of --speed-channel C and --rpm-range LOW,HIGH.")
        if self.pulses_per_turn is not None and (self.channel is None or self.pulses_per_turn < 1):
            raise UsageError(
                f"--pulses-per-turn {self.pulses_per_turn} cannot be used. Give 1 or more, and the "
                "tachometer's channel with --speed-channel."
            )
        if self.range_rpm and not 0 < self.range_rpm[0] < self.range_rpm[1] < math.inf:
            raise UsageError(
                f"An rpm range of {self.range_rpm[0]:g} to {self.range_rpm[1]:g} cannot be used. "
                "Give two rising speeds above zero, such as --rpm-range 900,1800."
            )


def variable_speed(
    channel: str | None, pulses_per_turn: int | None, rpm_range: str | None
) -> VariableSpeed | None:
    """What these options say, or None if they are all absent."""
    if channel is None and pulses_per_turn is None and rpm_range is None:
        return None
    range_rpm = None
    if rpm_range is not None:
        try:
            low, high = map(float, rpm_range.split(","))
        except ValueError:
            raise UsageError(
                f"--rpm-range {rpm_range!r} is not two speeds. Write it as --rpm-range 900,1800."
            ) from None
        range_rpm = (low, high)
    return VariableSpeed(channel=channel, pulses_per_turn=pulses_per_turn, range_rpm=range_rpm)


def channel_rpm(values: Float32Array, rate_hz: float, pulses_per_turn: int | None) -> float | None:
    """The speed that a channel shows. None if it is unreadable, or has no regular pulses."""
    if not np.isfinite(values).all():
        return None
    if pulses_per_turn is None:
        return abs(float(np.median(values)))
    low, span = float(values.min()), float(values.max() - values.min())
    # Two thresholds, so that noise on an edge is no second pulse.
    settled = np.flatnonzero(np.abs(values - low - span / 2) > span / 4)
    high = values[settled] > low + span / 2
    periods = np.diff(settled[1:][high[1:] & ~high[:-1]])
    if not len(periods) or periods.std() > 0.25 * periods.mean():
        return None
    return 60 * rate_hz / (pulses_per_turn * float(periods.mean()))


def estimate_rpm(signature: Signature, range_rpm: tuple[float, float]) -> float | None:
    """The speed in the range whose harmonics best explain the tones, if any does."""
    tones_hz = np.array(signature.tones_hz + signature.hum_hz)
    weights = np.where(np.arange(len(tones_hz)) < len(signature.tones_hz), 1, _HUM_WEIGHT)
    speeds_hz = (np.array(signature.tones_hz + signature.hum_hz)[:, None] / [1, 2, 3]).ravel()
    low_hz, high_hz = range_rpm[0] / 60 * 0.98, range_rpm[1] / 60 * 1.02
    speeds_hz = speeds_hz[(speeds_hz >= low_hz) & (speeds_hz <= high_hz), None]
    if not len(speeds_hz):
        return None
    orders = np.clip(np.round(tones_hz / speeds_hz), 1, _HARMONICS)
    reach_hz = np.maximum(0.005 * tones_hz, 0.3 * signature.resolution_hz)
    fits = np.abs(tones_hz - orders * speeds_hz) <= reach_hz
    # Low harmonics count for more, or half the speed would explain as much.
    scores = (fits * weights / np.sqrt(orders)).sum(axis=1)
    best = int(scores.argmax())
    # Hum alone, or one tone taken for a harmonic, is no estimate.
    if scores[best] < 1:
        return None
    used = fits[best] * orders[best]
    return 60 * float(used @ tones_hz / (used @ used))
