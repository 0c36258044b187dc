"""Learning how strong the training windows are, for a network that sees their level."""

import math

import numpy as np
from msgspec import structs

from edgediag.arrays import Float64Array
from edgediag.inference.familiar import Level
from edgediag_export.datasets.windows import LabelledWindows

_OUTLYING_SHARE = 0.005
# Over a wider range, 8 bits would round the quietest class to nothing.
_WIDEST_RATIO = 16


def level_of(windows: LabelledWindows, classes: int, unit: str | None = None) -> Level:
    """From clean windows. A class that has none gets the range of them all."""
    rms = windows.samples.std(-1, dtype=np.float64)
    members = (rms[windows.labels == each] for each in range(classes))
    shares = [_OUTLYING_SHARE, 1 - _OUTLYING_SHARE]
    lowest, highest = np.stack([np.quantile(e if len(e) else rms, shares, 0) for e in members], 1)
    ratio = max(float((highest.max(0) / lowest.min(0)).max()), _WIDEST_RATIO)
    return Level(
        unit=unit,
        typical_rms=_rounded(np.exp(np.log(rms).mean(0))),
        exponent=round(math.log(_WIDEST_RATIO, ratio), 3),
        lowest_rms=tuple(map(_rounded, lowest)),
        highest_rms=tuple(map(_rounded, highest)),
    )


def widened(old: Level, new: Level, learned: set[int]) -> Level:
    """The old scale, with the ranges of the classes that were `learned` from new data too."""
    lowest, highest = list(old.lowest_rms), list(old.highest_rms)
    for index in sorted(learned):
        low, high = new.lowest_rms[index], new.highest_rms[index]
        if index < len(old.lowest_rms):
            lowest[index] = tuple(map(min, lowest[index], low))
            highest[index] = tuple(map(max, highest[index], high))
        else:
            lowest.append(low)
            highest.append(high)
    return structs.replace(old, lowest_rms=tuple(lowest), highest_rms=tuple(highest))


def _rounded(values: Float64Array) -> tuple[float, ...]:
    return tuple(float(f"{each:.4g}") for each in values)
