"""Steady tones: shaft harmonics, gear mesh, mains hum and a drive's whine."""

import numpy as np

from edgediag.arrays import Float64Array
from edgediag.signal.simulator.machine import Machine, Surge, Whine

_MESH_HARMONICS = {1: 1.0, 2: 0.5, 3: 0.25}
_HUM_HARMONICS = {1: 1.0, 2: 0.6, 3: 0.3}
# Force goes as current times flux, which moves the current's sidebands by one supply cycle.
_SWITCHING_SIDEBANDS = {1: (3, (1, 5)), 2: (0, (2, 6))}


class Tones:
    """Sines at fixed multiples of one rotation, each with a phase of its own."""

    def __init__(self, lines: list[tuple[int, float]], random: np.random.Generator) -> None:
        audible = np.array([line for line in lines if line[1]], np.float64).reshape(-1, 2)
        self.orders, self._peaks_g = audible[:, :1], audible[:, 1:]
        self._phases = random.random(self.orders.shape)

    def render(self, turns: Float64Array, gains: Float64Array) -> Float64Array:
        """The sum at each of `turns`. `gains` is `[tones, knots]`, spread evenly end to end."""
        spans = gains.shape[1] - 1
        span = len(turns) // spans
        # Orders are whole numbers, so whole turns can go; float32 sines are then exact enough.
        within_turn = (turns - np.floor(turns)).astype(np.float32)
        cycles = self.orders.astype(np.float32) * within_turn + self._phases.astype(np.float32)
        sines = np.sin(np.float32(2 * np.pi) * cycles).reshape(len(self.orders), spans, span)
        peaks = (self._peaks_g * gains).astype(np.float32)
        start = np.einsum("tk,tks->ks", peaks[:, :-1], sines)
        change = np.einsum("tk,tks->ks", np.diff(peaks), sines)
        summed: Float64Array = start + change * np.arange(span) / span
        return summed.ravel()


def shaft_lines(machine: Machine) -> list[tuple[int, float]]:
    """Order and peak of every tone that the shaft makes."""
    lines = list(enumerate(machine.shaft_harmonics_g, start=1))
    for gear in machine.gears:
        for harmonic, share in _MESH_HARMONICS.items():
            lines += [
                (
                    harmonic * gear.teeth + side,
                    gear.peak_g * share * gear.sideband_share ** abs(side),
                )
                for side in (-1, 0, 1)
            ]
    return lines


def hum_lines(machine: Machine) -> list[tuple[int, float]]:
    """Multiple of the mains frequency and peak of every tone of the hum."""
    return [(harmonic, machine.hum_g * share) for harmonic, share in _HUM_HARMONICS.items()]


def switching_tones(
    whine: Whine, times_s: Float64Array, turns: Float64Array, gains: Float64Array
) -> Float64Array:
    """A whine at these moments. `gains` are the sensor's at the switching rate and its double."""
    supply = (2 * np.pi * (whine.supply_order * turns % 1)).astype(np.float32)
    total = np.zeros(len(times_s))
    for multiple, (near, far) in _SWITCHING_SIDEBANDS.items():
        carrier = (2 * np.pi * (multiple * whine.frequency_hz * times_s % 1)).astype(np.float32)
        sidebands = np.cos(near * supply) + whine.sideband_share * sum(
            np.cos(n * supply) for n in far
        )
        total += whine.peak_g * gains[multiple - 1] / multiple * np.sin(carrier) * sidebands
    return total


def swell(surges: tuple[Surge, ...], cycles: Float64Array) -> Float64Array:
    """What the surges multiply the noise by, at each of these moments of their cycle."""
    gain = np.ones(len(cycles))
    for surge in surges:
        angle = (2 * np.pi * (surge.order * cycles % 1)).astype(np.float32)
        gain += surge.height * np.exp(surge.sharpness * (np.cos(angle) - 1))
    return gain
