"""The shapes in which the kernels take a convolution, as in source/edgediag_kernels.h."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edgediag_export.c.arena import words
from edgediag_export.c.integers import IntegerBlock

TERM = 16
SUM_BYTES, FILTER_ROWS = 64, 64
STAGED_BYTES = 6
"""For each input of a sum, with DSP instructions: a half-word for each of three steps."""
_MOST_TERMS_IN_ONE_RUN = 8
_FILTER_STAGING_BYTES = 400


@dataclass(frozen=True, eq=False)
class Runs:
    """A dense convolution, whose sums each read runs of whole terms."""

    weights: NDArray[np.int8]
    """`[outputs, runs, terms * TERM]`, with outputs of zeros up to a whole tile."""
    spacing: int

    @classmethod
    def of(cls, weights: NDArray[np.int8], dilation: int = 1) -> "Runs":
        """From `[outputs, inputs, taps]`."""
        outputs, inputs, taps = weights.shape
        by_tap = weights.transpose(0, 2, 1)
        spread = np.zeros((outputs, (taps - 1) * dilation + 1, inputs), np.int8)
        spread[:, ::dilation] = by_tap
        as_one = _whole_terms(spread.reshape(outputs, 1, -1))
        terms = as_one.shape[2] // TERM
        if _whole_terms(by_tap).size < as_one.size:
            return cls(_whole_terms(by_tap), dilation * inputs)
        length = TERM * max(n for n in range(1, _MOST_TERMS_IN_ONE_RUN + 1) if not terms % n)
        return cls(as_one.reshape(len(as_one), -1, length), length)

    @property
    def runs(self) -> int:
        return int(self.weights.shape[1])

    @property
    def terms(self) -> int:
        return int(self.weights.shape[2]) // TERM

    @property
    def length(self) -> int:
        return self.runs * self.terms * TERM

    @property
    def is_unbroken(self) -> bool:
        return self.spacing == self.terms * TERM

    def by_terms(self) -> "Runs":
        """The same unbroken sum, with each term a run of its own."""
        return Runs(self.weights.reshape(len(self.weights), -1, TERM), TERM)

    def tiles(self, outputs: int) -> list[tuple[int, NDArray[np.int8]]]:
        """For each tile, its first run that is not all zero, and its weights to the last."""
        found = []
        for tile in np.split(self.weights, len(self.weights) // outputs):
            used = np.flatnonzero(tile.any((0, 2))).tolist() or [0]
            found.append((used[0], tile[:, used[0] : used[-1] + 1].reshape(outputs, -1)))
        return found


def _whole_terms(weights: NDArray[np.int8]) -> NDArray[np.int8]:
    return np.pad(weights, ((0, -len(weights) % 4), (0, 0), (0, -weights.shape[2] % TERM)))


def in_terms(tile: NDArray[np.int8]) -> NDArray[np.int8]:
    """For plain C and Helium: a term of each output in turn."""
    return tile.reshape(len(tile), -1, TERM).transpose(1, 0, 2).ravel()


def in_half_words(tile: NDArray[np.int8]) -> NDArray[np.int8]:
    """For DSP instructions: two outputs in each, and of four inputs the even ones first."""
    mixed = 256 * tile[0].astype(np.int16) + tile[1]
    return np.frombuffer(
        mixed.reshape(-1, 2, 2).transpose(0, 2, 1).astype("<i2").tobytes(), np.int8
    )


@dataclass(frozen=True)
class Scratch:
    """Where in its scratch memory a block has what."""

    sums: int
    staging: int
    link: int
    link_spacing: int
    channels_filtered: int
    size: int

    @classmethod
    def of(cls, block: IntegerBlock) -> "Scratch":
        sums = staging = spacing = width = 0
        if block.dense:
            runs = Runs.of(block.dense.weights, block.dense.source.dilation)
            sums, staging = len(runs.weights) * SUM_BYTES, runs.length * STAGED_BYTES
        if block.depthwise:
            (width, _, taps), stride = block.depthwise.weights.shape, block.depthwise.source.stride
            sums, staging = max(sums, 16 * FILTER_ROWS), max(staging, _FILTER_STAGING_BYTES)
            # The dense convolution may run two steps ahead.
            spacing = words((FILTER_ROWS - 1) * stride + max(taps, stride) + 2)
        # A long filter writes one word before its sums.
        link = 4 + sums + staging
        return cls(4, 4 + sums, link, spacing, sums // (4 * FILTER_ROWS), link + width * spacing)
