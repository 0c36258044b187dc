"""Lines that each hold a whole buffer of interleaved axes, as ST's NanoEdge data logger prints."""

from collections.abc import Iterator

import numpy as np

from edgediag.arrays import Float64Array
from edgediag.errors import UsageError
from edgediag.signal.frames import BURST_PAUSE, Gap
from edgediag.sources.text.cells import is_blank

MIN_BUFFER_VALUES = 32
"""A line with this many numbers and no names is hardly one instant."""


class Buffers:
    """Buffers like those in `[lines, values]`. The logger's hold a power of two of samples."""

    def __init__(self, first: Float64Array, axes: int | None) -> None:
        self._values = values = first.shape[1]
        self.axes = axes or (3 if values % 3 == 0 else 1)
        self.samples = values // self.axes
        if values % self.axes:
            raise UsageError(
                f"Each line holds {values:,} values, which {axes} axes do not divide. "
                "Correct the number of axes.",
                setting="axes",
            )
        if not axes and (self.samples.bit_count() != 1 or interleaves(first, 2, self.axes)):
            raise UsageError(
                f"Each line holds a buffer of {values:,} values, and does not say how many axes it "
                "interleaves. Give the number of axes, and the sample rate in Hz.",
                setting=("axes", "rate"),
            )

    def parse(self, lines: list[str]) -> Iterator[Float64Array | int | Gap]:
        """Each line's samples and the pause after them, or the count of those that it lost."""
        for line in (line for line in lines if not is_blank(line)):
            if len(values := values_of(line)) == self._values:
                yield from (values.reshape(-1, self.axes), Gap(None, BURST_PAUSE))
            else:
                yield self.samples


def values_of(line: str) -> Float64Array:
    """The numbers of a line that holds nothing else, or none."""
    spaced = line.replace(",", " ").replace(";", " ").strip()
    try:
        return np.loadtxt([spaced or "?"], comments=None, ndmin=1)
    except ValueError:
        return np.empty(0)


def interleaves(lines: Float64Array, period: int, axes: int = 1) -> bool:
    """Whether every so many samples differ in offset or level, as another sensor's would."""
    if lines.shape[1] % (period * axes):
        return False
    rounds = lines.reshape(-1, period, axes)
    with np.errstate(all="ignore"):
        means, levels = rounds.mean(axis=0), rounds.std(axis=0)
        apart = np.ptp(means, axis=0) > levels.mean(axis=0)
        return bool((apart | (levels.max(axis=0) > 2 * levels.min(axis=0))).any())


def are_alike(columns: Float64Array) -> bool:
    """Whether columns differ in offset and level by no more than one sensor's would by chance."""
    columns = columns[np.isfinite(columns).all(axis=1)]
    if len(columns) < 2:
        return True
    levels, chance = columns.std(axis=0), 8 / np.sqrt(len(columns))
    spreads = np.ptp(levels), np.ptp(columns.mean(axis=0)) / 2
    return bool(max(spreads) <= (0.2 + chance) * levels.mean())
