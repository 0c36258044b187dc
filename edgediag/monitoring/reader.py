"""From measurements to readings: whether the axes work, the speed is true and the machine runs."""

import math
from dataclasses import replace

from edgediag.diagnosis.levels import Tones
from edgediag.diagnosis.measurement import AxisMeasurement, Measurement
from edgediag.machine.description import Machine
from edgediag.monitoring import running
from edgediag.monitoring.alarms import SNAPSHOT_S, Evidence
from edgediag.monitoring.baseline import FEWEST_READINGS, Baseline, Duty
from edgediag.monitoring.comparison import Comparison, hold_against
from edgediag.monitoring.earlier_formats import claim_unnamed_axis
from edgediag.monitoring.memory import Memory
from edgediag.monitoring.reading import Reading
from edgediag.monitoring.rules import Rules
from edgediag.monitoring.sensing import adapt
from edgediag.monitoring.speed import doubt_of, duty_of
from edgediag.monitoring.stops import START_READINGS, RunState
from edgediag.signal.quality import REMEDIES, SensorFault

_RAMP_SHARE = 0.02
_DROPPED = "It is not used. Check where it comes from, and its scale."
_OVERLONG_STOP = (
    "The machine has stood still far longer than ever before, and a sensor that has fallen off "
    "looks the same. Check the sensor, and acknowledge the point if the stop is true."
)


class Reader:
    """Reads one point's measurements in turn. It knows the baseline, and nothing of findings."""

    def __init__(self, machine: Machine, rules: Rules, memory: Memory) -> None:
        self._machine, self._rules, self._memory = machine, rules, memory
        self._run_state = RunState(at_once=rules.snapshots)
        self._featured_readings = 0
        self._first: list[Measurement] = []
        self._told_rpm: float | None = None
        self._wrong_speed, self._speed_doubt = Evidence(), ""

    def read(
        self, measurement: Measurement, now: float, examined_rpm: float | None = None
    ) -> Reading:
        """The next reading. `examined_rpm` is the speed that the latest examination has found."""
        memory, machine = self._memory, self._machine
        # A burst counts for a second, however short it is.
        counts_s = SNAPSHOT_S if self._rules.snapshots else max(round(measurement.seconds), 1)
        measurement, remedies = self._in_the_baselines_scale(measurement)
        tones = _all_tones(measurement)
        measurement = self._with_speed_checked(measurement, tones, counts_s)
        duty = duty_of(measurement, tones, machine, memory.baseline, examined_rpm)
        if self._is_first_start(measurement, duty):
            memory.baseline = Baseline(sensing=memory.baseline.sensing)
            duty = duty_of(measurement, tones, machine, memory.baseline, examined_rpm)
            self._run_state.advance(still=True, sure=True)
        still = self._is_still(measurement, duty)
        comparisons = {
            each.axis.name: comparison
            for each in measurement.axes
            if (comparison := hold_against(memory.baseline, each.axis.name, each.levels_db, duty))
        }
        axes = self._checked_axes(measurement, duty, comparisons, still=still)
        if still or any(each.levels_db for each in axes):
            memory.stops.count(still=still, seconds=measurement.seconds, now=now)
        # Where the speed signal and a known machine's silence agree, the stop is beyond doubt.
        proved = measurement.turns is not None and comparisons
        troubles = {
            "speed": self._wrong_speed.stands and f"{self._speed_doubt} {_DROPPED}",
            "stop": still and not proved and memory.stops.is_overlong and _OVERLONG_STOP,
        }
        return Reading(
            measurement=replace(measurement, axes=axes),
            duty=duty,
            tones=tones,
            run=self._run_state.advance(still=still),
            counts_s=counts_s,
            comparisons=comparisons,
            remedies={e.axis.name: REMEDIES[e.sensor_fault] for e in axes if e.sensor_fault}
            | remedies,
            troubles={subject: text for subject, text in troubles.items() if text},
        )

    def _in_the_baselines_scale(
        self, measurement: Measurement
    ) -> tuple[Measurement, dict[str, str]]:
        baseline, axes = self._memory.baseline, measurement.axes
        claim_unnamed_axis(baseline, self._memory.alarms, axes[0].axis)
        remedies = {e.axis.name: text for e in axes if (text := adapt(baseline, e.axis))}
        changed = SensorFault.SIGNAL_CHANGED
        axes = tuple(_faulty(e, changed) if e.axis.name in remedies else e for e in axes)
        return replace(measurement, axes=axes), remedies

    def _with_speed_checked(
        self, measurement: Measurement, tones: Tones, counts_s: float
    ) -> Measurement:
        doubt = doubt_of(measurement, tones, self._machine, self._memory.baseline)
        before, rpm = self._told_rpm, measurement.signalled_rpm
        self._told_rpm = rpm
        # Every start passes through speeds below the range, and a drive's figure lags on a ramp.
        ramps = before and rpm and _RAMP_SHARE < abs(rpm / before - 1) < math.inf
        if not doubt:
            self._wrong_speed = self._wrong_speed.missed(counts_s)
            return measurement
        if not ramps or self._rules.snapshots:
            self._wrong_speed, self._speed_doubt = self._wrong_speed.seen(counts_s), doubt
        return replace(measurement, turns=None)

    def _is_first_start(self, measurement: Measurement, duty: Duty) -> bool:
        featureless = all(each.featureless for each in measurement.axes)
        self._featured_readings = 0 if featureless else self._featured_readings + 1
        if self._featured_readings > START_READINGS or self._memory.alarms.standing:
            return False
        baseline, snapshots = self._memory.baseline, self._rules.snapshots
        return running.learned_only_stillness(measurement, duty, baseline, snapshots=snapshots)

    def _is_still(self, measurement: Measurement, duty: Duty) -> bool:
        rules, first = self._rules, self._first
        if rules.learning_readings is None and len(first) < FEWEST_READINGS:
            first.append(measurement)
        return running.has_fallen(measurement, first) or running.is_stopped(
            measurement, duty, self._memory.baseline, self._machine, assume=rules.assume_running
        )

    def _checked_axes(
        self,
        measurement: Measurement,
        duty: Duty,
        comparisons: dict[str, Comparison],
        *,
        still: bool,
    ) -> tuple[AxisMeasurement, ...]:
        """With the faults that depend on whether the machine runs."""
        signalled = (measurement.signalled_rpm or 0) >= running.STILL_RPM
        runs = not still and (signalled or any(each.is_as_loud for each in comparisons.values()))

        def checked(axis: AxisMeasurement) -> AxisMeasurement:
            if still and axis.flickers:
                return replace(axis, sensor_fault=None)
            comparison = comparisons.get(axis.axis.name)
            if not (still or axis.sensor_fault) and comparison and comparison.is_muffled:
                return replace(axis, sensor_fault=SensorFault.MUFFLED)
            if runs and running.is_too_quiet(axis, comparison, duty, self._machine):
                return _faulty(axis, axis.sensor_fault or SensorFault.TOO_QUIET)
            return axis

        return tuple(map(checked, measurement.axes))


def _faulty(axis: AxisMeasurement, fault: SensorFault) -> AxisMeasurement:
    return AxisMeasurement(axis=axis.axis, sensor_fault=fault, levels=axis.levels, levels_db={})


def _all_tones(measurement: Measurement) -> Tones:
    """Of every axis, since each may miss a few."""
    machine_hz: list[float] = []
    for tone in sorted(tone for axis in measurement.axes for tone in axis.tones.machine_hz):
        if not machine_hz or tone > 1.01 * machine_hz[-1] + 0.5 / measurement.seconds:
            machine_hz.append(tone)
    hum_hz = sorted({round(tone, 1) for axis in measurement.axes for tone in axis.tones.hum_hz})
    return Tones(tuple(machine_hz), tuple(hum_hz), 1 / measurement.seconds)
