"""A grid of runs, and its figures as means over the seeds."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from typing import Literal

import numpy as np

from edgediag_export.experiments.partition import SplitBy, held_out
from edgediag_export.experiments.pool import Pool
from edgediag_export.experiments.runs import Level, Result, Run, linear_result
from edgediag_export.experiments.store import Store
from edgediag_export.models import full_name
from edgediag_export.training.metrics import Metrics, pooled
from edgediag_export.training.recipe import Recipe, ScalingName

RecipeName = Literal["paper", "default"]


@dataclass(frozen=True, kw_only=True)
class Study:
    """What to train and how. `recipe` is the paper's, and lends its epochs to the default one."""

    archs: tuple[str, ...]
    recipe: Recipe
    window: int
    sizes: tuple[int, ...]
    """Windows a class."""
    seeds: int
    levels: tuple[Level, ...] = (None,)
    split: SplitBy = "window"
    recipes: tuple[RecipeName, ...] = ("paper",)
    scalings: tuple[ScalingName, ...] = ("level",)
    """Neither paper says that it standardises a window."""


@dataclass(frozen=True)
class Cell:
    """One figure of a table."""

    arch: str
    recipe: RecipeName
    windows: int
    snr_db: Level
    scaling: ScalingName = "level"


@dataclass(frozen=True)
class Spread:
    """A mean over seeds, and the sample deviation if there are several."""

    mean: float
    deviation: float | None

    @classmethod
    def of(cls, values: Sequence[float]) -> "Spread":
        """From one value for each seed."""
        return cls(statistics.fmean(values), statistics.stdev(values) if len(values) > 1 else None)

    def __str__(self) -> str:
        deviation = "" if self.deviation is None else f" ± {100 * self.deviation:.2f}"
        return f"{100 * self.mean:.2f}{deviation}"


@dataclass(frozen=True, eq=False)
class Outcome:
    """A cell's scores. An accuracy is the mean of the classes' recalls."""

    by_seed: list[float]
    validation_by_seed: list[float]
    macro_f1: Spread
    linear_accuracy: Spread
    """That of a linear model on the band powers of the same windows."""
    pooled: Metrics
    """The test windows of all seeds and folds."""
    steps: int
    cpu_seconds: float
    """Of one run, on average."""

    @property
    def accuracy(self) -> Spread:
        """On the test windows."""
        return Spread.of(self.by_seed)

    @property
    def validation_accuracy(self) -> Spread:
        """On the windows that chose the epoch."""
        return Spread.of(self.validation_by_seed)


def level_name(level: Level) -> str:
    """Such as `-4 dB` or `clean`."""
    return "clean" if level is None else f"{level:g} dB"


def cells(study: Study) -> list[Cell]:
    """In the order of a table's rows."""
    grid = product(study.archs, study.recipes, study.sizes, study.levels, study.scalings)
    return [Cell(*each) for each in grid]


def runs_of(study: Study, cell: Cell, pool: Pool, seed: int) -> list[Run]:
    """The run of each fold. The default recipe's run serves all levels."""
    recipe, default = study.recipe, cell.recipe == "default"
    if default:
        recipe = Recipe(
            epochs=recipe.epochs,
            validation_share=recipe.validation_share,
            test_share=recipe.test_share,
            threads=recipe.threads,
        )
        recipe = _for_levels(recipe, study.levels)
    levels = study.levels if default else (cell.snr_db,)
    run = Run(
        arch=full_name(cell.arch),
        recipe=replace(recipe, seed=seed, scaling=cell.scaling),
        augmented=default,
        levels=tuple(None if each is None else float(each) for each in levels),
        windows=cell.windows,
        split=study.split,
    )
    return [replace(run, fold=fold) for fold in range(len(held_out(pool, study.split, seed)))]


def _for_levels(recipe: Recipe, levels: Sequence[Level]) -> Recipe:
    """Noise that will never be scored would only cost the network some of its room."""
    noisy = [float(each) for each in levels if each is not None]
    if not noisy:
        return replace(recipe, clean_share=1.0)
    return replace(
        recipe,
        snr_range_db=(min(noisy) - 1, max(noisy) + 1),
        clean_share=recipe.clean_share if None in levels else 0.0,
    )


def all_runs(study: Study, pool: Pool) -> list[Run]:
    """Each run once, seed by seed, so that an interrupted study is whole for fewer seeds."""
    grid = product(range(study.seeds), cells(study))
    return list(
        dict.fromkeys(run for seed, cell in grid for run in runs_of(study, cell, pool, seed))
    )


def outcomes(study: Study, store: Store) -> dict[Cell, Outcome]:
    """The cells whose runs have all finished."""
    linear = cache(lambda run, level: linear_result(run, store.pool, level))
    found = {cell: _outcome(study, cell, store, linear) for cell in cells(study)}
    return {cell: outcome for cell, outcome in found.items() if outcome}


def _outcome(
    study: Study, cell: Cell, store: Store, linear: Callable[[Run, Level], Metrics]
) -> Outcome | None:
    labels = store.pool.labels
    results: list[Result] = []
    tests, validations, linears = [], [], []
    for seed in range(study.seeds):
        runs = runs_of(study, cell, store.pool, seed)
        folds = [result for result in map(store.result, runs) if result]
        if len(folds) < len(runs):
            return None
        index = runs[0].levels.index(cell.snr_db)
        tests.append(Metrics(labels, np.sum([each.test[index] for each in folds], 0)))
        validations.append(Metrics(labels, np.sum([each.validation[index] for each in folds], 0)))
        # It is the same for every network and recipe.
        plain = runs_of(study, replace(cell, arch=study.archs[0], recipe="paper"), store.pool, seed)
        linears.append(pooled([linear(each, cell.snr_db) for each in plain]))
        results += folds
    return Outcome(
        by_seed=[each.mean_recall for each in tests],
        validation_by_seed=[each.mean_recall for each in validations],
        macro_f1=Spread.of([each.macro_f1 for each in tests]),
        linear_accuracy=Spread.of([each.mean_recall for each in linears]),
        pooled=Metrics(labels, np.sum([each.confusion for each in tests], 0), cell.snr_db),
        steps=max(each.steps for each in results),
        cpu_seconds=statistics.fmean(each.cpu_seconds for each in results),
    )
