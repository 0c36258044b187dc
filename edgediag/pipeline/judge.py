"""One reading's way from its findings, through the alarms and the baseline, to its snapshot."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from msgspec import structs

from edgediag.diagnosis.assessment import assess
from edgediag.diagnosis.examination import Examination
from edgediag.diagnosis.findings import SENSOR_FAULT, Finding, ranked
from edgediag.diagnosis.presence import present
from edgediag.diagnosis.signs import Signs
from edgediag.diagnosis.verdict import STANDING_STILL, Grounds, Votes
from edgediag.inference.voting import unknown
from edgediag.machine.description import Machine
from edgediag.monitoring.alarms import LATCHING_S, UNSURE_RAISING_S, standing_findings
from edgediag.monitoring.comparable import could_show
from edgediag.monitoring.growth import Growth
from edgediag.monitoring.learning import Learner
from edgediag.monitoring.memory import Memory
from edgediag.monitoring.reading import Reading
from edgediag.monitoring.rules import Rules
from edgediag.monitoring.states import State, Status
from edgediag.monitoring.status import resting_status, running_status, stopped_status
from edgediag.monitoring.stops import Run
from edgediag.pipeline.snapshot import Snapshot
from edgediag.signal.quality import SensorFault

# The clean running that earns `ok`. A repair is checked by a whole examination.
_VOUCHING_S, _CHECKING_S = 3, 8


class Judge:
    """Moves one point's memory on, reading by reading. It does no I/O and has no clock."""

    def __init__(self, machine: Machine, rules: Rules, memory: Memory) -> None:
        self._machine, self._rules, self._memory = machine, rules, memory
        self._learner = Learner(rules)
        self._growth = Growth(memory.course, snapshots=rules.snapshots)
        self._clean_s = 0.0
        self._latest: Snapshot | None = None

    def judge(
        self,
        reading: Reading,
        examination: Examination | None,
        votes: Votes | None,
        now: float,
        more: Sequence[Finding] = (),
    ) -> Snapshot:
        """Count a reading. `more` are findings from elsewhere in the same recording."""
        memory, rules = self._memory, self._rules
        signs = self._signs(reading, examination)
        more = [*(votes.findings() if votes else ()), *more]

        def found(signs: Signs) -> tuple[Finding, ...]:
            findings = () if reading.stopped else assess(signs, more)
            if rules.snapshots:
                return findings
            return present(findings, examination, reading.measurement, reading.duty.rpm)

        seen = found(signs)
        judged, faults = could_show(reading, signs, votes), _sensor_findings(reading)
        clean = not (reading.stopped or faults or any(each.confirmed for each in seen))
        self._clean_s = self._clean_s + reading.counts_s if clean else 0
        self._growth.add(reading, signs.figures, seen, now)
        if reading.run is Run.RUNNING:
            fades = signs.rises and memory.alarms.stands_above(seen)
            memory.alarms.move(
                [*seen, *faults],
                judged,
                reading.counts_s,
                now,
                nearly=found(structs.replace(signs, limits=rules.limits.lowered()))
                if fades
                else (),
                trusts_model=rules.own_model,
            )
            self._learn(reading, examination, seen)
        else:
            memory.alarms.announce(now)
        return self._snapshot(reading, signs, seen, votes, judged)

    def conclude(
        self, examination: Examination | None, votes: Votes | None, now: float
    ) -> Snapshot:
        """End an input. With nothing to come, a named fault or a stop counts at once."""
        latest, alarms = self._latest, self._memory.alarms
        if not (latest and latest.reading):
            return self.between_readings(now)
        reading = latest.reading
        signs = self._signs(reading, examination)
        if reading.stopped:
            reading, seen = structs.replace(reading, run=Run.STOPPED), latest.seen
        else:
            seen = assess(signs, votes.findings() if votes else ())
        listed = {each.finding.key for each in alarms.listed()}
        new = [each for each in seen if each.named and each.key not in listed]
        alarms.move(new, lambda _: False, UNSURE_RAISING_S, now)
        return self._snapshot(reading, signs, seen, votes, could_show(reading, signs, votes))

    def between_readings(self, now: float, outage: Status | None = None) -> Snapshot:
        """At the start, after a command or, with `outage`, when the signal is lost."""
        self._memory.alarms.announce(now)
        latest, status = self._latest, outage or resting_status(self._memory)
        if outage:
            self._clean_s = 0
        elif latest and latest.reading:
            reading, votes = latest.reading, latest.grounds.votes
            signs = self._signs(reading, latest.examination)
            judged = could_show(reading, signs, votes)
            return self._snapshot(reading, signs, latest.seen, votes, judged)
        elif latest and latest.status.state is State.OFFLINE:
            status = latest.status
        return self._publish(status, latest.grounds if latest else Grounds(), self._last_seen())

    def _last_seen(self) -> tuple[Finding, ...]:
        return self._latest.seen if self._latest else ()

    def _signs(self, reading: Reading, examination: Examination | None) -> Signs:
        levels_db = {each.axis.name: each.levels_db for each in reading.working}
        rpm = examination and examination.rpm
        return Signs(
            machine=self._machine,
            fixed_hz=self._memory.baseline.series_elsewhere(rpm) if rpm else (),
            examination=examination,
            figures=reading.figures(examination, self._machine),
            levels_db=levels_db,
            rises=reading.rises(examination),
            limits=self._rules.limits,
        )

    def _learn(
        self, reading: Reading, examination: Examination | None, seen: Sequence[Finding]
    ) -> None:
        memory = self._memory
        if not memory.alarms.shelf:
            findings = [*seen, *memory.alarms.findings()]
            self._learner.learn(memory.baseline, reading, examination, findings)
        if memory.since_reset_s is not None:
            checked_s = memory.since_reset_s + reading.counts_s
            memory.since_reset_s = checked_s if checked_s < LATCHING_S else None

    def _snapshot(
        self,
        reading: Reading,
        signs: Signs,
        seen: tuple[Finding, ...],
        votes: Votes | None,
        judged: Callable[[Finding], bool],
    ) -> Snapshot:
        memory, latest = self._memory, self._latest
        if reading.run is Run.STOPPED:
            status = stopped_status(reading, memory.alarms)
        elif reading.run is Run.STOPPING and latest:
            status = latest.status
        else:
            needed_s = _VOUCHING_S if memory.since_reset_s is None else _CHECKING_S
            status = running_status(
                reading,
                memory,
                self._machine,
                self._rules,
                before=latest.status if latest and latest.reading else None,
                vouched=self._clean_s >= needed_s,
                could_show=judged,
            )
        if status.state is State.OK:
            memory.since_reset_s = None
        faults = {each.axis.name: each.sensor_fault for each in reading.measurement.axes}
        for alarm in memory.alarms.listed():
            channel = alarm.finding.channel or ""
            if alarm.standing and alarm.finding.fault == SENSOR_FAULT and channel in faults:
                faults[channel] = faults[channel] or SensorFault(alarm.finding.code)
        grounds = Grounds(examination=signs.examination, sensor_faults=faults, votes=votes)
        seen = self._last_seen() if reading.stopped else seen
        return self._publish(status, grounds, seen, reading, signs)

    def _publish(
        self,
        status: Status,
        grounds: Grounds,
        seen: tuple[Finding, ...],
        reading: Reading | None = None,
        signs: Signs | None = None,
    ) -> Snapshot:
        alarms, bands = self._memory.alarms, self._memory.baseline.bands
        timed = [each.finding for each in alarms.listed() if each.standing]
        # One recording has no history, and nobody is waiting at it to look again.
        if self._rules.learning_readings is not None:
            timed = self._growth.timed(timed)
        listed = tuple(
            structs.replace(each, finding=timed.pop(0)) if each.standing else each
            for each in alarms.listed()
        )
        # A severity is the table's to give, once it has lasted.
        ungraded = (structs.replace(each, severity=None) for each in seen)
        absences = {
            State.STOPPED: STANDING_STILL,
            State.OFFLINE: unknown("offline", status.message),
        }
        levels = (level for band in bands for axis in band.axes.values() for level in axis.values())
        self._latest = Snapshot(
            status=status,
            standing=alarms.standing,
            alarms=listed,
            shelf=alarms.shelf,
            grounds=replace(
                grounds,
                findings=ranked([*standing_findings(listed), *ungraded]),
                absence=absences.get(status.state),
            ),
            seen=seen,
            figures=tuple(signs.figures) if signs else (),
            reading=reading,
            troubles=reading.troubles if reading else {},
            learned_levels=sum(not each.pending for each in levels),
        )
        return self._latest


def _sensor_findings(reading: Reading) -> list[Finding]:
    return [
        Finding(
            fault=SENSOR_FAULT,
            part=each.axis.name,
            channel=each.axis.name,
            cause=each.sensor_fault,
            evidence=(reading.remedies[each.axis.name],),
        )
        for each in reading.measurement.axes
        if each.sensor_fault
    ]
