"""The plot of a trend: its levels, over the states that they led to."""

import re
from collections.abc import Sequence
from itertools import pairwise, takewhile

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from edgediag.arrays import Float64Array
from edgediag.diagnosis.findings import soonest_s
from edgediag.durations import duration
from edgediag.pipeline.plots import level_series
from edgediag.pipeline.trend import Entry, Trend
from edgediag.pipeline.wording import STATE_WORDS
from edgediag.reports.charts import INK, SIGNAL, Chart, draw_chart, is_narrow, plain

_STATE_COLOURS = {
    "learning": "#d6e6f7",
    "ok": "#dcf0df",
    "warning": "#fde6a8",
    "alarm": "#f6b8b3",
    "stopped": "#d5d9df",
    "sensor_fault": "#e0cdf3",
}
_AXIS_LINES = ((SIGNAL, "-"), ("#c2410c", "--"), ("#0f766e", ":"), ("#7e22ce", "-."))
_MOST_MARKERS, _MOST_KEYS = 300, 8
_TICK_CHARACTERS = 14


def trend_chart(trend: Trend) -> Chart | None:
    """A panel for each level that was measured, or None if none was."""
    points = trend.snapshots
    series = level_series([point.figures for point in points])
    if not series:
        return None
    times = [point.time for point in points if point.time]
    days = np.asarray(dates.date2num(times), np.float64) if len(set(times)) > 1 else None
    places = np.arange(float(len(points))) if days is None else days

    channels = dict.fromkeys(axis.channel for point in points for axis in point.figures)
    styles = {name: _AXIS_LINES[at % len(_AXIS_LINES)] for at, name in enumerate(channels)}

    within_s = soonest_s(points[-1].findings)
    repairs = [place for place, each in zip(places, points, strict=True) if each.repaired]

    def draw(figure: Figure) -> None:
        panels = figure.subplots(len(series), sharex=True, squeeze=False)[:, 0]
        marker = "." if len(points) <= _MOST_MARKERS else ""
        for axes, each in zip(panels, series, strict=True):
            _shade_states(axes, places, points)
            for channel, values in each.by_axis.items():
                colour, dashes = styles.get(channel, _AXIS_LINES[0])
                levels = np.array(values, float)
                axes.plot(places, levels, color=colour, ls=dashes, marker=marker, ms=3, lw=1)
            for place in repairs:
                axes.axvline(place, color=INK, ls=":", lw=1.5)
            if within_s is not None:
                _mark_deadline(axes, places[-1] + within_s / 86_400)
            axes.set_title(plain(each.title, 40), loc="left", fontsize=9, pad=3)
            axes.grid(visible=False)
            low, high = axes.get_ylim()
            axes.set_ylim(min(low, 0), high + abs(high) / 20)
        ticks = 4 if is_narrow(figure) else 9
        if days is None:
            chosen = np.unique(np.linspace(0, len(points) - 1, ticks).round().astype(int))
            names = tick_names([points[index].path.stem for index in chosen])
            panels[-1].set_xticks(chosen, names, rotation=30, ha="right")
        else:
            locator = dates.AutoDateLocator(minticks=2, maxticks=ticks + 1)
            panels[-1].xaxis.set(
                major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator)
            )
        states = dict.fromkeys(point.status.state for point in points)
        keys: list[Patch | Line2D] = [
            Patch(color=_STATE_COLOURS[each], label=STATE_WORDS[each]) for each in states
        ]
        if 1 < len(styles) <= _MOST_KEYS:
            keys += [
                Line2D([], [], color=c, ls=d, label=plain(n, 12)) for n, (c, d) in styles.items()
            ]
        figure.legend(handles=keys, loc="outside upper center", ncols=min(ticks - 1, len(keys)))

    order = "in name order" if days is None else "at the time in its name"
    caption = (
        f"Each point is a snapshot, {order}, and the background is its state. The rise is that of "
        "the level furthest above the machine's own baseline: 6 dB is double. Kurtosis is about 3 "
        "without impacts."
    )
    caption += " A dotted line is a repair." * bool(repairs)
    if within_s is not None:
        caption += f" The red line is the time to act, {duration(within_s)} after the last."
    return draw_chart("Trend", caption, draw, 1 + 1.4 * len(series))


def tick_names(names: Sequence[str]) -> list[str]:
    """Short, and all different: without the words that they all start or end with."""
    words = [re.findall(r"\d+|[^\W\d_]+|.", name, re.DOTALL) for name in names]
    if len(names) > 1 and max(map(len, names)) > _TICK_CHARACTERS:
        for _ in ("start", "end"):
            alike = takewhile(lambda column: len(set(column)) == 1, zip(*words, strict=False))
            count = len(list(alike))
            words = [each[count:][::-1] for each in words]
    short = [plain("".join(each), _TICK_CHARACTERS) for each in words]
    if len(set(short)) == len(short):
        return short
    return [f"({number}) {each}" for number, each in enumerate(short, 1)]


def _mark_deadline(axes: Axes, place: float) -> None:
    start, end = axes.get_xlim()
    axes.axvline(place, color="#b3261e", lw=1.5)
    axes.set_xlim(start, max(end, place + (place - start) / 50))


def _shade_states(axes: Axes, places: Float64Array, points: tuple[Entry, ...]) -> None:
    """A state lasts from its snapshot until the next."""
    span = places[-1] - places[0]
    edges = np.append(places, places[-1] + max(span / len(places), span / 50) if span else 1)
    starts = [
        0,
        *(
            at
            for at in range(1, len(points))
            if points[at].status.state != points[at - 1].status.state
        ),
    ]
    runs = list(pairwise([*starts, len(points)]))
    axes.broken_barh(
        [(edges[start], edges[end] - edges[start]) for start, end in runs],
        (0, 1),
        transform=axes.get_xaxis_transform(),
        facecolors=[_STATE_COLOURS[points[start].status.state] for start, _ in runs],
    )
    axes.set_xlim(edges[0], edges[-1])
