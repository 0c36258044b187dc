"""When a flaw strikes, and how hard."""

import numpy as np

from edgediag.arrays import Float64Array
from edgediag.signal.simulator.machine import Machine

_RATTLES = 4
# A flawed element's blow on the inner race has to cross the element to reach the housing.
_INNER_RACE_BLOW = 0.7


class Flaw:
    """One flaw's impacts. They are placed by shaft angle, so they follow any change of speed."""

    def __init__(self, fault: str, machine: Machine, random: np.random.Generator) -> None:
        orders = machine.bearing.orders.slipping(machine.slip)
        # Impacts in one shaft turn, and the flaw's trips through the load zone in that turn.
        self._order, self._load_zone_order = {
            "outer_race": (orders.bpfo, 0.0),
            "inner_race": (orders.bpfi, 1.0),
            "ball": (2 * orders.bsf, orders.ftf),
            "cage": (orders.ftf, 0.0),
        }[fault]
        self._second_blow = _INNER_RACE_BLOW if fault == "ball" else 1.0
        self._machine = machine
        self._random = random
        self._next_turn = random.random() / self._order
        self._load_zone_phase = random.random() if self._load_zone_order else 0.0
        self._struck = 0
        # A flawed element or cage is the same one each time.
        takers = machine.bearing.elements if fault.endswith("race") else 1
        self._element_strengths = random.spawn(1)[0].lognormal(0, machine.element_scatter, takers)
        self._waiting: Float64Array = np.empty((2, 0))

    def strikes_until(self, end_turn: float) -> tuple[Float64Array, Float64Array]:
        """Shaft angles in turns, and strengths near 1, of the impacts since the last call."""
        machine = self._machine
        turns = np.array([self._next_turn])
        while turns[-1] < end_turn:
            count = int((end_turn - turns[-1]) * self._order) + 2
            # Errors add up, because a cage that has slipped does not catch up again.
            gaps = self._random.lognormal(0, machine.jitter, count) / self._order
            turns = np.concatenate([turns, turns[-1] + np.cumsum(gaps)])
        due = int(np.searchsorted(turns, end_turn))
        self._next_turn, turns = turns[due], turns[:due]
        strengths = self._load_share(turns) * self._random.lognormal(0, machine.scatter, due)
        strengths[self._struck % 2 :: 2] *= self._second_blow
        strengths *= 1 - machine.rotating_load * np.sin(np.pi * turns) ** 2
        strengths *= self._element_strengths.take(self._struck + np.arange(due), mode="wrap")
        self._struck += due
        return (
            self._rattle(turns, strengths, end_turn) if machine.spall_share else (turns, strengths)
        )

    def _rattle(
        self, turns: Float64Array, strengths: Float64Array, end_turn: float
    ) -> tuple[Float64Array, Float64Array]:
        """Spread each impact into several. Those past `end_turn` wait for the next call."""
        crossing, shape = self._machine.spall_share / self._order, (_RATTLES, len(turns))
        if self._machine.exit_blow:
            delays, shares = np.array([[0], [crossing]]), np.array([[1], [self._machine.exit_blow]])
        else:
            delays = self._random.uniform(0, crossing, shape)
            shares = self._random.normal(0, _RATTLES**-0.5, shape)
        blows = np.hstack([self._waiting, [(turns + delays).ravel(), (strengths * shares).ravel()]])
        is_due = blows[0] < end_turn
        self._waiting = blows[:, ~is_due]
        return blows[0, is_due], blows[1, is_due]

    def _load_share(self, turns: Float64Array) -> Float64Array:
        """Stribeck's distribution for a radial load, above a floor of preload."""
        machine = self._machine
        cosine = np.cos(2 * np.pi * (turns * self._load_zone_order + self._load_zone_phase))
        edge = np.cos(np.pi * machine.load_zone_share)
        near, far = (np.maximum((side * cosine - edge) / (1 - edge), 0) ** 1.5 for side in (1, -1))
        loaded: Float64Array = near + machine.opposite_load * far
        return 1 - machine.modulation * (1 - loaded)
