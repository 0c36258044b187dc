"""Unbroken seconds of the axes that work, joined only when and as far as they are read."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np
from msgspec import Struct, structs

from edgediag.arrays import Float32Array, Float64Array
from edgediag.diagnosis.measurement import Measurement
from edgediag.signal.tracking import at_even_angles


class Run(Struct, frozen=True, eq=False, dict=True):
    """Of each axis, the envelopes and the signal's low band."""

    measurements: Sequence[Measurement]
    working: Sequence[int]
    """The indices of its axes, all of which were demodulated throughout."""
    angles: Float64Array | None = None
    """If it is read at even angles, how many of those have passed at even times."""

    @cached_property
    def firsts(self) -> list[int]:
        """Where each measurement starts, and where the last one ends."""
        low_bands = (each.axes[self.working[0]].low_band for each in self.measurements)
        return [0, *accumulate(len(each) for each in low_bands if each is not None)]

    @property
    def height(self) -> int:
        """How many rows an axis has: its envelopes, and last its low band."""
        envelopes = self.measurements[0].axes[self.working[0]].envelopes
        assert envelopes
        return len(envelopes.bands_hz) + 1

    @property
    def length(self) -> int:
        """How many values each row has."""
        return self.firsts[-1] if self.angles is None else int(self.angles[-1] - self.angles[0])

    @cached_property
    def turns(self) -> Float64Array | None:
        """The signalled angle of the shaft, at even times from the first value to the end."""
        times_s, turns = [np.zeros(1)], [np.zeros(1)]
        for each in self.measurements:
            if each.turns is None:
                return None
            times_s.append(times_s[-1][-1] + np.linspace(0, each.seconds, len(each.turns))[1:])
            turns.append(turns[-1][-1] + each.turns[1:])
        known_s = np.concatenate(times_s)
        return np.interp(np.linspace(0, known_s[-1], len(known_s)), known_s, np.concatenate(turns))

    def at(self, angles: Float64Array) -> "Run":
        """The same, with a value at each whole one of these angles."""
        return structs.replace(self, angles=angles)

    def low_bands(self) -> Float32Array:
        """`[axis, n]`."""
        own = ([each.axes[at].low_band for each in self.measurements] for at in self.working)
        rows = np.array([np.concatenate([e for e in parts if e is not None]) for parts in own])
        return rows if self.angles is None else at_even_angles(rows, self.angles, 1)

    def rows(self, axis: int) -> Float32Array:
        """One axis's `[height, n]`."""
        rows = self._joined(axis, 0, self.firsts[-1])
        return rows if self.angles is None else at_even_angles(rows, self.angles, 1)

    def frames(self, axis: int, starts: Sequence[int], length: int) -> Iterator[Float32Array]:
        """One axis's `[height, length]` from each of these values on."""
        if self.angles is None:
            return (self._joined(axis, start, start + length) for start in starts)
        rows = self.rows(axis)
        return (rows[:, start : start + length] for start in starts)

    def _joined(self, axis: int, first: int, end: int) -> Float32Array:
        rows = np.empty((self.height, end - first), np.float32)
        for measurement, (start, stop) in zip(
            self.measurements, pairwise(self.firsts), strict=True
        ):
            if (low := max(start, first)) < (high := min(stop, end)):
                part, own = (
                    measurement.axes[self.working[axis]],
                    rows[:, low - first : high - first],
                )
                assert part.envelopes
                assert part.low_band is not None
                inside = slice(low - start, high - start)
                np.multiply(part.envelopes.steps[:, inside], part.envelopes.step, out=own[:-1])
                own[-1] = part.low_band[inside]
        return rows
