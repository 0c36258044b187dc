"""Scoring a checkpoint or a model file on labelled windows."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from edgediag.arrays import Float32Array
from edgediag.errors import ModelError, UsageError
from edgediag.inference.classes import UNKNOWN, Classes
from edgediag.inference.classifier import Classifier
from edgediag.inference.familiar import Familiar, Level
from edgediag.inference.novelty import NoveltyCheck
from edgediag.inference.voting import Verdict, verdict_of
from edgediag.sources.files import RECORDING_SUFFIXES
from edgediag.spreading.capacity import Load
from edgediag.spreading.spread import OnProgress, spread
from edgediag_export.datasets.noise import with_noise
from edgediag_export.datasets.windows import LabelledWindows, WindowedData, load_windows
from edgediag_export.training.metrics import Metrics, confusion_matrix

if TYPE_CHECKING:
    from torch import nn

    from edgediag_export.training.checkpoint import Checkpoint
    from edgediag_export.training.fitting import Epoch

MAX_SNR_DB = 100
_CHECKPOINT_SUFFIXES = (".pt", ".pth", ".ckpt")
_ZIP_MAGIC = b"PK"
_SAMPLES_A_BATCH = 1 << 16
_SAMPLES_A_SECOND, _WORKER_BYTES = 4e6, 150e6


@dataclass(frozen=True, eq=False)
class Scorer:
    """A model of either kind. `predict` gives a row of probabilities for each window."""

    labels: tuple[str, ...]
    rate_hz: float
    min_rate_hz: float
    window: int
    channels: int
    predict: Callable[[Float32Array], Float32Array]
    architecture: str
    familiar: Familiar | None
    min_confidence: float
    healthy: tuple[str, ...] | None
    level: Level | None
    network: "nn.Module | None" = None
    """Only a checkpoint of one of our networks can be looked into."""
    history: tuple["Epoch", ...] = ()
    can_fork: bool = True
    """Whether `predict` works in a forked worker."""

    def windows_of(
        self, data: Path, channel: str | None = None, on_progress: OnProgress | None = None
    ) -> WindowedData:
        """The windows that the runtime would give this model from `DATA`."""
        return load_windows(
            data,
            rate_hz=self.rate_hz,
            window=self.window,
            channels=self.channels,
            channel=channel,
            labels=self.labels,
            min_rate_hz=self.min_rate_hz,
            unit=self.level.unit if self.level else None,
            on_progress=on_progress,
        )


def open_scorer(path: Path) -> Scorer:
    """Open a checkpoint or an ONNX file. Only a checkpoint needs torch."""
    if path.is_dir() or path.suffix.lower() in RECORDING_SUFFIXES:
        raise UsageError(f"{path} is not a model. Give the checkpoint or ONNX file, then the data.")
    if _is_checkpoint(path):
        from edgediag_export.training.checkpoint import load_checkpoint

        return scorer_of(load_checkpoint(path))
    classifier = Classifier(path)
    card = classifier.card
    return Scorer(
        card.labels,
        card.rate_hz,
        card.min_rate_hz,
        card.window,
        card.channels,
        classifier.predict,
        card.architecture,
        card.familiar,
        card.min_confidence,
        card.healthy,
        card.level,
    )


def check_snr(snr_db: float) -> None:
    """Refuse a value that is no usable signal-to-noise ratio."""
    if not -MAX_SNR_DB <= snr_db <= MAX_SNR_DB:
        raise UsageError(f"An SNR of {snr_db:g} dB is not within -{MAX_SNR_DB} to {MAX_SNR_DB}.")


@dataclass(frozen=True, eq=False)
class Answers:
    """For each window its class, the network's choice, and what the device would make of that."""

    labels: tuple[str, ...]
    snr_db: float | None
    true: NDArray[np.int64]
    chosen: NDArray[np.int64]
    verdicts: list[Verdict]
    classes: Classes

    def metrics(self, rows: slice | NDArray[np.bool_] = slice(None)) -> Metrics:
        """Of all the windows, or of some."""
        true, chosen, classes = self.true[rows], self.chosen[rows], len(self.labels)
        unknown = np.array([each.label == UNKNOWN for each in self.verdicts], bool)[rows]
        return Metrics(
            self.labels,
            confusion_matrix(true, chosen, classes),
            self.snr_db,
            abstained=confusion_matrix(true[unknown], chosen[unknown], classes),
        )


def answer(
    scorer: Scorer,
    windows: LabelledWindows,
    snr_db: float | None = None,
    seed: int = 0,
    on_progress: OnProgress | None = None,
) -> Answers:
    """Classify clean or noisy windows. A seed gives every model and every SNR the same noise."""
    if snr_db is not None:
        check_snr(snr_db)
    samples, labels = (
        with_noise(windows, snr_db, np.random.default_rng(seed)).samples,
        scorer.labels,
    )
    check = scorer.familiar and NoveltyCheck(
        scorer.familiar, scorer.channels, scorer.window, len(labels), scorer.level
    )
    size = max(_SAMPLES_A_BATCH // scorer.window, 1)

    def judge(first: int, _: object) -> list[tuple[int, Verdict]]:
        batch = samples[first : first + size]
        probabilities = scorer.predict(batch)
        if not np.isfinite(probabilities).all():
            raise ModelError("The model gives no answer for some windows. Check their scale.")
        chosen = probabilities.argmax(1).tolist()
        novelties = check.find_each(batch, chosen) if check else [None] * len(batch)
        return [
            (best, verdict_of(values, novelty, labels, scorer.healthy, scorer.min_confidence))
            for best, values, novelty in zip(chosen, probabilities.tolist(), novelties, strict=True)
        ]

    load = Load(samples.size / _SAMPLES_A_SECOND, _WORKER_BYTES) if scorer.can_fork else None
    with spread(
        judge,
        range(0, len(samples), size),
        load,
        name=lambda first: f"the windows from {first}",
        on_progress=on_progress,
    ) as batches:
        judged = [pair for batch in batches for pair in batch]
    chosen = np.array([best for best, _ in judged], np.int64)
    verdicts = [verdict for _, verdict in judged]
    return Answers(
        labels, snr_db, windows.labels, chosen, verdicts, Classes.of(labels, scorer.healthy)
    )


def _is_checkpoint(path: Path) -> bool:
    if path.is_file():
        with path.open("rb") as file:
            if file.read(len(_ZIP_MAGIC)) == _ZIP_MAGIC:
                return True
    return path.suffix.lower() in _CHECKPOINT_SUFFIXES


def scorer_of(checkpoint: "Checkpoint", threads: int = 1) -> Scorer:
    """A checkpoint, answering as its export will."""
    from edgediag_export.training.fitting import cpu_threads
    from edgediag_export.training.load import can_fork

    probabilities = checkpoint.predictor()

    def predict(windows: Float32Array) -> Float32Array:
        with cpu_threads(threads):
            return probabilities(windows)

    return Scorer(
        checkpoint.labels,
        checkpoint.rate_hz,
        checkpoint.min_rate_hz,
        checkpoint.window,
        checkpoint.channels,
        predict,
        checkpoint.arch,
        checkpoint.familiar,
        checkpoint.min_confidence,
        checkpoint.healthy,
        checkpoint.level,
        None if checkpoint.graph else checkpoint.network(),
        checkpoint.history,
        can_fork(threads),
    )
