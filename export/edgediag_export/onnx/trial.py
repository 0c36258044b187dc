"""Trying a model on labelled windows: whether it works, and fed in which way."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from edgediag.arrays import Float64Array
from edgediag.errors import ModelError
from edgediag_export.datasets.windows import LabelledWindows
from edgediag_export.models.standardise import Scaling
from edgediag_export.onnx.candidate import Predictor
from edgediag_export.training.metrics import confusion_matrix

# The best of several guesses beats the first by luck, so another must be good and clearly better.
_WORKS = 0.8
_CLEAR_GAIN = 0.05
_ABOVE_CHANCE = 0.15
_NEVER = 0.05


@dataclass(frozen=True, eq=False)
class Trial:
    """How often a model gives each output, for each class that has windows."""

    labels: Sequence[str]
    present: list[int]
    shares: Float64Array
    """`[present classes, outputs]`."""

    @classmethod
    def of(cls, predict: Predictor, windows: LabelledWindows, labels: Sequence[str]) -> "Trial":
        """A window whose answer is NaN counts against its class."""
        answers = predict(windows.samples)
        finite = np.isfinite(answers).all(1)
        confusion = confusion_matrix(windows.labels[finite], answers[finite].argmax(1), len(labels))
        present, counts = np.unique(windows.labels, return_counts=True)
        return cls(labels, present.tolist(), confusion[present] / counts[:, None])

    @property
    def recalls(self) -> Float64Array:
        return self.shares[np.arange(len(self.present)), self.present]

    @property
    def accuracy(self) -> float:
        """The mean of the classes' recalls, which no constant answer can raise."""
        return float(self.recalls.mean())

    def reordered(self) -> tuple[float, list[str]]:
        """The accuracy with the best order of the labels, and that order."""
        from scipy.optimize import linear_sum_assignment  # Slow to load, and seldom needed.

        gains = np.zeros((len(self.labels), len(self.labels)))
        gains[self.present] = self.shares
        # Of equal orders, the one that moves the fewest labels.
        _, outputs = linear_sum_assignment(gains + 1e-9 * np.eye(len(gains)), maximize=True)
        accuracy = gains[np.arange(len(gains)), outputs].sum() / len(self.present)
        return float(accuracy), [self.labels[index] for index in np.argsort(outputs)]

    def near_chance(self) -> str | None:
        """In words, how the model is no better than an untrained one, if it is not."""
        chance = 1 / len(self.present)
        said = f"is right on {self.accuracy:.0%} of the windows, where chance is {chance:.0%}"
        if self.accuracy < chance + min(chance, _ABOVE_CHANCE):
            return said
        # Random weights often tell two classes apart, by their pitch or their level.
        if self.recalls.min() < _NEVER and self.accuracy < 2 * chance + _NEVER:
            return (
                f"{said}, and never recognises {self.labels[self.present[self.recalls.argmin()]]}"
            )
        return None


def settle_scaling(
    name: str,
    trial_with: Callable[[Scaling], Trial],
    told: Scaling | None,
    usual: Scaling,
    report: Callable[[str], None],
) -> tuple[Scaling, Trial]:
    """The scaling to import a model with. Raises ModelError if it does not work as described.

    Only what the user left unsaid is chosen for them: a label order never is, since wrongly
    labelled recordings would look the same.
    """
    first = told or usual
    given = trial_with(first)
    if given.accuracy > 1 - _CLEAR_GAIN:
        return first, given
    trials = {first: given} | {each: trial_with(each) for each in Scaling if each != first}
    rescaled = max(trials, key=lambda each: trials[each].accuracy)
    reordered = max(trials, key=lambda each: trials[each].reordered()[0])
    accuracy, (best, order) = trials[rescaled].accuracy, trials[reordered].reordered()
    found = f"{name} is right on {given.accuracy:.0%} of the calibration windows as described, and"
    if best >= max(_WORKS, accuracy + _CLEAR_GAIN):
        also = "" if reordered == first else f" and the scaling {reordered}"
        raise ModelError(
            f"{found} on {best:.0%} with the labels {','.join(order)}{also}. Give that, or correct "
            "the recordings' labels. Nothing was written.",
            setting=("labels", "scaling") if also else "labels",
        )
    if accuracy >= max(_WORKS, given.accuracy + _CLEAR_GAIN):
        found += f" on {accuracy:.0%} with the scaling {rescaled}."
        if told:
            raise ModelError(f"{found} Give that. Nothing was written.", setting="scaling")
        report(f"{found} That scaling is built into the export.")
        return rescaled, trials[rescaled]
    tried = f"No scaling or order of the labels gives more than {best:.0%}."
    if how := given.near_chance():
        raise ModelError(
            f"{name} {how}. {tried} Check that it is trained, on such a machine, at this rate and "
            "on raw samples. Nothing was written."
        )
    if given.accuracy < _WORKS:
        report(f"{name} is right on only {given.accuracy:.0%} of the calibration windows. {tried}")
    return first, given
