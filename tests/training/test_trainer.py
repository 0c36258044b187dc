from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from edgediag.errors import DataError, ModelError, UsageError
from edgediag_export.datasets.recordings import LabelledRecording
from edgediag_export.training.checkpoint import FORMAT_KEY, load_checkpoint, save_checkpoint
from edgediag_export.training.corpus import prepare
from edgediag_export.training.recipe import Recipe
from edgediag_export.training.trainer import KNOWN_BEARINGS, UNSEEN_BEARINGS, Observer, train
from support.models import LABELS, signal_of

QUICK = Recipe(epochs=2, steps_per_epoch=20, batch_size=9)
TINY = Recipe(epochs=1, steps_per_epoch=2, batch_size=3)


def tones(specimens=1, seconds=0.2):
    return [
        LabelledRecording(
            signal_of(label, seconds, seed=seed)[:, None], 12000, label, f"{label}{seed}"
        )
        for label in LABELS
        for seed in range(specimens)
    ]


def same_weights(first, second):
    return all(map(torch.equal, first.state_dict.values(), second.state_dict.values()))


@pytest.fixture(scope="module")
def trained():
    return train(prepare(tones(specimens=3), window=64), "lmafcnn", QUICK)


def test_both_scores_are_measured_and_recorded(trained):
    known, unseen = (trained.scores[split][0] for split in (KNOWN_BEARINGS, UNSEEN_BEARINGS))
    assert (known.windows, unseen.windows, len(trained.held_out_specimens)) == (9 * 7, 9 * 37, 9)
    assert {each.windows for each in trained.specimens.values()} == {37}
    assert known.on_device["unknown"] <= 0.02 * known.windows
    assert min(known.accuracy, unseen.accuracy) > 0.95
    recorded = [each for each in trained.checkpoint.provenance.scores if each.snr_db is None]
    assert [(each.split, each.accuracy) for each in recorded] == [
        (KNOWN_BEARINGS, known.accuracy),
        (UNSEEN_BEARINGS, unseen.accuracy),
    ]
    assert np.bincount(trained.checkpoint.check_labels).tolist() == [21, 21, 21]


def test_a_seed_gives_one_model_and_the_test_stretch_has_no_say_in_it():
    def weights(recordings, seed):
        corpus = prepare(recordings, window=64)
        return train(corpus, "lims-mformer", replace(TINY, seed=seed)).checkpoint

    other_endings = tones()
    for recording in other_endings:
        recording.samples[30 * 64 :] *= -3
    first = weights(tones(), 1)
    assert same_weights(first, weights(other_endings, 1))
    assert not same_weights(first, weights(tones(), 2))


def test_an_interruption_keeps_the_best_epoch():
    class Impatient(Observer):
        steps = 0

        def step(self):
            self.steps += 1
            if self.steps > TINY.steps_per_epoch:
                raise KeyboardInterrupt

    kept = []
    corpus = prepare(tones(specimens=3), window=64)
    result = train(
        corpus, "lmafcnn", replace(TINY, epochs=9), keep=kept.append, observer=Impatient()
    )
    assert (result.interrupted, result.epoch, list(result.scores)) == (True, 1, [KNOWN_BEARINGS])
    assert kept[-1] is result.checkpoint
    assert same_weights(kept[0], result.checkpoint)


def test_several_channels():
    stereo = [replace(each, samples=each.samples * np.float32([1, -2])) for each in tones()]
    checkpoint = train(prepare(stereo, window=64), "lims-mformer", TINY).checkpoint
    assert (checkpoint.channels, checkpoint.calibration.shape) == (2, (256, 2, 64))


def test_the_rate_is_the_lowest_and_cannot_be_raised():
    first, *others = tones()
    recordings = [*others, replace(first, rate_hz=8000, name="slow.wav")]
    assert prepare(recordings, window=64).rate_hz == 8000
    with pytest.raises(UsageError, match=r"slow\.wav is sampled at 8000 Hz"):
        prepare(recordings, rate_hz=12000)


def test_labels_that_cannot_be_learned():
    first, *others = tones()
    with pytest.raises(DataError, match="edgediag trend"):
        prepare([first])
    with pytest.raises(DataError, match=r"only one class \(worn\)"):
        prepare([replace(first, label="worn")])
    with pytest.raises(DataError, match="labelled 'Unknown'"):
        prepare([replace(first, label="Unknown"), *others])


def test_a_checkpoint_comes_back_as_it_was(trained, tmp_path):
    saved = trained.checkpoint
    save_checkpoint(saved, tmp_path / "m.pt")
    loaded = load_checkpoint(tmp_path / "m.pt")
    assert same_weights(saved, loaded)
    assert (loaded.labels, loaded.min_rate_hz, loaded.provenance) == (
        LABELS,
        10800,
        saved.provenance,
    )
    centred = saved.check_windows - saved.check_windows.mean(-1, keepdims=True)
    np.testing.assert_allclose(
        loaded.check_windows, centred / centred.std(-1, keepdims=True), atol=2e-3
    )
    assert not loaded.network().training


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({FORMAT_KEY: 4}, "format 4"),
        ({"labels": ["a", "b"]}, "damaged"),
        ({"window": "long"}, "damaged"),
        ({"calibration": torch.zeros(2, 1, 9)}, "damaged"),
        ({"extra": Path("an object")}, "more than tensors and plain data"),
    ],
)
def test_a_changed_checkpoint_is_refused(trained, tmp_path, change, message):
    path = tmp_path / "m.pt"
    save_checkpoint(trained.checkpoint, path)
    torch.save({**torch.load(path, weights_only=True), **change}, path)
    with pytest.raises(ModelError, match=message):
        load_checkpoint(path)


def test_a_truncated_or_foreign_file_is_refused(trained, tmp_path):
    path = tmp_path / "m.pt"
    save_checkpoint(trained.checkpoint, path)
    for content in (path.read_bytes()[:5000], b"", b"path,label\n"):
        path.write_bytes(content)
        with pytest.raises(ModelError, match="not a readable checkpoint"):
            load_checkpoint(path)
    torch.save(trained.checkpoint.state_dict, path)
    with pytest.raises(ModelError, match="bare state dict"):
        load_checkpoint(path)
