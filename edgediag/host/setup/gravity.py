"""Checking a sensor's unit against the one acceleration that is known."""

from collections.abc import Sequence

import numpy as np

from edgediag.arrays import Float32Array
from edgediag.host.check import Check
from edgediag.monitoring.sensing import conflict
from edgediag.signal.segments import Axis
from edgediag.signal.units import conversion

# Makers allow an offset of a quarter of a g, and the next range or unit is a factor of 2 away.
_LEAST_G, _MOST_G = 0.7, 1.35
# Less is a converter's offset, behind a sensor that passes no steady acceleration.
_OFFSET_G = 0.1
_USUAL_UNITS = ("g", "m/s2", "mg")


def check_unit(samples: Float32Array, axes: Sequence[Axis]) -> Check:
    """Of `[axes, n]` samples. Only three axes are sure to see the whole of gravity."""
    axis, whole = axes[0], len(axes) == 3
    if problem := conflict(axis):
        return Check("unit", "failed", problem, "Leave the unit out, or correct the source.")
    steady = float(np.linalg.norm(samples[:3].mean(axis=1, dtype=np.float64)))
    fitting = next((each for each in _USUAL_UNITS if _is_gravity(steady, each)), None)
    if fitting and not axis.sensitivity:
        remedy = f"The numbers look like {fitting}. Give that as the unit."
    else:
        sensitivity = steady * (axis.sensitivity or 1)
        remedy = f"If the steady part is gravity alone, give a sensitivity of {sensitivity:.4g}."
    if (to_g := conversion(axis.unit, "g")) is None:
        finding = f"{axis.unit or 'not stated'}, so levels in g and ISO zones are not known"
        if conversion(axis.unit, "mm/s"):
            return Check("unit", "warning", f"{axis.unit}, which gravity cannot check")
        shown = whole and steady > samples.std(axis=1).min()
        return Check("unit", "warning", finding, remedy if shown else "Give the sensitivity.")
    finding = f"read as {axis.unit}, gravity measures {steady * to_g:.3g} g"
    if _is_gravity(steady, axis.unit):
        return Check("unit", "ok", finding)
    if whole and (fitting or steady * to_g > _OFFSET_G):
        return Check("unit", "failed", finding, remedy)
    if steady * to_g > _MOST_G:
        return Check("unit", "failed" if fitting else "warning", finding, remedy)
    return Check(
        "unit",
        "warning",
        f"{axis.unit}, unchecked, since this sensor does not show gravity",
        "Compare the sensitivity with the sensor's data sheet.",
    )


def _is_gravity(steady: float, unit: str | None) -> bool:
    return _LEAST_G <= steady * (conversion(unit, "g") or 0) <= _MOST_G
