"""The mean power of a stretch's frames. What the next stretch shares of them is kept for it."""

import math
from bisect import bisect
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from msgspec import Struct

from edgediag.arrays import Float32Array
from edgediag.diagnosis.measurement import Measurement
from edgediag.diagnosis.runs import Run
from edgediag.signal.spectra import LANES, tapered_power

PADDING = 2
# Of a frame. Frames that lie closer repeat each other, and the taper hides so much of an end.
_LEAST_HOP, _SPARED_END = 0.4, 0.25
# More take more memory, and fall out of the cache.
_VALUES_AT_ONCE = 100_000


class _Sum(Struct, frozen=True, eq=False):
    """The power of some frames of one run."""

    first: Measurement
    starts: list[int]
    """Of the frames, from the start of `first`."""
    powers: list[Float32Array] = []
    """For each axis."""


class Averager:
    """Transforms only the frames that the stretch before did not leave it."""

    def __init__(self) -> None:
        self._left: dict[tuple[int, ...], _Sum] = {}
        self._kept: dict[tuple[int, ...], _Sum] = {}

    def move_on(self) -> None:
        """To the next stretch."""
        self._left, self._kept = self._kept, {}

    def mean_power(self, runs: Sequence[Run], frame: int) -> tuple[Iterator[Float32Array], float]:
        """Each axis's `[row, bin]` squared peaks, and how many independent frames they count as."""
        layouts = [self._layout(run, frame) for run in runs if run.length >= frame]
        scale = (4 * PADDING) ** 2 / sum(len(starts) for starts, _ in layouts)
        by_axis = zip(*(sums for _, sums in layouts), strict=True)
        averages = sum(
            min(1 + 1.8 * (each[-1] - each[0]) / frame, len(each)) for each, _ in layouts
        )
        return map(partial(_scaled_sum, scale), by_axis), averages

    def _layout(self, run: Run, frame: int) -> tuple[list[int], Iterator[Float32Array]]:
        """Where a run's frames start, and each axis's sum of them."""
        key, last, axes = (frame, *run.working), run.length - frame, range(len(run.working))
        if run.angles is not None:
            starts = _starts(last, frame, [])
            return starts, map(partial(_sum, run, frame, starts, None, None), axes)
        left, known = self._left.get(key), []
        if left and left.first in run.measurements:
            known = [run.firsts[run.measurements.index(left.first)] + at for at in left.starts]
            del self._left[key]
        if known and last - known[-1] < _LEAST_HOP * frame:
            known = []
        starts = _starts(last, frame, known)
        new, kept = [each for each in starts if each not in known], None
        # The next stretch usually starts halfway through this one. What is kept must have no hole.
        if later := [each for each in new if each >= max([run.length / 2, *known])]:
            at = bisect(run.firsts, later[0]) - 1
            kept = self._kept[key] = _Sum(run.measurements[at], [e - run.firsts[at] for e in later])
        return starts, map(partial(_sum, run, frame, new, left if known else None, kept), axes)


def _sum(
    run: Run, frame: int, starts: list[int], left: _Sum | None, kept: _Sum | None, axis: int
) -> Float32Array:
    """Of one axis, which takes little memory. The newest frames also go into `kept`."""
    total = np.zeros((run.height, frame + 1), np.float32)
    at_once = LANES * (_VALUES_AT_ONCE // (LANES * frame) or 1)
    for count, rows in enumerate(run.frames(axis, starts[::-1], frame), 1):
        for first in range(0, len(rows), at_once):
            own = slice(first, first + at_once)
            total[own] += tapered_power(rows[own], PADDING * frame)
        if kept and count == len(kept.starts):
            kept.powers.append(total.copy())
    if left:
        total += left.powers.pop(0)
    return total


def _scaled_sum(scale: float, sums: tuple[Float32Array, ...]) -> Float32Array:
    total = sum(sums[1:], sums[0])
    total *= scale
    return total


def _starts(last: int, frame: int, known: list[int]) -> list[int]:
    """Of frames that overlap by about half and reach the newest value, with the known ones."""

    def after(first: int, end: int) -> list[int]:
        count = math.ceil(2 * (end - first) / frame - 0.4)
        return [first + (end - first) * n // count for n in range(1, count + 1)]

    if not known:
        return [0, *rest] if (rest := after(0, last)) else [last]
    before = [0, *after(0, known[0])[:-1]] if known[0] > _SPARED_END * frame else []
    return [*before, *known, *after(known[-1], last)]
