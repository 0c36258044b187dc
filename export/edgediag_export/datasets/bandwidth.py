"""One bandwidth for all training signal, so that a resampler's roll-off cannot name a class."""

import numpy as np

from edgediag.arrays import Float32Array

BANDWIDTH = 0.45
"""As a share of the sample rate. The resampler leaves everything below this untouched."""

_REACH = 127
_CUTOFF = BANDWIDTH - 0.005
_TAPS = (
    2
    * _CUTOFF
    * np.sinc(2 * _CUTOFF * np.arange(-_REACH, _REACH + 1))
    * np.kaiser(2 * _REACH + 1, 8)
).astype(np.float32)


def band_limit(samples: Float32Array) -> Float32Array:
    """`[channels, n]` samples low-passed with no delay, and without their mean."""
    centred = samples - samples.mean(-1, keepdims=True)
    padded = np.pad(centred, ((0, 0), (_REACH, _REACH)), mode="reflect")
    return np.stack([np.convolve(channel, _TAPS, mode="valid") for channel in padded])
