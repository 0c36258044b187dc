"""A model on its way to export, whatever kind of file it came from."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import onnx
from numpy.typing import NDArray

from edgediag.arrays import Float32Array
from edgediag.inference.card import Card
from edgediag_export.datasets.noise import add_noise

_CALIBRATION_SNR_DB = (-10, 10)

Predictor = Callable[[Float32Array], Float32Array]
"""From `[n, channels, window]` samples to `[n, classes]` probabilities."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Candidate:
    """A plain graph, the original that it must agree with, and windows to hold it to that."""

    plain: onnx.ModelProto
    original: Predictor
    original_name: str
    card: Card
    """Complete but for the precision and the references."""
    calibration: Float32Array
    check_windows: Float32Array
    check_labels: NDArray[np.int64]
    scaling: str = "standardise"
    """What the graph does to a window first."""

    def calibration_with_noise(self) -> Float32Array:
        """The calibration windows, and a copy of each under some noise."""
        rng = np.random.default_rng(1)
        snr_db = rng.uniform(*_CALIBRATION_SNR_DB, len(self.calibration))
        return np.concatenate([self.calibration, add_noise(self.calibration, snr_db, rng)])

    @cached_property
    def clean_answers(self) -> Float32Array:
        """The original's, to the check windows."""
        return self.original(self.check_windows)
