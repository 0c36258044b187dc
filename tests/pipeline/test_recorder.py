from dataclasses import replace

import numpy as np
import pytest
import soundfile

from edgediag import read
from edgediag.errors import DataError, UsageError
from edgediag.pipeline.recorder import Recorder, SavedFile, manifest_for
from edgediag.signal.frames import Frame, Gap

SAMPLES = np.random.default_rng(0).normal(0, 9, (1000, 2)).astype(np.float32)
FRAME = Frame(SAMPLES, 26_666.67, 0, ("x", "Lüfter"), ("g", None))


def record(path, items, **options):
    events = Recorder(path, **options).record(items)
    return [read(event.path) for event in events if isinstance(event, SavedFile)]


def test_the_rate_names_and_units_come_back_exactly(tmp_path):
    (saved,) = record(tmp_path / "a.wav", [FRAME, replace(FRAME, first_sample=1000)])
    assert (saved.rate_hz, saved.channels, saved.units) == (26_666.67, FRAME.channels, FRAME.units)
    np.testing.assert_array_equal(saved.samples, np.tile(SAMPLES, (2, 1)))
    (chosen,) = record(tmp_path / "b.wav", [FRAME], channel="1", seconds=0.003)
    assert (chosen.channels, chosen.units) == (("Lüfter",), (None,))
    np.testing.assert_array_equal(chosen.samples, SAMPLES[:80, 1:])


def test_a_comment_that_an_editor_has_outdated_is_not_believed(tmp_path):
    record(tmp_path / "a.wav", [FRAME])
    with (
        soundfile.SoundFile(tmp_path / "a.wav") as original,
        soundfile.SoundFile(tmp_path / "b.wav", "w", 8000, 2, "PCM_16") as edited,
    ):
        edited.comment = original.comment
        edited.write(SAMPLES)
    saved = read(tmp_path / "b.wav")
    assert (saved.rate_hz, saved.channels, saved.units) == (8000, FRAME.channels, (None, None))


def test_a_gap_or_a_new_format_starts_the_next_free_name(tmp_path):
    (tmp_path / "a-002.wav").write_text("earlier")
    items = [Gap(5), FRAME, Gap(None), Gap(1), FRAME, replace(FRAME, rate_hz=8000), Gap(2)]
    assert [each.rate_hz for each in record(tmp_path / "a.wav", items)] == [26_666.67] * 2 + [8000]
    assert sorted(path.stem for path in tmp_path.iterdir()) == ["a", "a-002", "a-003", "a-004"]
    assert (tmp_path / "a-002.wav").read_text() == "earlier"


def test_a_full_file_goes_on_in_the_next_without_loss(tmp_path):
    saved = record(tmp_path / "a.wav", [FRAME], max_file_bytes=3000)
    assert 3000 - 8 < max(path.stat().st_size for path in tmp_path.iterdir()) <= 3000
    np.testing.assert_array_equal(np.concatenate([each.samples for each in saved]), SAMPLES)


def test_samples_of_a_doubtful_rate_are_not_saved(tmp_path):
    doubtful = replace(FRAME, rate_doubt="Too few arrive.")
    for items, message in [([doubtful, FRAME], "Too few arrive"), ([Gap(None)], "No samples came")]:
        with pytest.raises(DataError, match=message):
            record(tmp_path / "a.wav", items)
    saved = record(tmp_path / "a.wav", [FRAME, doubtful, FRAME])
    assert [len(each.samples) for each in saved] == [1000, 1000]


@pytest.mark.parametrize("label", ["Unknown", " ", "two\nlines"])
def test_a_label_that_training_would_refuse_is_refused_first(tmp_path, label):
    with pytest.raises(UsageError, match="The label"):
        manifest_for(tmp_path / "a.wav", None, label, None)
