"""Checking a loaded model against the answers that it gave at export."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from edgediag.arrays import Float32Array
from edgediag.inference.card import Card

# Probabilities below this decide nothing, and their logarithms are mostly rounding noise.
_SMALLEST_PROBABILITY = 1e-9


def reference_window(samples: bytes, step: float, channels: int) -> Float32Array:
    """The model input that a reference's stored samples stand for."""
    return np.frombuffer(samples, np.int8).reshape(channels, -1) * np.float32(step)


def distance(first: ArrayLike, second: ArrayLike) -> float:
    """The largest change in log-probability, which shows damage even to a confident answer."""
    logs = np.log(np.maximum(np.array([first, second], np.float64), _SMALLEST_PROBABILITY))
    return float(np.abs(logs[0] - logs[1]).max())


def reproduces_references(card: Card, predict: Callable[[Float32Array], Float32Array]) -> bool:
    """Whether `predict` gives every answer in the card. NaN never does."""
    return all(
        distance(
            predict(reference_window(each.samples, each.step, card.channels)), each.probabilities
        )
        <= each.tolerance
        for each in card.references
    )
