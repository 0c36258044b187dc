"""The built-in model's front end, and its recipe on a tiny budget."""

from functools import partial

import numpy as np
import pytest
import soundfile
import torch

from edgediag import Classifier
from edgediag.signal.simulator import Condition, Machine, simulate
from edgediag_export.builtin import front_end, learning, recipe
from edgediag_export.builtin.data import Example, spectra_of


@pytest.mark.parametrize("rpm", [900, 1800, 3000])
def test_the_front_end_peaks_at_a_multiple_of_the_fault_frequency(rpm):
    condition, machine = Condition(rpm, "outer_race"), Machine(slip=0)
    samples = simulate(condition, machine, seconds=1, rate_hz=front_end.RATE_HZ)
    maps = spectra_of([Example(samples[: front_end.WINDOW], 0, front_end.RATE_HZ)]).maps[0]
    peak_hz = front_end.LOWEST_HZ * 2 ** (int(maps[2].argmax()) / front_end.BINS_AN_OCTAVE)
    assert peak_hz == pytest.approx(machine.bearing.orders.bpfo * rpm / 60, rel=0.02)


def test_the_front_end_ignores_gain_and_offset():
    samples = simulate(Condition(), seconds=1, rate_hz=front_end.RATE_HZ)[: front_end.WINDOW]
    maps = spectra_of(Example(each, 0, 1) for each in (samples, 500 * samples + 2048)).maps
    torch.testing.assert_close(maps[0], maps[1], atol=0.02, rtol=0)


def test_the_recipe_reads_only_the_rigs_that_it_is_given(tmp_path, monkeypatch):
    for count in "_MACHINES_A_SEED", "_UNSEEN_MACHINES", "_CHECK_MACHINES":
        monkeypatch.setattr(recipe, count, 8)
    for name in "learn_simulation", "learn_rigs":
        monkeypatch.setattr(recipe, name, partial(getattr(learning, name), steps=3))
    (tmp_path / "uestc").mkdir()
    (tmp_path / "uestc/manifest.csv").write_text("path,label\na.wav,ball\n")
    samples = simulate(Condition(fault="ball"), seconds=2)
    soundfile.write(tmp_path / "uestc/a.wav", samples, 12_000, "FLOAT")

    recipe.BuiltinRecipe(tmp_path, tmp_path / "work").export(["uestc"], tmp_path / "model.onnx")

    classifier = Classifier(tmp_path / "model.onnx")
    (credit,) = classifier.card.provenance.credits
    assert "UESTC" in credit
    assert np.sum(classifier.predict(samples[: front_end.WINDOW])) == pytest.approx(1)
