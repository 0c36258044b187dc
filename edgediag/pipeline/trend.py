"""A folder of snapshots through the monitor, each as one reading."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import msgspec

from edgediag.diagnosis.lookout import MAX_BUFFER_S
from edgediag.diagnosis.monitor import Monitor
from edgediag.diagnosis.reading import MonitorSettings, Reading
from edgediag.diagnosis.signature import MIN_SAMPLES
from edgediag.diagnosis.verdict import Verdict
from edgediag.errors import DataError, EdgediagError
from edgediag.inference.card import UNKNOWN
from edgediag.inference.classifier import Classifier
from edgediag.pipeline.analysis import Analysis, analyze
from edgediag.pipeline.events import StateEvent, Summary
from edgediag.pipeline.history import Trend, TrendPoint
from edgediag.pipeline.loop import run
from edgediag.pipeline.readings import Cutter
from edgediag.pipeline.watch import check_model, state_event, under_alarm
from edgediag.signal.frames import Frame, Gap
from edgediag.sources.files import file_frames

_COMPANION_SUFFIXES = frozenset({".html", ".md", ".pdf", ".png", ".jpg", ".toml", ".tdms_index"})


def snapshots_in(folder: Path) -> list[Path]:
    """The folder's recordings by name, with numbers in order: `2.wav` comes before `10.wav`."""
    if not folder.is_dir():
        raise DataError(f"{folder} is not a folder. Name the folder that holds the snapshots.")
    paths = [path for path in folder.iterdir() if path.is_file() and not _is_companion(path)]
    if not paths:
        raise DataError(f"{folder} holds no recordings. Name the folder that holds the snapshots.")
    return sorted(paths, key=_natural_order)


def _is_companion(path: Path) -> bool:
    name = path.name.casefold()
    return (
        name.startswith((".", "readme", "manifest.")) or path.suffix.lower() in _COMPANION_SUFFIXES
    )


def _natural_order(path: Path) -> tuple[list[int | str], str]:
    parts = re.split(r"([0-9]+)", path.stem.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path.name


class Trender:
    """Follows one folder. `trend` is complete once `events` is exhausted."""

    def __init__(
        self,
        folder: Path,
        classifier: Classifier,
        settings: MonitorSettings,
        *,
        channel: str | None = None,
        rate_hz: float | None = None,
    ) -> None:
        check_model(classifier, settings)
        self._folder, self._classifier = folder, classifier
        self._channel, self._rate_hz = channel, rate_hz
        self._monitor = Monitor(settings, snapshots=True)
        self._points: list[TrendPoint] = []
        self._seconds = 0.0
        self._last: tuple[Reading, Summary] | None = None
        self._verdict = Verdict(UNKNOWN, "stopped", "No snapshot shows the machine running.")

    @property
    def trend(self) -> Trend:
        """The snapshots so far."""
        reading, summary = self._last or (None, None)
        return Trend(
            source=str(self._folder),
            channel=summary.channels[0] if summary else "",
            unit=self._monitor.settings.facts.unit or (reading.unit if reading else None),
            points=tuple(self._points),
        )

    def events(self, notify: Callable[[str], None]) -> Iterator[StateEvent | Summary]:
        """The state after each snapshot, then a summary. It fails only if none can be read."""
        untold: list[tuple[Path, EdgediagError]] = []
        for path in snapshots_in(self._folder):
            try:
                self._last = self._read(path)
            except EdgediagError as error:
                untold.append((path, error))
                self._points.append(
                    TrendPoint(path=path, state="unreadable", cause="", message=str(error))
                )
            else:
                yield self._take(path, *self._last)
            # A wrong option fails on every file, and is worth one message.
            while untold and self._last:
                skipped, why = untold.pop(0)
                notify(f"Skipped {skipped.name}: {why}")
        if self._last is None:
            raise max((error for _, error in untold), key=lambda error: error.exit_status)
        yield self._summary(self._last[1])

    def analyse(self, path: Path) -> Analysis:
        """One of the snapshots in full, at the speed that it showed."""
        settings = self._monitor.settings
        rpm = next(point.rpm for point in self._points if point.path == path)
        return analyze(
            path,
            self._classifier,
            replace(settings.facts, rpm=rpm),
            rate_hz=self._rate_hz,
            channel=self._channel,
            own_model=settings.own_model,
        )

    def _read(self, path: Path) -> tuple[Reading, Summary]:
        longest = max(self._runs(path), key=lambda each: len(each[0].samples), default=None)
        if longest is None:
            raise DataError(
                f"{path} is too short. A snapshot needs {MIN_SAMPLES} samples or more in a row."
            )
        reading, frames = longest
        *_, summary = run(frames, self._classifier, channel=self._channel)
        assert isinstance(summary, Summary)
        return replace(reading, alone=True), summary

    def _runs(self, path: Path) -> Iterator[tuple[Reading, list[Frame]]]:
        """Each unbroken run as a reading, up to the first that is as long as a reading can be."""
        cutter = Cutter(
            self._monitor.settings,
            self._channel,
            model_channels=self._classifier.card.channels,
            seconds=MAX_BUFFER_S,
        )
        frames: list[Frame] = []
        for item in chain(file_frames(path, self._rate_hz, self._channel), [Gap(None)]):
            if isinstance(item, Gap):
                if reading := cutter.finish():
                    yield reading, frames
                frames = []
                continue
            for part in cutter.split(item):
                frames.append(part)
                if reading := cutter.add(part):
                    yield reading, frames
                    return

    def _take(self, path: Path, reading: Reading, summary: Summary) -> StateEvent:
        monitor, earlier = self._monitor, self._monitor.evidence
        network = Verdict(summary.verdict, summary.reason, summary.message)
        status = monitor.take(reading, network)
        if status.state not in ("stopped", "sensor_fault"):
            self._verdict = monitor.verdict(network)
        figures, levels = monitor.figures, monitor.figures.levels
        evidence = None if monitor.evidence is earlier else monitor.evidence
        self._points.append(
            TrendPoint(
                path=path,
                state=status.state,
                cause=status.cause,
                message=status.message,
                rms=levels.rms if levels else None,
                crest_factor=levels.crest_factor if levels else None,
                kurtosis=levels.kurtosis if levels else None,
                velocity_mm_s=figures.velocity.mm_s,
                rise_db=figures.rise_db,
                rpm=figures.rpm,
                fault=evidence.fault if evidence and evidence.strong else None,
            )
        )
        event = state_event(self._seconds, status, monitor)
        self._seconds += reading.end_s
        return msgspec.structs.replace(event, path=str(path))

    def _summary(self, last: Summary) -> Summary:
        status = self._monitor.status
        verdict = under_alarm(self._verdict, self._monitor)
        return Summary(
            source=str(self._folder),
            verdict=verdict.label,
            reason=verdict.reason,
            message=verdict.message,
            counts=dict(Counter(point.state for point in self._points)),
            seconds=round(self._seconds, 6),
            rate_hz=last.rate_hz,
            channels=last.channels,
            state=status.state,
            cause=status.cause,
        )
