"""A network that sees the level, from `train` to the device."""

import numpy as np
import pytest
from scipy.signal import lfilter

import edgediag
from edgediag.errors import DataError
from edgediag.inference.kernels import choose_kernels
from edgediag.pipeline.loop import run
from edgediag.signal.frames import Frame
from edgediag_export.datasets.noise import add_noise
from edgediag_export.datasets.recordings import LabelledRecording
from edgediag_export.onnx.exporter import export_model
from edgediag_export.onnx.loading import from_checkpoint
from edgediag_export.training.checkpoint import load_checkpoint, save_checkpoint
from edgediag_export.training.corpus import prepare
from edgediag_export.training.fine_tuning import prepare_for
from edgediag_export.training.recipe import Recipe
from edgediag_export.training.trainer import KNOWN_BEARINGS, Observer, train

RATE_HZ, WINDOW = 4000, 256
# One spectrum at three strengths, a thousandfold apart from end to end.
RMS_G = {"off": 0.002, "idle": 0.1, "loaded": 2.0}
QUICK = Recipe(scaling="level", epochs=3, steps_per_epoch=30, batch_size=12)


def vibration(rms, seed=0, seconds=6):
    noise = np.random.default_rng(seed).standard_normal(seconds * RATE_HZ)
    signal = lfilter([1], [1, -1.1, 0.8], noise)
    return (1 + rms * signal / signal.std()).astype(np.float32)


def recordings(units=("g", "g", "g"), gains=(1, 1, 1)):
    return [
        LabelledRecording(gain * vibration(rms, seed), RATE_HZ, label, unit=unit)
        for seed, ((label, rms), unit, gain) in enumerate(
            zip(RMS_G.items(), units, gains, strict=True), 1
        )
    ]


@pytest.fixture(scope="module")
def trained():
    mixed = recordings(("g", "mg", "m/s2"), (1, 1000, 9.80665))
    return train(prepare(mixed, window=WINDOW), "lmafcnn:three-layers", QUICK)


@pytest.fixture(scope="module")
def model(trained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("level")
    save_checkpoint(trained.checkpoint, folder / "level.pt")
    export_model(from_checkpoint(load_checkpoint(folder / "level.pt")), folder / "level.onnx")
    return edgediag.Classifier(folder / "level.onnx")


def events_of(model, samples, unit="g"):
    return list(run([Frame(samples[:, None], RATE_HZ, 0, units=(unit,))], model))


def test_it_runs_in_int8_on_the_kernels(model):
    assert (model.card.precision, model.kernels.path) == ("int8", choose_kernels().path)
    assert model.card.level.unit == "g"
    for label, (lowest,), (highest,) in zip(
        model.labels, model.card.level.lowest_rms, model.card.level.highest_rms, strict=True
    ):
        assert 0.6 < lowest / RMS_G[label] < 1 < highest / RMS_G[label] < 1.4


@pytest.mark.parametrize(("unit", "gain"), [("g", 1), ("mg", 1000), ("m/s2", 9.80665)])
@pytest.mark.parametrize("label", RMS_G)
def test_another_unit_is_converted(model, label, unit, gain):
    summary = events_of(model, gain * vibration(RMS_G[label], seconds=2), unit)[-1]
    assert (summary.verdict, summary.findings) == (label, ())


@pytest.mark.parametrize("unit", [None, "V", "mm/s"])
def test_a_unit_that_cannot_be_converted_gets_no_class(model, unit):
    assert events_of(model, vibration(0.1), unit)[-1].reason == "unit_mismatch"


@pytest.mark.parametrize("rms", [0.0002, 0.015, 0.45, 10, 1e6])
def test_a_level_of_no_class_is_unknown_in_every_window(model, rms):
    *windows, _ = events_of(model, vibration(rms, seconds=2) - 1)
    assert {(each.label, each.reason) for each in windows} == {("unknown", "level")}


def test_noise_may_raise_the_level(model):
    windows = vibration(0.1)[: 40 * WINDOW].reshape(-1, 1, WINDOW)
    noisy = add_noise(windows, -4, np.random.default_rng(0))
    assert model.novelty(noisy, [model.labels.index("idle")] * 40).count("level") <= 2
    assert model.novelty(4 * windows, [model.labels.index("idle")] * 40).count("level") == 40


def test_the_linear_model_is_scored_on_the_same_windows(trained):
    for network, linear in zip(
        trained.scores[KNOWN_BEARINGS], trained.linear[KNOWN_BEARINGS], strict=True
    ):
        assert (linear.windows, linear.snr_db) == (network.windows, network.snr_db)
        assert linear.accuracy == 1


def test_levels_in_units_that_cannot_be_compared_are_refused():
    for units in (("g", "g", "V"), (None, "g", "g")):
        with pytest.raises(DataError):
            train(prepare(recordings(units), window=WINDOW), "lmafcnn", QUICK)


def test_fine_tuning_keeps_the_scale_and_learns_a_new_range(trained):
    start = trained.checkpoint
    added = [LabelledRecording(vibration(8000), RATE_HZ, "overloaded", unit="mg")]
    recipe = Recipe(epochs=1, steps_per_epoch=2)
    tuned = train(prepare_for(start, added), start.arch, recipe, start=start).checkpoint.level
    assert (tuned.typical_rms, tuned.exponent) == (start.level.typical_rms, start.level.exponent)
    assert tuned.lowest_rms[:3] == start.level.lowest_rms
    assert tuned.lowest_rms[3][0] < 8 < tuned.highest_rms[3][0]


@pytest.mark.parametrize("differ_in_level", [True, False])
def test_training_says_when_the_level_would_help(differ_in_level):
    class Advised(Observer):
        gain = None

        def level_would_help(self, blind, seeing):
            self.gain = seeing - blind

        def stage(self, split, steps):
            raise KeyboardInterrupt

    data = recordings(gains=(1, 1, 1) if differ_in_level else [1 / e for e in RMS_G.values()])
    if not differ_in_level:
        data = [
            LabelledRecording(np.diff(each.samples[:, 0], order), RATE_HZ, each.label)
            for order, each in enumerate(data)
        ]
    with pytest.raises(KeyboardInterrupt):
        train(prepare(data, window=WINDOW), "lmafcnn", Recipe(), observer=(observer := Advised()))
    assert observer.gain > 0.4 if differ_in_level else observer.gain is None
