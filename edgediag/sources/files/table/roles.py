"""Which columns of a table are signal, and which one keeps the time."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from edgediag.arrays import Float64Array
from edgediag.sources.files.headings import SECONDS, canonical_unit
from edgediag.sources.files.table.header import Heading
from edgediag.sources.files.timeline import Timeline

_TIME = re.compile(
    r"(?:(?:elapsed|rel(?:ative)?|abs(?:olute)?|"
    r"unix|sample|sensor|system|date|delta|up) ?)?"
    r"(?:t|ts|dt|times?|time ?stamp|zeit|zeitstempel|temps|tiempo|tempo|tijd|date|epoch|elapsed)"
    r"(?: ?(?:elapsed|utc|[mun]?s))?"
)
_COUNTER = re.compile(r"index|idx|counter|seq|sequence|row|id|nr|no|sample (?:no|nr|number|index)")
_LABEL = re.compile(r"label|labels|class|target|fault|fault type|condition|category")
_EPOCH_S = (0.9e9, 4e9)
_SLOWEST_BY_EPOCH_HZ = 5
# In milliseconds, such a step would be a rate of a megahertz or more.
_LONGEST_STEP_IN_SECONDS_ONLY = 1.001e-3
_LEAST_SPREADSHEET_DATE = 30_000
_ROWS_TO_SEE_A_RISE = 8


@dataclass(frozen=True)
class Clock:
    """A time that is the weighted sum of some columns, in units of `unit_s` seconds."""

    columns: tuple[int, ...]
    unit_s: float | None
    weights: tuple[float, ...] = (1.0,)
    why_no_unit: str = ""

    def times(self, rows: Float64Array) -> Float64Array:
        """The time of each row."""
        with np.errstate(all="ignore"):
            return np.asarray((rows[:, self.columns] * self.weights).sum(axis=1))


def find_roles(
    rows: Float64Array, headings: list[Heading], stamps: set[int]
) -> tuple[list[int], list[Clock]]:
    """The columns of signal, and the clocks among the others."""
    clocks = _time_of_day(rows, headings)
    taken = clocks[0].columns if clocks else ()
    signal: list[int] = []
    for column, heading in enumerate(headings):
        name = re.sub(r"[\W_]+", " ", heading.name.casefold()).strip()
        values = rows[:, column][np.isfinite(rows[:, column])]
        unit = heading.unit or next(
            filter(SECONDS.__contains__, map(_word_unit, name.split())), None
        )
        if column in taken or _LABEL.fullmatch(name):
            continue
        if column in stamps:
            clocks.append(Clock((column,), 1.0))
        elif heading.unit and heading.unit not in SECONDS:
            signal.append(column)
        elif _is_time(name, values) or (heading.unit and (_rises(values) or np.all(values >= 0))):
            why = f"the heading {heading.name!r} gives no unit of time, such as [s] or [ms]"
            clocks.append(Clock((column,), SECONDS.get(unit or ""), why_no_unit=why))
        elif _rises(values) or _COUNTER.fullmatch(name):
            steps = np.diff(values)
            # A temperature may climb too, but not first in the row or at every sample.
            if np.all(steps > 0) or (not signal and np.count_nonzero(steps < 0) <= 1):
                why = f"column {column + 1} may be a time, but has no unit"
                counts = np.median(steps) == 1 if len(steps) else True
                clocks.append(
                    Clock((column,), SECONDS.get(unit or ""), (1.0,), "" if counts else why)
                )
        else:
            signal.append(column)
    return signal, clocks


def best_clock(
    clocks: list[Clock], rows: Float64Array, headings: list[Heading], path: Path
) -> tuple[Clock, Timeline] | None:
    """Of the clocks that give a rate, or else of those that show gaps, the finest."""
    best, best_rank = None, (False, False, -1)
    for clock in clocks:
        times = clock.times(rows)
        timeline = Timeline(times, path, clock.unit_s)
        if clock.unit_s is None and timeline.period:
            first = float(times[np.isfinite(times)][0])
            named = bool(_TIME.fullmatch(headings[clock.columns[0]].name.casefold()))
            if unit_s := _evident_unit_s(first, timeline.period, named):
                clock, timeline = replace(clock, unit_s=unit_s), Timeline(times, path, unit_s)
        rank = (
            bool(timeline.rate_hz),
            bool(timeline.period),
            int(np.count_nonzero(times[1:] != times[:-1])),
        )
        if rank > best_rank:
            best, best_rank = (clock, timeline), rank
    return best


def _word_unit(word: str) -> str | None:
    """The unit in a name such as `millis` or `seconds_elapsed`."""
    return canonical_unit(re.sub(r"^(?:time(?:stamp)?|t)(?=[mun]s$)", "", word))


def _is_time(name: str, values: Float64Array) -> bool:
    alone = len(name) > 1 and _word_unit(name) in SECONDS and name != "min"
    return alone or bool(_TIME.fullmatch(name)) or ("time" in name and _rises(values))


def _evident_unit_s(first: float, period: float, named: bool) -> float | None:
    """The one unit that the size of the times leaves possible."""
    for unit_s in (1.0, 1e-3, 1e-6, 1e-9):
        if (
            _EPOCH_S[0] < first * unit_s < _EPOCH_S[1]
            and period * unit_s <= 1 / _SLOWEST_BY_EPOCH_HZ
        ):
            return unit_s
    if named and 1e-6 < period < _LONGEST_STEP_IN_SECONDS_ONLY and first < _LEAST_SPREADSHEET_DATE:
        return 1.0
    return None


def _rises(values: Float64Array) -> bool:
    """Whether values climb, but for jitter and wrapping round, as no vibration does for long."""
    steps = np.diff(values)
    if len(values) < _ROWS_TO_SEE_A_RISE:
        return len(steps) > 1 and bool(
            steps[0] > 0 and np.allclose(steps, steps[0], rtol=0.05, atol=0)
        )
    ups, downs = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    if not downs:
        return bool(ups >= 3 or _EPOCH_S[0] < values[0])
    if np.mean(steps == 1) > 0.85:
        return True
    ahead = values[_ROWS_TO_SEE_A_RISE // 2 :] - values[: -_ROWS_TO_SEE_A_RISE // 2]
    return bool(downs <= 0.02 * ups or (len(ahead) > 50 and np.mean(ahead > 0) > 0.98))


def _time_of_day(rows: Float64Array, headings: list[Heading]) -> list[Clock]:
    """A clock in four columns: hour, minute, second, and millisecond or microsecond."""
    parts = rows[:, :4][np.isfinite(rows[:, :4]).all(axis=1)]
    if rows.shape[1] < 5 or len(parts) < _ROWS_TO_SEE_A_RISE:
        return []
    if (parts % 1).any() or (parts < 0).any() or (parts > (23, 59, 60, 1e6)).any():
        return []
    unit = headings[3].unit or _word_unit(headings[3].name.casefold())
    fraction_s = SECONDS.get(unit or "", 1e-6 if parts[:, 3].max() > 1000 else 1e-3)
    clock = Clock((0, 1, 2, 3), 1.0, (3600, 60, 1, fraction_s))
    # Until a second has passed, numbers under 1,000 could be either.
    known = unit or fraction_s == 1e-6 or np.ptp(parts[:, 2]) > 0
    return [clock if known else replace(clock, unit_s=None)] if _rises(clock.times(parts)) else []
