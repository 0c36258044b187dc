"""A point's trend and spectra. Places are in percent of the plot, to fit any screen."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

import numpy as np

from edgediag.diagnosis.findings import Finding, soonest_s
from edgediag.diagnosis.levels import decibels
from edgediag.monitoring.states import RUNNING_STATES, State
from edgediag.pipeline.plots import Mark, Series, Spectrum, level_series, spectra_of
from edgediag.pipeline.wording import growth, is_like
from edgediag.service.records import Event, LastRun, PointView, TrendRow
from edgediag.service.trend import TREND_ROW_S

_ROUND_STEPS = (1, 2, 5, 10, 20)
MOST_ROWS = 300
# Thinning keeps any one row of each stretch, so neighbours can lie two stretches apart.
_GAP_STRETCHES = 2.5
_SHORTEST_S = 60
_NARROWEST = 0.8
_SPECTRUM_VALUES = 400
# How much of the plot a label takes on a phone.
_LETTER_ROOM, _MULTIPLE_ROOM, _WORD_ROOM = 5, 9, 16
_Span = tuple[float, float]


@dataclass(frozen=True)
class Scale:
    """An axis with round ticks."""

    low: float
    high: float
    step: float

    def place(self, value: float) -> float:
        """From 0 at `low` to 100 at `high`."""
        return round(100 * (value - self.low) / (self.high - self.low), 2)

    def ticks(self) -> list[tuple[float, str]]:
        """Places and their labels."""
        # The margin keeps a tick that rounding has put just outside.
        first = math.ceil(self.low / self.step - 1e-6)
        last = math.floor(self.high / self.step + 1e-6)
        values = [index * self.step for index in range(first, last + 1)]
        return [(self.place(value), f"{value:g}") for value in values]


def round_step(extent: float, most_steps: int) -> float:
    """The smallest of 1, 2, 5, 10, 20... that covers `extent` in so many steps."""
    decade = 10.0 ** math.floor(math.log10(extent / most_steps))
    return next(each * decade for each in _ROUND_STEPS if each * decade * most_steps >= extent)


def scale_for(values: Sequence[float]) -> Scale:
    """It includes zero, so that the scatter of a steady machine does not look like a change."""
    low, high = min(0, *values), max(0, *values)
    if high - low < 1e-30:
        high = 1
    step = round_step(high - low, 4)
    return Scale(math.floor(low / step) * step, math.ceil(high / step) * step, step)


def path(runs: Iterable[Sequence[tuple[float, float]]]) -> str:
    """SVG path data with a line for each run of places. A lone place becomes a dot."""
    lines = (" ".join(f"{x:g},{100 - y:.4g}" for x, y in run) for run in runs if run)
    return "".join(f"M{line}h0" for line in lines)


@dataclass(frozen=True)
class Curve:
    """One figure over time, with a line for each axis's number. `limits` are named places."""

    title: str
    scale: Scale
    lines: dict[int, str]
    limits: dict[str, float]


@dataclass(frozen=True)
class Period:
    """An unbroken stretch in one state. Any time that was not watched is `offline`."""

    state: str
    left: float
    width: float


@dataclass(frozen=True)
class Cut:
    """What makes the readings after it unlike those before: a `reset`, a `unit` or the `clock`."""

    kind: str
    place: float
    labelled: bool


@dataclass(frozen=True)
class Trend:
    """From `start` to `end`."""

    start: float
    end: float
    act_by: float
    deadline: float | None
    """Its place, or the edge if it lies beyond. None without a time to act."""
    axes: list[str]
    curves: list[Curve]
    periods: list[Period]
    """The widest first, so that none hides a narrow one."""
    cuts: list[Cut]
    growth: str


def trend_charts(
    stored: Sequence[TrendRow],
    events: Sequence[Event],
    point: PointView,
    now: float,
    span_s: float,
    starts: Sequence[float] = (),
) -> Trend:
    """The last `span_s` up to the present reading, or as much of it as there is history for.

    `events` are the point's own, newest first, and `starts` are the times of the service's.
    """
    rows = [*stored, TrendRow(time=now, state=point.state, leading=point.leading, axes=point.axes)]
    times, jumps = _in_order(rows)
    timed = [(time, row) for time, row in zip(times, rows, strict=True) if time >= now - span_s]
    across = Scale(min(timed[0][0], now - _SHORTEST_S), now, span_s)
    events = _on_this_clock(events, now)
    down = _before_starts([time for time, _ in timed], starts)
    breaks = _merged([*_unwatched(timed, across), *_outages(events, now), *down])
    within_s = soonest_s(point.findings)
    act_by = now + (within_s or 0)
    # The future may take a quarter as much room as the past.
    across = replace(across, high=min(act_by, now + (now - across.low) / 4))
    cuts = [
        *((time, "clock") for time in jumps),
        *((each.time, "reset") for each in events if each.kind == "reset"),
        *((time, "unit") for time in _unit_changes(timed)),
    ]
    cuts = sorted(each for each in cuts if each[0] >= across.low)

    # A moment without figures breaks every line.
    moments, spans = [(timed[0][0], timed[0][1].axes)], []
    for (before, earlier), (time, row) in pairwise(timed):
        within = _clipped(breaks, before, time)
        # A row sums up the time before it, as far back as the last break.
        edges = [before, *(edge for each in within for edge in each), time]
        if any(before <= at < time for at, _ in cuts):
            moments.append((time, ()))
        else:
            for start, end in within:
                moments += [(start, moments[-1][1]), (end, ()), (end, row.axes)]
        moments.append((time, row.axes))
        states = [*[earlier.state, State.OFFLINE] * len(within), row.state]
        spans += [(state, *span) for state, span in zip(states, pairwise(edges), strict=True)]

    places = [across.place(time) for time, _ in moments]
    limits = dict(zip(("warning", "alarm"), point.rise_limits_db, strict=True))
    series = level_series([axes for _, axes in moments])
    names = list(dict.fromkeys(axis.channel for _, axes in moments for axis in axes))
    cut_places = [across.place(time) for time, _ in cuts]
    since = max((time for time, _ in cuts), default=-math.inf)
    return Trend(
        start=across.low,
        end=across.high,
        act_by=act_by,
        deadline=None if within_s is None else min(across.place(act_by), 100),
        axes=names,
        curves=[_curve(e, places, names, limits if e.field == "rise_db" else {}) for e in series],
        periods=_periods(spans or [(point.state, now, now)], across),
        cuts=[
            Cut(kind, place, labelled=after - place >= _WORD_ROOM)
            for (_, kind), (place, after) in zip(cuts, pairwise([*cut_places, 200]), strict=True)
        ],
        growth=_growth([each for each in timed[:-1] if each[0] > since + TREND_ROW_S]),
    )


def _in_order(rows: Sequence[TrendRow]) -> tuple[list[float], set[float]]:
    """Times that never fall, and those after which the clock was set back.

    The present clock is believed, and what came before a jump is moved back to make room.
    """
    times, jumps, shift = [rows[-1].time], set(), 0.0
    for row in reversed(rows[:-1]):
        overlap = row.time - shift - times[-1]
        # The history may be a moment newer than the overview that gave the present.
        if overlap > TREND_ROW_S / 4:
            shift += overlap + TREND_ROW_S
            jumps.add(row.time - shift)
        times.append(min(row.time - shift, times[-1]))
    return times[::-1], jumps


def _on_this_clock(events: Sequence[Event], now: float) -> list[Event]:
    """Oldest first, from when the clock was last set back."""
    kept: list[Event] = []
    for event in events:
        if event.time > (kept[-1].time if kept else now) + TREND_ROW_S / 4:
            break
        kept.append(event)
    return kept[::-1]


def _unwatched(timed: Sequence[tuple[float, TrendRow]], across: Scale) -> Iterator[_Span]:
    """The breaks that the rows know of, and one since the last row if the service was down."""
    for time, row in timed:
        if row.unwatched:
            yield row.unwatched[0] + (time - row.time), row.unwatched[1] + (time - row.time)
    stretch_s = TREND_ROW_S * math.ceil((across.high - across.low) / MOST_ROWS / TREND_ROW_S)
    if len(timed) > 1 and across.high - timed[-2][0] > _GAP_STRETCHES * stretch_s:
        yield timed[-2][0], across.high


def _before_starts(times: Sequence[float], starts: Sequence[float]) -> Iterator[_Span]:
    """The service writes a row as it stops, so it was down from that until it started again."""
    for start in starts:
        if 0 < (after := bisect_right(times, start)) < len(times):
            yield times[after - 1], start


def _outages(events: Sequence[Event], now: float) -> Iterator[_Span]:
    """A row has the worst state of its minute, so only the events show a short one."""
    changes = [each for each in events if each.kind in ("state", "resumed")]
    ends = [*(each.time for each in changes[1:]), now]
    for event, end in zip(changes, ends, strict=False):
        if event.state == State.OFFLINE:
            yield event.time, end


def _merged(spans: Iterable[_Span]) -> list[_Span]:
    merged: list[_Span] = []
    for start, end in sorted(each for each in spans if each[0] < each[1]):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(merged[-1][1], end)
        else:
            merged.append((start, end))
    return merged


def _clipped(spans: Sequence[_Span], start: float, end: float) -> list[_Span]:
    """The parts of merged spans that lie between two times."""
    first = bisect_right(spans, start, key=lambda each: each[1])
    last = bisect_right(spans, end, key=lambda each: each[0])
    return [(max(low, start), min(high, end)) for low, high in spans[first:last] if low < end]


def _unit_changes(timed: Sequence[tuple[float, TrendRow]]) -> Iterator[float]:
    """The last time in each old unit."""
    last: dict[str, tuple[float, str | None]] = {}
    for time, row in timed:
        changed = [
            last[axis.channel][0]
            for axis in row.axes
            if axis.channel in last and last[axis.channel][1] != axis.unit
        ]
        yield from changed[:1]
        last |= {axis.channel: (time, axis.unit) for axis in row.axes}


def _curve(
    series: Series, places: Sequence[float], names: list[str], limits: dict[str, float]
) -> Curve:
    values = [each for own in series.by_axis.values() for each in own if each is not None]
    scale = scale_for([*values, *limits.values()])

    def line(own: Sequence[float | None]) -> str:
        runs = groupby(zip(places, own, strict=True), lambda each: each[1] is None)
        return path([(x, scale.place(y)) for x, y in run if y is not None] for _, run in runs)

    lines = {
        names.index(name) if name in names else 0: line(own) for name, own in series.by_axis.items()
    }
    return Curve(series.title, scale, lines, {name: scale.place(at) for name, at in limits.items()})


def _periods(spans: Sequence[tuple[str, float, float]], across: Scale) -> list[Period]:
    """Even the shortest stays wide enough to see."""
    lasting = [each for each in spans[:-1] if each[1] < each[2]] + [spans[-1]]
    periods = []
    for state, run in groupby(lasting, lambda each: each[0]):
        edges = [across.place(edge) for _, *span in run for edge in span]
        width = round(max(edges[-1] - edges[0], _NARROWEST), 2)
        periods.append(Period(state, round(max(edges[-1] - width, 0), 2), width))
    return sorted(periods, key=lambda each: -each.width)


def _growth(timed: Sequence[tuple[float, TrendRow]]) -> str:
    """Of the axis that led last, while the machine ran."""
    running = [(time, row) for time, row in timed if row.state in RUNNING_STATES]
    return growth(
        [
            (time, decibels(axis.rms**2))
            for time, row in running
            for axis in row.axes
            if is_like(axis, running[-1][1].leading) and axis.rms and math.isfinite(axis.rms)
        ]
    )


@dataclass(frozen=True)
class MarkLine:
    """A mark or one of its multiples. A label that has no room beside another goes a row up."""

    place: float
    label: str
    row: int
    named: bool


@dataclass(frozen=True)
class SpectrumChart:
    """A spectrum, placed."""

    spectrum: Spectrum
    across: Scale
    scale: Scale
    line: str
    marks: list[Mark]
    mark_lines: list[MarkLine]


def spectrum_charts(
    run: LastRun | None, channel: str, findings: Sequence[Finding]
) -> list[SpectrumChart]:
    """Of one axis, from when the machine was last seen to run."""
    axes = [each for each in run.axes if each.channel == channel] if run else []
    return (
        list(map(_placed, spectra_of(run.examination, axes[0], findings))) if run and axes else []
    )


def _placed(spectrum: Spectrum) -> SpectrumChart:
    values, unit_hz = spectrum.values, spectrum.order_hz or 1
    across = Scale(0, spectrum.top_hz / unit_hz, round_step(spectrum.top_hz / unit_hz, 8))
    scale = scale_for([float(values.max()), spectrum.least_top])
    # Each group of bins is drawn as its tallest, so that a peak keeps its place and its height.
    size = math.ceil(len(values) / _SPECTRUM_VALUES)
    groups = np.pad(values, (0, -len(values) % size)).reshape(-1, size)
    tallest = groups.argmax(axis=1) + size * np.arange(len(groups))
    xs, ys = (tallest * spectrum.step_hz / unit_hz).tolist(), values[tallest].tolist()
    line = path([list(zip(map(across.place, xs), map(scale.place, ys), strict=True))])
    marks = [each for each in spectrum.marks if each.hz <= spectrum.top_hz]
    return SpectrumChart(spectrum, across, scale, line, marks, _mark_lines(marks, spectrum.top_hz))


def _mark_lines(marks: Sequence[Mark], top_hz: float) -> list[MarkLine]:
    """The letters come first. A multiple is labelled only where that leaves room."""
    lines: list[MarkLine] = []

    def is_free(place: float, row: int, room: float) -> bool:
        return all(abs(e.place - place) >= room for e in lines if e.label and e.row == row)

    for mark in sorted(marks, key=lambda each: each.finding is None):
        place = round(100 * mark.hz / top_hz, 2)
        row = next((each for each in (0, 1) if is_free(place, each, _LETTER_ROOM)), None)
        lines.append(MarkLine(place, mark.letter * (row is not None), row or 0, bool(mark.finding)))
    for mark in marks:
        for multiple, hz in enumerate(mark.multiples_hz(top_hz)[1:], 2):
            place = round(100 * hz / top_hz, 2)
            label = f"\N{MULTIPLICATION SIGN}{multiple}" * is_free(place, 0, _MULTIPLE_ROOM)
            lines.append(MarkLine(place, label, 0, named=True))
        for hz in mark.sidebands_hz(top_hz):
            lines.append(MarkLine(round(100 * hz / top_hz, 2), "", 0, named=False))
    return lines
