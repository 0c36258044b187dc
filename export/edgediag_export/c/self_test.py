"""The self-test's windows. They are synthetic, so no recording of the user's ends up on a board."""

import numpy as np

from edgediag.arrays import Float32Array
from edgediag_export.c.host import Records
from edgediag_export.c.text import Source, braces, number
from edgediag_export.onnx.candidate import Candidate

FILE_NAME = "edgediag_stored.c"
_COUNT, _SAMPLES = 2, 61


class StoredWindows:
    """As source/edgediag_stored.h describes them."""

    def __init__(self, candidate: Candidate) -> None:
        self._card, rng = candidate.card, np.random.default_rng(0)
        # One of plain noise, and one with impacts in it.
        signals = rng.standard_normal((_COUNT, _SAMPLES)) * [[1], [0.3]]
        signals[1] += 3 * np.sin(1.3 * np.arange(_SAMPLES)) * np.exp(-np.arange(_SAMPLES) / 9)
        self._samples = np.rint(signals / np.abs(signals).max(1, keepdims=True) * 127).astype(
            np.int8
        )
        level = np.median(candidate.calibration.std(-1))
        self._steps = [float(f"{level / each.std():.1g}") for each in self._samples]

    def windows(self) -> Float32Array:
        index = np.arange(self._card.channels * self._card.window)
        places = index % _SAMPLES * (index // _SAMPLES % (_SAMPLES - 1) + 1) % _SAMPLES
        values = self._samples[:, places] * np.array(self._steps, np.float32)[:, None]
        return np.array(values.reshape(_COUNT, self._card.channels, -1), np.float32)

    def source(self, records: Records) -> Source:
        """With a build's answers to `windows`."""
        source = Source("edgediag_stored.h")
        rows = [
            braces(
                braces(*samples),
                number(step),
                answer,
                f"{fingerprint}u",
                braces(*map(number, probabilities)),
            )
            for samples, step, (answer, fingerprint, probabilities) in zip(
                self._samples, self._steps, records, strict=True
            )
        ]
        source.array(
            "Stored",
            "edgediag_stored",
            rows,
            _SAMPLES + 13 + 4 * len(self._card.labels),
            shared=True,
        )
        return source
