"""A measuring point of the service: from its monitor's snapshots to its view, trend and history."""

import math
from dataclasses import replace

from edgediag.backoff import Backoff
from edgediag.diagnosis.findings import SENSOR_FAULT
from edgediag.diagnosis.measurement import Figures
from edgediag.monitoring.states import RUNNING_STATES, Cause, State, Status
from edgediag.pipeline.events import GapEvent, StateEvent
from edgediag.pipeline.monitor import Events, Monitor
from edgediag.pipeline.snapshot import Snapshot
from edgediag.service.event_log import EventLog, tidy
from edgediag.service.loading import PointSetup
from edgediag.service.memories import LOST, Memories
from edgediag.service.records import (
    LAG,
    NO_FIGURES,
    NO_MODEL,
    UNKNOWN,
    UNREADABLE,
    LastRun,
    Measure,
    PointView,
)
from edgediag.service.speed import MachineSpeed
from edgediag.service.state_log import StateLog
from edgediag.service.trend import Minute
from edgediag.signal.frames import BURST_PAUSE, Frame, Gap
from edgediag.sources.capture import ERROR_RETRY_S, LONGEST_ERROR_RETRY_S
from edgediag.sources.device import Outage, OutageCause, explain
from edgediag.sources.opening import calibrated

_MOST_GAPS_WITHOUT_READING = 100
_WHOLE_S, _STALE_S = 0.9, 15
_BEHIND = Status(
    State.LEARNING, LAG, "The monitoring is behind the signal, so the present state is not known."
)
_STARTING = Status(State.OFFLINE, Cause.STARTING, "Waiting for the first reading.")
_NO_MODEL = Status(
    State.LEARNING,
    NO_MODEL,
    "Its model cannot be loaded, so only the levels and the built-in diagnosis vouch for it.",
)


class Point:
    """Only the working loop calls it, and no fault of its sensor or its monitor gets out."""

    def __init__(
        self,
        setup: PointSetup,
        speed: MachineSpeed,
        memories: Memories,
        log: EventLog,
    ) -> None:
        self.name, self.speed = setup.section.name, speed
        self._memories, self._log, self._clock = memories, log, log.clock
        self._set_up(setup)
        self._status, self._since = _STARTING, self._clock.wall()
        self._outage_words, self._signal_s = "", 0.0
        self._measured: float | None = None
        self._last_run: LastRun | None = None
        self._minute = Minute()
        self._samples = self._lost_samples = self._gaps = self._gaps_unread = 0
        self._retry_s, self._backoff = -math.inf, Backoff(ERROR_RETRY_S, LONGEST_ERROR_RETRY_S)
        self.lag_s = 0.0
        self._start_monitor()
        self._snapshot = self._monitor.snapshot
        self._start_log(self._snapshot)

    def push(self, item: Frame | Gap) -> None:
        """Take a gap, or a frame that is too short to hold two readings."""
        if self._clock.steady() < self._retry_s:
            return
        try:
            self._push(item)
        except Exception as error:  # Whatever it is, it is this point's alone.
            self._retry_s = self._clock.steady() + self._backoff.next_s()
            self._start_monitor()
            self._go_offline(OutageCause.ERROR, explain(error))

    def change_to(self, setup: PointSetup, speed: MachineSpeed) -> None:
        """Follow a reload. If it needs a new monitor, that takes over what the old had not read."""
        has_heir_memory = self._monitor.memory is not self._memories[self.name].memory
        is_alike, self.speed = setup.measures_like(self._setup), speed
        self._set_up(setup)
        self._changes.machine = setup.told
        if has_heir_memory:
            self.start_afresh()
        elif not is_alike:
            unread, self._retry_s = self._unread, -math.inf
            self.close()
            self._start_monitor()
            self._samples -= sum(len(frame.samples) for frame in unread)
            for frame in unread:
                self.push(frame)

    def view(self) -> PointView:
        """The point as it is now."""
        snapshot, status, model = self._snapshot, self._status, self._setup.model
        standing, since = snapshot.standing, self._since
        if standing and status.state is standing.state:
            since = standing.since
        elif snapshot.shelf and status.state is State.SHELVED:
            since = snapshot.shelf.act.time
        verdict = snapshot.verdict.label if status.state in RUNNING_STATES else UNKNOWN
        own = (e for e in snapshot.alarms if e.standing and e.finding.fault != SENSOR_FAULT)
        return PointView(
            name=self.name,
            machine=self.settings.machine.name or None,
            state=status.state,
            cause=status.cause,
            message=status.message,
            since=since,
            standing=snapshot.standing_state,
            standing_cause=standing.cause if standing else None,
            standing_since=standing.since if standing else None,
            raised=standing.raised if standing else None,
            acknowledged=bool(standing) and all(each.acknowledged for each in own),
            alarms=snapshot.alarms,
            shelf=snapshot.shelf,
            findings=snapshot.findings,
            measured=self._measured,
            verdict=verdict,
            cleared=snapshot.grounds.classes.is_healthy(verdict),
            leading=snapshot.leading or NO_FIGURES,
            axes=snapshot.figures,
            rise_limits_db=self._rise_limits_db,
            samples=self._samples,
            lost_samples=self._lost_samples,
            gaps=self._gaps,
            lag_s=round(self.lag_s, 1),
            last_run=self._last_run,
            model=model.name if model else None,
            model_sha256=model.sha256 if model else None,
            repair=self._memories[self.name].repair,
            block=self._memories[self.name].block,
        )

    def troubles(self) -> dict[str, str]:
        """What a person should look into, by subject."""
        silent = self._setup.feed and self._setup.feed.trouble()
        return self._snapshot.troubles | ({"speed": silent} if silent else {})

    def keep_up(self) -> None:
        """Do what is due without a reading: end a shelf, and log a change that had to wait."""
        if self._snapshot.shelf and not self._snapshot.shelf.holds(self._clock.wall()):
            self.refresh()
        self._changes.log_pending()

    def refresh(self) -> None:
        """Follow a change that a person has made to its alarms."""
        self._monitor.refresh()
        self._show(self._monitor.snapshot)

    def end_minute(self) -> None:
        """Add a row to the trend."""
        if self._status.state is State.OFFLINE:
            self._minute.add(State.OFFLINE)
        if row := self._minute.row(self.name, self._clock.wall()):
            self._log.store.add_trend(row)
        self._minute = Minute()

    def start_afresh(self) -> None:
        """Follow a reset of its memory."""
        self.close()
        self._start_monitor()
        fresh = self._monitor.snapshot
        self._start_log(fresh)
        self._snapshot = replace(fresh, figures=self._snapshot.figures)
        if self._status.state in RUNNING_STATES:
            self._enter(fresh.status)

    def save_waveform(self, by: str | None, note: str | None) -> None:
        """Keep the seconds around this moment."""
        self._changes.save_waveform(by, note)

    def close(self) -> None:
        """Finish the waveforms that are being saved."""
        self._changes.extend_waveforms(None)

    def _set_up(self, setup: PointSetup) -> None:
        self._setup, self.section, self.settings = setup, setup.section, setup.settings
        self._source_settings = setup.section.source_settings()
        self._rise_limits_db = setup.settings.rules().limits.rise_db

    def _start_log(self, first: Snapshot) -> None:
        self._changes = StateLog(self.name, first, self._memories, self._log)
        self._changes.machine = self._setup.told

    def _start_monitor(self) -> None:
        self._unread: list[Frame] = []
        """What the monitor holds of its next segment, as the source gave it."""
        memory = self._memories[self.name].memory
        self._monitor = Monitor(self.settings, memory=memory, clock=self._clock.wall)

    def _push(self, item: Frame | Gap) -> None:
        if isinstance(item, Gap) and item.offline:
            code = item.code if isinstance(item, Outage) else OutageCause.DEVICE
            if code is OutageCause.ENDED:
                self._take(self._monitor.finish())
                self._show(self._monitor.snapshot)
            self._go_offline(code, item.cause)
            return
        if isinstance(item, Frame):
            self._samples += len(item.samples)
            if self.settings.speed_channel is None:
                self._monitor.tell_speed(self.speed.rpm())
        events = self._monitor.push(calibrated(item, self._source_settings))
        self._note_unread(item, events)
        self._take(events)
        if (
            self._gaps_unread > _MOST_GAPS_WITHOUT_READING
            and self._status.cause != OutageCause.GAPS
        ):
            words = "Gaps leave no stretch long enough to read. Check the link."
            self._go_offline(OutageCause.GAPS, words)

    def _note_unread(self, item: Frame | Gap, events: Events) -> None:
        if isinstance(item, Gap):
            self._unread = []
            return
        self._unread.append(item)
        cuts = [each for each in events if isinstance(each, Snapshot | GapEvent)]
        if cuts and isinstance(cuts[-1], GapEvent):
            self._unread = [item]
        elif cuts and isinstance(cuts[-1], Snapshot):
            end = round(cuts[-1].waveform[-1].end_s * item.rate_hz)
            rest = item.samples[end - item.first_sample :]
            self._unread = [replace(item, samples=rest, first_sample=end)] if len(rest) else []

    def _go_offline(self, code: OutageCause, words: str) -> None:
        self._outage_words, self._unread = words, []
        self._take(self._monitor.push(Gap(None, code, offline=True)))
        self._show(self._monitor.snapshot)
        self._gaps_unread, self.lag_s = 0, 0
        self.close()

    def _take(self, events: Events) -> None:
        for event in events:
            if isinstance(event, Snapshot):
                self._take_reading(event)
            elif isinstance(event, StateEvent):
                self._signal_s = event.t
            elif isinstance(event, GapEvent) and self._samples:
                self._gaps += event.cause != BURST_PAUSE
                self._lost_samples += event.lost_samples or 0
                self._gaps_unread += 1

    def _take_reading(self, snapshot: Snapshot) -> None:
        segment, reading, examination = (
            snapshot.waveform[-1],
            snapshot.reading,
            snapshot.examination,
        )
        assert reading
        self._gaps_unread = 0
        self._backoff.reset()
        self._measured, self._signal_s = self._clock.wall() - self.lag_s, segment.end_s
        self._changes.extend_waveforms(segment)
        self._note_ailing(snapshot)
        self._show(snapshot)
        # What is left before an outage is too short to have every figure.
        is_whole = not (self._last_run and segment.joined and segment.seconds < _WHOLE_S)
        if (
            snapshot.runs
            and is_whole
            and not reading.stopped
            and examination
            and examination.spectra
        ):
            self._last_run = LastRun(
                time=self._measured, axes=snapshot.figures, examination=examination
            )
        measures = () if reading.stopped else tuple(map(Measure.of, snapshot.seen))
        leading = (snapshot.leading or NO_FIGURES).channel
        self._minute.add(self._status.state, snapshot.figures, leading, segment.seconds, measures)
        rpm = reading.measurement.signalled_rpm
        if self.settings.speed_channel is not None and rpm is not None:
            self.speed.tell(rpm)

    def _note_ailing(self, snapshot: Snapshot) -> None:
        def loudness(axes: tuple[Figures, ...]) -> float:
            return max((each.rms or 0 for each in axes), default=0)

        own, is_new = self._memories[self.name], not self._snapshot.standing
        if snapshot.standing and (is_new or loudness(snapshot.figures) > loudness(own.ailing)):
            own.ailing = snapshot.figures

    def _show(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        # A monitor that is new has no state of its own until it has had a reading or an outage.
        if (
            snapshot.reading
            or snapshot.status.state is State.OFFLINE
            or self._status.state in RUNNING_STATES
        ):
            self._enter(snapshot.status)
        self._changes.take(snapshot, self._status, self._signal_s)

    def _enter(self, status: Status) -> None:
        if status.state is State.OK and self._memories[self.name].is_lost:
            status = Status(State.LEARNING, UNREADABLE, LOST)
        elif status.state is State.OK and self.section.model and not self._setup.model:
            status = _NO_MODEL
        elif status.state is State.OK and self.lag_s > _STALE_S:
            status = _BEHIND
        if status.state is not self._status.state:
            self._since = self._clock.wall()
        message = self._outage_words if status.state is State.OFFLINE else status.message
        self._status = Status(status.state, status.cause, tidy(message))
