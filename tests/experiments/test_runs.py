import fcntl
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch

from edgediag_export.datasets.windows import LabelledWindows
from edgediag_export.experiments import lmafcnn_paper
from edgediag_export.experiments.partition import held_out, partition
from edgediag_export.experiments.pool import load_pool
from edgediag_export.experiments.runs import scale_for, scored_windows
from edgediag_export.experiments.store import Store
from edgediag_export.experiments.study import Study, all_runs, outcomes
from edgediag_export.training.plateau import Plateau

STUDY = Study(
    archs=("wdcnn",),
    recipe=replace(lmafcnn_paper.RECIPE, epochs=2, batch_size=4),
    window=1024,
    sizes=(10,),
    seeds=1,
    levels=(-4, None),
)


@pytest.fixture(scope="module")
def pool(rigs):
    return load_pool(rigs, 1024)


@pytest.mark.parametrize("split", ["window", "specimen", "rig"])
@pytest.mark.parametrize("seed", range(3))
def test_nothing_tested_was_trained_on(pool, split, seed):
    groups = {"window": np.arange(len(pool.rigs)), "specimen": pool.specimens, "rig": pool.rigs}
    folds = held_out(pool, split, seed)
    assert (np.sum(folds, 0) == (split != "window")).all()
    for held in folds:
        rows = partition(pool, held, 10, 0.2, seed)
        assert np.bincount(pool.windows.labels[rows.training]).tolist() == [6, 6]
        assert len(rows.test)
        assert not set(rows.training) & set(rows.validation)
        seen = groups[split][[*rows.training, *rows.validation]]
        assert not np.isin(groups[split][rows.test], seen).any()


def test_the_only_specimen_of_a_class_is_never_tested(rigs):
    pool = load_pool(rigs[:1], 1024)
    held = np.any(held_out(pool, "specimen", 0), 0)
    assert (held == (pool.windows.labels == pool.labels.index("outer_race"))).all()


def test_both_recipes_take_the_same_epochs_and_test_windows(pool, tmp_path):
    study, store = replace(STUDY, recipes=("paper", "default")), Store(tmp_path, pool)
    noisy, _, default = runs = all_runs(study, pool)
    assert {len(result.history) for _, result in store.complete(runs)} == {2}
    first, second = (scored_windows(run, pool, -4).samples for run in (noisy, default))
    assert np.array_equal(first, second)
    assert not np.array_equal(first, scored_windows(noisy, pool, None).samples)
    assert len(outcomes(study, store)) == 4


@pytest.mark.parametrize(
    ("levels", "snr_range_db", "clean_share"),
    [((-10,), (-11, -9), 0), ((-4, 8, None), (-5, 9), 0.15), ((None,), (-11, 12), 1)],
)
def test_our_recipe_learns_the_noise_that_is_scored(pool, levels, snr_range_db, clean_share):
    (run,) = all_runs(replace(STUDY, recipes=("default",), levels=levels), pool)
    assert (run.recipe.snr_range_db, run.recipe.clean_share) == (snr_range_db, clean_share)


def test_the_level_is_kept_unless_the_windows_are_standardised(pool):
    study = replace(STUDY, levels=(None,), scalings=("level", "standardise"))
    window = torch.from_numpy(pool.windows.samples[:1])
    for run, gain in zip(all_runs(study, pool), (3, 1), strict=True):
        scale = scale_for(run, pool)
        torch.testing.assert_close(scale(3 * window + 1), gain * scale(window), atol=1e-3, rtol=0)


def test_a_run_is_done_again_only_for_other_data_or_settings(pool, tmp_path, monkeypatch):
    monkeypatch.setenv("EDGEDIAG_CORES", "1")  # Or the second might finish beside the first.
    first, second = runs = all_runs(STUDY, pool)
    store = Store(tmp_path, pool)
    next(store.complete(runs))
    assert [run for run, _ in Store(tmp_path, pool).complete(runs)] == [second]
    assert store.result(replace(first, recipe=replace(first.recipe, epochs=3))) is None
    other = replace(pool, windows=LabelledWindows(-pool.windows.samples, pool.windows.labels))
    assert Store(tmp_path, other).result(first) is None


def test_a_run_that_another_holds_is_left_and_taken_over_if_abandoned(pool, tmp_path):
    first, second = runs = all_runs(STUDY, pool)
    store = Store(tmp_path, pool)
    next(store.complete([first]))
    next(tmp_path.glob("*.json")).unlink()
    work = store.complete(runs)
    with ThreadPoolExecutor() as threads, next(tmp_path.glob("*.lock")).open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert threads.submit(next, work).result(60)[0] == second
    assert [run for run, _ in work] == [first]


@pytest.mark.parametrize(("gain", "fall", "cuts"), [(0.01, 0.1, 0), (0, 0.1, 2), (0, 0, 2)])
def test_a_plateau_lowers_the_rate_every_third_epoch(gain, fall, cuts):
    optimiser = torch.optim.SGD([torch.zeros(1)], lr=1)
    plateau = Plateau(optimiser)
    for epoch in range(7):
        plateau.step(0.5 + gain * epoch, 2 - fall * epoch)
    assert optimiser.param_groups[0]["lr"] == pytest.approx(0.8**cuts)
