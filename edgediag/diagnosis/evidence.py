"""Whether the envelope shows a bearing fault. docs/diagnosis.md gives the reasoning."""

import math
from dataclasses import dataclass

import numpy as np

from edgediag.arrays import Float32Array, Float64Array
from edgediag.diagnosis.combs import (
    HARMONICS,
    RPM_TOLERANCE,
    Comb,
    Line,
    find_comb,
    find_shaft_hz,
    strike_orders,
)
from edgediag.diagnosis.envelope import Band, Envelopes, demodulate, widest_band_hz
from edgediag.diagnosis.impostors import is_offshoot, other_cause, same_rate
from edgediag.signal.geometry import FaultOrders

MIN_TURNS = 8
MIN_RATE_HZ = 2000
FAULT_WORDS = {
    "outer_race": "outer race",
    "inner_race": "inner race",
    "ball": "rolling element",
    "cage": "cage",
}
WEAK_SIGMAS, _STRONG_SIGMAS = 7.0, 9.0
_STRONG_DEPTH = 0.15
# Sound elements jolt the outer race a little as each enters the load zone.
_STRONG_OUTER_RACE_DEPTH = 0.2
_FAIR_SHARE = 0.75


@dataclass(frozen=True, eq=False)
class EnvelopeSpectrum:
    """One band's modulation, as a share of its mean envelope."""

    frequencies_hz: Float64Array
    depths: Float64Array
    floor: Float64Array
    band: Band


@dataclass(frozen=True, eq=False, kw_only=True)
class Evidence:
    """What the envelope of one buffer shows."""

    fault: str | None = None
    strength: float = 0.0
    """The fault's harmonics together, in standard deviations of the noise floor."""
    strong: bool = False
    """Whether it is enough to name the fault without the network."""
    fair: bool = False
    """Whether it is enough to name the fault if the network names the same."""
    reasons: tuple[str, ...] = ()
    spectrum: EnvelopeSpectrum | None = None
    """None where the buffer could not be examined, which says nothing about the bearing."""
    lines: tuple[Line, ...] = ()
    shaft_hz: float | None = None
    """The speed that the signal itself shows, if it does."""
    masked: bool = False
    """Whether lines lie at a fault's frequency that something else would explain too."""

    @property
    def examined(self) -> bool:
        """Whether a fault could have been seen."""
        return self.spectrum is not None


def examine(samples: Float32Array, rate_hz: float, rpm: float, orders: FaultOrders) -> Evidence:
    """Test a 1-D buffer of 1 to 10 seconds, at a steady speed, for each fault's lines."""
    stated_hz = rpm / 60
    fastest_hz = stated_hz * max(strike_orders(orders).values())
    if obstacle := _obstacle(samples, rate_hz, stated_hz, fastest_hz):
        return Evidence(reasons=(obstacle,))
    top_hz = (HARMONICS * fastest_hz + 2 * stated_hz) * (1 + 2 * RPM_TOLERANCE)
    envelopes = demodulate(samples, rate_hz, stated_hz, top_hz)
    shaft_hz = find_shaft_hz(envelopes, stated_hz, orders)
    found = {each: find_comb(envelopes, each, orders, stated_hz, shaft_hz) for each in FAULT_WORDS}
    series = [c for c in found.values() if c and len(c.harmonics) >= 2 and c.sigmas >= WEAK_SIGMAS]
    combs = [c for c in series if not is_offshoot(c, found["cage"], envelopes, orders, shaft_hz)]
    notes: list[str] = []
    for comb in _ranked(combs):
        if cause := other_cause(comb, envelopes, orders, stated_hz, shaft_hz):
            notes.append(
                f"Lines at {comb.frequency_hz:.1f} Hz are near the {FAULT_WORDS[comb.fault]}'s "
                f"frequency, but {cause} explains them as well."
            )
            continue
        # Beside a stronger series that was set aside, this one may be a by-product.
        strong = _is_strong(comb) and not notes
        return Evidence(
            fault=comb.fault,
            strength=comb.sigmas,
            strong=strong,
            fair=_weight(comb) >= _FAIR_SHARE,
            reasons=(*_describe(comb, shaft_hz or stated_hz, strong), *notes),
            spectrum=_spectrum(envelopes, comb.band),
            lines=comb.harmonics + comb.sidebands,
            shaft_hz=shaft_hz,
        )
    if not notes and any(_is_strong(comb) for comb in series):
        notes.append("The envelope shows repeated impacts, but their lines fit no single fault.")
    return Evidence(
        reasons=tuple(notes) or ("The envelope shows no series of lines at a fault's frequency.",),
        spectrum=_spectrum(envelopes, max(series, key=lambda c: c.sigmas).band if series else 0),
        shaft_hz=shaft_hz,
        masked=bool(notes),
    )


def _obstacle(samples: Float32Array, rate_hz: float, shaft_hz: float, fastest_hz: float) -> str:
    low_hz, high_hz = widest_band_hz(rate_hz)
    if rate_hz < MIN_RATE_HZ or high_hz - low_hz < 3 * fastest_hz:
        return f"A sample rate of {rate_hz:g} Hz is too low to show this bearing's impacts."
    if len(samples) / rate_hz * shaft_hz < MIN_TURNS:
        return f"The envelope needs {MIN_TURNS} turns of the shaft: {MIN_TURNS / shaft_hz:.2g} s."
    if not 0 < float(samples.max()) - float(samples.min()) < math.inf:
        return "The signal is constant, or holds values that are not numbers."
    return ""


def _ranked(combs: list[Comb]) -> list[Comb]:
    """The likeliest first. Where two faults claim the same lines, their sidebands decide."""

    def claim(comb: Comb) -> float:
        # An outer race stands still in the load zone, so it needs no sidebands.
        return 2.5 if comb.fault == "outer_race" else len(comb.sidebands)

    kept = [
        comb
        for comb in combs
        if all(
            claim(comb) > claim(other)
            for other in combs
            if other is not comb and same_rate(comb.frequency_hz, other.frequency_hz)
        )
    ]
    # Damaged elements modulate at the cage's rate too, so the cage comes last.
    return sorted(kept, key=lambda c: (_is_strong(c), c.fault != "cage", c.sigmas), reverse=True)


def _weight(comb: Comb) -> float:
    """The depth of the overtones, as a share of what is strong. A smooth swell has hardly any."""
    patterned = len(comb.harmonics) >= 3 or len(comb.sidebands) >= 2
    if not patterned or comb.sigmas < _STRONG_SIGMAS:
        return 0.0
    needed = _STRONG_OUTER_RACE_DEPTH if comb.fault == "outer_race" else _STRONG_DEPTH
    return math.hypot(*(line.depth for line in comb.harmonics[1:])) / needed


def _is_strong(comb: Comb) -> bool:
    return comb.fault != "cage" and _weight(comb) >= 1


def _describe(comb: Comb, shaft_hz: float, strong: bool) -> list[str]:
    reasons = [
        f"The envelope shows {len(comb.harmonics)} of the first {HARMONICS} harmonics of "
        f"{comb.frequency_hz:.1f} Hz ({comb.frequency_hz / shaft_hz:.2f} times shaft speed), "
        f"the rate at which a flaw on the {FAULT_WORDS[comb.fault]} is struck."
    ]
    if len(comb.sidebands) >= 2:
        carrier = "shaft" if comb.fault == "inner_race" else "cage"
        reasons.append(f"They have sidebands at the {carrier}'s speed, as such a flaw gives.")
    if comb.fault == "cage":
        reasons.append("A damaged rolling element can give the same lines.")
    elif not strong:
        reasons.append("The lines are faint or few, and sound bearings can show as much.")
    return reasons


def _spectrum(envelopes: Envelopes, band: int) -> EnvelopeSpectrum:
    depths, floor = envelopes.depths[band].copy(), envelopes.floors[band].copy()
    frequencies_hz = envelopes.step_hz * np.arange(len(depths), dtype=np.float64)
    return EnvelopeSpectrum(frequencies_hz, depths, floor, envelopes.bands[band])
