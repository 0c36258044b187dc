"""The checkpoints, models, recording and experiment run of the releases open whole."""

import json
import shutil

import msgspec
import numpy as np
import pytest
import torch
from typer.testing import CliRunner

import edgediag
from edgediag.cli.app import build_app
from edgediag_export.experiments import store
from edgediag_export.experiments.pool import load_pool
from edgediag_export.experiments.runs import new_network
from edgediag_export.models.standardise import standardise
from edgediag_export.training.checkpoint import load_checkpoint
from released.signals import A590DB5, FIXTURES
from support.commands import events

ANSWERS = {each: json.loads((each / "answers.json").read_text()) for each in (FIXTURES, A590DB5)}
WINDOWS = np.load(FIXTURES / "windows.npy")
# Processors round the steps between integer layers differently.
INT8_TOLERANCE = 0.03


def run(*words):
    words = [*map(str, words), "--json"]
    done = CliRunner().invoke(build_app(words[0]), words, catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def assert_holds(now, released):
    """Fields may have been added since."""
    if isinstance(released, dict):
        for name, value in released.items():
            assert_holds(now[name], value)
    elif isinstance(released, list):
        for pair in zip(now, released, strict=True):
            assert_holds(*pair)
    else:
        assert now == pytest.approx(released)


@pytest.fixture(params=ANSWERS, ids=["b4b73d4", "a590db5"])
def release(request):
    return request.param


def test_the_checkpoint_keeps_its_facts_and_answers(release):
    checkpoint = load_checkpoint(release / "lmafcnn.pt")
    card, expected = ANSWERS[release]["lmafcnn.onnx"]["card"], ANSWERS[release]["lmafcnn.pt"]
    for name in ("labels", "rate_hz", "min_rate_hz", "window", "channels", "provenance"):
        assert_holds(msgspec.to_builtins(getattr(checkpoint, name)), card[name])
    assert_holds(checkpoint.familiar.radii_db, card["familiar"]["radii_db"])
    by_class = [each["radii_db"] for each in card["familiar"].get("by_class", [])]
    assert_holds([each.radii_db for each in checkpoint.familiar.by_class], by_class)
    assert [epoch.number for epoch in checkpoint.history] == [1, 2]
    assert len(checkpoint.check_windows) == len(checkpoint.check_labels) == 27
    with torch.no_grad():
        logits = checkpoint.network()(standardise(torch.tensor(WINDOWS)))
    np.testing.assert_allclose(logits.softmax(1), expected["probabilities"], atol=1e-4)


def test_the_checkpoint_still_exports(release, tmp_path):
    run("export", release / "lmafcnn.pt", "-o", tmp_path / "new.onnx")
    model = edgediag.Classifier(tmp_path / "new.onnx")
    assert model.card.precision == "int8"
    expected = ANSWERS[release]["lmafcnn.pt"]["probabilities"]
    np.testing.assert_allclose(list(map(model.predict, WINDOWS)), expected, atol=0.05)


@pytest.mark.parametrize("kernels", ["auto", "off"])
@pytest.mark.parametrize(
    ("folder", "name"),
    [(FIXTURES, "lmafcnn.onnx"), (FIXTURES, "lims-mformer.onnx"), (A590DB5, "lmafcnn.onnx")],
)
def test_a_model_keeps_its_card_and_answers(folder, name, kernels, monkeypatch, caplog):
    monkeypatch.setenv("EDGEDIAG_KERNELS", kernels)
    model = edgediag.Classifier(folder / name)
    assert not caplog.records, "it fell back from the kernels"
    assert_holds({"type": "model", **model.card.summary()}, ANSWERS[folder][name]["card"])
    expected = ANSWERS[folder][name]["probabilities"]
    np.testing.assert_allclose(list(map(model.predict, WINDOWS)), expected, atol=INT8_TOLERANCE)
    if "novelty" in ANSWERS[folder][name]:
        assert list(map(model.novelty, WINDOWS)) == ANSWERS[folder][name]["novelty"]


def test_the_recording_keeps_its_exact_rate_names_units_and_samples():
    path = FIXTURES / "recorded.wav"
    recording = edgediag.read(path)
    assert recording.rate_hz == 3200.5
    assert (recording.channels, recording.units) == (("x", "y", "z"), ("g", "g", "g"))
    stored = np.frombuffer(path.read_bytes()[-3200 * 3 * 4 :], "<f4").reshape(3200, 3)
    np.testing.assert_array_equal(recording.samples, stored)


def test_the_experiment_run_is_found_and_not_done_again(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FIXTURES / "experiment", tmp_path / "experiment"))
    # A run's key holds the kind of device that it ran on.
    monkeypatch.setattr(store, "best_device", lambda: torch.device("cpu"))
    printed = json.loads((FIXTURES / "experiment/printed.json").read_text())
    # It was standardised, which is now named among its differences from the paper.
    printed["scores"][0]["differences"].insert(1, "scaling standardise, not level")
    # The scores hold the run's CPU time, which no second run would repeat.
    assert_holds(
        events(run("reproduce", *printed["arguments"], "--scaling", "standardise"), "score"),
        printed["scores"],
    )

    (weights,) = (tmp_path / "experiment/runs").glob("*.pt")
    pool = load_pool([FIXTURES / "experiment/rig"], 1024)
    new_network("clformer", pool).load_state_dict(torch.load(weights, weights_only=True))
