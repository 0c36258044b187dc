"""A user's network on a signal: frames and gaps in, the answer on each window out."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np

from edgediag.arrays import Float32Array
from edgediag.diagnosis.verdict import Grounds, Votes, decide
from edgediag.errors import UsageError
from edgediag.inference.classifier import BATCH_WINDOWS, Classifier
from edgediag.inference.voting import (
    Answer,
    Smoother,
    Verdict,
    judge_each,
    rate_refusal,
    unit_refusal,
    unknown,
)
from edgediag.monitoring.states import State
from edgediag.pipeline.events import Event, StateEvent, Summary, WindowEvent
from edgediag.pipeline.timeline import Timeline
from edgediag.signal.frames import Frame, Gap
from edgediag.signal.units import conversion
from edgediag.signal.windowing import Window, Windower
from edgediag.sources.channels import chosen_axes


class Network:
    """Cuts windows and has them voted on: a model of one channel on every axis in turn."""

    def __init__(self, classifier: Classifier, hop: int | None = None) -> None:
        if hop is not None and hop < 1:
            raise UsageError(f"A hop of {hop} cannot be used. Give 1 or more.", setting="hop")
        self._classifier, self._card = classifier, classifier.card
        self.classes = self._card.classes
        self._hop = hop or self._card.window
        self._smoothers: dict[str, Smoother] = {}
        self._inputs: dict[str, slice] = {}
        self._columns: list[int] = []
        self._gains: Float32Array | None = None
        self._windower: Windower | None = None
        self._refusal: Verdict | None = None
        self._classified = False
        self._forgotten_windows = 0
        self.max_windows: int | None = None
        """Any after these are not looked at."""
        self.channels: tuple[str, ...] = ()
        self.counts: Counter[str] = Counter()
        self.live: dict[str, Verdict] = {}
        """The vote over the last second, by axis."""

    def start(self, first: Frame, columns: Sequence[int], names: Sequence[str]) -> None:
        """Begin an unbroken run of frames like `first`. `names` are those of its `columns`."""
        width = self._card.channels
        if len(columns) < width:
            raise UsageError(
                f"The model takes {width} channels, and there is only {', '.join(names)}.",
                setting="channel",
            )
        used = len(columns) if width == 1 else width
        self._columns, self.channels = list(columns[:used]), tuple(names[:used])
        self._inputs = (
            {name: slice(at, at + 1) for at, name in enumerate(self.channels)}
            if width == 1
            else {"": slice(width)}
        )
        self._smoothers = {n: self._smoothers.get(n) or self._smoother() for n in self._inputs}
        units = [first.units[each] if first.units else None for each in self._columns]
        self._refusal = rate_refusal(first, self._card) or unit_refusal(units, self._card)
        if level := self._card.level:
            self._gains = np.array([conversion(each, level.unit) or 1 for each in units], "f")
        self._windower = Windower(
            from_hz=first.rate_hz,
            # A signal that is too slow is still cut up, so that a stream keeps saying why.
            to_hz=first.rate_hz if self._refusal else self._card.rate_hz,
            channels=used,
            length=self._card.window,
            hop=self._hop,
            start_s=first.first_sample / first.rate_hz,
        )

    @property
    def is_started(self) -> bool:
        """Whether a run is under way."""
        return self._windower is not None

    def push(self, frame: Frame) -> list[WindowEvent]:
        """The windows that a frame of the run completes."""
        assert self._windower
        return self._votes(self._windower.push(frame.samples[:, self._columns]))

    def finish(self, *, forget: bool) -> list[WindowEvent]:
        """End the run. With `forget`, the live vote starts afresh."""
        windower, self._windower = self._windower, None
        events = self._votes(windower.finish()) if windower else []
        if forget:
            self.live = {}
            for smoother in self._smoothers.values():
                smoother.forget_recent()
        return events

    def forget_votes(self) -> None:
        """Those of all the windows so far, as after a repair."""
        self.live = {}
        self._smoothers = {name: self._smoother() for name in self._smoothers}
        self._forgotten_windows = self.counts.total()

    def overall(self, timeline: Timeline) -> dict[str, Verdict]:
        """The vote on all the windows, and on those that gaps prevented, by axis."""
        seconds, window_s = (
            timeline.end_s - timeline.start_s,
            self._card.window / self._card.rate_hz,
        )
        possible = int((seconds - window_s) * self._card.rate_hz // self._hop) + 1
        possible = min(possible, self.max_windows or possible)
        lost = max(possible - self.counts.total(), 0) if timeline.gaps else 0
        if self._refusal and not self._classified:
            return dict.fromkeys(self._smoothers, self._refusal)
        if self._smoothers and (self.counts.total() > self._forgotten_windows or lost):
            return {name: each.overall(lost) for name, each in self._smoothers.items()}
        message = f"There is {seconds:.3g} s of signal, and one window needs {window_s:.3g} s."
        return dict.fromkeys(self._smoothers or [""], unknown("too_short", message))

    def _smoother(self) -> Smoother:
        return Smoother(self._hop / self._card.rate_hz, self.classes)

    def _votes(self, windows: Iterable[Window]) -> list[WindowEvent]:
        room = self.max_windows and self.max_windows - self.counts.total()
        events, wanted, names = [], islice(windows, room), [*self._inputs]
        while batch := list(islice(wanted, BATCH_WINDOWS // len(names) or 1)):
            parts = [part for window in batch for part in self._parts(window)]
            answers = iter(self._answers(parts))
            events += [self._vote(each, dict(zip(names, answers, strict=False))) for each in batch]
        return events

    def _answers(self, parts: list[Window]) -> list[Answer]:
        if self._refusal:
            return [(self._refusal, None)] * len(parts)
        return judge_each(parts, self._classifier)

    def _parts(self, window: Window) -> list[Window]:
        """What the network takes of it, for each input."""
        samples = window.samples if self._gains is None else window.samples * self._gains
        return [
            Window(window.start_s, window.end_s, samples[:, part], window.source_samples[:, part])
            for part in self._inputs.values()
        ]

    def _vote(self, window: Window, answers: dict[str, Answer]) -> WindowEvent:
        for name in answers:
            self._classified |= answers[name][1] is not None
            self.live[name] = self._smoothers[name].add(answers[name][0], window.start_s)
        concern = self.classes.concern
        channel = max(answers, key=lambda name: concern(answers[name][0].label))
        live = max(self.live.values(), key=lambda each: concern(each.label))
        vote, probabilities = answers[channel]
        self.counts[vote.label] += 1
        return WindowEvent(
            t=round(window.start_s, 6),
            label=vote.label,
            reason=vote.reason,
            message=vote.message,
            probabilities=probabilities,
            channel=channel or None,
            verdict=live.label,
            verdict_reason=live.reason,
        )


def run(
    items: Iterable[Frame | Gap],
    classifier: Classifier,
    *,
    source: str = "",
    channel: str | None = None,
    hop: int | None = None,
) -> Iterator[Event]:
    """The network's events on one input, ending with its summary. `source` names it there."""
    network, timeline = Network(classifier, hop), Timeline()
    axes: tuple[str, ...] = ()
    for item in items:
        if gap := item if isinstance(item, Gap) else timeline.unannounced_gap(item):
            yield from network.finish(forget=timeline.is_long(gap))
            yield from timeline.add_gap(gap)
            if gap.offline:
                yield StateEvent(t=round(timeline.end_s, 6), state=State.OFFLINE, cause=gap.cause)
        if isinstance(item, Frame):
            if not network.is_started:
                columns, axes = chosen_axes(channel, item)
                network.start(item, columns, axes)
            timeline.add_frame(item)
            yield from network.push(item)
    yield from network.finish(forget=False)
    votes = Votes(network.overall(timeline), leads=True, classes=network.classes)
    verdict = decide(Grounds(votes=votes, unexamined=axes[len(network.channels) :]))
    yield timeline.counted(
        Summary(
            source=source,
            verdict=verdict.label,
            reason=verdict.reason,
            message=verdict.message,
            findings=votes.findings(),
            windows=network.counts.total(),
            counts=dict(network.counts.most_common()),
            channels=network.channels,
        )
    )
