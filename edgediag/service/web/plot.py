"""What the charts share. Places are in percent of the plot, so that it fits any screen."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

_ROUND_STEPS = (1, 2, 5, 10, 20)


@dataclass(frozen=True)
class Scale:
    """An axis with round ticks."""

    low: float
    high: float
    step: float

    def place(self, value: float) -> float:
        """From 0 at `low` to 100 at `high`."""
        return round(100 * (value - self.low) / (self.high - self.low), 2)

    def ticks(self) -> list[tuple[float, str]]:
        """Places and their labels."""
        # The margin keeps a tick that rounding has put just outside.
        first = math.ceil(self.low / self.step - 1e-6)
        last = math.floor(self.high / self.step + 1e-6)
        values = [index * self.step for index in range(first, last + 1)]
        return [(self.place(value), f"{value:g}") for value in values]


def round_step(extent: float, most_steps: int) -> float:
    """The smallest of 1, 2, 5, 10, 20... that covers `extent` in so many steps."""
    decade = 10.0 ** math.floor(math.log10(extent / most_steps))
    return next(each * decade for each in _ROUND_STEPS if each * decade * most_steps >= extent)


def scale_for(values: Sequence[float]) -> Scale:
    """It includes zero, so that the scatter of a steady machine does not look like a change."""
    low, high = min(0, *values), max(0, *values)
    if high - low < 1e-30:
        high = 1
    step = round_step(high - low, 4)
    return Scale(math.floor(low / step) * step, math.ceil(high / step) * step, step)


def path(runs: Iterable[Sequence[tuple[float, float]]]) -> str:
    """SVG path data with a line for each run of places. A lone place becomes a dot."""
    lines = (" ".join(f"{x:g},{100 - y:.4g}" for x, y in run) for run in runs if run)
    return "".join(f"M{line}h0" for line in lines)
