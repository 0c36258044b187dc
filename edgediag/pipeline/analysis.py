"""One recording through a monitor, with what is needed to explain the verdict."""

import math
import os
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from statistics import median_low
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from edgediag.diagnosis.examination import Examination
from edgediag.diagnosis.findings import Finding
from edgediag.diagnosis.levels import OVERALL
from edgediag.diagnosis.measurement import Figures, Measurement, leading
from edgediag.diagnosis.verdict import Grounds, Votes
from edgediag.errors import DataError, EdgediagError
from edgediag.machine.description import Machine, MachineGiven
from edgediag.monitoring.sensing import conflict
from edgediag.pipeline.events import Summary
from edgediag.pipeline.monitor import Events, Monitor
from edgediag.pipeline.settings import Settings
from edgediag.pipeline.snapshot import Snapshot
from edgediag.signal.frames import Frame, Gap, frame_of
from edgediag.signal.quality import SensorFault
from edgediag.signal.segments import Segment
from edgediag.sources.files import Recording, file_frames

Signal = str | os.PathLike[str] | Recording | ArrayLike
_COURSE_POINTS = 200


@dataclass(frozen=True, eq=False, kw_only=True)
class Analysis:
    """Everything that was found out about a recording."""

    summary: Summary
    settings: Settings
    figures: tuple[Figures, ...]
    """One for each axis, over the whole recording."""
    reasons: tuple[str, ...]
    """Sentences for people: the verdict's message, then what stands behind it."""
    grounds: Grounds
    examination: Examination | None
    """The one that shows the verdict best."""
    excerpt: tuple[Segment, ...]
    """The unbroken signal that led up to it."""
    loudest: Measurement | None
    """The second that stands for the recording in a trend."""
    course: tuple[tuple[float, tuple[Figures, ...]], ...] = ()
    """The figures over its seconds, thinned to the loudest of each stretch."""

    @property
    def verdict(self) -> str:
        """`healthy`, the most serious fault, or `unknown`."""
        return self.summary.verdict

    @property
    def reason(self) -> str | None:
        """Why the verdict is `unknown`, as a code."""
        return self.summary.reason

    @property
    def findings(self) -> tuple[Finding, ...]:
        """The most serious first."""
        return self.summary.findings

    @property
    def votes(self) -> Votes | None:
        """What the user's network says by itself."""
        return self.grounds.votes

    @property
    def channels(self) -> tuple[str, ...]:
        """The axes that were examined."""
        return self.summary.channels

    @property
    def leading(self) -> Figures | None:
        """The figures of the axis that matters most."""
        return leading(self.figures, self.findings)


def analyze(
    signal: Signal,
    machine: Machine | MachineGiven | Settings | None = None,
    *,
    rate: float | None = None,
    axes: int | None = None,
    **settings: Any,
) -> Analysis:
    """Diagnose a file, a `Recording`, or `[n]` or `[n, channels]` samples at `rate` Hz.

    The keywords are the options of the command, such as `rpm`, `bearing`, `unit` and `channel`.
    """
    given = machine if isinstance(machine, Settings) else Settings.of(machine, **settings)
    if isinstance(signal, str | os.PathLike) and (carried := _carried_machine(Path(signal))):
        given = replace(given, machine=carried.overlaid(given.machine))
    monitor, source = Monitor(given, learns=False), "samples"
    items: Iterable[Frame | Gap]
    if isinstance(signal, str | os.PathLike):
        source, items = str(signal), file_frames(signal, rate, monitor.settings.channel, axes)
    else:
        items = signal.frames(rate) if isinstance(signal, Recording) else [frame_of(signal, rate)]
    return analyze_frames(items, monitor, source)


def _carried_machine(path: Path) -> Machine | None:
    """The one that a waveform of the service describes."""
    if path.suffix.lower() != ".wav" or not path.is_file():
        return None
    from edgediag.sources.files.wav import description_of

    try:
        told = dict(description_of(path).machine)
        whole = Machine.of_document(told.pop("description", {}), told.pop("name", ""))
        return Machine.given(whole, **told) if told or whole.document else None
    except (EdgediagError, TypeError, AttributeError):  # Its reader says what is wrong with a file.
        return None


def analyze_frames(items: Iterable[Frame | Gap], monitor: Monitor, source: str) -> Analysis:
    """What a new monitor that does not learn makes of a source's frames and gaps."""
    highlights = _Highlights()
    for item in items:
        # A second at a time, since each snapshot holds on to its waveform.
        for piece in [item] if isinstance(item, Gap) else item.pieces(round(item.rate_hz)):
            highlights.add(monitor.push(piece))
    highlights.add(monitor.finish())
    last, summary, (grounds, figures) = monitor.snapshot, monitor.summary(source), monitor.whole()
    if summary.rate_hz is None:
        raise DataError(f"{source} holds no samples. Record or copy it again.")
    examination, excerpt = highlights.telling(last, summary.findings)
    notes = [*(conflict(a) for e in last.waveform[-1:] for a in e.axes), *last.troubles.values()]
    if examination and examination.symptoms and not any(each.zone for each in figures):
        notes.append("Without a velocity zone, one recording cannot show a fault of the rotor.")
    reasons = [
        summary.message,
        *(sentence for finding in summary.findings for sentence in finding.evidence),
        *(
            e
            for e in (examination.notes if examination else ())
            if e not in (summary.message or "")
        ),
        *notes,
    ]
    return Analysis(
        summary=summary,
        settings=monitor.settings,
        figures=figures,
        reasons=tuple(dict.fromkeys(filter(None, reasons))),
        grounds=grounds,
        examination=examination,
        excerpt=excerpt,
        loudest=highlights.loudest,
        course=tuple(highlights.course),
    )


class _Highlights:
    """The moments of a recording that show it best, kept in constant memory."""

    def __init__(self) -> None:
        self._recent: deque[Measurement] = deque(maxlen=3)
        self._loudness = (-1, -1, -math.inf)
        self._clearest: dict[str, tuple[float, Examination, tuple[Segment, ...]]] = {}
        self._latest: tuple[Examination | None, tuple[Segment, ...]] = None, ()
        self.loudest: Measurement | None = None
        self.course: list[tuple[float, tuple[Figures, ...]]] = []

    def add(self, events: Events) -> None:
        for snapshot in events:
            if isinstance(snapshot, Snapshot) and snapshot.reading:
                self._add_measurement(snapshot.reading.measurement)
                self._add_examination(snapshot)
                self._add_figures(snapshot.reading.measurement.start_s, snapshot.figures)

    def telling(
        self, last: Snapshot, findings: tuple[Finding, ...]
    ) -> tuple[Examination | None, tuple[Segment, ...]]:
        """The last examination, unless only an earlier one shows the leading finding."""
        self._add_examination(last)
        examination, excerpt = self._latest
        fault = findings[0].fault if findings else ""
        shown = examination and any(each.fault == fault for each in examination.findings)
        if fault in self._clearest and not shown:
            return self._clearest[fault][1:]
        return examination, excerpt or _unbroken(last.waveform)

    def _add_examination(self, snapshot: Snapshot) -> None:
        if (examination := snapshot.examination) is self._latest[0] or not examination:
            return
        self._latest = examination, _unbroken(snapshot.waveform)
        for finding in examination.findings:
            clarity = (finding.probability or 0) + examination.seconds / 100
            if clarity >= self._clearest.get(finding.fault, (0,))[0]:
                self._clearest[finding.fault] = clarity, examination, self._latest[1]

    def _add_figures(self, start_s: float, figures: tuple[Figures, ...]) -> None:
        self.course.append((start_s, figures))
        if len(self.course) > 2 * _COURSE_POINTS:
            stretch_s = start_s / _COURSE_POINTS
            stretches = groupby(self.course, lambda each: each[0] // stretch_s)
            self.course = [
                max(run, key=lambda each: max(axis.rms or 0 for axis in each[1]))
                for _, run in stretches
            ]

    def _add_measurement(self, measurement: Measurement) -> None:
        if self.loudest and measurement.seconds < self.loudest.seconds / 2:
            return
        # The middle of three, so that a knock does not stand for the whole recording.
        self._recent.append(measurement)
        middle = median_low(map(_loudness, self._recent))
        loudness = (len(self._recent), *middle)
        if loudness > self._loudness:
            self._loudness = loudness
            self.loudest = next(each for each in self._recent if _loudness(each) == middle)


def _loudness(measurement: Measurement) -> tuple[int, float]:
    """Sorts by the axes that could be measured, and then by their levels, overall and by octave."""
    settled = (each for each in measurement.axes if each.sensor_fault is not SensorFault.SETTLING)
    levels = [each.levels_db for each in settled if each.levels_db]
    return len(levels), sum(each[OVERALL] + float(np.mean(list(each.values()))) for each in levels)


def _unbroken(segments: Iterable[Segment]) -> tuple[Segment, ...]:
    """The longest run."""
    runs: list[list[Segment]] = [[]]
    for segment in segments:
        runs += [] if segment.joined else [[]]
        runs[-1].append(segment)
    return tuple(max(reversed(runs), key=lambda run: sum(each.seconds for each in run)))
