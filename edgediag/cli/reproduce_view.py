"""What `edgediag reproduce` prints."""

from collections.abc import Iterable

from edgediag.cli.output import print_columns, print_json, print_line
from edgediag_export.experiments.comparison import Comparison
from edgediag_export.experiments.experiment import Experiment


def print_experiments(experiments: Iterable[Experiment], *, as_json: bool) -> None:
    """Each name with its dataset and title."""
    if not as_json:
        print_columns([[each.name, each.dataset or "-", each.title] for each in experiments])
        return
    for each in experiments:
        facts = {"name": each.name, "dataset": each.dataset, "title": each.title}
        print_json({"type": "experiment", **facts})


def print_comparison(comparison: Comparison) -> None:
    """The notes, then the tables."""
    print_line(f"{comparison.experiment.name}: {comparison.experiment.title}")
    for note in comparison.notes():
        print_line(note)
    for table in comparison.tables():
        print_line("")
        print_columns([table.columns, *table.rows])
        print_line(table.caption)


def print_comparison_json(comparison: Comparison) -> None:
    """One object for each cell and each size. Scores are shares, not percentages."""
    experiment = comparison.experiment
    for cell, score in comparison.scores.items():
        accuracy, f1 = (each and round(each / 100, 4) for each in comparison.published(cell))
        print_json(
            {
                "type": "score",
                "experiment": experiment.name,
                **vars(cell),
                "split": comparison.study.split,
                "accuracy": score.accuracy,
                "validation_accuracy": score.validation_accuracy,
                "macro_f1": score.macro_f1,
                "linear_accuracy": score.linear_accuracy,
                "by_seed": score.by_seed,
                "recall": score.pooled.recall,
                "steps": score.steps,
                "cpu_seconds": score.cpu_seconds,
                "published_accuracy": accuracy,
                "published_f1": f1,
                "differences": comparison.differences,
            }
        )
    for arch, size in comparison.sizes.items():
        counts = {**vars(size), "published": experiment.sizes.get(arch)}
        print_json({"type": "size", "experiment": experiment.name, "arch": arch, **counts})
