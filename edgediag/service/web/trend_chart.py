"""A point's history as lines over a strip of its states."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from edgediag.diagnosis.alarm import SIGNIFICANT_DB
from edgediag.service.figures import TREND_ROW_S
from edgediag.service.records import PointView, TrendRow
from edgediag.service.web.plot import Scale, path, scale_for

MOST_ROWS = 300
# Thinning keeps any one row of each stretch, so neighbours can lie two stretches apart.
_GAP_STRETCHES = 2.5
_SHORTEST_S = 60


@dataclass(frozen=True)
class Curve:
    """One figure over time. `limits` are places with their names."""

    title: str
    scale: Scale
    line: str
    limits: dict[str, float]


@dataclass(frozen=True)
class Period:
    """An unbroken stretch in one state."""

    state: str
    left: float
    width: float


@dataclass(frozen=True)
class Trend:
    """From `start` to `end`. `jumps` are the places at which the clock was set back."""

    start: float
    end: float
    curves: list[Curve]
    periods: list[Period]
    jumps: list[float]


def trend_charts(stored: Sequence[TrendRow], point: PointView, now: float, span_s: float) -> Trend:
    """The last `span_s` up to the present reading, or as much of it as there is history for."""
    present = {name: getattr(point, name) for name in TrendRow.__struct_fields__ if name != "time"}
    rows = [*stored, TrendRow(time=now, **present)]
    times, jumps = _in_order(rows)
    timed = [(time, row) for time, row in zip(times, rows, strict=True) if time >= now - span_s]
    across = Scale(min(timed[0][0], now - _SHORTEST_S), now, span_s)
    stretch_s = TREND_ROW_S * math.ceil((now - across.low) / MOST_ROWS / TREND_ROW_S)

    runs: list[list[tuple[float, TrendRow]]] = []
    before = -math.inf
    for time, row in timed:
        if time - before > _GAP_STRETCHES * stretch_s or before in jumps:
            runs.append([])
        runs[-1].append((across.place(time), row))
        before = time

    limits = {"warning": SIGNIFICANT_DB, "alarm": 2 * SIGNIFICANT_DB}
    curves = [
        _curve(runs, "rise_db", "Rise over the baseline (dB)", limits),
        _curve(runs, "rms", f"RMS ({point.unit})" if point.unit else "RMS", {}),
        _curve(runs, "velocity_mm_s", "Velocity (mm/s)", {}),
        _curve(runs, "kurtosis", "Kurtosis", {}),
    ]
    if len({row.rpm for _, row in timed} - {None}) > 1:
        curves.append(_curve(runs, "rpm", "Speed (rpm)", {}))
    return Trend(
        across.low,
        now,
        [curve for curve in curves if curve],
        [period for run in runs for period in _periods(run)],
        [across.place(time) for time in jumps if time >= across.low],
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


def _curve(
    runs: list[list[tuple[float, TrendRow]]], field: str, title: str, limits: dict[str, float]
) -> Curve | None:
    def is_measured(placed: tuple[float, TrendRow]) -> bool:
        value = getattr(placed[1], field)
        return value is not None and math.isfinite(value)

    lines = [
        [(x, getattr(row, field)) for x, row in line]
        for run in runs
        for measured, line in groupby(run, is_measured)
        if measured
    ]
    if not lines:
        return None
    scale = scale_for([*(value for line in lines for _, value in line), *limits.values()])
    drawn = path([(x, scale.place(value)) for x, value in line] for line in lines)
    return Curve(title, scale, drawn, {name: scale.place(at) for name, at in limits.items()})


def _periods(run: list[tuple[float, TrendRow]]) -> list[Period]:
    """A row sums up the time before it. Even the shortest period stays wide enough to see."""
    periods, left = [], run[0][0]
    for state, placed in groupby(run, lambda each: each[1].state):
        right = max(x for x, _ in placed)
        width = round(max(right - left, 0.4), 2)
        periods.append(Period(state, round(max(right - width, 0), 2), width))
        left = right
    return periods
