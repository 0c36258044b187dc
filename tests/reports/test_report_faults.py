"""What the reports once showed wrongly."""

import re

import numpy as np
import pytest
import soundfile

from edgediag import analyze
from edgediag.pipeline.plots import spectra_of
from edgediag.reports.findings import analysis_conclusion
from edgediag.reports.pages import write_analysis_report
from edgediag.reports.signal_charts import axis_plots
from edgediag.signal.simulator import Condition, Machine, simulate
from support.browser import DESKTOP, PAPER, PHONE, browser, open_report, plots  # noqa: F401
from support.monitoring import PUMP, RATE_HZ, signal, tone_g

LONG_NAME = "the drive end of the second stage's input shaft"


def analysis_of(samples, **told):
    return analyze(samples, rate=RATE_HZ, unit="g", **PUMP | told)


def test_green_needs_a_judged_rotor():
    sound = signal(4, 1800)
    without, judged = (analysis_conclusion(analysis_of(sound, zones=e)) for e in (None, "pump"))
    assert (without.tone, judged.tone) == ("unknown", "ok")
    assert len(without.unchecked) > len(judged.unchecked)


def test_the_first_bearing_is_marked_and_not_the_slowest():
    result = analysis_of(signal(4, 1800), bearing=["6205", "6309@0.3"])
    envelope, _ = spectra_of(result.examination, result.figures[0], ())
    assert {each.part for each in envelope.marks} == {"6205"}


def test_the_skirt_of_a_wandering_line_is_no_peak():
    times_s = np.arange(8 * RATE_HZ) / RATE_HZ
    wandering = np.sin(2 * np.pi * (203 * times_s + 0.25 * times_s**2)) * np.hanning(len(times_s))
    result = analysis_of(signal(8, 1800) + 0.5 * wandering)
    _, velocity = spectra_of(result.examination, result.figures[0], ())
    assert len([each for each in velocity.peaks if 195 < each.hz < 215]) == 1


def test_a_gears_axis_comes_first_with_its_sidebands():
    machine = Machine().fitted(teeth=23)
    sound, broken = (
        simulate(Condition(1800, fault, 2), machine, seconds=6, rate_hz=RATE_HZ)
        for fault in ("healthy", "gear")
    )
    result = analysis_of(np.column_stack([sound + tone_g(2, 30, 6), broken]), teeth=23)
    first = axis_plots(result, result.findings)[0]
    assert (result.findings[0].fault, first.channel) == ("gear", "ch1")
    (mesh,) = (each for each in first.spectra[1][1].marks if each.spacing_hz)
    assert mesh.sidebands_hz(2000) == pytest.approx([600, 630, 660, 720, 750, 780], rel=0.002)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """Of a signal that was loud only in its first seconds, on a machine with long names."""
    folder = tmp_path_factory.mktemp("report")
    samples = (
        signal(30, 1800, "outer_race", axes=3)
        + tone_g(12, 30, 30)[:, None] * np.repeat([1, 0], [8 * RATE_HZ, 22 * RATE_HZ])[:, None]
    )
    soundfile.write(path := folder / "2024-03-01-14-30.wav", samples, RATE_HZ, "FLOAT")
    parts = "".join(
        f'[[bearing]]\nname = "{n} {LONG_NAME}"\ndesignation = {n}\n' for n in (6205, 6309)
    )
    (folder / "m.toml").write_text(f'rpm = 1800\nclass = "pump"\n{parts}')
    result = analyze(path, folder / "m.toml", unit="g")
    write_analysis_report(result, folder / "report.html")
    return result, folder / "report.html"


def test_a_changing_signal_is_drawn_whole_and_dated(report, open_report):  # noqa: F811
    result, path = report
    velocities = {round(start_s): axes[0].velocity_mm_s for start_s, axes in result.course}
    assert velocities[2] > 10 > 3 > velocities[28]
    page = open_report(path)
    assert re.findall(r"\d+", page.inner_text("#covers")) == ["30", "0", "22", "30"]
    assert "The whole recording" in plots(page)
    assert "2024-03-01 14:30" in page.inner_text("header dl")


@pytest.mark.parametrize("width", [DESKTOP, PAPER, PHONE])
def test_no_legend_is_cut_and_no_table_overflows(report, open_report, width):  # noqa: F811
    page = open_report(report[1], width)
    assert page.evaluate(
        "[...document.querySelectorAll('.levels')].every(e => e.scrollWidth <= e.clientWidth)"
    )
    page.set_content(plots(page)["Envelope spectrum"].partition("?>")[2])
    frame, legend = (page.locator(e).first.bounding_box() for e in ("svg", "[id^=legend]"))
    assert frame["x"] <= legend["x"] <= frame["x"] + frame["width"] - legend["width"]


def test_in_print_a_heading_stays_with_what_it_heads(report, open_report):  # noqa: F811
    page = open_report(report[1], PAPER)
    page.emulate_media(media="print")
    leading = "[...document.querySelectorAll('h2, h3, main h2 + p.muted')]"
    assert set(page.evaluate(f"{leading}.map(e => getComputedStyle(e).breakAfter)")) == {"avoid"}
