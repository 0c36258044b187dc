"""Telling a clock that has lost rows from one that is rounded or late."""

import numpy as np

from edgediag.arrays import Float64Array

_TOLERANCE, _MOST_STRAYS = 0.1, 0.02
# Rounded times stay within a step of a straight line, and lost rows make them wander.
_WANDER_STEPS = 3


def exact_step(times: Float64Array) -> float | None:
    """The step of times that rise only by whole multiples of it, each more for a lost row."""
    steps = np.diff(times)
    steps = steps[np.isfinite(steps) & (steps >= 0)]
    if not len(steps) or (step := float(np.median(steps))) <= 0:
        return None
    multiples = np.rint(steps / step)
    if np.mean((multiples < 1) | (np.abs(steps / step - multiples) > _TOLERANCE)) > _MOST_STRAYS:
        return None
    single = multiples == 1
    # Rows that were stamped as a buffer was emptied take up little of the time.
    if 3 * single.sum() < np.minimum(multiples, np.percentile(multiples, 99, method="lower")).sum():
        return None
    powers = np.array([np.log10(step), np.log2(step)])
    is_last_digit = (np.abs(powers - np.rint(powers)) < 0.001).any()
    short = multiples[multiples <= 2]
    wander = np.ptp(np.cumsum(short - short.mean()))
    if is_last_digit and single.mean() < 0.99 and wander < _WANDER_STEPS:
        return None
    return float(steps[single].mean())
