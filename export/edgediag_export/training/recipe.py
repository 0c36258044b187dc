"""The recipe: every choice about how a network is fitted."""

import math
from dataclasses import dataclass
from typing import Literal

_SAMPLES_PER_BATCH = 16384

ScalingName = Literal["standardise", "level"]


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """By default AdamW on a one-cycle schedule, for a number of steps: a seed gives one result."""

    seed: int = 0
    scaling: ScalingName = "standardise"
    """With `level`, the network sees how strong each window is, and so the sensor's gain."""
    epochs: int = 15
    steps_per_epoch: int = 100
    batch_size: int | None = None
    """None fits the batch to the window, so that a step takes about the same time for any."""
    learning_rate: float = 5e-3
    weight_decay: float = 0.05
    """With none, AdamW is Adam."""
    loss: Literal["cross-entropy", "squared-error"] = "cross-entropy"
    """The squared error is that of the probabilities from one-hot labels."""
    label_smoothing: float = 0.1
    schedule: Literal["one-cycle", "constant", "plateau"] = "one-cycle"
    max_gradient_norm: float | None = 2.0
    best_by: Literal["loss", "accuracy"] = "loss"
    """What chooses the best epoch on validation. The loss settles a tie in accuracy."""
    snr_range_db: tuple[float, float] = (-11, 12)
    """Half of the draws lie in its noisiest eighth, where there is most to learn."""
    clean_share: float = 0.15
    """The share of training windows that get no noise."""
    validation_share: float = 0.1
    test_share: float = 0.2
    threads: int = 1
    """Part of the recipe because it changes the order of sums, and so the weights."""

    def windows_per_batch(self, window: int) -> int:
        """The batch size for windows of this many samples."""
        return self.batch_size or min(32, 4 * math.ceil(_SAMPLES_PER_BATCH / window / 4))
