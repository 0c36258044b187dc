"""The forcing frequencies at the speeds that the signal shows, and who owns a line."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from msgspec import Struct

from edgediag.arrays import Float64Array
from edgediag.machine.forcing import STRIKES, ForcingFrequency, Source

GEAR_SIDEBANDS = 4
"""How many are sought on each side of a gear's mesh."""
POLE_PASS_HARMONICS = 4
"""The harmonics of the motor's speed that rotor bars flank."""
_HALF_ORDERS = (0.5, 1.5, 2.5)
# A peak is placed to a quarter of the resolution, and a steady speed holds to a thousandth.
_EXACT_BINS, _EXACT_SHARE, _MOST_EXACT_SHARE = 0.25, 0.001, 0.005


class Forcing(Struct, frozen=True):
    """A forcing frequency as it lies in one examination."""

    described: ForcingFrequency
    hz: float
    spread: float = 0.0
    """The share by which it may lie elsewhere, as by slip. Only 0 makes it an exact owner."""
    carrier_hz: float = 0.0
    """The speed of its shaft, by which it has sidebands or whose harmonics it flanks."""
    assumed: bool = False
    """Whether nobody has said that the machine has it, as of the mains."""

    @property
    def source(self) -> Source:
        """What makes it."""
        return self.described.name

    @property
    def part(self) -> str:
        """Its name in the description."""
        return self.described.part

    def places(self) -> Iterator[tuple[float, int, float]]:
        """The harmonic, the sideband and the frequency of each line that it can own."""
        if self.source is Source.POLE_PASS:
            for harmonic in range(1, POLE_PASS_HARMONICS + 1):
                yield from (
                    (harmonic, s, harmonic * self.carrier_hz + s * self.hz) for s in (-1, 1)
                )
            return
        sides = {Source.GEAR: GEAR_SIDEBANDS, Source.INNER_RACE: 1}.get(self.source, 0)
        halves = _HALF_ORDERS if self.source is Source.SHAFT else ()
        for multiple in (*range(1, self.described.harmonics + 1), *halves):
            for side in range(-sides, sides + 1):
                yield multiple, side, multiple * self.hz + side * self.carrier_hz


class Owner(Struct, frozen=True):
    """What could have made a line."""

    forcing: Forcing
    harmonic: float
    sideband: int
    exact: bool
    """Whether the line lies just there, and not only within reach of a slip."""


class Owners:
    """One table, that the findings, the plots and the tables of peaks all read."""

    def __init__(self, table: Sequence[Forcing]) -> None:
        self.table = tuple(table)

    def of(self, hz: float, resolution_hz: float) -> tuple[Owner, ...]:
        """Every owner that fits. An exact one leads, and among those the simplest."""
        return self.of_each(np.array([hz]), resolution_hz)[0]

    def of_each(self, lines_hz: Float64Array, resolution_hz: float) -> list[tuple[Owner, ...]]:
        """Likewise, for many lines."""
        places, places_hz, spreads = self._places
        off_hz = np.abs(lines_hz[:, None] - places_hz)
        reach_hz = exact_reach_hz(lines_hz, resolution_hz)[:, None]
        exact = (off_hz <= reach_hz) & (spreads == 0)
        found: list[list[Owner]] = [[] for _ in lines_hz]
        for line, at in np.argwhere(off_hz <= reach_hz + spreads * places_hz).tolist():
            found[line].append(Owner(*places[at], bool(exact[line, at])))
        return [tuple(sorted(each, key=lambda owner: not owner.exact)) for each in found]

    def name(self, forcing: Forcing) -> str:
        """Such as `outer race (BPFO) of drive end`. The part is named where others share it."""
        words = "shaft speed" if forcing.source is Source.SHAFT else str(forcing.source)
        parts = {each.part for each in self.table if each.source is forcing.source}
        return f"{words} of {forcing.part}" if len(parts) > 1 else words

    def words(self, owner: Owner) -> str:
        """Such as `2 x shaft speed`."""
        name = self.name(owner.forcing).replace(" (2 x BSF)", "")
        times = f"{owner.harmonic:g} \N{MULTIPLICATION SIGN} " * (owner.harmonic != 1)
        if owner.forcing.source is Source.POLE_PASS:
            return f"{name} beside {times}shaft speed"
        return "sideband of " * bool(owner.sideband) + times + name

    @cached_property
    def _places(self) -> tuple[list[tuple[Forcing, float, int]], Float64Array, Float64Array]:
        rows = [(each, *place) for each in self.table for place in each.places()]
        rows.sort(key=lambda row: _intricacy(*row[:3]))
        places_hz, spreads = [row[3] for row in rows], [row[0].spread for row in rows]
        return [row[:3] for row in rows], np.array(places_hz), np.array(spreads)


def exact_reach_hz(lines_hz: Float64Array, resolution_hz: float) -> Float64Array:
    """How far from its true place a steady line may be found."""
    reach_hz = _EXACT_BINS * resolution_hz + _EXACT_SHARE * lines_hz
    return np.minimum(reach_hz, _MOST_EXACT_SHARE * lines_hz)


def _intricacy(forcing: Forcing, harmonic: float, sideband: int) -> tuple[bool, float, bool]:
    """An induction motor never turns in step with its supply, so a tie with that is by chance."""
    steps = harmonic + 2 * abs(sideband) + 10 * (harmonic % 1)
    by_chance = forcing.assumed or forcing.source in (Source.SUPPLY, Source.POLE_PASS)
    return by_chance, steps, forcing.source in STRIKES
