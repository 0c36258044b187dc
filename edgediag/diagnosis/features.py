"""What an analyst looks at in a series of lines, as numbers for the scorer.

A feature is in orders or in heights over a floor, so that it means the same on any machine. Any
change here needs the scorer to be trained again.
"""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from edgediag.arrays import Float32Array, Float64Array
from edgediag.diagnosis.faults import Fault
from edgediag.diagnosis.order_spectra import OrderSpectra, heights, peak_offset
from edgediag.diagnosis.series import HARMONICS, Series
from edgediag.diagnosis.shaft import SEEN
from edgediag.signal.geometry import FaultOrders
from edgediag.signal.spectra import medians

PLACED_FAULTS = (Fault.OUTER_RACE, Fault.INNER_RACE, Fault.BALL, Fault.CAGE)
"""In the order of `FaultOrders.strikes`."""
CAGE_ORDERS = (0.33, 0.48)

Features = dict[str, NDArray[np.floating]]
"""A value for each series, by name."""

_MAINS_HZ = np.array([50.0, 60, 100, 120, 300, 360])
_SPACINGS = np.geomspace(1 / 16, 1 / 2.3, 400)
_CAGE_TRIALS = np.linspace(*CAGE_ORDERS, 48)
_ROOTS = np.array(
    [np.resize([m / n for m in range(n + 2, 0, -1) if m % n], 4) for n in range(2, 10)]
)
"""For a series that is the nth harmonic of another, where that one's nearest other lines lie."""
_SLOW_ROOTS = np.array(
    [[(m * n // 2 + side) / n for m in (1, 3) for side in (-1, 1)] for n in range(10, 41)]
)
"""Likewise for a far slower one, but halfway: its nearest lines could be a flaw's sidebands."""
_FAR_SLIP = 0.08
_EXACT_BINS = 0.25
_AROUND_BINS = np.array([-0.6, 0.6])
_STRUCTURE_BELOW_HZ, _WIRING_ABOVE_HZ, _TOP_ABOVE_HZ = 8000, 14_000, 10_000
_HIGH_HARMONICS = np.arange(5, 9)
_DIVISORS = np.arange(2, 10)


class Context(Struct, frozen=True, eq=False, kw_only=True):
    """What is known of the shaft and its bearings, for each series."""

    shafts_hz: Float64Array
    shaft_scores: Float64Array
    other_shafts_hz: Float64Array
    """A second guess, which differs only where no speed is given."""
    speed_given: bool = False
    rival_hz: float = 0.0
    """The speed that the signal shows in place of one that was given."""
    orders: Sequence[FaultOrders] = ()


def _slips(series: Series, context: Context) -> Float64Array:
    """`[series, orders, fault]`: how far each lies from where that fault would be, as a share."""
    expected = np.array([each.strikes for each in context.orders]).reshape(-1, 4)
    orders = series.frequencies_hz / context.shafts_hz
    return np.asarray(np.abs(orders[:, None, None] / expected - 1))


def impact_features(spectra: OrderSpectra) -> Features:
    """Of the whole signal, for impacts that make no series."""
    spiky = np.log(np.maximum(spectra.kurtosis / 2, 0.8))
    structural, in_wiring, in_top = _structure_and_wiring(spectra, spiky)
    axis = structural.argmax()
    values = {
        "kurtosis": structural[axis],
        "usual_kurtosis": medians(spiky[axis]),
        "kurtosis_in_wiring": in_wiring[axis],
        "kurtosis_in_top": in_top[axis],
    }
    return {name: np.array([value], np.float32) for name, value in values.items()}


def series_features(spectra: OrderSpectra, series: Series, context: Context) -> Features:
    """All that the scorer knows of each series."""
    nearest = _slips(series, context).min(axis=1, initial=_FAR_SLIP)
    known = 1.0 if context.orders else np.nan
    own = _own_lines(spectra, series)
    return {
        **own,
        **_other_explanations(spectra, series, own["first"]),
        **_against_the_shaft(spectra, series, context, own["first"]),
        **{f"{fault}_slip": known * nearest[:, at] for at, fault in enumerate(PLACED_FAULTS)},
        "slip": known * nearest.min(axis=1),
    }


def _at(spectra: OrderSpectra, series: Series, frequencies_hz: Float64Array) -> Float32Array:
    return heights(series.sigmas_at(spectra, frequencies_hz))


def _near(spectra: OrderSpectra, series: Series, frequencies_hz: Float64Array) -> Float32Array:
    """Heights near these frequencies, since slip and rounding move a line by a bin."""
    around = frequencies_hz[..., None] + spectra.step_hz * _AROUND_BINS
    sigmas = series.sigmas_at(spectra, around)
    return heights(np.maximum(sigmas[..., 0], sigmas[..., 1]))


def _tone_at(spectra: OrderSpectra, frequencies_hz: Float64Array) -> Float32Array:
    """The height of a tone that peaks at just these frequencies, as whatever turns has one."""
    axes = spectra.direct_sigmas[:, bins := np.maximum(spectra.bins(frequencies_hz), 1)].argmax(0)
    sizes = spectra.amplitudes[axes[..., None], bins[..., None] + [-1, 0, 1]]
    off_bins = np.abs(bins + peak_offset(sizes) - frequencies_hz / spectra.step_hz)
    return np.asarray(heights(spectra.direct_sigmas[axes, bins] - 2) * (off_bins < _EXACT_BINS))


def _velocity(spectra: OrderSpectra, frequencies_hz: Float64Array) -> Float64Array:
    return np.asarray(
        spectra.amplitudes[:, spectra.bins(frequencies_hz)].max(axis=0) / frequencies_hz
    )


def _finest(spectra: OrderSpectra) -> slice:
    return slice(len(spectra.bands_hz) // 2, None)


def _structure_and_wiring(
    spectra: OrderSpectra, by_band: Float32Array
) -> tuple[Float32Array, Float32Array, Float32Array]:
    """The most in a band of the structure, and how much more the bands beyond and the top one have.

    A blow fades above the structure's resonances. What a drive sends down the wiring does not.
    """
    lows_hz = np.array(spectra.bands_hz)[_finest(spectra), 0]
    structural = by_band[:, lows_hz < _STRUCTURE_BELOW_HZ].max(axis=1)
    beyond = by_band[:, lows_hz > _WIRING_ABOVE_HZ]
    excess = beyond.mean(axis=1) - structural if beyond.size else np.full_like(structural, -1)
    top = by_band[:, -1] - structural if lows_hz[-1] > _TOP_ABOVE_HZ else -np.ones_like(structural)
    return structural, np.maximum(excess, -1), np.maximum(top, -1)


def _own_lines(spectra: OrderSpectra, series: Series) -> Features:
    """How tall and deep its harmonics are, and how much of the spectrum they modulate."""
    harmonics_hz = series.frequencies_hz[:, None] * HARMONICS
    bins, axes, bands = spectra.bins(harmonics_hz), series.axes[:, None], series.bands[:, None]
    own = _near(spectra, series, harmonics_hz)
    by_band = heights(spectra.sigmas[axes, _finest(spectra), bins[:, :2]]).mean(axis=1)
    structural, in_wiring, in_top = _structure_and_wiring(spectra, by_band)
    high = _near(spectra, series, series.frequencies_hz[:, None] * _HIGH_HARMONICS)
    depths = spectra.depths[axes, bands, bins] * (own > 0.7)
    return {
        "first": own[:, 0],
        "overtones": own[:, 1:].mean(axis=1),
        "first_depth": depths[:, 0],
        "overtone_depth": np.linalg.norm(depths[:, 1:], axis=1),
        "in_structure": structural,
        "in_wiring": in_wiring,
        "in_top": in_top,
        # A blow rings some bands, for a while, and its elements slip. A spike in the wiring fills
        # every band for an instant and keeps exact time, so its harmonics go on and on.
        "in_weakest_band": by_band.min(axis=1) - by_band.max(axis=1),
        "high_overtones": high.mean(axis=1) - own[:, 0],
    }


def _other_explanations(
    spectra: OrderSpectra, series: Series, first: NDArray[np.floating]
) -> Features:
    """Whether it is the mains, or only the harmonics or the sidebands of something else."""
    frequencies_hz, rows = series.frequencies_hz[:, None], np.arange(len(series))
    off_mains_hz = (np.abs(frequencies_hz - _MAINS_HZ) - 0.001 * _MAINS_HZ).min(axis=1)
    roots = _near(spectra, series, frequencies_hz[:, None] * _ROOTS).mean(axis=2)
    slow_roots = _at(spectra, series, frequencies_hz[:, None] * _SLOW_ROOTS.T).min(axis=1)
    spacings_hz = frequencies_hz * _SPACINGS
    below, above = (_at(spectra, series, frequencies_hz + side * spacings_hz) for side in (-1, 1))
    paired = np.minimum(below, above)
    best = (paired + 0.5 * _at(spectra, series, spacings_hz)).argmax(axis=1)
    return {
        "off_mains": np.clip(off_mains_hz / spectra.resolution_hz, 0, 0.6),
        "below_root": roots.max(axis=1) - first,
        "slow_root": np.maximum(slow_roots.max(axis=1) - first, -1),
        "any_sidebands": paired[rows, best],
        "root_tone": _tone_at(spectra, frequencies_hz / _DIVISORS).max(axis=1),
    }


def _against_the_shaft(
    spectra: OrderSpectra, series: Series, context: Context, first: NDArray[np.floating]
) -> Features:
    """Its order, whether that is a whole number, and the sidebands that a moving flaw has."""
    shafts_hz, frequencies_hz = context.shafts_hz[:, None], series.frequencies_hz[:, None]
    order = series.frequencies_hz / context.shafts_hz
    guesses_hz = np.array([context.shafts_hz, context.other_shafts_hz])
    multiples_hz = np.maximum((series.frequencies_hz / guesses_hz).round(), 1) * guesses_hz
    off_whole_hz = np.abs(series.frequencies_hz - multiples_hz).min(axis=0)
    beside_hz = frequencies_hz[:, None] * [1, 1, 2, 2, 3] + shafts_hz[:, None] * np.outer(
        [-1, 1], [1, 2, 1, 2, 1]
    )
    sides = _near(spectra, series, beside_hz)
    own_row = series.axes[:, None, None], series.bands[:, None, None]
    side_depths = spectra.depths[(*own_row, spectra.bins(beside_hz))] * (sides > 0.7)
    own_depth = spectra.depths[(*own_row, spectra.bins(frequencies_hz[:, None]))][:, 0, 0]
    cage_hz = shafts_hz * _CAGE_TRIALS
    shaft_tone = heights(spectra.direct_sigmas[:, spectra.bins(context.shafts_hz)].max(axis=0))
    by_cage = np.minimum(*(_at(spectra, series, frequencies_hz + s * cage_hz) for s in (-1, 1)))
    return {
        "speed_given": np.full(len(series), float(context.speed_given)),
        "is_rival": 1.0
        * (np.abs(series.frequencies_hz - context.rival_hz) < spectra.resolution_hz),
        "shaft": np.minimum(context.shaft_scores, 10),
        "shaft_tone": shaft_tone,
        # Unbalance shakes a machine more than any flaw does, so the tallest tone is no flaw's.
        "tone_over_shaft": np.log(
            _velocity(spectra, series.frequencies_hz) / _velocity(spectra, context.shafts_hz)
        ),
        "order": np.where(context.speed_given | (context.shaft_scores >= SEEN), order, np.nan),
        "off_whole": np.minimum(off_whole_hz / series.frequencies_hz, 0.02),
        "bins_off_whole": np.minimum(off_whole_hz / spectra.resolution_hz, 2),
        "sidebands": sides[:, :, 0].min(axis=1),
        "below_sideband": sides[:, :, :2].max(axis=(1, 2)) - first,
        "all_sidebands": sides.mean(axis=(1, 2)),
        # In depth as well: on a tall line, even slight sidebands stand far over the floor.
        "sideband_share": side_depths[:, :, :2].mean(axis=(1, 2)) / own_depth,
        "cage_sidebands": by_cage.max(axis=1),
        "cage_order": _CAGE_TRIALS[by_cage.argmax(axis=1)],
        "cage_line": _at(spectra, series, cage_hz).max(axis=1),
        "shaft_line": _near(spectra, series, shafts_hz * HARMONICS[:2]).max(axis=1),
    }
