"""One run: a network trained once, with its best epoch scored."""

import copy
import time
from dataclasses import dataclass, replace

import numpy as np
import torch
from msgspec import structs
from torch import nn

from edgediag_export.datasets.noise import with_noise
from edgediag_export.datasets.splits import Stretch
from edgediag_export.datasets.windows import LabelledWindows
from edgediag_export.experiments.partition import Partition, Rows, SplitBy, held_out, partition
from edgediag_export.experiments.pool import Pool
from edgediag_export.models import build_network
from edgediag_export.models.standardise import Scale, scale_of
from edgediag_export.training.batches import augmented, shuffled_batches, training_batches
from edgediag_export.training.fitting import Epoch, best_device, cpu_threads, fit, logits_of
from edgediag_export.training.levels import level_of
from edgediag_export.training.metrics import Metrics, confusion_matrix
from edgediag_export.training.recipe import Recipe
from edgediag_export.training.yardstick import linear_score

Level = float | None
"""An SNR in dB, or None for no added noise."""

_TRAINING, _VALIDATION, _TEST, _BATCHES = range(1, 5)


@dataclass(frozen=True, kw_only=True)
class Run:
    """Everything but the data that decides a result. The recipe holds the seed and the shares."""

    arch: str
    recipe: Recipe
    augmented: bool
    """Fresh noise of any level in each batch, or else the one level added once to every window."""
    levels: tuple[Level, ...]
    windows: int
    split: SplitBy = "window"
    fold: int = 0


@dataclass(frozen=True)
class Result:
    """`validation` and `test` hold a confusion matrix for each of the run's levels."""

    validation: list[list[list[int]]]
    test: list[list[list[int]]]
    history: list[Epoch]
    steps: int
    cpu_seconds: float


def rows_of(run: Run, pool: Pool) -> Partition:
    """The run's windows. They depend on neither the network, the level nor how it is fitted."""
    seed = run.recipe.seed
    held = held_out(pool, run.split, seed)[run.fold]
    return partition(pool, held, run.windows, run.recipe.test_share, seed)


def scored_windows(run: Run, pool: Pool, level: Level) -> LabelledWindows:
    """The test windows, with the noise that every run of this seed gets."""
    return _windows(pool, rows_of(run, pool).test, level, run.recipe.seed, _TEST)


def scale_for(run: Run, pool: Pool) -> Scale:
    """Standardising, or else one constant for all windows, which leaves the level as it is."""
    if run.recipe.scaling != "level":
        return scale_of(None)
    training = _windows(pool, rows_of(run, pool).training, None, run.recipe.seed, _TRAINING)
    return scale_of(structs.replace(level_of(training, len(pool.labels)), exponent=1.0))


def linear_result(run: Run, pool: Pool, level: Level) -> Metrics:
    """A linear model's score on the run's test windows, fitted to its training ones at `level`."""
    training = _windows(pool, rows_of(run, pool).training, level, run.recipe.seed, _TRAINING)
    keeps_level = run.recipe.scaling == "level"
    tested = scored_windows(run, pool, level)
    return linear_score(training, tested, pool.labels, keeps_level=keeps_level)


def new_network(arch: str, pool: Pool) -> nn.Module:
    """An untrained network that fits the pool."""
    _, channels, window = pool.windows.samples.shape
    return build_network(arch, classes=len(pool.labels), channels=channels, window=window)


def perform(run: Run, pool: Pool) -> tuple[Result, nn.Module]:
    """Train and score. Every recipe takes the steps of one pass over the windows in an epoch."""
    started = time.process_time()
    rows, seed = rows_of(run, pool), run.recipe.seed
    window = pool.windows.samples.shape[-1]
    size = min(run.recipe.windows_per_batch(window), len(rows.training))
    recipe = replace(run.recipe, batch_size=size, steps_per_epoch=len(rows.training) // size)
    fitted_level = None if run.augmented else run.levels[0]
    training = _windows(pool, rows.training, fitted_level, seed, _TRAINING)
    validation = _windows(pool, rows.validation, fitted_level, seed, _VALIDATION)
    rng = np.random.default_rng([seed, _BATCHES])
    if run.augmented:
        validation = augmented(validation, recipe, rng)
        stretches = list(map(Stretch, training.samples, training.labels.tolist()))
        batches = training_batches(stretches, window, recipe, rng)
    else:
        batches = shuffled_batches(training, size, rng)
    scale = scale_for(run, pool)
    with cpu_threads(recipe.threads):
        torch.manual_seed(seed)
        network = new_network(run.arch, pool).to(best_device())
        history = []
        for epoch in fit(network, batches, validation, recipe, scale=scale):
            history.append(epoch)
            if epoch.best:
                weights = copy.deepcopy(network.state_dict())
        network.load_state_dict(weights)
        validated, tested = (
            [
                _confusion(network, _windows(pool, each, level, seed, part), scale)
                for level in run.levels
            ]
            for each, part in ((rows.validation, _VALIDATION), (rows.test, _TEST))
        )
    steps = recipe.epochs * recipe.steps_per_epoch
    return Result(validated, tested, history, steps, time.process_time() - started), network


def _windows(pool: Pool, rows: Rows, level: Level, seed: int, part: int) -> LabelledWindows:
    clean = LabelledWindows(pool.windows.samples[rows], pool.windows.labels[rows])
    return with_noise(clean, level, np.random.default_rng([seed, part]))


def _confusion(network: nn.Module, windows: LabelledWindows, scale: Scale) -> list[list[int]]:
    logits = logits_of(network, windows.samples, scale).numpy()
    counts = confusion_matrix(windows.labels, logits.argmax(1), logits.shape[1])
    return [row.tolist() for row in counts]
