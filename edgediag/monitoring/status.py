"""A point's state with its cause and its words, read off its alarms, its reading and baseline."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import datetime
from itertools import groupby

from edgediag.diagnosis.findings import SENSOR_FAULT, Finding
from edgediag.diagnosis.limits import times
from edgediag.diagnosis.velocity import mm_s_factor
from edgediag.machine.description import Machine
from edgediag.monitoring.alarms import NOT_NOW, Alarms
from edgediag.monitoring.memory import Memory
from edgediag.monitoring.reading import Reading
from edgediag.monitoring.rules import Rules
from edgediag.monitoring.sensing import conflict
from edgediag.monitoring.states import RUNNING_STATES, Cause, State, Status
from edgediag.signal.quality import SensorFault

_STOPPED = Status(State.STOPPED, Cause.STILL, "The machine stands still.")
_NO_BASELINE = Status(State.LEARNING, Cause.NO_BASELINE, "Learning this machine's normal levels.")
_NEW_SPEED = Status(State.LEARNING, Cause.NEW_SPEED, "Learning the normal levels at this speed.")
_STARTING = Status(State.LEARNING, Cause.STARTING, "The machine runs, and is being checked.")
_OK = Status(State.OK, Cause.BASELINE, "Vibration is within this machine's baseline.")
_REPAIRED = replace(_OK, message="Since the reset, the machine is back within its baseline.")
_STILL_HIGH_DB = 3.0
_LATCHED = "It has lasted, so it is latched."
_INCOMPARABLE = (
    "The present signal cannot be compared with the one that raised it. If that lasts, it stands "
    "until the point is reset."
)


def resting_status(memory: Memory) -> Status:
    """Before any reading."""
    learning = _STARTING if memory.baseline.sound_bands() else _NO_BASELINE
    return _shelved(memory.alarms) or _raised(memory.alarms, several_axes=False) or learning


def stopped_status(reading: Reading, alarms: Alarms) -> Status:
    """With what a stop does not end."""
    shelved = _shelved(alarms)
    notes = [*([shelved.message] if shelved else []), *reading.troubles.values()]
    return replace(_STOPPED, message=" ".join([_STOPPED.message, *notes]))


def running_status(
    reading: Reading,
    memory: Memory,
    machine: Machine,
    rules: Rules,
    *,
    before: Status | None,
    vouched: bool,
    could_show: Callable[[Finding], bool],
) -> Status:
    """`vouched` says that enough clean readings have passed to earn `ok`."""
    alarms, axes = memory.alarms, reading.measurement.axes
    was = before.state if before else None
    standing = [each for each in alarms.listed() if each.standing]
    faults = {
        e.axis.name: (e.sensor_fault, reading.remedies[e.axis.name]) for e in axes if e.sensor_fault
    }
    lasting = {
        e.finding.channel or "": (SensorFault(e.finding.code), " ".join(e.shown.evidence))
        for e in standing
        if e.finding.fault == SENSOR_FAULT
    }
    # One bad second does not take a running point's state from it.
    shown = {
        k: v for k, v in (lasting | faults).items() if k in lasting or was not in RUNNING_STATES
    }
    several = len(axes) > 1
    notes = [f"{name}: " * several + text for name, (_, text) in (lasting | faults).items()]
    notes += _notes(reading, machine, rules)
    blind = sum(fault is not SensorFault.CLIPPED for fault, _ in shown.values()) >= len(axes)
    status = _shelved(alarms) or (None if blind else _raised(alarms, several_axes=several))
    if status and alarms.standing:
        passing = [e for e in standing if not e.latched and e.finding.fault != SENSOR_FAULT]
        notes += [_INCOMPARABLE] * any(not could_show(e.finding) for e in passing)
        notes += _after_a_reset(reading, memory)
    elif shown and not status:
        status = Status(State.SENSOR_FAULT, next(iter(shown.values()))[0])
    repaired = memory.since_reset_s is not None or bool(
        before and before.message.startswith(_REPAIRED.message)
    )
    status = status or _unraised(
        reading, memory, rules, vouched=vouched or was is State.OK, repaired=repaired
    )
    return replace(status, message=" ".join(dict.fromkeys(filter(None, [status.message, *notes]))))


def _shelved(alarms: Alarms) -> Status | None:
    if not alarms.shelf:
        return None
    until = datetime.fromtimestamp(alarms.shelf.until).astimezone()
    message = (
        f"It is shelved: nothing is announced, latched or learned until {until:%Y-%m-%d %H:%M %Z}."
    )
    return Status(State.SHELVED, Cause.SHELVED, message)


def _raised(alarms: Alarms, *, several_axes: bool) -> Status | None:
    if not alarms.standing:
        return None
    findings = alarms.findings()
    names = " and ".join(dict.fromkeys(each.words for each in findings if each.named))
    told = [(findings[0].channel, f"The signs are those of {names}.")] * bool(names)
    limits = [e for e in alarms.listed() if e.standing and not e.finding.named]
    showing = [each.finding for each in limits if each.shown == each.finding]
    told += (
        (each.channel, " ".join(each.evidence))
        for each in showing or findings[:1]
        if showing or not names
    )
    # Each figure follows the name of its own axis.
    sentences = [
        f"On {channel}: " * bool(channel and several_axes) + " ".join(text for _, text in run)
        for channel, run in groupby(told, lambda each: each[0])
    ]
    sentences += [NOT_NOW] * (bool(names) and NOT_NOW in findings[0].evidence)
    sentences += [_LATCHED] * any(each.latched for each in alarms.listed())
    return Status(alarms.standing.state, alarms.standing.cause, " ".join(sentences))


def _after_a_reset(reading: Reading, memory: Memory) -> Iterator[str]:
    if memory.since_reset_s is None:
        return
    rise_db = max((each.rise_db for each in reading.comparisons.values()), default=0)
    if rise_db >= _STILL_HIGH_DB:
        yield f"After the reset, the level is still {times(rise_db)} the baseline."
    else:
        yield "The reset has not ended it."


def _unraised(
    reading: Reading, memory: Memory, rules: Rules, *, vouched: bool, repaired: bool
) -> Status:
    sound, duty = memory.baseline.sound_bands(), reading.duty
    names = [each.axis.name for each in reading.measurement.axes]
    if not all(any(band.knows(name) for band in sound) for name in names):
        return _NO_BASELINE
    if duty.pace is None:
        # The speed is in doubt, so nothing is learned, and `ok` gets no allowance.
        rises = [each.rise_db for each in reading.comparisons.values()]
        if max(rises, default=0) >= rules.limits.rise_db[0]:
            return _NEW_SPEED
    elif not all(any(b.knows(name) and b.holds(duty) for b in sound) for name in names):
        return _NEW_SPEED
    if not vouched:
        return _STARTING
    return _REPAIRED if repaired else _OK


def _notes(reading: Reading, machine: Machine, rules: Rules) -> Iterator[str]:
    """What the user has said that is in doubt, and what they asked for that cannot be done."""
    measurement = reading.measurement
    yield from (conflict(each.axis) or "" for each in measurement.axes if not each.sensor_fault)
    uncalibrated = any(mm_s_factor(each.axis.unit) is None for each in measurement.axes)
    if uncalibrated and (rules.limits.velocity_mm_s or machine.zones):
        yield "No velocity limit is checked: the signal has no unit."
    described = (
        machine.bearings or machine.sleeves or machine.gears or machine.impellers or machine.belts
    )
    if described and not (machine.rpm or machine.rpm_range or measurement.turns is not None):
        yield "Without the speed, the orders of the machine's parts were not used."
    yield from reading.troubles.values()
    yield measurement.rate_doubt
