"""Choosing the synthetic windows whose answers a model's card records."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from edgediag.inference.card import Reference
from edgediag.inference.references import distance, reference_window
from edgediag_export.onnx.candidate import Candidate, Predictor

_TRIED = 24
_KEPT = 3
# Another processor rounds a few activations the other way, which moves an answer far less than
# quantisation did. A wrong kernel moves it far more.
_MARGIN = 3
_LEAST_TOLERANCE = 0.05


def _ringing(channels: int, window: int, rng: np.random.Generator) -> NDArray[np.int8]:
    """Regular impacts on a resonance, in noise."""
    since_impact = (np.arange(window) + rng.integers(window, size=(channels, 1))) % rng.integers(
        40, 200
    )
    ringing = np.exp(-since_impact / rng.uniform(5, 30)) * np.sin(
        since_impact * rng.uniform(0.2, 2)
    )
    signal = ringing / ringing.std() + rng.uniform(0.3, 3) * rng.standard_normal(ringing.shape)
    return np.array(np.rint(signal / np.abs(signal).max() * 127), np.int8)


def make_references(candidate: Candidate, paths: Sequence[Predictor]) -> tuple[Reference, ...]:
    """Record the first path's answers, on the windows where all paths and the original are closest.

    Those allow the tightest tolerance, and so the most telling check.
    """
    card, rng = candidate.card, np.random.default_rng(0)
    # A model with no normalisation of its own only works at the level of its data.
    level = float(np.median(candidate.calibration.std(-1)))
    patterns = [_ringing(card.channels, card.window, rng) for _ in range(_TRIED)]
    stored = [(each.tobytes(), float(f"{level / each.std():.1g}")) for each in patterns]
    windows = np.array([reference_window(*each, card.channels) for each in stored])
    recorded, *others = (predict(windows) for predict in [*paths, candidate.original])
    references = [
        Reference(
            samples=samples,
            step=step,
            probabilities=tuple(answer.tolist()),
            tolerance=_LEAST_TOLERANCE + _MARGIN * max(distance(answer, other) for other in rest),
        )
        for (samples, step), answer, *rest in zip(stored, recorded, *others, strict=True)
    ]
    # An answer of exactly one and zeros would stay the same through much damage.
    references.sort(key=lambda each: (max(each.probabilities) == 1, each.tolerance))
    return tuple(references[:_KEPT])
