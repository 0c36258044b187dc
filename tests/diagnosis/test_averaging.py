"""An examination that takes frames from the one before must see what a fresh one would."""

import numpy as np
import pytest

from edgediag import Machine, analyze
from edgediag.diagnosis.averaging import Averager
from edgediag.diagnosis.examination import examine
from edgediag.diagnosis.measurement import measure
from edgediag.signal.segments import Axis, Segment

RATE_HZ, LINE_HZ = 4000, 107


def seconds(*depths, gap_at=None):
    """Noise on two axes, of which the second swells and fades by these depths."""
    random, times_s = np.random.default_rng(0), np.arange(RATE_HZ) / RATE_HZ
    for at, depth in enumerate(depths):
        samples = random.normal(size=(2, RATE_HZ))
        samples[1] *= 1 + depth * np.sin(2 * np.pi * LINE_HZ * times_s)
        segment = Segment(
            samples=samples.astype(np.float32),
            rate_hz=RATE_HZ,
            axes=(Axis("x"), Axis("y")),
            joined=at not in (0, gap_at),
        )
        yield measure(segment, 2560)


def both(measurements, rpm, pause_s):
    """The spectra of each 8 s in turn: with the frames that were kept, and afresh."""
    averager, machine = Averager(), Machine(rpm=rpm)
    for end in range(8, len(measurements) + 1, pause_s):
        stretch = measurements[end - 8 : end]
        yield (examine(stretch, machine, each).spectra for each in (averager, Averager()))


@pytest.mark.parametrize("pause_s", [1, 2, 4])
@pytest.mark.parametrize("gap_at", [None, 5, 10])
def test_frames_at_the_same_places_give_the_same_spectra(pause_s, gap_at):
    for kept, fresh in both([*seconds(*[0.5] * 16, gap_at=gap_at)], 1800, pause_s):
        assert kept.averages == fresh.averages
        np.testing.assert_allclose(kept.depths, fresh.depths, rtol=1e-4)


@pytest.mark.parametrize("pause_s", [2, 4])
@pytest.mark.parametrize("rpm", [1480, 2950])
def test_a_line_comes_as_soon_and_goes_as_soon_at_any_speed(rpm, pause_s):
    found = [
        [each.depths[1, 0, each.bins(LINE_HZ)] for each in pair]
        for pair in both([*seconds(*[0] * 10, *[0.5] * 10, *[0] * 8)], rpm, pause_s)
    ]
    kept, fresh = np.transpose(found)
    assert fresh.max() > 0.35
    assert kept[-1] < 0.05
    np.testing.assert_allclose(kept, fresh, atol=0.04)


def test_a_band_that_is_summed_from_its_quarters_shows_a_swell_as_deep_as_they_do():
    times_s = np.arange(25_600) / 25_600
    noise = np.random.default_rng(0).normal(size=(2, len(times_s)))
    samples = noise * (1 + np.outer([0, 0.3], np.sin(2 * np.pi * LINE_HZ * times_s)))
    segment = Segment(samples=samples.astype("f"), rate_hz=25_600, axes=(Axis("x"), Axis("y")))
    spectra = examine([measure(segment, 2560)], Machine(rpm=1800), Averager()).spectra
    steady, swelling = spectra.depths[:, :7, spectra.bins(LINE_HZ)]
    assert swelling == pytest.approx([0.29] * 7, abs=0.05)
    assert steady.max() < 0.05


def test_a_fast_machines_lines_keep_their_depth_in_the_widest_band():
    times_s = np.arange(25_600) / 25_600
    noise = np.random.default_rng(0).normal(size=len(times_s))
    samples = noise * (1 + 0.3 * np.sin(2 * np.pi * 960 * times_s))
    spectra = analyze(samples, rate=25_600, rpm=3550, bearing="6205").examination.spectra
    assert spectra.depths[0, 0, spectra.bins(960)] == pytest.approx(0.27, abs=0.03)
