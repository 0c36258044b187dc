"""Telling times and counters from signal, and what they say of the signal beside them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from edgediag.arrays import Float64Array
from edgediag.errors import DataError
from edgediag.signal.frames import Gap
from edgediag.sources.files.headings import SECONDS
from edgediag.sources.files.stated_rates import RATE_TOLERANCE
from edgediag.sources.files.timeline import PROBE_ROWS, Timeline
from edgediag.sources.files.traces import Timing, Trace

_TIME = re.compile(r"(?i)(.*[_ ])?(t|ts|tt|tout|tvec|zeit|secs?|seconds|time.*)([_ ].*|\d+)?")
_COUNTER = re.compile(r"(?i)(.*[_ ])?(n|i|idx|index|count(er)?|seq|sample.*)|.*_0|ch0")
# Vibration falls as often as it rises. A counter falls only where it wraps.
_MOST_FALLS, _FEWEST_RISES = 0.07, 0.5
# Such steps can only be seconds: in milliseconds they would mean a megahertz or more.
_SHORTEST_STEP_S, _LONGEST_STEP_S = 1e-6, 1.001e-3
_CHANGING = "its times show a rate that changes along the way"


def signals_of(traces: Sequence[Trace]) -> list[Trace]:
    """The traces that are signal, each timed by the nearest clock of its own length."""
    axes = [each for each in traces if is_axis(each)]
    clocks = [each for each in axes if _is_time(each) or _counts_samples(each)]
    timing_of = cache(_timing_of)
    signals = []
    for trace in traces:
        if trace in axes:
            continue
        if fitting := [each for each in clocks if each.length == trace.length]:
            clock = max(fitting, key=lambda each: (_is_time(each), _nearness(each, trace)))
            trace = replace(trace, timing=_joined(trace.timing, timing_of(clock)))
        signals.append(trace)
    return signals


def _nearness(clock: Trace, trace: Trace) -> tuple[bool, int]:
    shared = zip(clock.place[:-1], trace.place[:-1], strict=False)
    return clock.place[:-1] == trace.place[:-1], sum(ours == theirs for ours, theirs in shared)


def _values(trace: Trace) -> Iterator[Float64Array]:
    """As floats. Dates and whole numbers count from the first, which keeps their last digits."""
    origin = None
    for piece in filter(len, trace.pieces()):
        origin = piece[0] if origin is None else origin
        if piece.dtype.kind == "M":
            yield (piece - origin) / np.timedelta64(1, "s")
        elif piece.dtype.kind == "f":
            yield piece.astype(np.float64)
        else:
            yield (piece.astype(np.int64) - origin.astype(np.int64)).astype(np.float64)


def _holds_dates(trace: Trace) -> bool:
    return any(piece.dtype.kind == "M" for piece, _ in zip(trace.pieces(), [0], strict=False))


def _is_time(trace: Trace) -> bool:
    return trace.unit in SECONDS or bool(_TIME.fullmatch(trace.place[-1])) or _holds_dates(trace)


def is_axis(trace: Trace) -> bool:
    """Whether it is a time or a counter. A name cannot tell: `X105_DE_time` is vibration."""
    if trace.unit in SECONDS or _holds_dates(trace):
        return True
    rises = falls = seen = 0
    for steps in _steps(trace):
        rises += int(np.count_nonzero(steps > 0))
        falls += int(np.count_nonzero(steps < 0))
        seen += len(steps)
        if seen > PROBE_ROWS or falls > _MOST_FALLS * trace.length:
            break
    # A coarse clock repeats itself more often than it rises, as a thermometer's reading does.
    rising = rises >= _FEWEST_RISES * seen or _is_time(trace)
    return rising and falls < _MOST_FALLS * rises


def _steps(trace: Trace) -> Iterator[Float64Array]:
    last = np.empty(0)
    for values in _values(trace):
        yield np.diff(np.concatenate([last, values]))
        last = values[-1:]


def _counts_samples(axis: Trace) -> bool:
    """A counter or a matrix's first column, unless it wraps, which would look like a gap."""
    named = bool(_COUNTER.fullmatch(axis.place[-1]))
    return named and not any((steps < 0).any() for steps in _steps(axis))


def _timing_of(clock: Trace) -> Timing:
    head, count = [], 0
    for values in _values(clock):
        head.append(values)
        if (count := count + len(values)) >= PROBE_ROWS:
            break
    times, name = np.concatenate(head), ".".join(clock.place)
    unit_s = 1.0 if _holds_dates(clock) else SECONDS.get(clock.unit or "")
    timeline = Timeline(times, name, unit_s)
    step = timeline.period or 0
    if unit_s is None and _is_time(clock) and _SHORTEST_STEP_S < step < _LONGEST_STEP_S:
        timeline = Timeline(times, name)
    gaps, row = [], 0
    blocks = ((values, np.empty((len(values), 0), np.float32)) for values in _values(clock))
    try:
        for block in timeline.split(blocks):
            if isinstance(block, Gap):
                gaps.append((row, block))
            else:
                row += len(block)
    except DataError:  # The file's other channels may still be of use.
        return Timing(why_no_rate=_CHANGING)
    return Timing(timeline.rate_hz, timeline.why_no_rate, tuple(gaps))


def _joined(stated: Timing, shown: Timing) -> Timing:
    if stated.rate_hz is None:
        return replace(stated, gaps=shown.gaps) if stated.why_no_rate else shown
    if shown.rate_hz is None:
        return shown if shown.why_no_rate == _CHANGING else replace(stated, gaps=shown.gaps)
    if abs(shown.rate_hz - stated.rate_hz) > RATE_TOLERANCE * stated.rate_hz:
        why = f"it says {stated.rate_hz:.8g} Hz but its times show {shown.rate_hz:.8g} Hz"
        return Timing(None, why, shown.gaps)
    # A rate that is no whole number mostly comes from a rounded interval.
    return replace(stated, gaps=shown.gaps) if stated.rate_hz.is_integer() else shown
