"""A measurement as the baseline sees it: its speed, its run state and how far it has risen."""

import math
from collections.abc import Sequence

from msgspec import Struct, structs

from edgediag.diagnosis.examination import RATIO_PREFIX, Examination
from edgediag.diagnosis.levels import OVERALL, VELOCITY, Tones
from edgediag.diagnosis.limits import Rise
from edgediag.diagnosis.measurement import (
    AxisMeasurement,
    Figures,
    Measurement,
    figures_of,
    level_scale,
    shortened,
)
from edgediag.diagnosis.velocity import mm_s_factor
from edgediag.machine.description import Machine
from edgediag.monitoring.baseline import BAND_RATIO, Duty
from edgediag.monitoring.comparison import Comparison
from edgediag.monitoring.stops import Run
from edgediag.signal.quality import SensorFault

_RUN_UP_DB = 6.0
_SAME_SPEED = 0.04


class Reading(Struct, frozen=True, eq=False, kw_only=True):
    """A measurement as the baseline sees it."""

    measurement: Measurement
    """Without any speed that was dropped."""
    duty: Duty
    tones: Tones
    run: Run
    counts_s: float
    """How many seconds it counts for."""
    comparisons: dict[str, Comparison]
    remedies: dict[str, str]
    """What is wrong with each axis that has a sensor fault, in words."""
    troubles: dict[str, str]
    """What a person should look into, by subject: `speed` or `stop`."""

    @property
    def stopped(self) -> bool:
        """Whether the machine is still."""
        return self.run in (Run.STOPPING, Run.STOPPED)

    @property
    def working(self) -> list[AxisMeasurement]:
        """The axes that show the running machine, if perhaps too little of it."""
        usable = (None, SensorFault.CLIPPED)
        axes = () if self.stopped else self.measurement.axes
        return [each for each in axes if each.sensor_fault in usable]

    def lines_db(self, examination: Examination | None, channel: str) -> dict[str, float]:
        """Those that belong in this reading's band. An order's does only if the speeds agree."""
        if examination is None or not examination.steady:
            return {}
        rpm = self.duty.rpm
        agreed = rpm is None or math.isclose(examination.rpm or 0, rpm, rel_tol=_SAME_SPEED)
        lines_db = examination.lines_db.get(channel, {}).items()
        return {name: db for name, db in lines_db if agreed or name.startswith(RATIO_PREFIX)}

    def rises(self, examination: Examination | None) -> dict[str, Rise]:
        """Of each working axis that has a baseline."""
        names = (each.axis.name for each in self.working)
        return {
            name: comparison.rise(self.lines_db(examination, name))
            for name in names
            if (comparison := self.comparisons.get(name))
        }

    def figures(self, examination: Examination | None, machine: Machine) -> tuple[Figures, ...]:
        """One for each axis."""
        rpm = self.duty.rpm or (examination and examination.rpm) or machine.rpm
        slow = examination.slow_velocities if examination else {}
        return tuple(
            self._beside_baseline(
                figures_of(
                    each.axis,
                    each.levels,
                    each.velocity and slow.get(each.axis.name, each.velocity),
                    each.sensor_fault,
                    machine.zones,
                    None if self.stopped else rpm,
                )
            )
            for each in self.measurement.axes
        )

    def _beside_baseline(self, figures: Figures) -> Figures:
        if self.measurement.rate_doubt:
            figures = structs.replace(figures, zone=None, velocity_mm_s=None)
        comparison, unit = self.comparisons.get(figures.channel), figures.unit
        if self.stopped or comparison is None or comparison.band.damaged:
            return figures

        def normal(level: str, factor: float | None) -> float | None:
            usual_db = comparison.normal_db.get(level)
            if usual_db is None or factor is None:
                return None
            return shortened(10 ** (usual_db / 20) * factor / level_scale(unit))

        integrates = level_scale(unit) != mm_s_factor(unit)
        return structs.replace(
            figures,
            rise_db=round(comparison.rise_db, 2),
            normal_rms=normal(OVERALL, 1),
            normal_velocity_mm_s=normal(VELOCITY, mm_s_factor(unit) if integrates else None),
        )


def is_steady(readings: Sequence[Reading]) -> bool:
    """Whether they are all of one speed band, with no start or stop among them."""
    speeds = [each.duty.rpm or each.duty.pace or 0 for each in readings]
    levels_db = [
        max(axis.levels_db.get(OVERALL, -math.inf) for axis in each.measurement.axes)
        for each in readings
    ]
    one_speed = 0 < max(speeds) <= BAND_RATIO * min(speeds)
    return one_speed and min(levels_db) >= levels_db[-1] - _RUN_UP_DB
