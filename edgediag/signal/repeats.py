"""Values that come several times each, from a loop that polls its sensor too fast."""

import numpy as np

from edgediag.arrays import Float32Array

LEAST_SHARE = 0.1
"""Of the samples that equal the one before."""
_FEWEST_VALUES = 16


def is_repeated(samples: Float32Array) -> bool:
    """Whether finite samples stand still far more often than their converter's steps explain.

    A slow or faint signal repeats too, but then it also moves by single counts. A clipped or
    stuck one repeats only a few values.
    """
    steps = np.abs(np.diff(samples))
    held, moves = samples[1:][steps == 0], steps[steps > 0]
    if len(held) < LEAST_SHARE * len(samples) or not len(moves):
        return False
    smallest = np.count_nonzero(moves < 1.5 * moves.min())
    if 4 * smallest > min(len(held), 2 * len(moves)):
        return False
    counts = np.unique(held, return_counts=True)[1]
    return len(counts) >= _FEWEST_VALUES and bool(np.sort(counts)[-2:].sum() < len(held) / 2)


def exact_repeats(rows: Float32Array) -> int:
    """How often each of `[n, axes]` samples comes, if that never varies. Otherwise 1."""
    changed = np.zeros(max(len(rows) - 1, 0), np.bool_)
    for column in rows.T:
        changed |= column[1:] != column[:-1]
    if (changed[1:] & changed[:-1]).any():
        return 1
    changes = np.flatnonzero(changed)
    times = int(np.gcd.reduce(np.diff(changes))) if len(changes) > 2 * _FEWEST_VALUES else 1
    return times if times > 1 and any(map(is_repeated, rows.T)) else 1
