"""One measuring point, watched: the network's windows and the monitor's state from one signal."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from msgspec.structs import replace

from edgediag.diagnosis.memory import Memory
from edgediag.diagnosis.monitor import STOPPED, Monitor
from edgediag.diagnosis.reading import MonitorSettings, Reading, Status
from edgediag.diagnosis.verdict import Verdict, is_healthy
from edgediag.errors import UsageError
from edgediag.inference.card import UNKNOWN
from edgediag.inference.classifier import BUILTIN_MODEL, Classifier
from edgediag.pipeline.events import Change, StateEvent, Summary, WindowEvent
from edgediag.pipeline.loop import Pipeline
from edgediag.pipeline.readings import Cutter
from edgediag.signal.frames import Frame, Gap

_STANDING_STILL = Verdict(UNKNOWN, "stopped", STOPPED.message)


class Watch:
    """Used like `Pipeline`. Store `monitor.memory`, and pass it back to carry on from there.

    `on_reading` is called with each reading, once the monitor has taken it.
    """

    def __init__(
        self,
        classifier: Classifier,
        settings: MonitorSettings,
        *,
        memory: Memory | None = None,
        channel: str | None = None,
        hop: int | None = None,
        sensitivity: float | None = None,
        on_reading: Callable[[Reading], None] = lambda _: None,
    ) -> None:
        check_model(classifier, settings)
        self._on_reading = on_reading
        self.monitor = Monitor(settings, memory)
        self._pipeline = Pipeline(classifier, channel=channel, hop=hop)
        self._cutter = Cutter(
            settings, channel, model_channels=classifier.card.channels, sensitivity=sensitivity
        )
        self._network = Verdict(UNKNOWN)
        self._announced: tuple[str, str] | None = None

    @property
    def windows(self) -> int:
        """How many have been reported."""
        return self._pipeline.windows

    @property
    def waveform(self) -> Sequence[Reading]:
        """The last ten readings, oldest first."""
        return tuple(self._cutter.recent)

    def push(self, item: Frame | Gap) -> Iterator[Change]:
        """The events that a frame or a gap gives rise to."""
        if isinstance(item, Gap):
            yield from self._read(self._cutter.finish())
            yield from self._joined(self._pipeline.push(item))
            return
        if self._announced and self._announced[0] == "offline":
            yield from self._announce(item.first_sample / item.rate_hz)
        if not self._cutter.continues(item):
            yield from self._read(self._cutter.finish())
        for part in self._cutter.split(item):
            yield from self._joined(self._pipeline.push(part))
            yield from self._read(self._cutter.add(part))

    def flush(self) -> Iterator[Change]:
        """End the current stretch of signal and report what it still held."""
        yield from self._joined(self._pipeline.flush())
        yield from self._read(self._cutter.finish())

    def summary(self, source: str) -> Summary:
        """The verdict on everything so far, and the state at the end."""
        summary, monitor = self._pipeline.summary(source), self.monitor
        network = Verdict(summary.verdict, summary.reason, summary.message)
        verdict = monitor.verdict(network, afresh=True)
        if not monitor.has_run:
            verdict = self._unless_still(verdict)
        verdict = under_alarm(verdict, monitor)
        state, cause = self._announced or (monitor.status.state, monitor.status.cause)
        return replace(
            summary,
            verdict=verdict.label,
            reason=verdict.reason,
            message=verdict.message,
            state=state,
            cause=cause,
        )

    def _joined(self, events: Iterable[Change]) -> Iterator[Change]:
        for event in events:
            if isinstance(event, WindowEvent):
                self._network = Verdict(event.verdict, event.verdict_reason)
                joint = self._unless_still(self.monitor.verdict(self._network))
                yield replace(event, verdict=joint.label, verdict_reason=joint.reason)
            elif isinstance(event, StateEvent):
                self._network, self._announced = Verdict(UNKNOWN), (event.state, event.cause)
                yield state_event(event.t, Status(event.state, event.cause), self.monitor)
            else:
                yield event

    def _unless_still(self, verdict: Verdict) -> Verdict:
        still = self.monitor.status is STOPPED and verdict.label != UNKNOWN
        return _STANDING_STILL if still else verdict

    def _read(self, reading: Reading | None) -> Iterator[StateEvent]:
        if reading is not None:
            self.monitor.take(reading, self._network)
            self._on_reading(reading)
            yield from self._announce(reading.end_s)

    def _announce(self, t: float) -> Iterator[StateEvent]:
        status = self.monitor.status
        if self._announced != (status.state, status.cause):
            self._announced = (status.state, status.cause)
            yield state_event(t, status, self.monitor)


def check_model(classifier: Classifier, settings: MonitorSettings) -> None:
    """Refuse to let the built-in network raise a warning on its own."""
    if settings.own_model and classifier.path == BUILTIN_MODEL:
        raise UsageError("--own-model needs the model of this machine. Give it with --model.")


def state_event(t: float, status: Status, monitor: Monitor) -> StateEvent:
    """A status as an event, with any warning or alarm that stands behind it."""
    severity = monitor.memory.alarm.severity
    return StateEvent(
        t=round(t, 6),
        state=status.state,
        cause=status.cause,
        message=status.message or None,
        standing=severity.name.lower() if severity else None,
    )


def under_alarm(verdict: Verdict, monitor: Monitor) -> Verdict:
    """A last verdict follows a standing warning or alarm, and so is never `healthy` under one."""
    alarm = monitor.memory.alarm
    if alarm.named and verdict.label != alarm.cause:
        return Verdict(alarm.cause, message=alarm.message)
    if not (alarm.severity and is_healthy(verdict.label)):
        return verdict
    message = f"The bearing looks {verdict.label}, but the baseline disagrees. {alarm.message}"
    return Verdict(UNKNOWN, "disagreement", message)
