"""The one way of the data: frames, segments, readings, examinations, snapshots, events."""

import math
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

from msgspec import structs
from numpy.typing import ArrayLike

from edgediag.diagnosis.examination import Examination, envelope_rate_hz, top_line_hz
from edgediag.diagnosis.findings import Finding
from edgediag.diagnosis.measurement import Figures, measure
from edgediag.diagnosis.verdict import Grounds, Votes, decide
from edgediag.inference.classes import BUILT_IN, Classes
from edgediag.inference.voting import Verdict, unknown
from edgediag.machine.description import Machine, MachineGiven
from edgediag.monitoring.alarms import Act, Alarm, shelf_for
from edgediag.monitoring.memory import Memory, parse_memory
from edgediag.monitoring.reader import Reader
from edgediag.monitoring.states import State, Status
from edgediag.pipeline.events import Change, Event, StateEvent, Summary, WindowEvent, state_event
from edgediag.pipeline.examiner import Examiner
from edgediag.pipeline.judge import Judge
from edgediag.pipeline.loop import Network
from edgediag.pipeline.settings import Settings
from edgediag.pipeline.snapshot import Snapshot
from edgediag.pipeline.timeline import Timeline
from edgediag.pipeline.totals import Totals
from edgediag.signal.frames import Frame, Gap, frame_of
from edgediag.signal.segments import Segment, Segmenter
from edgediag.signal.tachometer import SpeedChannel, steady_turns
from edgediag.sources.channels import chosen_axes, speed_column

KEPT_SEGMENTS = 10
_WAITING = {"": unknown("settling", "Waiting for more windows.")}

Events = list[Change | Snapshot]


class Monitor:
    """One measuring point: a sensor with all its axes. It does no I/O, so a thread can serve many.

    The keywords are the options of `stream`, such as `rpm`, `bearing`, `unit` and `channel`. Store
    `memory.to_json()`, and give it back as `memory` to carry on from there. `clock` dates an alarm.
    One that `learns` nothing has no baseline, as suits a single recording.
    """

    snapshot: Snapshot
    """The latest. Every other attribute that says how the point is comes from it."""

    def __init__(
        self,
        machine: Machine | MachineGiven | Settings | None = None,
        *,
        memory: Memory | bytes | None = None,
        clock: Callable[[], float] = time.time,
        learns: bool = True,
        **settings: Any,
    ) -> None:
        self.settings = (
            machine if isinstance(machine, Settings) else Settings.of(machine, **settings)
        )
        rules, classifier = self.settings.rules(), self.settings.classifier()
        self._rules = rules if learns else replace(rules, learning_readings=None)
        self._network = Network(classifier, self.settings.hop) if classifier else None
        self.memory = parse_memory(memory) if isinstance(memory, bytes) else memory or Memory()
        """The baseline and the alarms. It is changed in place."""
        self._clock = clock
        self._timeline = Timeline()
        self._segmenter: Segmenter | None = None
        self._channels: tuple[str, ...] = ()
        self._envelope_rate_hz = 0.0
        self._told_rpm: float | None = None
        self._counts: Counter[str] = Counter()
        self.waveform: deque[Segment] = deque(maxlen=KEPT_SEGMENTS)
        """The latest segments, oldest first."""
        self._begin()

    @property
    def status(self) -> Status:
        """The state, with its cause."""
        return self.snapshot.status

    @property
    def figures(self) -> tuple[Figures, ...]:
        """Those of the latest reading, one for each axis."""
        return self.snapshot.figures

    @property
    def findings(self) -> tuple[Finding, ...]:
        """What stands, and what was found when the machine last ran; the worst first."""
        return self.snapshot.findings

    @property
    def alarms(self) -> tuple[Alarm, ...]:
        """Those that stand, and those that wait to be acknowledged."""
        return self.snapshot.alarms

    @property
    def examination(self) -> Examination | None:
        """The latest, from when the machine ran."""
        return self.snapshot.examination

    @property
    def classes(self) -> Classes:
        """Which labels of its events are faults."""
        return self._network.classes if self._network else BUILT_IN

    @property
    def verdict(self) -> Verdict:
        """The live verdict, which is `unknown` unless the machine is seen to run."""
        return decide(replace(self.snapshot.grounds, votes=self._votes()))

    def push(self, item: Frame | Gap | ArrayLike, rate: float | None = None) -> Events:
        """Take a frame, a gap, or the next `[n]` or `[n, channels]` samples at `rate` Hz."""
        if isinstance(item, Gap):
            return self._break(item)
        frame = item if isinstance(item, Frame) else frame_of(item, rate, self._timeline.last)
        if self.settings.unit and set(frame.units) != {self.settings.unit}:
            frame = frame.calibrated(self.settings.unit)
        gap = self._timeline.unannounced_gap(frame)
        events = self._break(gap) if gap else []
        segmenter = self._segmenter = self._segmenter or self._start_run(frame)
        for part in segmenter.split(frame):
            self._timeline.add_frame(part)
            events += map(self._weighed, self._network.push(part) if self._network else [])
            events += self._read(segmenter.add(part))
        return events

    def finish(self) -> Events:
        """End the input, and judge what is left of it."""
        events = self._end_run(forget=False)
        examination, votes = self._examiner.finish(), self._votes(overall=True)
        return events + self._show(self._judge.conclude(examination, votes, self._clock()))

    def whole(self) -> tuple[Grounds, tuple[Figures, ...]]:
        """The grounds for a verdict on the input so far, and each axis's figures over all of it."""
        totals, latest = self._totals, self.snapshot
        return totals.grounds(latest, self._votes(overall=True)), totals.figures(latest)

    def summary(self, source: str = "") -> Summary:
        """The verdict on the input so far, as of when the machine last ran, and the last state."""
        grounds, _ = self.whole()
        verdict, counts = decide(grounds), self._network.counts if self._network else self._counts
        summary = Summary(
            source=source,
            verdict=verdict.label,
            reason=verdict.reason,
            message=verdict.message,
            findings=grounds.findings,
            windows=counts.total(),
            counts=dict(counts.most_common()),
            channels=self._channels,
            state=self.status.state,
            cause=self.status.cause,
        )
        return self._timeline.counted(summary)

    def follow(
        self, items: Iterable[Frame | Gap], source: str = "", max_windows: int | None = None
    ) -> Iterator[Event]:
        """The events of a whole input, but for its snapshots, and then its summary."""
        windows = 0
        if self._network:
            self._network.max_windows = max_windows
        for events in map(self.push, (part for item in items for part in _in_seconds(item))):
            for event in events:
                windows += isinstance(event, WindowEvent)
                if not isinstance(event, Snapshot) and windows <= (max_windows or windows):
                    yield event
            if max_windows and windows >= max_windows:
                break
        for event in self.finish():
            if isinstance(event, StateEvent) or not (isinstance(event, Snapshot) or max_windows):
                yield event
        yield self.summary(source)

    def tell_speed(self, rpm: float | None) -> None:
        """Give the speed from elsewhere, such as a drive, or None once that is out of date."""
        # Whatever is no speed is told on as a negative one, which the check of speeds drops.
        self._told_rpm = rpm if rpm is None or math.isfinite(rpm) else -1

    def acknowledge(self, *, by: str | None = None, note: str | None = None) -> None:
        """Mark the listed alarms as seen. Those that have returned to normal leave the list."""
        self.memory.acknowledge(Act(time=self._clock(), by=by, note=note))
        self.refresh()

    def shelve(self, hours: float, *, by: str | None = None, note: str | None = None) -> None:
        """For so long announce, latch and learn nothing. 0 ends that."""
        self.memory.alarms.shelf = shelf_for(hours, Act(time=self._clock(), by=by, note=note))
        self.refresh()

    def reset(self, *, relearn: bool = False) -> None:
        """End the alarms, and check the repair against the baseline. `relearn` forgets that too."""
        self.memory.reset(relearn=relearn)
        self._begin()

    def refresh(self) -> None:
        """Renew the snapshot without a reading, as when a shelf has run out during an outage."""
        self.snapshot = self._with_waveform(self._judge.between_readings(self._clock()))

    def _begin(self) -> None:
        """Keep nothing of what was seen so far, but for the memory."""
        machine, rules = self.settings.machine, self._rules
        self._reader = Reader(machine, rules, self.memory)
        self._examiner = Examiner(machine)
        self._judge = Judge(machine, rules, self.memory)
        self._totals = Totals(machine, rules.limits)
        self._announced: object = None
        if self._network:
            self._network.forget_votes()
        self.refresh()

    def _start_run(self, first: Frame) -> Segmenter:
        settings, speed = self.settings, None
        if settings.speed_channel is not None:
            column = speed_column(settings.speed_channel, first)
            speed = SpeedChannel(column, settings.pulses_per_turn)
        columns, names = chosen_axes(settings.channel, first, speed.column if speed else None)
        segmenter = Segmenter(first, columns, names, speed)
        earlier = self.waveform[-1] if self.waveform else None
        if earlier and (earlier.axes, earlier.rate_hz) != (segmenter.axes, first.rate_hz):
            self._examiner.interrupt()
        self._channels = names
        # So that a segment of not quite a second still has a count of values that is quick.
        self._envelope_rate_hz = envelope_rate_hz(settings.machine) / min(segmenter.seconds, 1)
        if self._network:
            self._network.start(first, columns, names)
        return segmenter

    def _end_run(self, *, forget: bool) -> Events:
        segmenter, self._segmenter = self._segmenter, None
        windows = self._network.finish(forget=forget) if self._network else []
        return [
            *map(self._weighed, windows),
            *self._read(segmenter.finish() if segmenter else None),
        ]

    def _break(self, gap: Gap) -> Events:
        events = self._end_run(forget=self._timeline.is_long(gap))
        events += self._timeline.add_gap(gap)
        if gap.offline:
            self._examiner.interrupt()
            outage = Status(State.OFFLINE, gap.cause)
            events += self._show(self._judge.between_readings(self._clock(), outage))
        return events

    def _read(self, segment: Segment | None) -> Events:
        if segment is None:
            return []
        if segment.turns is None and self._told_rpm is not None:
            segment = replace(segment, turns=steady_turns(self._told_rpm, segment.seconds))
        self.waveform.append(segment)
        now = self._clock()
        measurement = measure(segment, self._envelope_rate_hz, top_line_hz(self.settings.machine))
        reading = self._reader.read(measurement, now, self._examiner.rpm)
        examination = self._examiner.add(reading, urgent=self.memory.alarms.is_gathering)
        news = self._show(self._judge.judge(reading, examination, self._votes(), now))
        self._totals.add(self.snapshot)
        return [self.snapshot, *self._own_window(segment), *news]

    def _votes(self, *, overall: bool = False) -> Votes | None:
        """What the user's network says of each axis: in the last second, or `overall`."""
        if self._network is None:
            return None
        settings = self.settings
        votes = self._network.overall(self._timeline) if overall else self._network.live
        leads = settings.own_model or not settings.machine.bearings
        return Votes(votes or _WAITING, leads, self._network.classes)

    def _weighed(self, window: WindowEvent) -> WindowEvent:
        """A network's window, with the verdict that also weighs everything else."""
        grounds, live = self.snapshot.grounds, self._votes()
        assert live
        votes = replace(live, by_channel={"": Verdict(window.verdict, window.verdict_reason)})
        # Samples have come again, so an outage is over.
        absence = None if self.status.state is State.OFFLINE else grounds.absence
        verdict = decide(replace(grounds, votes=votes, absence=absence))
        return structs.replace(window, verdict=verdict.label, verdict_reason=verdict.reason)

    def _own_window(self, segment: Segment) -> Events:
        """Without a network, each segment is a window."""
        if self._network:
            return []
        own, verdict = self.snapshot.own_verdict, self.snapshot.verdict
        self._counts[own.label] += 1
        return [
            WindowEvent(
                t=round(segment.start_s, 6),
                label=own.label,
                reason=own.reason,
                message=own.message if own.reason else None,
                probabilities=self.examination.probabilities if self.examination else None,
                channel=self.findings[0].channel if self.findings else None,
                verdict=verdict.label,
                verdict_reason=verdict.reason,
            )
        ]

    def _with_waveform(self, snapshot: Snapshot) -> Snapshot:
        return replace(snapshot, waveform=tuple(self.waveform))

    def _show(self, snapshot: Snapshot) -> Events:
        """Make it the latest, with an event if it has news."""
        self.snapshot = self._with_waveform(snapshot)
        if snapshot.gist == self._announced or not (
            snapshot.reading or snapshot.status.state is State.OFFLINE
        ):
            return []
        self._announced = snapshot.gist
        return [state_event(self._timeline.end_s, snapshot)]


def _in_seconds(item: Frame | Gap) -> Iterator[Frame | Gap]:
    """So that events come as the signal does, and a stream can stop soon after it is asked to."""
    if isinstance(item, Gap):
        yield item
    else:
        yield from item.pieces(round(item.rate_hz))
