"""The reports, as a browser shows them."""

import os
import re
import shutil
import sys
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from matplotlib.figure import Figure
from msgspec import structs

from edgediag import analyze
from edgediag.inference import voting
from edgediag.pipeline.plots import spectra_of
from edgediag.pipeline.settings import Settings
from edgediag.pipeline.trend import follow_trend
from edgediag.reports.charts import trace
from edgediag.reports.findings import analysis_conclusion, trend_conclusion
from edgediag.reports.pages import write_analysis_report, write_trend_report
from edgediag.reports.trend_chart import tick_names
from edgediag_export.figures.page import Section, Table, write_results
from support.browser import DESKTOP, PAPER, PHONE, plots
from support.commands import events
from support.monitoring import PUMP, RATE_HZ, signal, tone_g, trend_of, write_snapshots

KNOWN = PUMP | {"unit": "g", "machine": "medium-rigid"}
ODD_NAME = "<b>$x^$&泵{{1}}"
IMS = {"orders": "7.09,8.91,4.2,0.443"}
AXIS_PLOTS = ["Envelope spectrum", "Velocity spectrum", "Waveform", "Spectrum"]
SNAPSHOTS = {
    "sound": signal(1),
    "louder": signal(1) * 3,
    "loud": signal(1) * 5,
    "very loud": signal(1) * 10,
    "still": signal(1, 0),
    "dead": np.zeros(RATE_HZ),
    "unreadable": np.zeros(0),
}


def test_analyze_reports_a_real_fault(edgediag, recordings, tmp_path, open_report):
    facts = ["--rpm", 1797, "--bearing", 6205, "--unit", "g", "--machine", "medium-rigid"]
    done = edgediag("analyze", recordings / "cwru/130.wav", *facts, "--report", "r.html", "--json")
    (summary,) = events(done.stdout, "summary")
    drawn = {}
    for width in (DESKTOP, PHONE):
        page = open_report(tmp_path / "r.html", width)
        drawn[width] = plots(page)
        assert list(drawn[width]) == AXIS_PLOTS
        assert "outer race (BPFO) 107." in drawn[width]["Envelope spectrum"]
    assert drawn[DESKTOP] != drawn[PHONE]
    assert "outer race" in page.inner_text(".conclusion.warning h2")
    assert "advanced" in page.inner_text(".finding h3")
    assert page.inner_text(".action").startswith("Replace the bearing within the next weeks")
    text = page.inner_text("body")
    assert f"{summary['velocity_mm_s']:#.3g} mm/s" in text
    assert all(part in text for part in ("Zone A", "Given as 1,797 rpm", "BPFO 3.585", "built-in"))
    assert "2 \N{MULTIPLICATION SIGN} outer race" in page.locator(".peaks").first.inner_text()
    assert str(recordings) not in page.content()


def ims_folder(recordings, tmp_path, early, late):
    folder = tmp_path / "rig"
    folder.mkdir()
    snapshots = sorted((recordings / "ims_run_to_failure").glob("*.wav"))
    for path in snapshots[early] + snapshots[late]:
        (folder / path.name).symlink_to(path)
    return folder


def test_trend_reports_a_run_to_failure(edgediag, recordings, tmp_path, open_report):
    ims_folder(recordings, tmp_path, slice(24), slice(-30, None))
    (tmp_path / "rig/notes.txt").write_text("Greased on Monday.")
    (tmp_path / "mill.toml").write_text(f'name = "Mill 3"\norders = "{IMS["orders"]}"')
    facts = ["--machine", "mill.toml", "--rpm-range", "1900,2100", "--unit", "g"]
    edgediag("trend", tmp_path / "rig", *facts, "--report", "r.html")
    page = open_report(tmp_path / "r.html", PHONE)
    opening = page.inner_text("header") + page.inner_text(".conclusion.alarm")
    for part in ("Mill 3", "damage severe", "stands still"):
        assert part in opening
    assert re.search(r"Replace the bearing (now|within \d+ (minutes|hours?))", opening), opening
    assert re.search(r"Confirmed since 2004-02-18 .* times what it was 7 days", opening, re.DOTALL)
    states = page.locator(".periods .state").all_inner_texts()
    assert (states[0], states[-1]) == ("Learning", "Stopped")
    assert re.search(r"RMS\s+0\.\d+ g normal 0\.07\d+ g", page.inner_text(".levels"))
    titles = page.eval_on_selector_all("img", "images => images.map(each => each.alt)")
    assert titles == ["Trend", *AXIS_PLOTS, *AXIS_PLOTS]
    assert "Given as 1,900 to 2,100 rpm" in page.inner_text("body")
    assert "Feb" in plots(page)["Trend"]
    assert "notes.txt" in page.inner_text(".skipped")
    assert str(tmp_path) not in page.content()


@pytest.mark.parametrize("known", [{}, IMS | {"rpm": 2000}], ids=["nothing", "speed and orders"])
def test_three_late_snapshots_after_forty_sound_ones_are_not_green(known, recordings, tmp_path):
    folder = ims_folder(recordings, tmp_path, slice(40), slice(-5, -2))
    assert trend_conclusion(trend_of(folder, **known)).tone == "alarm"


def test_an_alarm_that_fell_to_a_warning_says_so(tmp_path):
    gains = [1] * 5 + [10] * 2 + [3] * 6
    trend = trend_of(write_snapshots(tmp_path, [gain * signal(1) for gain in gains]), learn=5)
    conclusion = trend_conclusion(trend)
    assert conclusion.tone == "warning"
    assert conclusion.course == (
        "The alarm that began on 5.wav fell to a warning on 7.wav.",
        "The RMS is 3 times what it was 12 snapshots before. At its highest it was 3.3 times the "
        "present level.",
    )


def test_without_the_speed_or_the_bearing_a_report_is_not_green_and_says_what_to_give(recordings):
    def told(samples, **known):
        conclusion = analysis_conclusion(analyze(samples, **known))
        return conclusion.tone, conclusion.headline, " ".join(conclusion.unchecked)

    tone, _, unchecked = told(recordings / "ims_run_to_failure/2004-02-16-07-52-39.wav")
    assert tone == "unknown"
    assert "Give the shaft's speed and the bearing's designation." in unchecked
    tone, headline, _ = told(signal(4), rate=RATE_HZ)
    assert (tone, headline) == ("unknown", "No fault found, but little was checked")
    tone, _, unchecked = told(signal(4), rate=RATE_HZ, rpm=1800)
    assert tone == "unknown"
    assert "Give the bearing's designation." in unchecked
    tone, _, unchecked = told(signal(4), rate=RATE_HZ, **KNOWN)
    assert (tone, "Give" in unchecked) == ("ok", False)


def test_a_mark_stays_at_the_bearings_frequency_and_the_peaks_distance_is_said(recordings):
    analysis = analyze(recordings / "cwru/130.wav", rpm=1797, orders="3.52,5.48,2.3,0.39")
    envelope, _ = spectra_of(analysis.examination, analysis.leading, analysis.findings)
    forcing = analysis.settings.machine.forcing_frequencies()[1:]
    own_hz = sorted(each.hz(analysis.leading.rpm) for each in forcing)
    assert [each.hz for each in envelope.marks] == pytest.approx(own_hz, rel=1e-4)
    (named,) = (each for each in envelope.marks if each.finding)
    found_hz = analysis.findings[0].lines[0].frequency_hz
    assert abs(found_hz / named.hz - 1) > 0.015
    assert f"of {found_hz:.1f} Hz, {abs(found_hz / named.hz - 1):.1%} " in envelope.caption


@pytest.mark.parametrize(("unit", "gain"), [("g", 1), ("m/s2", 9.80665)])
def test_the_velocity_spectrum_gives_a_tone_its_order_size_and_name(unit, gain):
    samples = gain * (signal(8) + tone_g(5, 7 * 30, 8))
    analysis = analyze(samples, rate=RATE_HZ, unit=unit, vanes=7, **PUMP)
    _, velocity = spectra_of(analysis.examination, analysis.leading, analysis.findings)
    tallest = max(velocity.peaks, key=lambda each: each.size)
    assert tallest.order == pytest.approx(7, abs=0.02)
    assert tallest.size == pytest.approx(5, rel=0.05)
    assert "vane pass" in [each.name for each in velocity.marks]
    assert velocity.order_hz == pytest.approx(30, rel=0.005)


@pytest.mark.parametrize(
    ("samples", "rate_hz", "reason", "advice"),
    [
        (signal(0.2), RATE_HZ, "too_short", "Record 10 s or more"),
        (signal(12, rate_hz=1000), 1000, "rate_too_low", "Sample faster"),
        (signal(12).clip(-0.02, 0.02), RATE_HZ, "clipped", "Lower the gain"),
        (tone_g(5, 50, 12), RATE_HZ, "stopped", "Measure while the machine runs"),
        (np.zeros(12 * RATE_HZ), RATE_HZ, "flat", "Check the sensor and its cable"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_an_unknown_gets_the_advice_for_its_reason(samples, rate_hz, reason, advice):
    analysis = analyze(samples, rate=rate_hz, **KNOWN)
    conclusion = analysis_conclusion(analysis)
    assert analysis.reason == reason
    assert conclusion.steps[-1].startswith(advice)
    assert "Give the" not in str(conclusion)


def test_an_unsure_model_does_not_ask_for_a_speed_and_a_bearing_that_were_given():
    analysis, unsure = analyze(signal(4), rate=RATE_HZ, **KNOWN), voting._UNCERTAIN_FAULT
    summary = structs.replace(
        analysis.summary, verdict=unsure.label, reason=unsure.reason, message=unsure.message
    )
    conclusion = analysis_conclusion(replace(analysis, summary=summary))
    assert "Give the" not in str(conclusion)
    assert "training" in conclusion.steps[-1]


@pytest.mark.parametrize(
    ("names", "ticks"),
    [
        ([f"run_{n}_of_the_drive_end_accelerometer" for n in (1, 10, 12)], ["1", "10", "12"]),
        (["a", "b"], ["a", "b"]),
        (["a" + "x" * 20, "b" + "x" * 20], ["(1) …" + "x" * 13, "(2) …" + "x" * 13]),
    ],
)
def test_long_names_with_one_ending_get_ticks_that_differ(names, ticks):
    assert tick_names(names) == ticks


@pytest.mark.parametrize("levels", [8, 25])
def test_every_column_of_a_wide_table_is_on_the_paper(levels, tmp_path, open_report):
    columns = ["Class", "Windows", *(f"\N{MINUS SIGN}{n}.5 dB" for n in range(levels))]
    rows = [["1. outer_race_0.021_inch", "12,345", *["100.0%"] * levels]]
    sections = [Section("Mistakes", [Table("Recall", columns, rows)])]
    write_results(tmp_path / "r.html", kind="Evaluation", name="m", subject="", sections=sections)
    page = open_report(tmp_path / "r.html", PAPER)
    page.emulate_media(media="print")
    assert set(page.locator("th").all_inner_texts()) == set(columns)
    edges = page.eval_on_selector_all("th", "all => all.map(e => e.getBoundingClientRect().right)")
    assert max(edges) <= PAPER


def test_names_stay_text_in_the_page_and_its_plots(tmp_path, open_report):
    name = ODD_NAME + os.fsdecode(b"\x01\xff")
    (tmp_path / name).mkdir()
    rows = "\n".join(f"{each:.5f}" for each in signal(1))
    (tmp_path / name / f"{name}.csv").write_text(f"{ODD_NAME} [$<u>$]\n{rows}\n")
    trend = follow_trend(tmp_path / name, Settings.of(), rate=RATE_HZ)
    write_trend_report(trend, tmp_path / "r.html")
    page = open_report(tmp_path / "r.html", PHONE)
    assert page.inner_text("h1").startswith(ODD_NAME)
    assert ODD_NAME in page.title()
    assert page.locator("h1 b, th b, dd b, u").count() == 0
    assert "$x^$&amp;泵{{1}}" in plots(page)["Trend"]
    assert "$&lt;u&gt;$" in page.content()


def test_every_axis_is_drawn_the_damaged_one_first(tmp_path, open_report):
    samples = np.column_stack([signal(4) * 10, signal(4, 1800, "inner_race"), signal(4) * 0])
    write_analysis_report(analyze(samples, rate=RATE_HZ, **PUMP), tmp_path / "r.html")
    page = open_report(tmp_path / "r.html", PHONE)
    assert "inner race" in page.inner_text(".conclusion h2")
    assert "Clearest on ch1." in page.inner_text(".finding")
    assert page.locator(".levels thead th").all_inner_texts() == ["Axis", "ch0", "ch1", "ch2"]
    axes = page.locator(".axis").all()
    drawn = [(each.locator("h2").inner_text()[-3:], each.locator("img").count()) for each in axes]
    assert drawn == [("ch1", 4), ("ch0", 4), ("ch2", 1)]
    assert "no envelope or velocity spectrum. The signal is flat" in axes[2].inner_text()


@pytest.mark.parametrize(
    "samples",
    [np.zeros(200), np.full(12000, np.nan), np.r_[np.inf, np.sin(np.arange(199))], np.arange(3)],
    ids=["flat", "no numbers", "one infinity", "three samples"],
)
def test_a_spoiled_recording_is_never_shown_as_good(samples, tmp_path, open_report):
    soundfile.write(tmp_path / "bad.wav", samples.astype(np.float32), 12000, subtype="FLOAT")
    write_analysis_report(analyze(tmp_path / "bad.wav", **KNOWN), tmp_path / "r.html")
    page = open_report(tmp_path / "r.html")
    assert "could not be told" in page.inner_text(".conclusion.unknown h2")
    assert "Envelope spectrum" not in plots(page)


def test_a_trend_outlives_its_snapshots(tmp_path, open_report):
    trend = trend_of(write_snapshots(tmp_path / "gone", [signal(1)] * 2))
    shutil.rmtree(tmp_path / "gone")
    write_trend_report(trend, tmp_path / "r.html")
    assert list(plots(open_report(tmp_path / "r.html"))) == ["Trend", *AXIS_PLOTS]


@pytest.mark.parametrize(("mm_s", "tone"), [(2, "ok"), (3.5, "warning"), (6, "alarm")])
def test_a_sound_bearing_on_a_shaking_machine_is_not_good(mm_s, tone):
    analysis = analyze(signal(3) + tone_g(mm_s, 47, 3), rate=RATE_HZ, **KNOWN)
    assert analysis_conclusion(analysis).tone == tone


@pytest.mark.parametrize(
    ("names", "tone"),
    [
        (["sound"] * 5 + ["still"], "ok"),
        (["sound"] * 5 + ["unreadable"], "ok"),
        (["sound"] * 5 + ["loud"] + ["sound"] * 5, "ok"),
        (["sound"], "unknown"),
        (["still"], "unknown"),
        (["sound"] * 5 + ["dead"], "unknown"),
        (["sound"] * 5 + ["louder"], "warning"),
        (["sound"] * 5 + ["loud", "unreadable"], "warning"),
        (["sound"] * 5 + ["very loud", "still"], "alarm"),
    ],
)
def test_a_trend_is_judged_by_its_last_running_snapshot(tmp_path, names, tone):
    trend = trend_of(write_snapshots(tmp_path, map(SNAPSHOTS.get, names)), unit="g", learn=5)
    assert trend_conclusion(trend).tone == tone


def test_thinning_a_long_line_keeps_its_peaks():
    values = np.zeros(1_000_003)
    values[[77_777, -1]] = 5, -3
    axes = Figure().subplots()
    trace(axes, np.arange(float(len(values))), values)
    shown = axes.lines[0].get_ydata()
    assert (shown.min(), shown.max()) == (-3, 5)
    assert len(shown) < 5000


@pytest.mark.parametrize("command", ["analyze", "trend"])
def test_a_report_is_refused_before_any_work(command, edgediag, tmp_path):
    (tmp_path / "other.wav").write_text("kept")
    assert ".html" in edgediag(command, "absent", "--report", "other.wav", status=2).stderr
    assert (tmp_path / "other.wav").read_text() == "kept"

    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['jinja2'] = None")
    without_extra = {**os.environ, "PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    done = edgediag(command, "absent", "--report", "r.html", status=1, env=without_extra)
    assert '".[analysis]"' in done.stderr
