"""Learning from training windows what the runtime needs to notice a signal unlike them."""

import math
from collections import Counter
from collections.abc import Iterable
from itertools import chain
from typing import SupportsInt

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from edgediag.arrays import Float32Array, Float64Array
from edgediag.inference.familiar import NOISE_STEP_DB, SNRS_DB, Familiar, Neighbourhood
from edgediag.inference.novelty import WHITE_DEVIATIONS, Patterns
from edgediag.inference.shape import ShapeMeter, levels_db, under_noise
from edgediag_export.datasets.noise import add_noise
from edgediag_export.datasets.splits import Split
from edgediag_export.training.batches import WindowSampler

_WINDOWS_A_CLASS = 512
_MOST_DRAWN = 4096
_FEWEST_OF_A_CLASS = 16
_MOST_SPECTRA = 48
_WINDOWS_A_SPECTRUM = 8
_MOST_PATTERNS = 6
_WINDOWS_A_PATTERN = 32
_LIKENESS_MARGIN = 0.1
# Other machines seldom reach this, and the same one seldom falls below it at another speed.
_LIKENESS_ENOUGH = 0.25
_CLUSTERING_ROUNDS = 10
_OUTLYING_SHARE = 0.005
_RADIUS_MARGIN = 1.1
# Room for a load or a speed a little outside those of the training data.
_OPERATING_MARGIN = 0.5
# Another load moves a spectrum this far, however steady the recordings of a class were.
_OPERATING_DB = 3.0
_LEAST_RADIUS_DB = 1.0
_FLOOR_MARGIN_DB = 3.0
# A machine may have a few more lines than those seen, so no floor above this makes a tone.
_HIGHEST_FLOOR_DB = -33.0
_WHITE_TRAINING_SHARE = 0.02


def familiar_of(split: Split, window: int) -> Familiar:
    """The statistics of a split's training and validation parts, with the classes in balance."""
    classes = sorted({each.label for each in split.training})
    count = min(_WINDOWS_A_CLASS * len(classes), _MOST_DRAWN)
    sampler = WindowSampler(split.training, window, np.random.default_rng(0))
    drawn = (sampler.draw(1) for _ in range(count))
    parts = chain(drawn, [split.validation.balanced(count // 4)])
    labelled = (pair for each in parts for pair in zip(each.samples, each.labels, strict=True))
    return learn_familiar(labelled, classes)


def learn_familiar(
    labelled: Iterable[tuple[Float32Array, SupportsInt]], classes: Iterable[int]
) -> Familiar:
    """The statistics of clean `[channels, window]` samples, which are not kept in memory.

    Each comes with the index of its class. Give rare classes as many windows as common ones. Any of
    `classes` that has too few for spectra of its own is held against those of all the windows.
    """
    rng = np.random.default_rng(0)
    meter = None
    floors_db, white, levels, fine, labels = [], [], [], [], []
    for window, label in labelled:
        labels.append(int(label))
        meter = meter or ShapeMeter(window.shape[-1], 1.0)
        shape = meter.measure(window)
        floors_db.append(shape.floor_db)
        white.append(meter.white_channels(shape, WHITE_DEVIATIONS))
        snrs_db = np.add(SNRS_DB, NOISE_STEP_DB * rng.uniform(-0.5, 0.5, len(SNRS_DB)))
        noisy = add_noise(window[None].repeat(len(SNRS_DB), 0), snrs_db, rng)
        # Each channel is measured by itself, so the copies can pass as channels of one window.
        shapes = meter.measure(noisy.reshape(-1, window.shape[-1]))
        levels.append(levels_db(shapes.shares.reshape(len(SNRS_DB), -1)))
        fine.append(shapes.fine_shares.reshape(len(SNRS_DB), len(window), -1))
    assert meter
    floor_db = float(np.quantile(floors_db, _OUTLYING_SHARE)) - _FLOOR_MARGIN_DB
    measured, counts = np.array(levels), Counter(labels)
    ample = sorted(each for each in counts if counts[each] >= _FEWEST_OF_A_CLASS)
    groups: dict[tuple[int, ...], NDArray[np.intp]] = {
        (each,): np.flatnonzero(np.equal(labels, each)) for each in ample
    }
    if scant := tuple(sorted({*classes} - {*ample})):
        groups[scant] = np.arange(len(labels))
    by_class, taken_for_noise = [], set()
    for members, rows in groups.items():
        patterns_db, least = _patterns(np.array([fine[row] for row in rows]), meter, rng)
        by_class.append(
            structs.replace(
                _neighbourhood(members, measured[rows], rng),
                patterns_db=tuple(map(tuple, patterns_db.reshape(len(patterns_db), -1).tolist())),
                least_likeness=least,
            )
        )
        shows = Patterns(patterns_db, meter).show_through
        taken_for_noise |= {r for r in rows if white[r] and not shows(fine[r][0], white[r])}
    return Familiar(
        filled_share=1.0,
        min_floor_db=round(min(floor_db, _HIGHEST_FLOOR_DB), 1),
        refuses_noise=len(taken_for_noise) <= _WHITE_TRAINING_SHARE * len(labels),
        by_class=tuple(by_class),
    )


def _patterns(
    shares: Float64Array, meter: ShapeMeter, rng: np.random.Generator
) -> tuple[Float64Array, tuple[float, ...]]:
    """Typical fine spectra, and the least likeness at each SNR.

    `shares` are `[windows, SNRs, channels, bands]`.
    """

    def typical(rows: Float64Array) -> Float64Array:
        clean = rows[:, 0]
        count = min(max(len(clean) // _WINDOWS_A_PATTERN, 1), _MOST_PATTERNS)
        peaks = meter.pattern(levels_db(clean)).reshape(len(clean), -1)
        owners = _distances_db(peaks, _cluster(peaks, count)).argmin(1)
        return levels_db(np.array([clean[owners == each].mean(0) for each in np.unique(owners)]))

    fitted, measured = np.array_split(shares[rng.permutation(len(shares))], 2)
    likeness = Patterns(typical(fitted), meter).likeness
    found = [list(map(likeness, each)) for each in measured]
    least = np.quantile(found, _OUTLYING_SHARE, axis=0) - _LIKENESS_MARGIN
    return typical(shares).round(1), tuple(least.clip(max=_LIKENESS_ENOUGH).round(2).tolist())


def _neighbourhood(
    classes: tuple[int, ...], levels: Float64Array, rng: np.random.Generator
) -> Neighbourhood:
    """Typical spectra and a radius for each SNR, from `[windows, SNRs, bands]` levels."""
    count = min(max(len(levels) // _WINDOWS_A_SPECTRUM, 1), _MOST_SPECTRA)
    # Each half is measured against the other's spectra: a window is close to its own average.
    halves = np.array_split(levels[rng.permutation(len(levels))], 2)
    distances = []
    for fitted, measured in (halves, halves[::-1]):
        spectra = _cluster(fitted[:, 0], count)
        nearest = [
            _distances_db(measured[:, index], under_noise(spectra, snr_db)).min(1)
            for index, snr_db in enumerate(SNRS_DB)
        ]
        distances.append(np.array(nearest))
    # Noise hides a change of load, and few windows show less of their spread.
    signal_share = 1 / (1 + 10 ** (-np.array(SNRS_DB) / 10))
    margin = _RADIUS_MARGIN + _OPERATING_MARGIN * signal_share**2 + 1 / math.sqrt(len(levels))
    radii = margin * np.quantile(np.hstack(distances), 1 - _OUTLYING_SHARE, axis=1)
    radii = np.maximum(radii, _OPERATING_DB * signal_share)
    typical = _cluster(levels[:, 0], count).round(1)
    return Neighbourhood(
        classes=classes,
        spectra_db=tuple(map(tuple, typical.tolist())),
        radii_db=tuple(radii.clip(_LEAST_RADIUS_DB).round(2).tolist()),
    )


def _distances_db(levels: Float64Array, spectra: Float64Array) -> Float64Array:
    """The RMS difference of each row of `levels` from each of `spectra`."""
    squares = np.square(levels).sum(1)[:, None] - 2 * levels @ spectra.T + np.square(spectra).sum(1)
    distances: Float64Array = np.sqrt(squares.clip(min=0) / levels.shape[1])
    return distances


def _cluster(levels: Float64Array, count: int) -> Float64Array:
    """K-means, started from points far apart so that a rare condition gets its own centre."""
    chosen, nearest = [], np.full(len(levels), np.inf)
    for _ in range(count):
        chosen.append(levels[nearest.argmax()])
        nearest = np.minimum(nearest, _distances_db(levels, chosen[-1][None])[:, 0])
    centres = np.array(chosen)
    for _ in range(_CLUSTERING_ROUNDS):
        owners = _distances_db(levels, centres).argmin(1)
        centres = np.array([levels[owners == each].mean(0) for each in np.unique(owners)])
    return centres
