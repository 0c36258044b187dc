"""Which column keeps a file's time and in what unit, and what that says of the series beside it."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from edgediag.arrays import Float64Array
from edgediag.errors import DataError
from edgediag.signal.frames import Gap
from edgediag.signal.roles import NO_CHANNEL, Role, role_of, time_of_day, words_of
from edgediag.signal.units import Heading, Quantity, factor_of
from edgediag.sources.files.reader import first_stretch
from edgediag.sources.files.stated_rates import LONGEST_STEP_S, RATE_TOLERANCE
from edgediag.sources.files.timeline import CHANGING, Timeline
from edgediag.sources.files.traces import SPECTRUM, Timing, Trace

_UNITS_S = (1.0, 1e-3, 1e-6, 1e-9)
_EPOCH_S = (0.9e9, 4e9)
_SLOWEST_BY_EPOCH_HZ = 5
_LEAST_SPREADSHEET_DATE = 30_000
# In days, as a spreadsheet keeps times, a shorter step would be an ordinary rate.
_SHORTEST_STEP_S = 2e-7
# In milliseconds this would be 40 kHz, which no program times sample by sample.
_LONGEST_JITTERY_STEP_S = 0.025

_Times = Callable[[Float64Array], Float64Array]


class Clock(NamedTuple):
    """`times` gives each row's, in units of `unit_s` seconds. With no unit there are only gaps."""

    times: _Times
    unit_s: float | None
    timeline: Timeline
    why_no_rate: str


def find_clock(
    rows: Float64Array,
    headings: Sequence[Heading],
    roles: Sequence[Role],
    source: object,
    stated_hz: float | None = None,
) -> Clock | None:
    """Of the columns that give a rate, or else of those that show gaps, the finest."""
    clocks = []
    with np.errstate(all="ignore"):
        for times, unit_s, in_doubt in _candidates(rows, headings, roles):
            values = _finite(times(rows))
            timeline = Timeline(values, source, unit_s)
            if in_doubt and not unit_s and timeline.period:
                unit_s = _evident_unit_s(values, timeline.period, stated_hz)
                timeline = Timeline(values, source, unit_s) if unit_s else timeline
            rank = bool(timeline.rate_hz), bool(timeline.period), np.count_nonzero(np.diff(values))
            why = timeline.why_no_rate if unit_s else in_doubt
            clocks.append((rank, Clock(times, unit_s, timeline, why)))
    return max(clocks, key=lambda each: each[0])[1] if clocks else None


def _candidates(
    rows: Float64Array, headings: Sequence[Heading], roles: Sequence[Role]
) -> Iterator[tuple[_Times, float | None, str]]:
    """Each way to time the rows, with its unit, and what to say if it is a time without one."""
    units_s = [_stated_unit_s(heading) for heading in headings]
    if day := time_of_day(rows):
        *_, seconds, fractions = rows[:, day].T
        fraction_s = units_s[day][3] or (1e-6 if np.nanmax(fractions) > 1000 else 1e-3)
        # Until a second has passed, numbers under 1,000 could be either.
        known = units_s[day][3] or fraction_s == 1e-6 or np.nanstd(seconds) > 0
        yield lambda rows: rows[:, day] @ (3600, 60, 1, fraction_s), 1.0 if known else None, ""
    for at, (name, _) in list(enumerate(headings))[day.stop if day else 0 :]:
        if roles[at] not in (Role.TIME, Role.COUNTER):
            continue
        values = _finite(rows[:, at])
        if scale := _packed_scale(values, name):
            yield partial(_unpacked, at, scale), 1.0, ""
        elif roles[at] is Role.TIME:
            why = f"the heading {name!r} gives no unit of time, such as [s] or [ms]"
            yield itemgetter(np.s_[:, at]), units_s[at], why
        # A counter that wraps would seem to go back, and a thermometer's reading may climb too.
        elif np.sum(values[1:] < values[:-1]) <= bool(np.log2(values.max(initial=0) + 1) % 1) and (
            at == 0 or (values[1:] != values[:-1]).all()
        ):
            counts = len(values) < 2 or np.median(np.diff(values)) == 1
            why = "" if counts or at else "column 1 may be a time, but has no unit"
            yield itemgetter(np.s_[:, at]), units_s[at], why


def _finite(values: Float64Array) -> Float64Array:
    finite = np.isfinite(values)
    return values if finite.all() else values[finite]


def _stated_unit_s(heading: Heading) -> float | None:
    """The unit of a heading, or that in a name such as `millis`, `timeMs` or `seconds_elapsed`."""
    words = re.sub(r"\b(?:time(?:stamp)?|t)(?=[mun]s\b)", "", words_of(heading.name)).split()
    return next(
        filter(None, (factor_of(each, Quantity.TIME) for each in (heading.unit, *words))), None
    )


def _evident_unit_s(times: Float64Array, period: float, stated_hz: float | None) -> float | None:
    """The one unit that a stated rate, the size of the times or their step leaves believable."""
    for unit_s in _UNITS_S:
        epoch = _EPOCH_S[0] < times[0] * unit_s < _EPOCH_S[1]
        agrees = stated_hz and abs(period * unit_s * stated_hz - 1) < RATE_TOLERANCE
        if agrees or (epoch and period * unit_s <= 1 / _SLOWEST_BY_EPOCH_HZ):
            return unit_s
    jitters = len(np.unique((np.diff(times) / period).round(3))) > 10
    longest = _LONGEST_JITTERY_STEP_S if jitters else LONGEST_STEP_S
    dated = times[0] > _LEAST_SPREADSHEET_DATE and period < 1e-5
    return 1.0 if _SHORTEST_STEP_S < period < longest and not dated else None


def _packed_scale(values: Float64Array, name: str) -> float | None:
    """The units in a second, if 101459998 stands for 10:14:59.998, perhaps after a date."""
    named = re.search(r"date|clock|hh ?mm", words_of(name))
    for scale in (1, 100, 1e3, 1e6):
        if len(values) < 2 or values[0] / scale % 1e6 < 100 or values.min() < 0:
            continue
        clock = values / scale % 1e6
        if (clock % 100 >= 60).any() or (clock % 1e4 >= 6000).any() or clock.max() >= 24e4:
            continue
        # No other count skips from 59 to 100. Without that, the name and the digits must tell.
        steps = np.diff(clock)
        skips = (steps > 40) & (clock[:-1] % 100 >= 59) & (clock[1:] % 100 < 1)
        digits = len(str(int(values[0] / scale)))
        if (skips.any() or (named and digits in (5, 6, 14))) and np.median(steps) < 1:
            return scale
    return None


def _unpacked(column: int, scale: float, rows: Float64Array) -> Float64Array:
    with np.errstate(all="ignore"):
        minutes, seconds = np.divmod(rows[:, column], 100 * scale)
        days = minutes // 1e4 % 100
        minutes = minutes % 100 + minutes // 100 % 100 * 60 + days * 1440
        return np.asarray(60 * minutes + seconds / scale)


def signals_of(traces: Sequence[Trace]) -> list[Trace]:
    """The traces that are channels, each timed by the nearest clock of its own length."""
    roles = {each: role_of_trace(each) for each in traces}
    timing_of = cache(lambda clock: _timing_of(clock, roles[clock]))
    signals = []
    for trace in (each for each in traces if roles[each] not in NO_CHANNEL):
        beside = [each for each in traces if each.length == trace.length]
        shakes = roles[trace] is Role.VIBRATION
        if clocks := [each for each in beside if roles[each] in (Role.TIME, Role.COUNTER)]:
            clock = max(clocks, key=lambda each: (roles[each] is Role.TIME, _nearness(each, trace)))
            trace = replace(trace, timing=_joined(trace.timing, timing_of(clock)))
        along = {roles[each] for each in beside}
        # A whole FFT is as long as its waveform, which may have a rate.
        timed = Role.TIME in along or (trace.timing.rate_hz and shakes)
        if Role.FREQUENCY in along and not timed:
            trace = replace(trace, timing=SPECTRUM)
        signals.append(trace)
    return signals


def role_of_trace(trace: Trace) -> Role:
    """What a series holds."""
    return role_of(*_heading(trace), first_stretch(_rows(trace), 1)[0][:, 0])


def _heading(trace: Trace) -> Heading:
    dates = next(iter(trace.pieces()), np.empty(0)).dtype.kind == "M"
    return Heading(trace.place[-1], "s" if dates else trace.unit)


def _rows(trace: Trace) -> Iterator[Float64Array]:
    """As a column of floats. Dates count from the first, which keeps their last digits."""
    origin = None
    for piece in filter(len, trace.pieces()):
        if piece.dtype.kind == "M":
            origin = piece[0] if origin is None else origin
            piece = (piece - origin) / np.timedelta64(1, "s")
        yield piece.astype(np.float64)[:, None]


def _nearness(clock: Trace, trace: Trace) -> tuple[bool, int]:
    shared = zip(clock.place[:-1], trace.place[:-1], strict=False)
    return clock.place[:-1] == trace.place[:-1], sum(ours == theirs for ours, theirs in shared)


def _timing_of(trace: Trace, role: Role) -> Timing:
    rows, blocks = first_stretch(_rows(trace), 1)
    # Any variable may climb. Only a matrix's first column may be a time without a name.
    leads = role is Role.TIME or re.fullmatch(r".*_0|ch0", trace.place[-1])
    clock = find_clock(rows, [_heading(trace)], [role], ".".join(trace.place))
    if clock is None or not (leads or clock.timeline.period == 1):
        return Timing()
    gaps, row = [], 0
    try:
        times = map(clock.times, blocks)
        timed = ((each, np.empty((len(each), 0), np.float32)) for each in times)
        for block in clock.timeline.split(timed):
            if isinstance(block, Gap):
                gaps.append((row, block))
            else:
                row += len(block)
    except DataError:  # The file's other channels may still be of use.
        return Timing(why_no_rate=CHANGING)
    return Timing(clock.timeline.rate_hz, clock.why_no_rate, tuple(gaps))


def _joined(stated: Timing, shown: Timing) -> Timing:
    if stated.rate_hz is None:
        return replace(stated, gaps=shown.gaps) if stated.why_no_rate else shown
    if shown.rate_hz is None:
        return shown if shown.why_no_rate == CHANGING else replace(stated, gaps=shown.gaps)
    if abs(shown.rate_hz - stated.rate_hz) > RATE_TOLERANCE * stated.rate_hz:
        why = f"it says {stated.rate_hz:.8g} Hz but its times show {shown.rate_hz:.8g} Hz"
        return Timing(None, why, shown.gaps)
    # A rate that is no whole number mostly comes from a rounded interval.
    return replace(stated, gaps=shown.gaps) if stated.rate_hz.is_integer() else shown
