"""The time to act: from growth at like speed, and never from a change of speed or a washdown."""

from datetime import timedelta
from itertools import count

import pytest

from edgediag import Monitor, analyze
from edgediag.monitoring.growth import Course
from support.monitoring import PUMP, RATE_HZ, signal, trend_of, worsening, write_dated

DAY_S = 86_400


def last_finding(folder, **told):
    return trend_of(folder, **PUMP | {"learn": 5} | told).summary.findings[0]


def test_the_time_to_act_follows_the_pace_of_growth(tmp_path):
    growing = worsening(0, 0, 0, 0, 0, 0, 0.15, 0.2, 0.3)
    daily, hourly = (
        last_finding(write_dated(tmp_path / name, growing, timedelta(**{name: 1})))
        for name in ("days", "hours")
    )
    assert 0.2 * DAY_S < daily.act_within_s < 2 * DAY_S
    assert hourly.act_within_s == pytest.approx(daily.act_within_s / 24, rel=0.1)
    assert (daily.measure_again_s, daily.action == hourly.action) == (None, False)


def test_one_recording_gives_no_time():
    found = analyze(signal(8, 1800, "outer_race", 1), rate=RATE_HZ, **PUMP).findings[0]
    assert (found.fault, found.act_within_s, found.measure_again_s) == ("outer_race", None, None)


def test_without_growth_or_history_it_says_when_to_measure_again(tmp_path):
    for name, severities in (("steady", [0.3] * 8), ("short", [0.3, 0.6])):
        finding = last_finding(write_dated(tmp_path / name, worsening(*severities)))
        assert finding.act_within_s is None
        assert 0.99 * DAY_S <= finding.measure_again_s <= 7.1 * DAY_S


def test_a_change_of_speed_is_not_growth(tmp_path):
    snapshots = worsening(*[0.4] * 5, rpm=1100) + worsening(*[0.4] * 5, rpm=1900)
    assert snapshots[-1].std() > 2 * snapshots[0].std()
    folder = write_dated(tmp_path / "drive", snapshots)
    assert last_finding(folder, rpm=None, rpm_range="1000,2000").act_within_s is None


def test_a_stream_gives_no_time_for_a_washdown_and_keeps_its_course():
    minutes = count(0, 60)

    def play(monitor, gains):
        for gain in gains:
            now[0] = next(minutes)
            monitor.push(gain * signal(1, 1800), RATE_HZ)

    now = [0]
    play(monitor := Monitor(**PUMP, learn=5, clock=lambda: now[0]), [1] * 12 + [3] * 6)
    assert (monitor.status.state, monitor.findings[0].act_within_s) == ("warning", None)
    later = Monitor(**PUMP, memory=monitor.memory.to_json(), clock=lambda: now[0])
    play(later, [3.5] * 8)
    assert 60 < later.findings[0].act_within_s < 600


def test_a_course_of_years_stays_small_and_keeps_both_ends():
    course = Course()
    for hour in range(10_000):
        course.running_s = 3600 * hour
        course.add("level", 1, 1800)
    times_s = [each[0] for each in course.series["level"]]
    assert (len(times_s), times_s[0], times_s[-1] - times_s[-2]) == (64, 0, 3600)
