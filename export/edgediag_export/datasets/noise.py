"""White noise at a stated signal-to-noise ratio."""

import numpy as np
from numpy.typing import ArrayLike

from edgediag.arrays import Float32Array
from edgediag_export.datasets.windows import LabelledWindows


def add_noise(windows: Float32Array, snr_db: ArrayLike, rng: np.random.Generator) -> Float32Array:
    """`[n, channels, window]` samples plus Gaussian noise, at one SNR or one for each window.

    Each channel's power is taken about its mean, so that gravity or a sensor's offset is not
    counted as signal. An infinite SNR adds nothing.
    """
    ratio = 10 ** (-np.asarray(snr_db, np.float64).reshape(-1, 1, 1) / 20)
    deviation = ratio * windows.std(-1, keepdims=True, dtype=np.float64)
    noise = deviation.astype(np.float32) * rng.standard_normal(windows.shape, np.float32)
    noisy: Float32Array = windows + noise
    return noisy


def with_noise(
    windows: LabelledWindows, snr_db: float | None, rng: np.random.Generator
) -> LabelledWindows:
    """The windows at one SNR, or as they are for None."""
    if snr_db is None:
        return windows
    return LabelledWindows(add_noise(windows.samples, snr_db, rng), windows.labels)
