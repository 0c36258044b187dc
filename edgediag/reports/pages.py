"""The reports of `analyze` and `trend`."""

from collections.abc import Sequence
from datetime import datetime
from itertools import groupby
from pathlib import Path

from edgediag.inference.classifier import Classifier
from edgediag.pipeline import wording
from edgediag.pipeline.analysis import Analysis
from edgediag.pipeline.route import RoutePoint
from edgediag.pipeline.trend import Trend
from edgediag.reports.findings import analysis_conclusion, moment, trend_conclusion
from edgediag.reports.page import write_page
from edgediag.reports.signal_charts import axis_plots, course_chart
from edgediag.reports.trend_chart import trend_chart
from edgediag.sources.files.snapshots import time_in_name

_MOST_PERIODS = 50


def write_analysis_report(analysis: Analysis, path: Path) -> None:
    """The page for one recording. It names the file, but not the folders that it lies in."""
    write_page(
        path,
        "analysis.html",
        name=Path(analysis.summary.source).name,
        conclusion=analysis_conclusion(analysis),
        analysis=analysis,
        assumed=_assumed(analysis),
        measured=_when(Path(analysis.summary.source)),
        course=course_chart(analysis),
        plots=axis_plots(analysis, analysis.findings),
    )


def write_route_report(name: str, route: Sequence[RoutePoint], path: Path) -> None:
    """The page for many points. Only those that need attention are plotted."""
    points = [
        (
            each,
            each.trend and trend_conclusion(each.trend),
            trend_chart(each.trend) if each.trend and each.findings else None,
        )
        for each in route
    ]
    write_page(path, "route.html", name=name, points=points, moment=moment)


def write_trend_report(trend: Trend, path: Path) -> None:
    """The page for a folder."""
    latest, shown = trend.latest, trend.telling
    runs = groupby(trend.snapshots, lambda each: (each.status.state, each.status.cause))
    periods = [list(run) for _, run in runs]
    write_page(
        path,
        "trend.html",
        name=Path(trend.summary.source).resolve().name,
        conclusion=trend_conclusion(trend),
        trend=trend,
        moment=moment,
        overview=trend_chart(trend),
        periods=periods[-_MOST_PERIODS:],
        earlier_periods=max(len(periods) - _MOST_PERIODS, 0),
        running=next((each for each in reversed(trend.snapshots) if each.runs), None),
        assumed=_assumed(latest) if latest else [],
        shown_name=shown and Path(shown.summary.source).name,
        plots=axis_plots(shown, shown.findings) if shown else [],
    )


def _when(recording: Path) -> str:
    if time := time_in_name(recording):
        return f"{time:%Y-%m-%d %H:%M}, by its name"
    if not recording.is_file():
        return "Not known"
    return f"{datetime.fromtimestamp(recording.stat().st_mtime):%Y-%m-%d %H:%M}, when it was saved"


def _assumed(analysis: Analysis) -> list[tuple[str, str]]:
    settings, examination = analysis.settings, analysis.examination
    model = "None: this is the built-in diagnosis."
    if given := settings.model:
        name = Path(given.path if isinstance(given, Classifier) else given).name
        whose = "trained on this machine" if settings.own_model else "beside the built-in diagnosis"
        model = f"{name}, {whose}."
    rows = wording.assumptions(settings.machine, examination.rpm if examination else None)
    return [*rows, ("Model", model)]
