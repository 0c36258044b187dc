"""A route: folders of measuring points, each followed as a trend, and ranked."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any

from edgediag.diagnosis.findings import Finding, severity_rank, soonest_s
from edgediag.errors import DataError, EdgediagError, WorkerError
from edgediag.pipeline.settings import Settings
from edgediag.pipeline.trend import Folder, Trend, analysed, trend_of
from edgediag.pipeline.wording import STATE_WORDS
from edgediag.sources.files import RECORDING_SUFFIXES
from edgediag.sources.files.snapshots import natural_order, recordings_in
from edgediag.spreading.spread import OnProgress

_DEEPEST = 6
UNREADABLE = "unreadable"


@dataclass(frozen=True)
class RoutePoint:
    """`name` is its folder within the route. Without a `trend`, `error` says why."""

    name: str
    trend: Trend | None
    error: EdgediagError | None = None

    @property
    def state(self) -> str:
        """A warning or alarm counts for more than a stop."""
        last = self.trend.snapshots[-1] if self.trend else None
        return (last.standing or last.status.state) if last else UNREADABLE

    @property
    def findings(self) -> tuple[Finding, ...]:
        """The most serious first."""
        return self.trend.summary.findings if self.trend else ()

    @property
    def act_within_s(self) -> float | None:
        """The soonest of its findings'."""
        return soonest_s(self.findings)

    @property
    def rise_db(self) -> float | None:
        """The largest of any axis, when it last ran."""
        running = [each for each in self.trend.snapshots if each.runs] if self.trend else []
        rises = (axis.rise_db for each in running[-1:] for axis in each.figures)
        return max((each for each in rises if each is not None), default=None)

    def urgency(self) -> tuple[float, ...]:
        """Sorts by state, by the time to act, by severity and then by the rise."""
        state = list(STATE_WORDS).index(self.state if self.trend else "offline")
        worst = max((e.confirmed + severity_rank(e.severity) for e in self.findings), default=-1)
        within_s = math.inf if self.act_within_s is None else self.act_within_s
        return state, within_s, -worst, -(self.rise_db or 0)


def points_in(folder: Path) -> list[Path]:
    """The folders with snapshots below one that has none of its own. Otherwise none."""

    def below(parent: Path, depth: int) -> Iterator[Path]:
        folders = (each for each in parent.iterdir() if each.is_dir() and each.name[0] != ".")
        for each in sorted(folders, key=natural_order):
            yield from [each] if recordings_in(each) else []
            yield from below(each, depth + 1) if depth < _DEEPEST else ()

    if not folder.is_dir():
        return []
    own = [each for each in recordings_in(folder) if each.suffix.lower() in RECORDING_SUFFIXES]
    points = list(below(folder, 1))
    # A list of the machines or some notes may lie beside them.
    return points if len(own) < min(len(points), 3) or not recordings_in(folder) else []


def follow_route(
    folder: Path,
    points: Sequence[Path],
    options: Mapping[str, Any],
    *,
    rate: float | None = None,
    axes: int | None = None,
    repairs: Sequence[datetime] = (),
    notify: Callable[[str], None] = lambda _: None,
    on_progress: OnProgress | None = None,
) -> list[RoutePoint]:
    """The worst first. `options` are keywords of `Settings.of`, and go before each description."""
    names = {point: point.relative_to(folder).as_posix() for point in points}
    listed, followed = [], {}
    for point, name in names.items():
        try:
            settings = Settings.of(**_described(options, point, folder))
            listed.append(Folder.at(point, settings, repairs))
        except EdgediagError as error:
            followed[point] = RoutePoint(name, None, error)
    with analysed(listed, rate, axes, on_progress) as analyses:
        for each in listed:
            name, own = names[each.path], islice(analyses, len(each.files))
            try:
                followed[each.path] = RoutePoint(name, trend_of(each, own, notify=notify))
            except WorkerError:
                raise
            except EdgediagError as error:
                followed[each.path] = RoutePoint(name, None, error)
                deque(own, maxlen=0)  # What is left of its files is not the next point's.
    return sorted((followed[point] for point in points), key=RoutePoint.urgency)


def _described(options: Mapping[str, Any], point: Path, route: Path) -> dict[str, Any]:
    """With the description in its folder or named for it, or else that of a folder above."""
    given = options.get("machine")
    if str(given).casefold().endswith(".toml"):
        return dict(options)
    for folder in (point, *point.parents[: len(point.relative_to(route).parts)]):
        inside = [
            e for e in folder.iterdir() if e.suffix.lower() == ".toml" and not _names_a_folder(e)
        ]
        beside = [folder.with_name(f"{folder.name}.toml")] if folder != route else []
        found = inside or [each for each in beside if each.is_file()]
        if len(found) > 1:
            raise DataError(f"{folder} holds several descriptions. Keep the one of this machine.")
        if found:
            return {**options, "machine": found[0], "zones": given}
    return dict(options)


def _names_a_folder(description: Path) -> bool:
    return description.with_suffix("").is_dir()
