"""The gate: an exported model must answer as its original does, on clean and on noisy windows."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import onnx
from numpy.typing import NDArray

from edgediag.arrays import Float32Array
from edgediag.errors import ModelError
from edgediag.inference.session import open_session
from edgediag.spreading.threads import in_shares
from edgediag_export.datasets.noise import add_noise
from edgediag_export.onnx.candidate import Candidate, Predictor

# A window on which the original all but ties two classes may fall either way.
_TIE = 0.002


@dataclass(frozen=True)
class Limit:
    """What an export may lose at one noise level."""

    snr_db: float | None
    least_agreement: float
    most_accuracy_lost: float
    most_shift: float


# Quantisation harms noisy windows first: they lie closer to the boundaries between classes.
LIMITS = (
    Limit(snr_db=None, least_agreement=0.995, most_accuracy_lost=0.005, most_shift=0.01),
    Limit(snr_db=-8.0, least_agreement=0.98, most_accuracy_lost=0.01, most_shift=0.02),
)


@dataclass(frozen=True)
class Agreement:
    """How an export compares with its original at one noise level."""

    limit: Limit
    windows: int
    agreement: float
    shift: float
    """The mean share of probability that moved between classes."""
    original_accuracy: float
    accuracy: float

    @property
    def windows_needed(self) -> int:
        """With fewer, the limit allows no window at all to differ, and is met by luck."""
        return round(1 / (1 - self.limit.least_agreement))

    @property
    def least_true_agreement(self) -> float:
        """What these windows show of all others, with 95% confidence (Clopper and Pearson)."""
        from scipy.special import betaincinv  # Slow to load, and seldom needed.

        agreeing = round(self.agreement * self.windows)
        return float(betaincinv(agreeing, self.windows - agreeing + 1, 0.05)) if agreeing else 0.0

    @property
    def passes(self) -> bool:
        return (
            self.agreement >= self.limit.least_agreement
            and self.shift <= self.limit.most_shift
            and self.original_accuracy - self.accuracy <= self.limit.most_accuracy_lost + 1e-9
        )


def describe_failure(agreements: Sequence[Agreement]) -> str:
    """In words, the first that does not pass."""
    worst = next(each for each in agreements if not each.passes)
    level = "clean" if worst.limit.snr_db is None else f"{worst.limit.snr_db:g} dB"
    return (
        f"{worst.agreement:.1%} agreement on {level} windows, {worst.shift:.1%} of the probability "
        f"moved, accuracy {worst.original_accuracy:.1%} to {worst.accuracy:.1%}"
    )


def runner(model: onnx.ModelProto, kernel_path: str | None = None) -> Predictor:
    """The model on onnxruntime, a window at a time as on the device."""
    session = open_session(model.SerializeToString(), kernel_path=kernel_path)
    name = model.graph.input[0].name

    def answer(windows: Float32Array) -> list[Float32Array]:
        return [session.run(None, {name: window[None]})[0][0] for window in windows]

    return lambda windows: np.array([*chain(*in_shares(answer, windows))])


def probability_shift(first: Float32Array, second: Float32Array) -> float:
    """The total variation distance between two models' answers, averaged over windows."""
    return float(np.abs(first - second).sum(1).mean() / 2)


class Gate:
    """The check windows at each noise level, and the original's answers to them."""

    def __init__(self, candidate: Candidate) -> None:
        rng = np.random.default_rng(0)
        clean = candidate.check_windows
        self._labels: NDArray[np.int64] = candidate.check_labels
        self._trials = []
        for limit in LIMITS:
            windows, expected = clean, candidate.clean_answers
            if limit.snr_db is not None:
                windows = add_noise(clean, limit.snr_db, rng)
                expected = candidate.original(windows)
            if not np.isfinite(expected).all():
                raise ModelError("The model answers NaN to ordinary windows. Train it again.")
            self._trials.append((limit, windows, expected))

    def check(self, paths: Sequence[Predictor]) -> tuple[Agreement, ...]:
        """At each level, how the worst of the ways to run the export compares with the original."""
        return tuple(
            min(
                (self._compare(limit, expected, predict(windows)) for predict in paths),
                key=lambda each: (each.passes, each.agreement, each.accuracy),
            )
            for limit, windows, expected in self._trials
        )

    def _compare(self, limit: Limit, expected: Float32Array, actual: Float32Array) -> Agreement:
        chosen = actual.argmax(1)
        agrees = expected[np.arange(len(chosen)), chosen] >= expected.max(1) - _TIE
        # Among a hundred windows, one such tie would be the whole allowance of accuracy.
        chosen = np.where(agrees, expected.argmax(1), chosen)
        return Agreement(
            limit=limit,
            windows=len(chosen),
            agreement=float(agrees.mean()),
            shift=probability_shift(expected, actual),
            original_accuracy=float((expected.argmax(1) == self._labels).mean()),
            accuracy=float((chosen == self._labels).mean()),
        )
