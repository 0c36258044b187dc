"""The page of `evaluate --report`."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from edgediag.errors import UsageError, needs_extra
from edgediag.reports.charts import Chart
from edgediag_export.datasets.noise import add_noise
from edgediag_export.datasets.windows import LabelledWindows, WindowedData, describe_skipped
from edgediag_export.figures.confusion import confusion_chart
from edgediag_export.figures.curves import snr_chart, training_chart
from edgediag_export.figures.page import Section, Table, write_results
from edgediag_export.training.evaluation import Scorer
from edgediag_export.training.metrics import Metrics

_ONNX_LACKS = (
    "There are no training curves, t-SNE or feature maps: an ONNX file holds neither the history "
    "of its training nor the network's stages. Evaluate the checkpoint to get them."
)
_OWN_LACKS = (
    "There are no t-SNE or feature maps: the checkpoint holds your network as a graph, without "
    "the code that names its stages."
)


class EvaluationReport:
    """Made before the scoring, so that a wrong stage or a missing library stops it early."""

    def __init__(self, scorer: Scorer, stages: Sequence[str] = (), seed: int = 0) -> None:
        self._scorer, self._seed = scorer, seed
        self._stages: list[str] = []
        if scorer.network is not None:
            with needs_extra("train"):
                import edgediag_export.figures.embedding  # noqa: F401
                from edgediag_export.figures.stages import choose_stages
            self._stages = choose_stages(scorer.network, (scorer.channels, scorer.window), stages)
        elif stages:
            raise UsageError(
                "An ONNX model has no stages, nor has your own network. Give a checkpoint of one "
                "of ours, or name no stage.",
                setting="stage",
            )

    def write(
        self, path: Path, model: Path, data: Path, found: WindowedData, scores: Sequence[Metrics]
    ) -> None:
        """Write the page. It names the model and the data, but not the folders above them."""
        scorer = self._scorer
        scores = list({each.snr_db: each for each in scores}.values())
        matrices = [confusion_chart(each, f"Confusion matrix, {_level(each)}") for each in scores]
        sections = [_scores(found, scores), Section("Mistakes", [_recalls(scores), *matrices])]
        if scorer.network is None and scorer.history:
            sections += [self._training(), Section("Not on this page", [_OWN_LACKS])]
        elif scorer.network is None:
            sections.append(Section("Not on this page", [_ONNX_LACKS]))
        else:
            sections += [self._training(), self._inside(found.windows, scores[0])]
        write_results(
            path,
            kind="Evaluation report",
            name=model.name,
            subject=f"{scorer.architecture} on {data.resolve().name}, channel "
            f"{', '.join(found.channel_names)}, in windows of {scorer.window} samples at "
            f"{scorer.rate_hz:.8g} Hz. Seed {self._seed}.",
            sections=sections,
        )

    def _training(self) -> Section:
        if not self._scorer.history:
            return Section("Training", ["There are no curves: the checkpoint holds no history."])
        caption = "As recorded in training, on its own windows and with its own noise."
        return Section("Training", [training_chart(self._scorer.history, caption=caption)])

    def _inside(self, windows: LabelledWindows, first: Metrics) -> Section:
        from edgediag_export.figures.embedding import MOST_WINDOWS, tsne_chart
        from edgediag_export.figures.feature_maps import feature_map_chart
        from edgediag_export.figures.stages import INPUT
        from edgediag_export.models.standardise import scale_of

        network, labels = self._scorer.network, self._scorer.labels
        assert network is not None
        scale = scale_of(self._scorer.level)
        shown = windows.balanced(MOST_WINDOWS)
        if first.snr_db is not None:
            noisy = add_noise(shown.samples, first.snr_db, np.random.default_rng(self._seed))
            shown = LabelledWindows(noisy, shown.labels)
        parts: list[Chart | str] = []
        for stage in self._stages:
            parts.append(tsne_chart(network, shown, labels, stage, seed=self._seed, scale=scale))
            if stage != INPUT:
                parts.append(feature_map_chart(network, shown, labels, stage, scale=scale))
        return Section(f"Inside the network, {_level(first)}", parts)


def _scores(found: WindowedData, scores: Sequence[Metrics]) -> Section:
    caption = (
        f"Windows scored: {len(found.windows):,}. Every one counts, so any that the model learned "
        "from flatter the score."
    )
    if found.skipped:
        caption += f" Not scored: {describe_skipped(found.skipped)}."
    rows = [[_level(each), f"{each.accuracy:.2%}", f"{each.macro_f1:.3f}"] for each in scores]
    table = Table("", ["SNR", "Accuracy", "Macro F1"], rows, caption)
    if len(scores) == 1:
        hint = (
            "Accuracy against noise needs two levels or more, as in: "
            "edgediag evaluate MODEL DATA --snr clean 0 -4 -8 --report FILE.html"
        )
        return Section("Scores", [table, hint])
    return Section("Scores", [table, snr_chart({"": {s.snr_db: [s.accuracy] for s in scores}})])


def _recalls(scores: Sequence[Metrics]) -> Table:
    rows = []
    for index, label in enumerate(scores[0].labels):
        recalls = (each.recall[label] for each in scores)
        shares = ["\N{EN DASH}" if recall is None else f"{recall:.1%}" for recall in recalls]
        rows.append([f"{index + 1}. {label}", f"{scores[0].confusion[index].sum():,}", *shares])
    return Table("Recall of each class", ["Class", "Windows", *map(_level, scores)], rows)


def _level(metrics: Metrics) -> str:
    if metrics.snr_db is None:
        return "clean"
    return f"{metrics.snr_db:g} dB".replace("-", "\N{MINUS SIGN}")
