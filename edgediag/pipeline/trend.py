"""A folder of snapshots: each is analysed, and counts as one reading of the measuring point."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from msgspec import structs

from edgediag.diagnosis.findings import Finding
from edgediag.diagnosis.measurement import Figures, Measurement, leading
from edgediag.diagnosis.verdict import Grounds, decide
from edgediag.errors import DataError, EdgediagError
from edgediag.inference.voting import unknown
from edgediag.monitoring.baseline import FEWEST_READINGS
from edgediag.monitoring.memory import Memory
from edgediag.monitoring.reader import Reader
from edgediag.monitoring.rules import LEARNING_READINGS, Rules
from edgediag.monitoring.states import RUNNING_STATES, Status
from edgediag.pipeline.analysis import Analysis, analyze_frames
from edgediag.pipeline.events import StateEvent, Summary, state_event
from edgediag.pipeline.judge import Judge
from edgediag.pipeline.monitor import Monitor
from edgediag.pipeline.settings import Settings
from edgediag.signal.segments import MIN_SAMPLES
from edgediag.sources.files import file_frames
from edgediag.sources.files.snapshots import snapshots_in
from edgediag.spreading.capacity import Load
from edgediag.spreading.spread import OnProgress, spread

_LEARNED_SHARE = 1 / 4
_NEVER_RAN = Grounds(absence=unknown("stopped", "No snapshot shows the machine running."))


@dataclass(frozen=True, slots=True, kw_only=True)
class Entry:
    """One file, and the point's condition after it. It is small, since a trend may have many."""

    path: Path
    time: datetime | None
    status: Status
    standing: str | None
    figures: tuple[Figures, ...]
    findings: tuple[Finding, ...]
    repaired: bool = False
    """Whether it is the first after a repair."""

    @property
    def runs(self) -> bool:
        """Whether it says anything of the machine."""
        return self.status.state in RUNNING_STATES

    @property
    def leading(self) -> Figures | None:
        """The figures of the axis that matters most."""
        return leading(self.figures, self.findings)


@dataclass(frozen=True, eq=False, kw_only=True)
class Trend:
    """A whole folder, oldest first."""

    summary: Summary
    settings: Settings
    snapshots: tuple[Entry, ...]
    skipped: tuple[Path, ...]
    latest: Analysis | None
    """Of the last snapshot in which the machine ran."""
    telling: Analysis | None
    """Of the last that shows the leading finding by itself: spreading damage smears its lines."""


@dataclass(frozen=True, eq=False)
class Folder:
    """A point's snapshots, before they are read."""

    path: Path
    settings: Settings
    ordered: list[tuple[Path, datetime | None]]
    undated: list[Path]
    repairs: list[datetime]

    @classmethod
    def at(cls, path: Path, settings: Settings, repairs: Sequence[datetime]) -> "Folder":
        """With the `repairs`, and those in the machine's description."""
        settings = replace(settings, model=settings.classifier())
        ordered, undated = snapshots_in(path)
        every = sorted({*repairs, *settings.machine.repairs})
        if every and not ordered[0][1]:
            raise DataError(f"The names in {path} hold no dates, so a repair cannot be placed.")
        return cls(path, settings, ordered, undated, every)

    @property
    def files(self) -> list[tuple[Path, datetime | None]]:
        """Those without a date come first, since any that is a recording ends the trend."""
        return [*((path, None) for path in self.undated), *self.ordered]


def follow_trend(
    folder: Path,
    settings: Settings,
    *,
    rate: float | None = None,
    axes: int | None = None,
    repairs: Sequence[datetime] = (),
    on_state: Callable[[StateEvent], None] = lambda _: None,
    notify: Callable[[str], None] = lambda _: None,
    on_progress: OnProgress | None = None,
) -> Trend:
    """Read every snapshot. One that cannot be read is skipped, and it fails only if none can.

    At each of the `repairs`, and those in the machine's description, the alarms are reset.
    """
    listed = Folder.at(folder, settings, repairs)
    with analysed([listed], rate, axes, on_progress) as analyses:
        return trend_of(listed, analyses, on_state=on_state, notify=notify)


@contextmanager
def analysed(
    folders: Sequence[Folder], rate: float | None, axes: int | None, on_progress: OnProgress | None
) -> Iterator[Iterator[Analysis | EdgediagError]]:
    """Yield what each file of each folder shows by itself, or why it cannot be read."""
    jobs = [(path, each.settings) for each in folders for path, _ in each.files]

    def analyse(job: tuple[Path, Settings], _: object) -> dict[str, Any] | EdgediagError:
        path, settings = job
        try:
            frames = file_frames(path, rate, settings.channel, axes)
            analysis = analyze_frames(frames, Monitor(settings, learns=False), str(path))
        except EdgediagError as error:
            return error
        # A network's session cannot leave its process.
        return {name: value for name, value in vars(analysis).items() if name != "settings"}

    load = Load.of_files(path for path, _ in jobs)
    with spread(analyse, jobs, load, name=lambda job: str(job[0]), on_progress=on_progress) as done:
        yield (
            Analysis(settings=settings, **found) if isinstance(found, dict) else found
            for (_, settings), found in zip(jobs, done, strict=True)
        )


def trend_of(
    folder: Folder,
    analyses: Iterable[Analysis | EdgediagError],
    *,
    on_state: Callable[[StateEvent], None] = lambda _: None,
    notify: Callable[[str], None],
) -> Trend:
    """Judge the analysis of each of its files in turn."""
    settings, waiting = folder.settings, folder.repairs
    rules, memory = _rules(settings, len(folder.ordered)), Memory()
    reader, judge = Reader(settings.machine, rules, memory), Judge(settings.machine, rules, memory)
    entries: list[Entry] = []
    skipped: dict[Path, EdgediagError] = {}
    showing: dict[str, Analysis] = {}
    last = latest = None
    seconds, told, grounds = 0.0, 0, _NEVER_RAN
    for (path, taken), analysis in zip(folder.files, analyses, strict=True):
        if isinstance(analysis, EdgediagError):
            skipped[path] = analysis
        elif analysis.loudest is None:
            short = f"{path} is too short. Give {MIN_SAMPLES} samples or more in a row."
            skipped[path] = DataError(short)
        else:
            measurement = _with_sensor_faults(analysis.loudest, analysis)
            if path in folder.undated:
                raise DataError(
                    f"{path} has no time in its name as the others have, so its place among them "
                    "is not known. Rename it, or move it away."
                )
            # Without times, nothing can be said of how fast a fault grows.
            now = taken.timestamp() if taken else 0
            repaired = bool(taken and waiting and waiting[0] <= taken)
            if taken and repaired:
                waiting, showing = [each for each in waiting if each > taken], {}
                memory.reset()
                reader = Reader(settings.machine, rules, memory)
                judge = Judge(settings.machine, rules, memory)
            examination = analysis.examination
            last, reading = (
                analysis,
                reader.read(measurement, now, examination.rpm if examination else None),
            )
            snapshot = judge.judge(reading, examination, analysis.votes, now, analysis.findings)
            event = state_event(seconds, snapshot)
            entries.append(
                Entry(
                    path=path,
                    time=taken,
                    status=snapshot.status,
                    standing=event.standing,
                    figures=snapshot.figures,
                    findings=snapshot.findings,
                    repaired=repaired,
                )
            )
            if not reading.stopped:
                latest, grounds = (
                    analysis,
                    replace(snapshot.grounds, passed=analysis.grounds.passed),
                )
                showing |= {e.fault: analysis for e in analysis.findings[:1] if e.confirmed}
            on_state(structs.replace(event, path=str(path)))
            seconds += analysis.summary.seconds
        # A wrong option fails on every file, and is worth one message.
        if last:
            for name, why in list(skipped.items())[told:]:
                notify(f"Skipped {name.name}: {why}")
            told = len(skipped)
    if last is None:
        raise max(skipped.values(), key=lambda error: error.exit_status)
    verdict = decide(grounds)
    summary = Summary(
        source=str(folder.path),
        verdict=verdict.label,
        reason=verdict.reason,
        message=verdict.message,
        findings=grounds.findings,
        counts=dict(Counter(str(each.status.state) for each in entries))
        | ({"unreadable": len(skipped)} if skipped else {}),
        seconds=round(seconds, 6),
        rate_hz=last.summary.rate_hz,
        channels=last.channels,
        state=entries[-1].status.state,
        cause=entries[-1].status.cause,
    )
    return Trend(
        summary=summary,
        settings=settings,
        snapshots=tuple(entries),
        skipped=tuple(skipped),
        latest=latest,
        telling=showing.get(verdict.label, latest),
    )


def _rules(settings: Settings, count: int) -> Rules:
    """A short trend learns from its first few, or it would learn whatever it was to show."""
    readings = min(max(int(_LEARNED_SHARE * count), FEWEST_READINGS), LEARNING_READINGS)
    given = settings.learn and settings.learn <= count
    return replace(
        settings.rules(), snapshots=True, learning_readings=settings.learn if given else readings
    )


def _with_sensor_faults(loudest: Measurement, analysis: Analysis) -> Measurement:
    """The second that stands for a recording, with the sensor faults of the whole."""
    faults = analysis.grounds.sensor_faults
    axes = (
        replace(each, sensor_fault=faults.get(each.axis.name)) if each.levels_db else each
        for each in loudest.axes
    )
    return replace(loudest, axes=tuple(axes))
