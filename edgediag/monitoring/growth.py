"""How fast each fault has grown at like speed, and so within what time to act on it.

The time is a quarter of what the fastest growth so far would need to reach the alarm's limit. It
is a cautious bound and no remaining life. docs/figures.md has how often it held.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import accumulate
from statistics import median

from msgspec import Struct, structs

from edgediag.diagnosis.faults import BEARING_FAULTS, Fault
from edgediag.diagnosis.findings import SENSOR_FAULT, Finding, Limit, Severity
from edgediag.diagnosis.levels import OVERALL, RINGING
from edgediag.diagnosis.limits import PLAIN_DB, RISE_LIMITS_DB
from edgediag.diagnosis.measurement import Figures
from edgediag.monitoring.reading import Reading

SAME_SPEED = 0.04
_SHARE = 0.25
# Past the limit a bearing still runs for a while, about as long as it takes to grow by this.
_LEAST_ROOM_DB = 3.0
_HOUR_S, _DAY_S = 3600, 86_400
_LONGEST_S: dict[Severity | None, int] = {Severity.SEVERE: _DAY_S, Severity.ADVANCED: 21 * _DAY_S}
_LONGEST_OTHERWISE_S = 60 * _DAY_S
_POINT_S, _MOST_POINTS, _MOST_SERIES, _FEWEST_POINTS = 60, 64, 12, 4
# A washdown is over sooner, and would pass for very fast growth.
_SETTLED_S = 300
_BEARING = "bearing"
_RINGING_FAULTS = {*BEARING_FAULTS, Fault.LUBRICATION}

Point = tuple[float, float, float]
"""Running seconds, the measure in dB, and the speed."""


class Course(Struct, kw_only=True):
    """What each measure has been. It is thinned with age, so it covers any time in little room."""

    running_s: float = 0
    series: dict[str, list[Point]] = {}

    def add(self, name: str, db: float, speed: float) -> None:
        """Take a value at the present running time."""
        points = self.series[name] = self.series.pop(name, [])
        points.append((round(self.running_s), round(db, 2), round(speed, 3)))
        if len(points) > _MOST_POINTS:

            def hole(at: int) -> float:
                return (points[at + 1][0] - points[at - 1][0]) / (points[-1][0] - points[at][0] + 1)

            del points[min(range(1, len(points) - 1), key=hole)]
        if len(self.series) > _MOST_SERIES:
            del self.series[next(iter(self.series))]


class Growth:
    """Keeps a point's course, from readings that are snapshots or else seconds of a stream."""

    def __init__(self, course: Course, *, snapshots: bool) -> None:
        self._course, self._snapshots = course, snapshots
        self._last_s: float | None = None
        self._minute: dict[str, list[tuple[float, float]]] = {}
        self._point_s = course.running_s
        self._raised_s: float | None = None
        self._speed = 0.0
        self._rise_db: float | None = None

    def add(
        self, reading: Reading, figures: Sequence[Figures], seen: Sequence[Finding], now: float
    ) -> None:
        """Count a reading, with what it shows."""
        last_s, self._last_s, course = self._last_s, now, self._course
        if reading.stopped:
            return
        passed_s = 0 if last_s is None else max(now - last_s, 0)
        # A recording may play faster than life, and a board's clock may jump.
        live_s = min(max(passed_s, reading.measurement.seconds), _DAY_S)
        course.running_s += passed_s if self._snapshots else live_s
        rises_db = [each.rise_db for each in figures if each.rise_db is not None]
        self._rise_db = max(rises_db, default=None)
        if speed := figures[0].rpm if reading.duty.rpm else _scaled(figures[0].rpm, reading):
            self._speed = speed
            for name, db in _measures(reading, seen, self._rise_db):
                self._minute.setdefault(name, []).append((db, speed))
        if self._snapshots or course.running_s - self._point_s >= _POINT_S:
            for name, values in self._minute.items():
                alike = [db for db, own in values if _is_like(own, values[-1][1])]
                course.add(name, median(alike), values[-1][1])
            self._minute, self._point_s = {}, course.running_s

    def timed(self, findings: Sequence[Finding]) -> list[Finding]:
        """Those that stand, each with its time to act or else to measure again."""
        running_s, standing = self._course.running_s, [e.fault != SENSOR_FAULT for e in findings]
        was_s = running_s if self._raised_s is None else self._raised_s
        self._raised_s = was_s if any(standing) else None
        settled = self._snapshots or running_s - was_s >= _SETTLED_S
        return [
            self._timed(each, settled=settled) if own else each
            for each, own in zip(findings, standing, strict=True)
        ]

    def _timed(self, finding: Finding, *, settled: bool) -> Finding:
        own = self._course.series.get(_name(finding), [])
        points = [each for each in own if _is_like(each[2], self._speed or own[-1][2])]
        span_s = points[-1][0] - points[0][0] if points else 0
        if settled and span_s and len(points) >= _FEWEST_POINTS:
            rate = _fastest_db_a_second(points)
            # What came over a sound machine in so short a record may go on at that pace.
            if rate or (self._rise_db is not None and span_s >= _DAY_S):
                rate = max(rate, RISE_LIMITS_DB[1] / span_s)
                risen_db = self._rise_db or points[-1][1] - points[0][1]
                room_db = max(RISE_LIMITS_DB[1] - max(risen_db, 0), _LEAST_ROOM_DB)
                longest_s = _LONGEST_S.get(finding.severity, _LONGEST_OTHERWISE_S)
                within_s = min(_SHARE * room_db / rate, longest_s)
                return structs.replace(finding, act_within_s=_two_digits(within_s))
        soonest_s = _HOUR_S if self._snapshots else _SETTLED_S
        again_s = min(max(span_s, soonest_s), 7 * _DAY_S) if settled else _SETTLED_S
        return structs.replace(finding, measure_again_s=_two_digits(again_s))


def _scaled(rpm: float | None, reading: Reading) -> float | None:
    """The speed, or with none given a number that moves as it does. None while it is in doubt."""
    return reading.duty.pace and (rpm or reading.duty.pace)


def _is_like(speed: float, other: float) -> bool:
    return math.isclose(speed, other, rel_tol=SAME_SPEED)


def _name(finding: Finding) -> str:
    if finding.fault in _RINGING_FAULTS:
        return f"{_BEARING} {finding.channel}"
    if finding.cause == Limit.LEVEL or finding.measure_db is None:
        return Limit.LEVEL
    return f"{finding.code} {finding.part} {finding.channel}"


def _measures(
    reading: Reading, seen: Sequence[Finding], rise_db: float | None
) -> Iterator[tuple[str, float]]:
    """A bearing's and the level's are always kept, since they grow before they are found."""
    for axis in reading.working:
        if (db := axis.levels_db.get(RINGING, axis.levels_db.get(OVERALL))) is not None:
            yield f"{_BEARING} {axis.axis.name}", db
    if rise_db is not None:
        yield Limit.LEVEL, rise_db
    for each in seen:
        is_own = each.fault not in _RINGING_FAULTS and _name(each) != Limit.LEVEL
        if is_own and each.measure_db is not None and math.isfinite(each.measure_db):
            yield _name(each), each.measure_db


def _fastest_db_a_second(points: Sequence[Point]) -> float:
    """From any time to the highest since, which spreading damage may already have left behind."""
    values = [db for _, db, _ in points]
    # One odd value in the past is no start and no peak. The present is taken as it is.
    values[1:-1] = map(median, zip(values, values[1:], values[2:], strict=False))
    peaks = list(accumulate(reversed(values), max))[::-1]
    rises = zip(points, values, peaks, strict=True)
    return max(
        (
            (peak - db) / (points[-1][0] - time_s)
            for (time_s, _, _), db, peak in rises
            if peak - db >= PLAIN_DB and time_s < points[-1][0]
        ),
        default=0,
    )


def _two_digits(seconds: float) -> float:
    return float(f"{seconds:.2g}")
