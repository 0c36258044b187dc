"""Our figures beside a paper's, and whatever keeps the two from being comparable."""

from dataclasses import dataclass, replace

import numpy as np

from edgediag_export.experiments.experiment import Experiment, Size
from edgediag_export.experiments.pool import Pool
from edgediag_export.experiments.study import Cell, Outcome, Study, level_name
from edgediag_export.figures.page import Table
from edgediag_export.models import build_network
from edgediag_export.models.counts import count_macs, count_parameters


@dataclass(frozen=True, eq=False)
class Comparison:
    """`study` is what was run. `differences` is empty only if that is the paper's experiment."""

    experiment: Experiment
    study: Study
    scores: dict[Cell, Outcome]
    sizes: dict[str, Size]
    differences: list[str]
    data: tuple[str, ...] = ()

    def notes(self) -> list[str]:
        """What a reader must know before the tables."""
        notes = [f"Run on {', '.join(self.data)}, split by {self.study.split}."] * bool(self.data)
        if self.differences:
            notes.append(f"Not comparable with the paper: {'; '.join(self.differences)}.")
        for score in list(self.scores.values())[:1]:
            if unscored := [name for name, recall in score.pooled.recall.items() if recall is None]:
                notes.append(
                    f"Not scored, having only one {self.study.split}: {', '.join(unscored)}."
                )
        return notes + [self.experiment.remark] * bool(self.experiment.remark)

    def published(self, cell: Cell) -> tuple[float | None, float | None]:
        """The paper's accuracy and F1 in percent. One sample size stands for any other."""
        experiment = self.experiment
        cell = replace(cell, scaling="level")
        if len(experiment.study.sizes) == 1:
            cell = replace(cell, windows=experiment.study.sizes[0])
        return experiment.accuracies.get(cell), experiment.f1_scores.get(cell)

    def tables(self) -> list[Table]:
        """The scores and the sizes, where the experiment has them."""
        return [table for table in (self._scores(), self._sizes()) if table.rows]

    def _scores(self) -> Table:
        columns = ["Network", "Recipe", "Scaling", "Windows", "SNR"]
        columns += ["Accuracy", "Published", "Linear", "F1"]
        columns += ["Published"] * bool(self.experiment.f1_scores)
        rows = []
        for cell, score in self.scores.items():
            accuracy, f1 = ("-" if each is None else f"{each:.2f}" for each in self.published(cell))
            row = [cell.arch, cell.recipe, cell.scaling, str(cell.windows), level_name(cell.snr_db)]
            row += [str(score.accuracy), accuracy, str(score.linear_accuracy)]
            rows.append([*row, str(score.macro_f1), f1])
        caption = (
            "In percent, balanced over the classes: the mean over seeds, and any deviation. "
            "Linear is the accuracy of a linear model on band powers."
        )
        return Table("Test scores", columns, [row[: len(columns)] for row in rows], caption)

    def _sizes(self) -> Table:
        rows = []
        for arch, ours in self.sizes.items():
            theirs = self.experiment.sizes.get(arch)
            published = (f"{theirs.parameters:,}", f"{theirs.mflops:g}") if theirs else ("-", "-")
            counted = (f"{ours.parameters:,}", f"{ours.mflops:.2f}")
            rows.append([arch, counted[0], published[0], counted[1], published[1]])
        caption = (
            f"For one channel of {self.experiment.study.window} samples and "
            f"{self.experiment.counted_classes} classes. We count convolutions and matrix "
            "products. The paper's rounded FLOPs also count normalisation."
        )
        columns = ["Network", "Parameters", "Published", "Million MACs", "Published"]
        return Table("Size", columns, rows, caption)


def count_sizes(experiment: Experiment, study: Study) -> dict[str, Size]:
    """The networks as the paper counts them, whatever the data. Nothing if it counts none."""
    sizes = {}
    for arch in study.archs if experiment.sizes else ():
        network = build_network(arch, classes=experiment.counted_classes, window=study.window)
        sizes[arch] = Size(count_parameters(network), count_macs(network, 1, study.window) / 1e6)
    return sizes


def differences(experiment: Experiment, study: Study, pool: Pool, *, own_data: bool) -> list[str]:
    """How the data, the split and the budget depart from the paper's."""
    paper = experiment.study
    found = [f"other data or classes than {experiment.dataset}"] if own_data else []
    pairs = {
        "split": (study.split, paper.split),
        "scaling": (study.scalings[0], paper.scalings[0]),
        "epochs": (study.recipe.epochs, paper.recipe.epochs),
        "seeds": (study.seeds, paper.seeds),
    }
    found += [f"{name} {ours}, not {its}" for name, (ours, its) in pairs.items() if ours != its]
    if other := [str(size) for size in study.sizes if size not in paper.sizes]:
        found.append(f"windows a class {', '.join(other)}, not {', '.join(map(str, paper.sizes))}")
    counts = np.bincount(pool.windows.labels)
    if counts.min() < max(study.sizes):
        found.append(f"the class {pool.labels[counts.argmin()]} has only {counts.min()} windows")
    return found
