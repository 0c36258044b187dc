"""Noticing a window that is unlike a model's training data."""

import math
from collections.abc import Callable, Sequence
from enum import StrEnum
from functools import partial

import numpy as np

from edgediag.arrays import Float32Array, Float64Array
from edgediag.inference.familiar import NOISE_STEP_DB, SNRS_DB, Familiar, Level, Neighbourhood
from edgediag.inference.shape import (
    Shape,
    ShapeMeter,
    levels_db,
    shares_under_noise,
    under_noise,
)

WHITE_DEVIATIONS = 5.0
# Without patterns to look for, what passes for white is refused, so less may.
_WHITE_DEVIATIONS_ALONE = 3.5
_MOSTLY_LINES_DB = -15.0
# Between a square wave's 1 and a sine's 1.5. Vibration has more than either.
_SQUARE_KURTOSIS = 1.3
PATTERN_SNRS_DB = (math.inf, 5, -5)
_LEANING_DEVIATIONS = 3.3
# A correlation that vouches for a window at a new speed. Few bands reach it by chance.
_SAME_MACHINE = 0.45
_CHANCE_DEVIATIONS = 4.5
# Further out, the faults of a familiar machine would pass for its healthy class.
_NEW_SPEED_RADII = 1.7
_LEVEL_MARGIN = 1.4
_AS_NEAR = 1.2


class Novelty(StrEnum):
    """How a window differs from the training data."""

    TONE = "tone"
    NOISE = "noise"
    LEVEL = "level"
    UNFAMILIAR = "unfamiliar"
    UNLIKE_CLASS = "unlike_class"


def _is_square(samples: Float32Array) -> bool:
    squares = np.square(samples - samples.mean(1, keepdims=True, dtype=np.float64))
    return bool(np.any(np.square(squares).mean(1) < _SQUARE_KURTOSIS * squares.mean(1) ** 2))


def same_machine_likeness(meter: ShapeMeter) -> float:
    """The likeness that vouches for a window at a new speed."""
    return max(_SAME_MACHINE, _CHANCE_DEVIATIONS / math.sqrt(meter.fine_bands))


class Patterns:
    """A few typical fine spectra, in which a machine's resonances show."""

    def __init__(self, patterns_db: Float64Array, meter: ShapeMeter) -> None:
        self._meter = meter
        self._peaks = meter.pattern(
            np.concatenate([under_noise(patterns_db, snr_db) for snr_db in PATTERN_SNRS_DB])
        )
        self._faint = shares_under_noise(patterns_db, SNRS_DB[-1])

    def likeness(self, fine_shares: Float64Array) -> float:
        """The correlation of a window's peaks with the best pattern's, on the worst channel."""
        return float(self.likenesses(self._meter.pattern(levels_db(fine_shares[None])))[0])

    def likenesses(self, peaks: Float64Array) -> Float64Array:
        """Likewise for several windows, from their `[n, channels, bands]` patterns."""
        correlations = peaks.transpose(1, 0, 2) @ self._peaks.transpose(1, 2, 0)
        return np.asarray(correlations.max(2).min(0))

    def show_through(self, fine_shares: Float64Array, white: list[int]) -> bool:
        """Whether channels that pass for white noise hold a trace of one of the patterns."""
        leaning = self._meter.leaning(fine_shares[white], self._faint[:, white])
        return leaning >= _LEANING_DEVIATIONS


class _Region:
    """The spectra that lie in a neighbourhood, clean or under noise."""

    def __init__(self, neighbourhood: Neighbourhood, channels: int, meter: ShapeMeter) -> None:
        spectra, size = np.array(neighbourhood.spectra_db, np.float64), channels * meter.bands
        self._least_likeness = np.array(neighbourhood.least_likeness)
        patterns = np.array(neighbourhood.patterns_db, np.float64)
        if (
            spectra.shape[1:] != (size,)
            or len(neighbourhood.radii_db) != len(SNRS_DB)
            or (len(patterns) and patterns.shape[1:] != (channels * meter.fine_bands,))
            or len(self._least_likeness) != len(SNRS_DB) * bool(len(patterns))
        ):
            raise ValueError("its familiar spectra do not fit its window")
        centres = np.concatenate([under_noise(spectra, snr_db) for snr_db in SNRS_DB])
        # |x - c|² is |x|² - 2c·x + |c|²: one product for all the centres.
        self._weights, self._offsets = -2 * centres, np.square(centres).sum(1)
        self._limits = np.square(neighbourhood.radii_db) * size
        self._same_machine = same_machine_likeness(meter)
        self._patterns = None
        self.has_patterns = bool(len(patterns))
        if self.has_patterns:
            self._patterns = Patterns(patterns.reshape(len(patterns), channels, -1), meter)

    def holds(self, levels: Float64Array, peaks: Float64Array) -> list[bool]:
        """For each of several windows, from their band levels and their patterns."""
        distances = self._distances(levels)
        near = distances <= self._limits
        if self._patterns is not None:
            likeness = self._patterns.likenesses(peaks)[:, None]
            near = np.where(
                likeness >= self._same_machine,
                distances <= _NEW_SPEED_RADII**2 * self._limits,
                near & (likeness >= self._least_likeness),
            )
        return [*map(bool, np.any(near, axis=1))]

    def shows_through(self, shape: Shape, white: list[int]) -> bool:
        return bool(self._patterns and self._patterns.show_through(shape.fine_shares, white))

    def noise_gain(self, shape: Shape) -> float:
        """How much of the window's RMS may be owed to added noise, by its spectrum."""
        (distances,) = self._distances(levels_db(shape.shares.reshape(1, -1)))
        noisiest = np.flatnonzero(distances <= _AS_NEAR * max(distances.min(), 0))[-1]
        return math.sqrt(1 + 10 ** ((NOISE_STEP_DB / 2 - SNRS_DB[noisiest]) / 10))

    def _distances(self, levels: Float64Array) -> Float64Array:
        """`[n, SNR]`: the square of that from each window's levels to the nearest spectrum."""
        products = self._weights @ levels.T + self._offsets[:, None]
        nearest = products.reshape(len(SNRS_DB), -1, len(levels)).min(1)
        distances: Float64Array = (nearest + np.einsum("nb,nb->n", levels, levels)).T
        return distances


class NoveltyCheck:
    """Holds windows against one model's `Familiar`. Raises ValueError if that fits no window."""

    def __init__(
        self,
        familiar: Familiar,
        channels: int,
        window: int,
        classes: int,
        level: Level | None = None,
    ) -> None:
        self._familiar = familiar
        self._meter = ShapeMeter(window, familiar.filled_share)
        neighbourhoods = familiar.neighbourhoods(classes)
        self._regions = [_Region(each, channels, self._meter) for each in neighbourhoods]
        self._of_class: list[list[_Region]] = [[] for _ in range(classes)]
        for each, region in zip(neighbourhoods, self._regions, strict=True):
            for index in each.classes:
                if not 0 <= index < classes:
                    raise ValueError("its familiar spectra do not fit its labels")
                self._of_class[index].append(region)
        self._rms_ranges = np.array([level.lowest_rms, level.highest_rms]) if level else None
        if self._rms_ranges is not None and self._rms_ranges.shape != (2, classes, channels):
            raise ValueError("its levels do not fit its labels")

    def find(self, samples: Float32Array, given: int) -> Novelty | None:
        """How finite `[channels, window]` samples are unlike the `given` class's, if they are."""
        return self.find_each(samples[None], [given])[0]

    def find_each(self, windows: Float32Array, given: Sequence[int]) -> list[Novelty | None]:
        """Likewise for `[n, channels, window]` samples, each with its class."""
        shapes = self._meter.measure_each(windows)
        levels = levels_db(shapes.shares.reshape(len(windows), -1))
        peaks = self._meter.pattern(levels_db(shapes.fine_shares))
        held: dict[_Region, list[bool]] = {}

        def is_held(at: int, region: _Region) -> bool:
            if region not in held:
                held[region] = region.holds(levels, peaks)
            return held[region][at]

        return [
            self._novelty(windows[at], shapes[at], own, partial(is_held, at))
            for at, own in enumerate(given)
        ]

    def _novelty(
        self, samples: Float32Array, shape: Shape, given: int, holds: Callable[[_Region], bool]
    ) -> Novelty | None:
        familiar, regions = self._familiar, self._of_class[given]
        if shape.floor_db < familiar.min_floor_db:
            return Novelty.TONE
        has_patterns = any(each.has_patterns for each in regions)
        deviations = WHITE_DEVIATIONS if has_patterns else _WHITE_DEVIATIONS_ALONE
        white = self._meter.white_channels(shape, deviations) if familiar.refuses_noise else []
        if white and not any(each.shows_through(shape, white) for each in regions):
            return Novelty.NOISE
        if not self._level_fits(samples, shape, given):
            return Novelty.LEVEL
        if self._regions:
            if not any(map(holds, regions)):
                elsewhere = any(map(holds, self._regions))
                return Novelty.UNLIKE_CLASS if elsewhere else Novelty.UNFAMILIAR
        elif shape.floor_db < _MOSTLY_LINES_DB and (
            _is_square(samples) or self._meter.is_white_between_lines(samples)
        ):
            return Novelty.TONE
        return None

    def _level_fits(self, samples: Float32Array, shape: Shape, given: int) -> bool:
        if self._rms_ranges is None:
            return True
        rms, (lowest, highest) = samples.std(1, dtype=np.float64), self._rms_ranges[:, given]
        excess = (rms / highest).max() / _LEVEL_MARGIN
        return bool((rms / lowest).min() * _LEVEL_MARGIN >= 1) and (
            excess <= 1 or any(excess <= each.noise_gain(shape) for each in self._of_class[given])
        )
