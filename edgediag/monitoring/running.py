"""Running or standing still. A standstill needs proof: when in doubt, the machine runs."""

import math
from collections.abc import Mapping, Sequence
from statistics import median

from edgediag.diagnosis.levels import NOISE, OVERALL
from edgediag.diagnosis.measurement import AxisMeasurement, Measurement
from edgediag.machine.description import Machine
from edgediag.monitoring.baseline import Baseline, Duty
from edgediag.monitoring.comparison import Comparison, compare
from edgediag.signal.quality import SensorFault
from edgediag.signal.units import Quantity, factor_of

STILL_RPM = 10.0
"""A speed signal below this shows only its own noise."""

# More than a load takes away, and less than neighbouring machines leave of the vibration.
_FALL_DB = 12.0
# More than any working speed takes away, or an unsteady start before the baseline is learned.
_SURE_FALL_DB = 20.0
_START_DB = 8.0
# The noisiest accelerometers in common use have about 450 µg/√Hz.
_SENSOR_FLOOR_DB = 20 * math.log10(600e-6)
# Below this speed a running machine can be quieter than that.
_SLOW_RPM = 600
# More than its neighbours leave in a machine that stands. Mere noise must be louder to count.
_SHAKING_DB, _SHAKING_MM_S, _LOUD_NOISE_DB = 20 * math.log10(0.03), 1.4, 20 * math.log10(0.25)
_FORCES_DB_A_DECADE = 40


def is_stopped(
    measurement: Measurement, duty: Duty, baseline: Baseline, machine: Machine, *, assume: bool
) -> bool:
    """Whether the speed signal, or every axis that works, proves a standstill.

    With `assume`, the vibration proves nothing until a baseline has been learned.
    """
    axes = [each for each in measurement.axes if each.levels_db or each.flickers]
    rpm = measurement.signalled_rpm
    if not axes or (rpm is not None and rpm >= STILL_RPM):
        return False
    if any(each.sensor_fault is SensorFault.CLIPPED for each in axes):
        return False
    if rpm is not None:
        return True
    if assume and not any(band.knows(each.axis.name) for band in baseline.bands for each in axes):
        return all(each.flickers for each in axes)
    # The axes come to rest at their own pace, so one is proof if no other shakes as usual.
    moving = [each for each in axes if not _is_still(each, duty, baseline, machine)]
    held = (_comparisons(each, duty, baseline) for each in moving)
    return len(moving) < len(axes) and all(e and not any(c.is_as_loud for c in e) for e in held)


def has_fallen(measurement: Measurement, first: Sequence[Measurement]) -> bool:
    """Whether every axis is far quieter than in each of the `first`, for want of a baseline."""
    now_db = _overall_db(measurement)
    falls_db = (
        db - now_db[name] for e in first for name, db in _overall_db(e).items() if name in now_db
    )
    return measurement.turns is None and min(falls_db, default=0) >= _SURE_FALL_DB


def _overall_db(measurement: Measurement) -> dict[str, float]:
    return {each.axis.name: each.levels_db[OVERALL] for each in measurement.axes if each.levels_db}


def shakes(measurement: Measurement, duty: Duty, baseline: Baseline, machine: Machine) -> bool:
    """Whether the machine must be running. A broken speed wire reads zero too."""

    def is_shaken(axis: AxisMeasurement) -> bool:
        if not axis.levels_db or _at_sensor_floor(axis, duty, machine):
            return False
        if comparisons := _comparisons(axis, duty, baseline):
            return any(each.is_as_loud for each in comparisons) and not axis.featureless
        fast = axis.velocity is not None and axis.velocity.mm_s >= _SHAKING_MM_S
        least_db = _LOUD_NOISE_DB if axis.featureless else _SHAKING_DB
        return fast or (_is_calibrated(axis) and axis.levels_db[OVERALL] >= least_db)

    return any(map(is_shaken, measurement.axes))


def is_too_quiet(
    axis: AxisMeasurement, comparison: Comparison | None, duty: Duty, machine: Machine
) -> bool:
    """Whether an axis has lost so much, while the machine is known to run, that it is loose."""
    if comparison is None or comparison.band.damaged:
        return duty.rpm is not None and _at_sensor_floor(axis, duty, machine)
    if (ratio := comparison.band.speed_ratio(duty)) is None:
        return comparison.overall_rise_db <= -_SURE_FALL_DB
    slower_db = 0 if comparison.like_for_like else _FORCES_DB_A_DECADE * math.log10(min(ratio, 1))
    return comparison.overall_rise_db <= slower_db - _FALL_DB


def learned_only_stillness(
    measurement: Measurement, duty: Duty, baseline: Baseline, *, snapshots: bool
) -> bool:
    """Whether this is a first start, and what was learned before it only a sensor's own noise.

    Without a calibrated unit or a speed signal, nothing could show that at the time. Where a unit
    could, or hours lie between the readings, it is believed only until the baseline is learned.
    Impacts and velocity are still judged by themselves.
    """
    if any(band.featureless <= 0 or band.rpm or band.damaged for band in baseline.bands):
        return False
    return any(
        comparison.rise_db >= _START_DB
        and not (comparison.band.knows(axis.axis.name) and (snapshots or _is_calibrated(axis)))
        for axis in measurement.axes
        if not axis.featureless
        for comparison in _comparisons(axis, duty, baseline)
    )


def _is_still(axis: AxisMeasurement, duty: Duty, baseline: Baseline, machine: Machine) -> bool:
    if axis.flickers:
        return True
    silent = _at_sensor_floor(axis, duty, machine)
    if not silent and _keeps_its_level(axis, duty, baseline):
        return False
    comparisons = _comparisons(axis, duty, baseline)
    if not comparisons:
        return silent
    quietest = max(comparisons, key=lambda each: each.overall_rise_db)
    band = quietest.band
    if silent and (band.tones_hz or not quietest.is_as_loud):
        return True
    slower = (band.speed_ratio(duty) or 1) < 1 and not band.holds(duty)
    sure = band.knows(axis.axis.name) and not (band.damaged or slower)
    return quietest.overall_rise_db <= -(_FALL_DB if sure else _SURE_FALL_DB)


def _keeps_its_level(axis: AxisMeasurement, duty: Duty, baseline: Baseline) -> bool:
    """Whether it has hardly fallen below some band, which spares comparing every level with all."""
    name = axis.axis.name
    usual = (
        band.overall(name)
        for band in baseline.bands
        if band.has_rate(duty.rate_hz) and not band.damaged
    )
    return any(each and axis.levels_db[OVERALL] - each.usual > -_FALL_DB for each in usual)


def _comparisons(axis: AxisMeasurement, duty: Duty, baseline: Baseline) -> list[Comparison]:
    name = axis.axis.name
    found = (compare(band, name, axis.levels_db, duty) for band in baseline.usable(name))
    return [each for each in found if each]


def _at_sensor_floor(axis: AxisMeasurement, duty: Duty, machine: Machine) -> bool:
    """Whether it is quieter than the machine could be at its lowest speed."""
    if not (axis.featureless and _is_calibrated(axis)):
        return False
    rpm = duty.rpm or machine.rpm or (machine.rpm_range or (_SLOW_RPM,))[0]
    floor_db = _SENSOR_FLOOR_DB + _FORCES_DB_A_DECADE * math.log10(min(rpm / _SLOW_RPM, 1))
    return _noise_db(axis.levels_db) <= floor_db


def _is_calibrated(axis: AxisMeasurement) -> bool:
    return factor_of(axis.axis.unit, Quantity.ACCELERATION) is not None


def _noise_db(levels_db: Mapping[str, float]) -> float:
    return median([level for name, level in levels_db.items() if NOISE in name] or [math.inf])
