"""What a person can do to a point: acknowledge it, shelve it or reset it."""

from functools import partial
from itertools import dropwhile, takewhile

from msgspec import Struct

from edgediag.errors import EdgediagError, UsageError
from edgediag.inference.classes import UNKNOWN
from edgediag.monitoring.alarms import Act, shelf_for
from edgediag.monitoring.memory import Memory
from edgediag.monitoring.states import State
from edgediag.service.event_log import LOG, EventLog, tidy
from edgediag.service.memories import Memories
from edgediag.service.records import Repair
from edgediag.service.storage.labelled import MANIFEST, label_waveforms, sound_name

_LONGEST_LABEL, _MOST_EVENTS = 100, 1000


class Request(Struct, frozen=True):
    """`action` is `health`, `flush`, `reload`, `waveform`, `acknowledge`, `shelve` or `reset`."""

    action: str
    point: str = ""
    by: str | None = None
    note: str | None = None
    hours: float = 0
    relearn: bool = False
    found: str | None = None
    """What the repair has found, as a label."""


def act_on(memories: Memories, log: EventLog, request: Request) -> str:
    """Change the point's memory, and log who did. Returns what to tell the user."""
    name, own = request.point, memories[request.point]
    by, note = (each and tidy(each) for each in (request.by, request.note))
    act, alarms = Act(time=log.clock.wall(), by=by, note=note), own.memory.alarms
    cause = alarms.standing.cause if alarms.standing else ""
    match request.action:
        case "acknowledge":
            waiting = own.memory.stops.is_overlong or not all(
                e.acknowledged for e in alarms.listed()
            )
            if not (waiting or note):
                return "Nothing waits to be acknowledged."
            kind, message = "acknowledged", _acknowledge(own.memory, act)
        case "shelve":
            if not (request.hours or alarms.is_shelved(act.time)):
                return "It is not shelved."
            alarms.shelf = shelf_for(request.hours, act)
            kind, message = "shelved", f"It is shelved for {request.hours:g} h."
            if not request.hours:
                kind, message = "unshelved", "It is no longer shelved."
        case "reset":
            kind, cause = "reset", "relearn" if request.relearn else "command"
            found = request.found and _label(request.found)
            taught = _teach(log, name, found) if found else ""
            if own.ailing:
                own.repair, own.ailing = Repair(time=act.time, found=found, before=own.ailing), ()
            if request.relearn:
                log.store.submit(partial((log.store.folder / sound_name(name)).unlink, True))
            own.memory.reset(relearn=request.relearn)
            own.unreadable = None
            message = f"{_after_reset(own.memory, memories.is_watched(name))} {taught}".strip()
        case _:
            raise EdgediagError(f"The running service cannot {request.action}. Restart it.")
    if kind == "reset" and not memories.is_watched(name):
        memories.forget(name)
    else:
        memories.save(name)
    standing = own.memory.alarms.standing
    state = standing.state if standing and kind == "acknowledged" else None
    log.add(kind, message, point=name, cause=cause, standing=state, by=by, note=note)
    return message


def _label(found: str) -> str:
    label = "_".join(found.casefold().replace("-", " ").split())
    if not (0 < len(label) <= _LONGEST_LABEL and label.isprintable()) or label == UNKNOWN:
        raise UsageError(
            "Give what was found in a word or two, such as outer_race, or healthy for nothing.",
            setting="found",
        )
    return label


def _teach(log: EventLog, point: str, label: str) -> str:
    """Label the waveforms of the latest alarm, which began when the point was last `ok`."""
    store, events = log.store, iter(log.store.archive.recent_events(_MOST_EVENTS, point))
    since_reset = takewhile(lambda each: each.kind != "reset", events)
    from_alarm = dropwhile(lambda each: not each.standing, since_reset)
    own = takewhile(lambda each: each.state != State.OK, from_alarm)
    names = [each.waveform for each in own if each.waveform][::-1]
    if not (paths := [path for name in names if (path := store.folder / name).exists()]):
        return f"Found: {label}. No waveform of that alarm is kept."

    def write() -> None:
        try:
            label_waveforms(store.folder, point, paths, label)
        except (OSError, EdgediagError) as error:
            LOG.error("The waveforms of %r could not be labelled: %s", point, error)

    store.submit(write)
    return f"Found: {label}. Its waveforms go to {store.folder / MANIFEST}."


def _acknowledge(memory: Memory, act: Act) -> str:
    memory.acknowledge(act)
    if not (standing := memory.alarms.standing):
        rest = "The point is shelved" if memory.alarms.shelf else "No warning or alarm stands"
        return f"It is acknowledged. {rest}."
    latched = any(each.latched for each in memory.alarms.listed())
    end = "the point is reset" if latched else "its cause has gone"
    return f"The {standing.state} is acknowledged. It stands until {end}."


def _after_reset(memory: Memory, is_watched: bool) -> str:
    if not is_watched:
        return "The baseline and any alarm are forgotten."
    if memory.baseline.bands:
        return "Any alarm is ended. The machine will be checked against its baseline."
    return "Any alarm is ended. A new baseline will be learned."
