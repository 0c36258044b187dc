"""The page of a finished experiment."""

from collections import defaultdict
from pathlib import Path

from edgediag.reports.charts import Chart
from edgediag_export.experiments.comparison import Comparison
from edgediag_export.experiments.runs import Level, scale_for, scored_windows
from edgediag_export.experiments.store import Store
from edgediag_export.experiments.study import Cell, level_name, runs_of
from edgediag_export.figures.confusion import confusion_chart
from edgediag_export.figures.curves import sample_size_chart, snr_chart, training_chart
from edgediag_export.figures.embedding import MOST_WINDOWS, tsne_chart
from edgediag_export.figures.feature_maps import feature_map_chart
from edgediag_export.figures.page import Section, write_results
from edgediag_export.figures.stages import INPUT, choose_stages


def write_report(path: Path, comparison: Comparison, store: Store | None) -> None:
    """The tables, the trends, and a close look at the cell that validates best at the first SNR."""
    sections = [
        Section("Results", [*comparison.notes(), *comparison.tables(), *_trends(comparison)])
    ]
    if store:
        scores = comparison.scores
        cells = [cell for cell in scores if cell.snr_db == comparison.study.levels[0]]
        best = max(cells, key=lambda cell: scores[cell].validation_accuracy.mean)
        sections.append(_close_up(comparison, best, store))
    experiment = comparison.experiment
    write_results(
        path, kind="Experiment", name=experiment.name, subject=experiment.title, sections=sections
    )


def _trends(comparison: Comparison) -> list[Chart]:
    study = comparison.study
    by_level: dict[str, dict[Level, list[float]]] = defaultdict(dict)
    by_size: dict[str, dict[int, list[float]]] = defaultdict(dict)
    for cell, score in comparison.scores.items():
        name = cell.arch + f", {cell.recipe} recipe" * (len(study.recipes) > 1)
        name += f", {cell.scaling}" * (len(study.scalings) > 1)
        at_size = f", {cell.windows} windows" * (len(study.sizes) > 1)
        at_level = f", {level_name(cell.snr_db)}" * (len(study.levels) > 1)
        by_level[name + at_size][cell.snr_db] = score.by_seed
        by_size[name + at_level][cell.windows] = score.by_seed
    charts = [snr_chart(by_level)] if by_level and len(study.levels) > 1 else []
    return charts + ([sample_size_chart(by_size)] if by_size and len(study.sizes) > 1 else [])


def _close_up(comparison: Comparison, cell: Cell, store: Store) -> Section:
    run = runs_of(comparison.study, cell, store.pool, seed=0)[0]
    result, network, labels = store.result(run), store.network(run), store.pool.labels
    assert result is not None
    windows = scored_windows(run, store.pool, cell.snr_db).balanced(MOST_WINDOWS)
    scale = scale_for(run, store.pool)
    parts: list[Chart | str] = [
        "The best on validation at this level. The confusion matrix pools all of its runs, and "
        "the other figures show the first.",
        training_chart(result.history),
        confusion_chart(comparison.scores[cell].pooled),
    ]
    for stage in choose_stages(network, windows.samples.shape[1:]):
        parts.append(tsne_chart(network, windows, labels, stage, scale=scale))
        if stage != INPUT:
            parts.append(feature_map_chart(network, windows, labels, stage, scale=scale))
    heading = f"{cell.arch}, {cell.recipe} recipe, {cell.windows} windows"
    return Section(f"{heading}, {level_name(cell.snr_db)}", parts)
