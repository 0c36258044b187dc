"""How strong and how spiky a signal is."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edgediag.arrays import Float32Array
from edgediag.diagnosis.spectra import unit_peak


@dataclass(frozen=True, slots=True)
class Levels:
    """In the samples' own unit, about their mean. All are 0 for a constant signal."""

    rms: float
    peak: float
    crest_factor: float
    kurtosis: float
    """3 for Gaussian noise, 1.5 for a sine, and more where there are impacts."""


def measure_levels(samples: Float32Array) -> Levels:
    """The levels of a 1-D buffer of finite samples."""
    centred, peak = unit_peak(samples)
    squares = np.square(centred, out=centred)
    second = float(squares.mean())
    fourth = float(np.square(squares, out=squares).mean())
    return _levels(second * peak**2, fourth * peak**4, peak**2)


def pool_levels(parts: Sequence[Levels], weights: Sequence[float]) -> Levels:
    """The levels of several buffers taken together. `weights` are their lengths."""
    moments = [(part.rms**2, part.kurtosis * part.rms**4) for part in parts]
    second, fourth = np.average(moments, axis=0, weights=weights).tolist()
    return _levels(second, fourth, max(part.peak for part in parts) ** 2)


def _levels(second_moment: float, fourth_moment: float, peak_squared: float) -> Levels:
    if not second_moment:
        return Levels(0.0, 0.0, 0.0, 0.0)
    rms, peak = math.sqrt(second_moment), math.sqrt(peak_squared)
    return Levels(rms, peak, peak / rms, fourth_moment / second_moment**2)
