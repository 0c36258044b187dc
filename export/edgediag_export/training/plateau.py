"""The learning-rate rule of LiMS-MFormer's Table 2."""

from torch.optim import Optimizer

_PATIENCE = 3
_FACTOR = 0.8
_ACCURACY_GAIN = 0.003
_LOSS_FALL = 0.01
_MIN_LEARNING_RATE = 1e-6


class Plateau:
    """Lowers the rate once either the accuracy or the loss has stalled for three epochs.

    torch's own scheduler watches one figure, and two of them would lower the rate twice.
    """

    def __init__(self, optimiser: Optimizer) -> None:
        self._optimiser = optimiser
        self._accuracy, self._loss = -float("inf"), float("inf")
        self._accuracy_stalls = self._loss_stalls = 0

    def step(self, accuracy: float, loss: float) -> None:
        """Take one epoch's validation figures."""
        self._accuracy_stalls += 1
        self._loss_stalls += 1
        if accuracy >= self._accuracy + _ACCURACY_GAIN:
            self._accuracy, self._accuracy_stalls = accuracy, 0
        if loss <= self._loss - _LOSS_FALL:
            self._loss, self._loss_stalls = loss, 0
        if max(self._accuracy_stalls, self._loss_stalls) >= _PATIENCE:
            self._accuracy_stalls = self._loss_stalls = 0
            for group in self._optimiser.param_groups:
                group["lr"] = max(group["lr"] * _FACTOR, _MIN_LEARNING_RATE)
