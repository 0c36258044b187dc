import numpy as np
import pytest

from edgediag import Classifier
from edgediag.pipeline.events import GapEvent
from edgediag.pipeline.loop import run
from edgediag.signal.frames import Frame, Gap
from edgediag.sources.files import file_frames
from support.models import signal_of, write_model


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    return Classifier(write_model(tmp_path_factory.mktemp("model") / "model.onnx"))


def frame(samples, first_sample=0, rate_hz=12000):
    return Frame(samples[:, None], rate_hz, first_sample)


@pytest.mark.parametrize("rate_hz", [8000, 12000, 20480, 64000])
def test_the_answer_is_the_same_at_any_rate_and_offset(classifier, rate_hz):
    samples = signal_of("inner_race", rate_hz=rate_hz) + 512
    *windows, summary = run([frame(samples, rate_hz=rate_hz)], classifier)
    assert [window.label for window in windows] == ["inner_race"] * 11
    assert (summary.verdict, summary.seconds, summary.rate_hz) == ("inner_race", 1, rate_hz)


@pytest.mark.parametrize("announced", [[Gap(600)], []])
def test_no_window_spans_a_gap(classifier, announced):
    samples = signal_of("healthy")[:3000]
    *events, summary = run([frame(samples), *announced, frame(samples, 3600)], classifier)
    assert [round(event.t * 12000) for event in events] == [0, 1024, 3000, 3600, 4624]
    assert isinstance(events[2], GapEvent)
    assert (summary.windows, summary.gaps, summary.lost_samples) == (4, 1, 600)


def test_a_signal_mostly_broken_up_by_gaps_is_unknown(classifier):
    samples = signal_of("healthy")
    scraps = [frame(samples[:900], 3000 + 901 * number) for number in range(20)]
    *_, summary = run([frame(samples[:3000]), *scraps], classifier)
    assert (summary.counts, summary.verdict, summary.reason) == ({"healthy": 3}, "unknown", "gaps")


def test_the_live_verdict_starts_afresh_after_a_gap_of_unknown_length(classifier):
    items = [frame(signal_of("healthy")), Gap(None), frame(signal_of("outer_race"), 12000)]
    *after, summary = list(run(items, classifier))[12:]
    assert (summary.lost_samples, summary.uncounted_gaps) == (0, 1)
    assert [window.verdict for window in after[:3]] == ["unknown", "unknown", "outer_race"]


def test_clipping_is_seen_although_resampling_hides_it(classifier):
    samples = signal_of("healthy", rate_hz=64000).clip(-0.3, 0.3)
    *windows, summary = run([frame(samples, rate_hz=64000)], classifier)
    assert {(window.reason, window.probabilities) for window in windows} == {("clipped", None)}
    assert (summary.verdict, summary.reason) == ("unknown", "clipped")


@pytest.mark.parametrize("time", ["06-12-39", "06-22-39"])
def test_a_real_stopped_rig_is_unknown(classifier, recordings, time):
    frames = file_frames(recordings / "ims_run_to_failure" / f"2004-02-19-{time}.wav")
    *_, summary = run(frames, classifier)
    assert (summary.counts, summary.reason) == ({"unknown": 11}, "flat")


def test_one_nan_spoils_one_window(classifier):
    samples = signal_of("healthy", rate_hz=48000)
    samples[10_000] = np.nan
    *windows, _ = run([frame(samples, rate_hz=48000)], classifier)
    assert [window.reason for window in windows] == [None] * 2 + ["not_finite"] + [None] * 8


def test_values_that_overflow_the_model_are_unknown(classifier):
    *_, summary = run([frame(signal_of("healthy") * 1e30)], classifier)
    assert (summary.verdict, summary.reason) == ("unknown", "out_of_range")


def test_a_model_of_two_channels_gets_the_chosen_ones(tmp_path):
    classifier = Classifier(write_model(tmp_path / "two.onnx", channels=2))
    samples = np.stack([signal_of(each) for each in ("outer_race", "healthy", "outer_race")], 1)
    *_, summary = run([Frame(samples, 12000, 0, ("x", "y", "z"))], classifier, channel="z,0")
    assert (summary.verdict, summary.channels) == ("outer_race", ("z", "x"))


def test_a_spoiled_window_moves_no_answer_of_those_around_it(classifier):
    labels = ["healthy", "inner_race", "outer_race"] * 15
    windows = np.array([signal_of(label, 0.1)[:1024] for label in labels])
    windows[4], windows[7, 9], windows[40] = 0, np.nan, 1e30 * windows[40]
    labels[4], labels[7], labels[40] = "flat", "not_finite", "out_of_range"
    *events, _ = run([frame(windows.ravel())], classifier)
    assert [each.reason or each.label for each in events] == labels
