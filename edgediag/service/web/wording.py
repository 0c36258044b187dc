"""What the page says of each point, and which points come first."""

import math
import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import urlencode

from edgediag.diagnosis.findings import Finding, severity_rank, words_of
from edgediag.diagnosis.measurement import Figures, leading
from edgediag.monitoring.alarms import NOT_NOW as NOT_NOW
from edgediag.monitoring.states import RUNNING_STATES, State
from edgediag.pipeline.wording import NO_SIGN_OF_HEALTH, STATE_WORDS
from edgediag.service.records import Event, Overview, PointView
from edgediag.sources.device import OutageCause

HELD_S = 60.0
_ADVICE = {
    "sensor_fault": "The machine is not being watched. Check the sensor and its mounting.",
    "offline": "The machine is not being watched. Check the sensor's cable and power.",
    "learning": NO_SIGN_OF_HEALTH,
    "shelved": NO_SIGN_OF_HEALTH,
    "stopped": "A machine cannot be judged while it stands still.",
}
_OUTAGES: dict[str, str] = {
    OutageCause.DEVICE: "The sensor cannot be reached.",
    OutageCause.SILENT: "The sensor is connected, but sends nothing.",
    OutageCause.HUNG: "The sensor's driver does not answer.",
    OutageCause.ERROR: "The sensor's signal could not be read.",
    OutageCause.ENDED: "The sensor's signal has ended.",
}
_EVENT_WORDS = {
    "suppressed": "While shelved",
    "resumed": "Still stands",
}
CUT_WORDS = {
    "reset": "the point was reset, and if it relearned, a fall of the rise is no recovery",
    "unit": "the unit changed, so the levels on either side may not compare",
    "clock": "the clock was set back, so what lies before is in order but its times may be wrong",
}


@dataclass(frozen=True)
class Shown:
    """A point as it is now, with its reasons as they were at `time`."""

    point: PointView
    time: float
    message: str
    findings: tuple[Finding, ...]
    channel: str
    """The axis that leads."""
    size: tuple[float, float]
    """Its rise and its velocity when it last ran."""
    worst_channel: str
    """The axis that has risen most."""

    @property
    def state(self) -> str:
        """A standing alarm or warning counts for more than a stop or an outage."""
        return self.point.standing or self.point.state

    @property
    def worst(self) -> Figures:
        """The present figures of that axis."""
        own = (each for each in self.point.axes if each.channel == self.worst_channel)
        return next(own, self.point.leading)

    def urgency(self) -> tuple[float, ...]:
        """Sorts by state, then by severity, then the unacknowledged first, and then by size."""
        confirmed = (severity_rank(each.severity) for each in self.findings if each.confirmed)
        worst = max(confirmed, default=-1 if self.findings else -2)
        size = self.size if self.point.standing else ()
        order = list(STATE_WORDS).index(self.state)
        return order, -worst, self.point.acknowledged, *(-each for each in size)


class SteadyReasons:
    """Holds each point's reasons for a minute, unless its state or a confirmed finding changes.

    They are worded anew from every reading, and could not be read at that pace.
    """

    def __init__(self) -> None:
        self._held: dict[str, Shown] = {}

    def shown(self, overview: Overview) -> list[Shown]:
        """The worst first."""
        shown = [self._of(point, overview.time) for point in overview.points]
        self._held = {each.point.name: each for each in shown}
        return sorted(shown, key=Shown.urgency)

    def _of(self, point: PointView, now: float) -> Shown:
        held = self._held.get(point.name)
        if held and 0 <= now - held.time < HELD_S and _gist(held.point) == _gist(point):
            return replace(held, point=point)
        axes = point.last_run.axes if point.last_run else point.axes
        size = (
            max((_finite(each.rise_db) for each in axes), default=0),
            max((_finite(each.velocity_mm_s) for each in axes), default=0),
        )
        message = f"{reason(point.state, point.cause, point.message)} {_diagnosis(point)}".strip()
        channel = (leading(axes, point.findings) or point.leading).channel
        risen = (each for each in axes if each.rise_db is not None)
        worst = max(risen, key=lambda each: _finite(each.rise_db), default=None)
        return Shown(
            point, now, message, point.findings, channel, size, worst.channel if worst else channel
        )


def _diagnosis(point: PointView) -> str:
    """What the lack of findings means, which is nothing unless the machine is seen to run."""
    if point.findings or point.state not in RUNNING_STATES:
        return ""
    if point.cleared:
        return "No fault found."
    obstacle = point.last_run and point.last_run.examination.obstacle
    return f"A fault could not be ruled out. {obstacle.message if obstacle else ''}"


def _gist(point: PointView) -> object:
    return (
        (point.state, point.cause, point.standing),
        [each.sensor_fault for each in point.axes],
        {
            (each.key, each.severity, each.act_within_s, NOT_NOW in each.evidence)
            for each in point.findings
            if each.confirmed
        },
        point.message if point.state == State.OFFLINE else None,
    )


def _finite(value: float | None) -> float:
    return value if value and math.isfinite(value) else 0


def by_machine(shown: Sequence[Shown]) -> list[list[Shown]]:
    """Each machine stands where its worst point would. A point without one stands alone."""
    groups: dict[object, list[Shown]] = {}
    for each in shown:
        groups.setdefault(each.point.machine or (each.point.name,), []).append(each)
    return list(groups.values())


def tally(machines: Sequence[Sequence[Shown]]) -> list[tuple[str, int]]:
    """How many points show each state, the worst first. An outage under an alarm counts too."""
    points = (each for machine in machines for each in machine)
    counts = Counter(state for each in points for state in {each.state, each.point.state})
    return [(state, counts[state]) for state in STATE_WORDS if counts[state]]


def advice(point: PointView) -> str:
    """What to do about the state itself, or what not to conclude. Each finding has its own."""
    return _ADVICE.get(point.state, "")


def command(action: str, point: PointView, config: Path | None) -> str:
    """To be pasted into a shell."""
    arguments = [str(config or "CONFIG"), *["--"] * point.name.startswith("-"), point.name]
    return f"edgediag {action} {shlex.join(arguments)}"


def link(address: str, **query: object) -> str:
    """In a path, browsers would resolve a name such as `..` however it was quoted."""
    return f"{address}?{urlencode({key: value for key, value in query.items() if value})}"


def reason(state: str | None, cause: str, message: str) -> str:
    """In sentences. An outage gets plain words before its driver's own."""
    plain = _OUTAGES.get(cause, "") if state == State.OFFLINE else ""
    text = message or ("" if plain else words_of(cause).replace("_", " "))
    if text and not text.endswith("."):
        # A device's name keeps its case.
        text = f"{text[0].upper() if text.partition(' ')[0].isalpha() else text[0]}{text[1:]}."
    return f"{plain} {text}".strip()


def event_title(event: Event) -> str:
    """What happened, for an event that enters no state."""
    return _EVENT_WORDS.get(event.kind, event.kind.capitalize())


def utc(time: float) -> datetime:
    """The browser turns it into the viewer's zone."""
    return datetime.fromtimestamp(int(time), UTC)
