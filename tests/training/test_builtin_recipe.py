from dataclasses import replace

import soundfile

from edgediag.signal.simulator import FAULTS, HEALTHY, Condition, simulate
from edgediag_export.training import builtin
from edgediag_export.training.builtin_data import RIG_CREDITS


def test_the_recipe_scores_each_rig_apart_from_the_simulation(tmp_path, monkeypatch):
    for count in "_RANDOM_MACHINES", "_DEFAULT_MACHINE_SPEEDS", "_UNSEEN_MACHINES":
        monkeypatch.setattr(builtin, count, 1)
    for number, rig in enumerate(RIG_CREDITS, start=1):
        (tmp_path / rig).mkdir()
        (tmp_path / rig / "manifest.csv").write_text(f"path,label,specimen\na.wav,ball,{rig}\n")
        samples = simulate(Condition(fault="ball"), seconds=0.86 * number, seed=number)
        soundfile.write(tmp_path / rig / "a.wav", samples, 12_000, "FLOAT")

    checkpoint = builtin.train_builtin(
        tmp_path, replace(builtin.RECIPE, epochs=1, steps_per_epoch=10)
    )

    assert set(checkpoint.labels) == {HEALTHY, *FAULTS}
    assert checkpoint.provenance.credits == tuple(RIG_CREDITS.values())
    # A fifth of 10, 20 and 30 windows, then one whole machine in five conditions.
    assert [score.windows for score in checkpoint.provenance.scores] == [2, 4, 6, 65]
