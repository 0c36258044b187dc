"""The lines of one examination, each with its owners.

The whole stretch is transformed at once, since twice the supply lies only 1% from twice a
two-pole motor's speed, and pole pass as near to the shaft's own lines.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from operator import attrgetter

import numpy as np
from msgspec import Struct, structs

from edgediag.arrays import Float32Array, Float64Array
from edgediag.diagnosis.order_spectra import OrderSpectra, peak_offset
from edgediag.diagnosis.owners import Forcing, Owner, Owners, exact_reach_hz
from edgediag.diagnosis.shaft import BELT_SHARE, Speed, find_belt
from edgediag.machine import forcing as described
from edgediag.machine.description import Machine
from edgediag.machine.forcing import STRIKES, ForcingFrequency, Source
from edgediag.machine.parts import Shaft
from edgediag.signal.segments import Axis
from edgediag.signal.spectra import fast_length, running_median, tapered_power
from edgediag.signal.units import STANDARD_GRAVITY, Quantity, factor_of

# Noise passes this many times its median power in one bin of a million.
_PROMINENCE = 20
_FLOOR_BINS, _LOBE_BINS, _HANN_BINS = 64, 2, 1.5
_MOST_PEAKS = 200
_DRIVEN_SPEEDS = (0.955, 1.01)
_CLEAR_COMB, _MAINS_DRIFT = 4.0, 0.005
# Not the ninth, since an outer race near the third order has its own third harmonic there.
_ODD_HARMONICS, _FEWEST_ODD, _PULL = np.arange(1, 8, 2), 3, 0.015
_BEARING_SPREAD = 0.015
_HZ = attrgetter("hz")


class Peak(Struct, frozen=True):
    """A line of the velocity spectrum."""

    hz: float
    velocity: float
    """RMS, in mm/s if the unit is calibrated."""
    prominence: float
    owners: tuple[Owner, ...] = ()

    @property
    def leader(self) -> Forcing | None:
        """The simplest of its exact owners."""
        return self.owners[0].forcing if self.owners and self.owners[0].exact else None


class Lines(Struct, frozen=True, eq=False, kw_only=True):
    """Whatever asks who has made a line asks here."""

    owners: Owners
    shafts_hz: Mapping[Shaft, float]
    """The speed of each, which a driven one may not keep. Empty without a speed to go by."""
    resolution_hz: float
    peaks: Mapping[str, tuple[Peak, ...]]
    """By axis, in rising order."""
    floors: Mapping[str, Float32Array]
    """By axis, the squared velocity of the noise in each bin."""

    def near(self, channel: str, hz: float, reach_hz: float) -> list[Peak]:
        """An axis's peaks within reach of a frequency."""
        peaks = self.peaks[channel]
        first = bisect_left(peaks, hz - reach_hz, key=_HZ)
        return [*peaks[first : bisect_right(peaks, hz + reach_hz, first, key=_HZ)]]

    def noise(self, channel: str, hz: float) -> float:
        """The velocity that noise alone would give a peak there."""
        floor = self.floors[channel]
        at = min(round(hz / self.resolution_hz), len(floor) - 1)
        return math.sqrt((2 * _LOBE_BINS + 1) * floor[at])


def velocity_gains(frequencies_hz: Float64Array, unit: str | None) -> Float64Array:
    """What brings amplitudes, which are in mm/s or else in g, to velocities."""
    if factor_of(unit, Quantity.VELOCITY):
        return np.ones_like(frequencies_hz)
    return 1000 * STANDARD_GRAVITY / (2 * np.pi * frequencies_hz)


def find_lines(
    spectra: OrderSpectra, axes: Sequence[Axis], machine: Machine, speed: Speed | None
) -> Lines:
    """Without a speed, only the supply can own any."""
    count = fast_length(spectra.low_bands.shape[1])
    resolution_hz, units = spectra.rate_hz / count, {each.name: each.unit for each in axes}
    powers = tapered_power(spectra.low_bands[:, -count:], count)
    found = {
        channel: _peaks(power, resolution_hz, units[channel])
        for channel, power in zip(spectra.channels, powers, strict=True)
    }
    search = _Search(
        spectra, [each for peaks, _ in found.values() for each in peaks], resolution_hz
    )
    shafts_hz = search.shafts_hz(machine, speed) if speed else {}
    owners = Owners(
        [*search.turning(machine, speed, shafts_hz), *search.supply(machine, speed, shafts_hz)]
    )

    def owned(peaks: list[Peak]) -> tuple[Peak, ...]:
        each = owners.of_each(np.array([peak.hz for peak in peaks]), resolution_hz)
        return tuple(
            Peak(p.hz, p.velocity, p.prominence, own) for p, own in zip(peaks, each, strict=True)
        )

    return Lines(
        owners=owners,
        shafts_hz={
            shaft: hz for shaft, (hz, _) in shafts_hz.items() if speed and not speed.refuted
        },
        resolution_hz=resolution_hz,
        peaks={channel: owned(peaks) for channel, (peaks, _) in found.items()},
        floors={channel: floor for channel, (_, floor) in found.items()},
    )


def _peaks(
    power: Float32Array, resolution_hz: float, unit: str | None
) -> tuple[list[Peak], Float32Array]:
    power += np.float32(1e-12 * power.max() + 1e-30)
    floor = running_median(power, _FLOOR_BINS)
    inner = slice(2 * _LOBE_BINS, -_LOBE_BINS)
    at = np.flatnonzero((power > _PROMINENCE * floor)[inner]) + inner.start
    at = at[(power[at] > power[at - 1]) & (power[at] >= power[at + 1])]
    at = np.sort(at[np.argsort(floor[at] / power[at])[:_MOST_PEAKS]])
    around = power[at[:, None] + np.arange(-_LOBE_BINS, _LOBE_BINS + 1)]
    places_hz = (at + peak_offset(around[:, _LOBE_BINS - 1 : _LOBE_BINS + 2])) * resolution_hz
    gains = _square_gains(len(power), resolution_hz, unit)
    rows = np.array([places_hz, np.sqrt(around.sum(axis=1) * gains[at]), power[at] / floor[at]])
    return [Peak(*each) for each in rows.T.tolist()], (floor * gains).astype(np.float32)


@lru_cache(maxsize=4)
def _square_gains(bins: int, resolution_hz: float, unit: str | None) -> Float64Array:
    """From a windowed, one-sided power to a squared RMS velocity."""
    gains = velocity_gains(resolution_hz * np.arange(bins).clip(1), unit)
    return gains**2 * 8 / _HANN_BINS


class _Search(Struct, frozen=True):
    """Finds in the signal what the description gives only roughly."""

    spectra: OrderSpectra
    peaks: Sequence[Peak]
    resolution_hz: float

    def shafts_hz(self, machine: Machine, speed: Speed) -> dict[Shaft, tuple[float, bool]]:
        """Each one's speed, and whether it is known exactly."""
        found = {}
        for shaft in machine.shafts:
            hz, reach_hz = shaft.ratio * speed.hz, self.spectra.resolution_hz / 2
            if shaft == speed.shaft:
                seen_hz = self._tallest_hz(hz - reach_hz, hz + reach_hz)
                found[shaft] = (
                    self._by_harmonics(seen_hz or hz),
                    speed.own.seen and not speed.refuted,
                )
            else:
                # A belt creeps, so the driven shaft lags the driver.
                low, high = (
                    _DRIVEN_SPEEDS
                    if shaft != machine.shafts[0]
                    else (1 / each for each in _DRIVEN_SPEEDS[::-1])
                )
                seen_hz = self._tallest_hz(
                    low * hz, high * hz, beside_hz=speed.shaft.ratio * speed.hz
                )
                found[shaft] = seen_hz or hz, bool(seen_hz) and speed.confirmed
        return found

    def turning(
        self, machine: Machine, speed: Speed | None, shafts_hz: Mapping[Shaft, tuple[float, bool]]
    ) -> Iterator[Forcing]:
        """All that follows a shaft."""
        if speed is None:
            return
        fitted = [
            *(each.shaft for each in machine.bearings),
            *(each.shaft for each in machine.sleeves),
        ]
        known = set(map(machine.listed_shaft, fitted))
        whirls = [
            described.whirl_of(each.name, each) for each in machine.shafts if each not in known
        ]
        for each in (*described.forcing_frequencies(machine), *whirls):
            if not (each.shaft and each.order):
                continue
            shaft_hz, exact = shafts_hz[each.shaft]
            forcing = Forcing(
                each,
                each.order / each.shaft.ratio * shaft_hz,
                0 if exact else speed.doubt,
                shaft_hz,
            )
            if each.name in STRIKES:
                forcing = structs.replace(forcing, spread=max(forcing.spread, _BEARING_SPREAD))
            elif each.name is Source.WHIRL:
                low, high = described.WHIRL_ORDERS
                forcing = structs.replace(
                    forcing, spread=(high - low) / (high + low), assumed=each in whirls
                )
            elif each.name is Source.BELT:
                seen_hz = self._comb_hz(forcing.hz)
                forcing = structs.replace(
                    forcing, hz=seen_hz or forcing.hz, spread=0 if seen_hz else BELT_SHARE
                )
            yield forcing

    def supply(
        self, machine: Machine, speed: Speed | None, shafts_hz: Mapping[Shaft, tuple[float, bool]]
    ) -> Iterator[Forcing]:
        """Twice the mains and, if the motor's poles are known, its drive's and its pole pass."""
        poles, given_hz = described.poles_of(machine), machine.supply_hz
        mains_hz = (given_hz,) if given_hz else described.MAINS_HZ
        twice = ForcingFrequency("supply", Source.SUPPLY)
        for hz in mains_hz:
            yield Forcing(twice, 2 * hz, assumed=not given_hz)
        if not (poles and speed and speed.confirmed):
            return
        motor_hz, _ = shafts_hz[machine.motor]
        on_mains = (2 * hz for hz in mains_hz if described.slips(hz, poles, motor_hz))
        nominal_hz = None if machine.rpm_range else next(on_mains, None)
        low, high = (poles * motor_hz / (1 - each) for each in described.MOTOR_SLIPS)
        if nominal_hz and (given_hz or not machine.poles):
            low, high = max(low, nominal_hz * (1 - _MAINS_DRIFT)), nominal_hz * (1 + _MAINS_DRIFT)
        seen_hz = self._flanked_hz(motor_hz, poles, low, high) or self._tallest_hz(
            low, high, beside_hz=motor_hz
        )
        if nominal_hz and (not seen_hz or self._is_at(seen_hz, nominal_hz, 0.5)):
            twice_hz: float | None = nominal_hz
        else:
            twice_hz, spread = seen_hz, 0 if seen_hz else (high - low) / (high + low)
            yield Forcing(twice, seen_hz or (low + high) / 2, spread)
        if twice_hz:
            passing = ForcingFrequency("motor", Source.POLE_PASS)
            yield Forcing(passing, twice_hz - poles * motor_hz, carrier_hz=motor_hz)

    def _by_harmonics(self, hz: float) -> float:
        """A neighbour's tone may pull a weak shaft's speed, but seldom has its odd harmonics."""
        roots_hz = (np.array([each.hz for each in self.peaks])[:, None] / _ODD_HARMONICS).ravel()
        orders = np.tile(_ODD_HARMONICS, len(self.peaks))
        hum = np.abs(roots_hz / np.array(described.MAINS_HZ)[:, None] - 1).min(axis=0) < _PULL / 5
        off = np.abs(roots_hz / hz - 1)
        near = (off <= _PULL) & (~hum | (off < _PULL / 5))
        sizes = np.repeat([each.velocity for each in self.peaks], len(_ODD_HARMONICS))
        roots_hz, orders, sizes = roots_hz[near], orders[near], sizes[near]
        reaches_hz = exact_reach_hz(roots_hz * orders, self.resolution_hz) / orders
        trials_hz = [hz, *roots_hz[np.argsort(-orders)].tolist()]
        fitting = [np.abs(roots_hz - each) <= reaches_hz for each in trials_hz]
        # By size and not by count, since a crowded spectrum has small peaks that fit any speed.
        best = max(fitting, key=lambda each: sizes[each].sum())
        if len(set(orders[best])) < _FEWEST_ODD:
            return hz
        return float(np.average(roots_hz[best], weights=orders[best] ** 2))

    def _tallest_hz(self, low_hz: float, high_hz: float, beside_hz: float = 0) -> float | None:
        """Of the peaks in a range, leaving out the harmonics of `beside_hz`."""
        inside = [each for each in self.peaks if low_hz <= each.hz <= high_hz]
        if beside_hz:
            inside = [
                e for e in inside if not self._is_at(e.hz, round(e.hz / beside_hz) * beside_hz)
            ]
        return max(inside, key=lambda each: each.velocity).hz if inside else None

    def _flanked_hz(
        self, motor_hz: float, poles: int, low_hz: float, high_hz: float
    ) -> float | None:
        """Twice the supply, by a pair of peaks at pole pass on either side of the motor's speed."""
        above = (e for e in self.peaks if low_hz <= e.hz + (poles - 1) * motor_hz <= high_hz)
        paired = [
            e for e in above if any(self._is_at(o.hz, 2 * motor_hz - e.hz) for o in self.peaks)
        ]
        return max(paired, key=lambda e: e.velocity).hz + (poles - 1) * motor_hz if paired else None

    def _is_at(self, hz: float, place_hz: float, reaches: float = 2) -> bool:
        return bool(
            abs(hz - place_hz) <= reaches * exact_reach_hz(np.array(hz), self.resolution_hz)
        )

    def _comb_hz(self, hz: float) -> float | None:
        """A belt's length is known only roughly, so its harmonics place it: shaken or slapped."""
        rough_hz, comb = find_belt(self.spectra, hz, hz)
        if comb.sum() < _CLEAR_COMB:
            return None
        reach_hz = self.spectra.step_hz / 2
        seen = [
            (e.velocity, e.hz / n)
            for n in range(1, 5)
            for e in self.peaks
            if abs(e.hz - n * rough_hz) <= reach_hz
        ]
        return float(max(seen)[1]) if seen else rough_hz
