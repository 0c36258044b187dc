"""A linear model on band powers, to show whether a network has earned its cost."""

import warnings

import numpy as np
from scipy import fft
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from edgediag.arrays import Float32Array, Float64Array
from edgediag_export.datasets.bandwidth import BANDWIDTH
from edgediag_export.datasets.windows import LabelledWindows, joined
from edgediag_export.training.metrics import Metrics, confusion_matrix

_BANDS = 48
_AT_ONCE = 256
_TINY = 1e-12


def linear_score(
    fitted: LabelledWindows,
    scored: LabelledWindows,
    labels: tuple[str, ...],
    *,
    keeps_level: bool,
    snr_db: float | None = None,
) -> Metrics:
    """A linear discriminant's, with all classes equally likely. `snr_db` only labels the score."""
    classes = len(np.unique(fitted.labels))
    model = LinearDiscriminantAnalysis("lsqr", "auto", np.full(classes, 1 / classes))
    if len(fitted) == classes:  # It wants more windows than classes.
        fitted = joined([fitted, fitted])
    # It warns of a class with one window, which its score then shows.
    with warnings.catch_warnings(action="ignore"):
        model.fit(_features(fitted.samples, keeps_level), fitted.labels)
    chosen = model.predict(_features(scored.samples, keeps_level))
    return Metrics(labels, confusion_matrix(scored.labels, chosen, len(labels)), snr_db)


def _features(windows: Float32Array, keeps_level: bool) -> Float64Array:
    """The logarithms of each channel's kurtosis, of its bands' shares, and of its level."""
    # Bands widen with frequency, since a shaft's lines crowd the low end.
    top = int(BANDWIDTH * windows.shape[-1])
    starts = np.unique((np.linspace(0, 1, _BANDS, endpoint=False) ** 2 * top).astype(int))
    rows = []
    for first in range(0, len(windows), _AT_ONCE):
        some = windows[first : first + _AT_ONCE]
        centred = some - some.mean(-1, keepdims=True)
        rms = centred.std(-1, keepdims=True, dtype=np.float64)
        centred /= rms
        bands = np.add.reduceat(np.abs(fft.rfft(centred)[..., 1 : top + 1]) ** 2, starts, -1)
        kurtosis = np.square(np.square(centred)).mean(-1, keepdims=True)
        parts = [bands + _TINY, kurtosis, *[rms] * keeps_level]
        rows.append(np.log(np.concatenate(parts, -1, dtype=np.float64)).reshape(len(some), -1))
    return np.concatenate(rows)
