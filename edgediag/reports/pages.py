"""The reports of `analyze` and `trend`."""

from collections.abc import Callable
from contextlib import suppress
from itertools import groupby
from pathlib import Path

from edgediag.diagnosis.zones import ZONE_MEANINGS
from edgediag.errors import EdgediagError
from edgediag.pipeline.analysis import Analysis
from edgediag.pipeline.history import Trend
from edgediag.reports.findings import analysis_finding, is_running, trend_finding
from edgediag.reports.page import write_page
from edgediag.reports.signal_charts import signal_charts
from edgediag.reports.trend_chart import trend_chart

_MOST_PERIODS = 50


def write_analysis_report(analysis: Analysis, path: Path) -> None:
    """The page for one recording. It names the file, but not the folders that it lies in."""
    write_page(
        path,
        "analysis.html",
        name=Path(analysis.source).name,
        finding=analysis_finding(analysis),
        analysis=analysis,
        charts=signal_charts(analysis),
        zone_meanings=ZONE_MEANINGS,
    )


def write_trend_report(trend: Trend, analyse: Callable[[Path], Analysis], path: Path) -> None:
    """The page for a folder. `analyse` looks closer at the snapshots that it shows."""
    running = [point for point in trend.points if is_running(point)]
    latest = shown = None
    # The trend is worth having even if a snapshot has been rotated away since it was read.
    with suppress(EdgediagError):
        if running:
            last = running[-1]
            latest = shown = analyse(last.path)
            # Spreading damage smears its lines, so the last snapshot may no longer show them.
            telling = [point for point in running if point.fault == last.cause]
            if telling and telling[-1] is not last:
                shown = analyse(telling[-1].path)
    periods = [list(run) for _, run in groupby(trend.points, lambda p: (p.state, p.cause))]
    write_page(
        path,
        "trend.html",
        name=Path(trend.source).resolve().name,
        finding=trend_finding(trend.points),
        trend=trend,
        overview=trend_chart(trend),
        periods=periods[-_MOST_PERIODS:],
        earlier_periods=max(len(periods) - _MOST_PERIODS, 0),
        latest=latest,
        latest_name=latest and Path(latest.source).name,
        shown=shown,
        shown_name=shown and Path(shown.source).name,
        charts=signal_charts(shown) if shown else [],
        zone_meanings=ZONE_MEANINGS,
    )
