import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgediag import analyze
from edgediag.diagnosis.findings import Finding
from edgediag.monitoring.states import State
from edgediag.service.records import LastRun
from edgediag.service.trend import thinned
from edgediag.service.web.charts import MOST_ROWS, spectrum_charts, trend_charts
from support.hub import last_run, point, trend_row
from support.monitoring import RATE_HZ, signal

NOW, HOUR = 1.7e9, 3600


def lines(path):
    return [
        [tuple(map(float, place.split(","))) for place in line.split()]
        for line in re.findall(r"M(.*?)h0", path)
    ]


def rms_trend(minutes_ago, levels=None, span_s=HOUR):
    levels = levels or [1] * len(minutes_ago)
    rows = [
        trend_row(NOW - 60 * ago, rms=rms) for ago, rms in zip(minutes_ago, levels, strict=True)
    ]
    trend = trend_charts(thinned(rows, MOST_ROWS), [], point(rms=1), NOW, span_s)
    (curve,) = trend.curves
    return trend, [[x for x, _ in line] for line in lines(curve.lines[0])]


def test_a_line_breaks_where_the_service_was_down_or_nothing_was_measured():
    trend, drawn = rms_trend([50, 49, 48, 3, 2, 1], [1, 1, 1, 1, None, 1])
    assert [(each[0], each[-1]) for each in drawn] == [(0, 4), (92, 94), (98, 100)]
    periods = sorted((each.left, each.width, each.state) for each in trend.periods)
    assert periods == [(0, 4, "ok"), (4, 88, "offline"), (92, 8, "ok")]
    assert not trend.cuts


@pytest.mark.parametrize("minutes", [2, 120])
def test_a_short_break_outlasts_the_thinning_of_a_month(minutes):
    watched = [ago for ago in range(43_000, 0, -1) if not 0 <= ago - 10_750 < minutes]
    trend, drawn = rms_trend(watched, span_s=720 * HOUR)
    assert len(drawn) == 2
    last = trend.periods[-1]
    assert (last.state, round(last.left + last.width), last.width) == ("offline", 75, 0.8)


def test_the_pauses_between_a_sensors_bursts_are_no_breaks():
    trend, drawn = rms_trend(
        [ago for ago in range(601, 0, -10) if ago != 301 and ago != 311], span_s=24 * HOUR
    )
    assert (len(drawn), [each.state for each in trend.periods]) == (2, ["ok", "ok", "offline"])


def test_rows_from_before_the_clock_was_set_back_stay_in_order():
    trend, drawn = rms_trend([-600, -601, -602, 2, 1])
    assert drawn == [[0, 20, 40], [60, 80, 100]]
    assert [(each.kind, each.place) for each in trend.cuts] == [("clock", 40)]


def test_the_growth_is_told_from_the_rows():
    trend, _ = rms_trend(range(40, 0, -1), [1] * 20 + [2] * 10 + [5] * 10)
    assert trend.growth == (
        "The RMS is 5 times what it was 39 minutes before. It last doubled within 10 minutes."
    )


def test_rows_older_than_the_span_are_left_out():
    trend, drawn = rms_trend([NOW / 60, 2, 1])
    assert (trend.start, drawn) == (NOW - 120, [[0, 50, 100]])


ROWS = st.builds(
    trend_row,
    time=st.floats(NOW - 2 * HOUR, NOW + HOUR),
    state=st.sampled_from(State),
    rms=st.none() | st.floats(width=32),
    rise_db=st.none() | st.floats(width=32),
)


@given(st.lists(ROWS, max_size=30))
def test_any_history_is_drawn_from_left_to_right_inside_the_plot(rows):
    trend = trend_charts(thinned(rows, 20), [], point(rms=0), NOW, HOUR)
    for curve in trend.curves:
        places = [place for line in lines(curve.lines[0]) for place in line]
        assert [x for x, _ in places] == sorted(x for x, _ in places)
        assert all(0 <= each <= 100 for place in places for each in place)
        assert 2 <= len(curve.scale.ticks()) <= 7
    assert all(0 <= each.left < each.left + each.width < 100.01 for each in trend.periods)


def test_the_named_fault_is_marked_on_its_peak_and_multiples():
    run = last_run("outer_race")
    chart, _ = spectrum_charts(run, "ch0", [Finding(fault="outer_race")])
    named = [each.place for each in chart.mark_lines if each.named]
    assert named == pytest.approx([chart.across.place(n * 107.5) for n in (1, 2, 3, 4)], abs=0.2)
    x, y = min(lines(chart.line)[0], key=lambda place: place[1])
    assert x == pytest.approx(named[0], abs=0.3)
    assert 100 - y == pytest.approx(chart.scale.place(chart.spectrum.values.max()), abs=0.01)


@settings(max_examples=25)
@given(
    rate_hz=st.sampled_from([500, 2000, 8192]),
    seconds=st.sampled_from([0.4, 1, 5]),
    gain=st.sampled_from([1e-20, 1, 1e20]),
    rpm=st.none() | st.floats(100, 100_000),
    bearing=st.sampled_from([None, "6205", "6205,6310@0.02"]),
    teeth=st.none() | st.integers(2, 1000),
    unit=st.sampled_from([None, "g", "mm/s"]),
)
def test_any_machines_spectra_are_drawn_inside_the_plot(rate_hz, seconds, gain, **known):
    samples = gain * signal(seconds, 1800, "outer_race")[:: RATE_HZ // rate_hz]
    analysis = analyze(samples, rate=rate_hz, **known)
    run = LastRun(time=NOW, axes=analysis.figures, examination=analysis.examination)
    charts = spectrum_charts(run, "ch0", analysis.findings)
    assert len(charts) == 2 * bool(analysis.examination and analysis.examination.spectra)
    for chart in charts:
        assert all(0 <= each <= 100 for place in lines(chart.line)[0] for each in place)
        assert all(0 <= each.place <= 100 for each in chart.mark_lines)
        assert all(0 < each.hz < chart.spectrum.top_hz for each in chart.spectrum.peaks)
