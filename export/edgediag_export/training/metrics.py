"""What a confusion matrix says."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Metrics:
    """One scoring. A row of `confusion` is a true class, and a column a predicted one."""

    labels: tuple[str, ...]
    confusion: NDArray[np.int64]
    snr_db: float | None = None
    abstained: NDArray[np.int64] | None = None
    """The part of `confusion` that the device would call `unknown`, where that was looked at."""

    @property
    def on_device(self) -> dict[str, int]:
        """How many windows are `right`, `wrong` and `unknown` once the model may abstain."""
        answered = self.confusion if self.abstained is None else self.confusion - self.abstained
        right, total = int(answered.trace()), int(answered.sum())
        return {"right": right, "wrong": total - right, "unknown": self.windows - total}

    @property
    def windows(self) -> int:
        """How many windows were scored."""
        return int(self.confusion.sum())

    @property
    def accuracy(self) -> float:
        """The share of windows that got their own label."""
        return int(self.confusion.trace()) / self.windows

    @property
    def recall(self) -> dict[str, float | None]:
        """The accuracy within each class, or None for a class with no windows."""
        rows = zip(self.labels, self.confusion.diagonal(), self.confusion.sum(1), strict=True)
        return {label: float(right / total) if total else None for label, right, total in rows}

    @property
    def mean_recall(self) -> float:
        """Over the classes that have windows, so that no constant answer can raise it."""
        return float(np.mean([each for each in self.recall.values() if each is not None]))

    @property
    def macro_f1(self) -> float:
        """The mean F1 of the classes that have windows."""
        true, predicted = self.confusion.sum(1), self.confusion.sum(0)
        present = true > 0
        return float(np.mean(2 * self.confusion.diagonal()[present] / (true + predicted)[present]))

    def summary(self) -> dict[str, object]:
        """Every figure as plain data."""
        return {
            "snr_db": self.snr_db,
            "windows": self.windows,
            "accuracy": self.accuracy,
            "mean_recall": self.mean_recall,
            "macro_f1": self.macro_f1,
            "recall": self.recall,
            "labels": list(self.labels),
            "confusion": self.confusion.tolist(),
            "on_device": self.on_device,
        }


def pooled(parts: Sequence[Metrics]) -> Metrics:
    """Several scorings at one noise level, as if they were one."""
    abstained = [each.abstained for each in parts if each.abstained is not None]
    return replace(
        parts[0],
        confusion=np.sum([each.confusion for each in parts], 0),
        abstained=np.sum(abstained, 0) if abstained else None,
    )


def confusion_matrix(
    true: NDArray[np.int64], predicted: NDArray[np.int64], classes: int
) -> NDArray[np.int64]:
    """Counts of windows by true and predicted class index."""
    return np.bincount(true * classes + predicted, minlength=classes**2).reshape(classes, classes)
