"""The series that may be a bearing's, each with the shaft that it is held against."""

from collections.abc import Mapping

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from edgediag.arrays import Float64Array
from edgediag.diagnosis.features import CAGE_ORDERS, Context
from edgediag.diagnosis.order_spectra import OrderSpectra
from edgediag.diagnosis.series import Series, find_series
from edgediag.diagnosis.shaft import BLIND_RANGE_HZ, SEEN, SERIES_ORDERS, ShaftSearch, Speed
from edgediag.machine.description import Machine
from edgediag.machine.parts import Bearing, Shaft

SLIP = 0.03
"""Slip and a maker's tolerances move a fault's lines by up to this share."""
_BLIND_RANGE_HZ = (18.0, 700.0)
_BLIND_ORDERS = (1.9, 16.0)
_AS_STRONG = 0.8
# Ball bearings strike from 3 to 6 times a turn. Twice the shaft's speed would put them lower.
_ORDER_WEIGHTS = {2.5: 0.3, 2.9: 1.0, 6.2: 1.0, 8.0: 0.7}


class Candidates(Struct, frozen=True, eq=False):
    """Those on one shaft."""

    series: Series
    context: Context
    bearings: tuple[Bearing, ...] = ()


def find_candidates(
    spectra: OrderSpectra,
    machine: Machine,
    check: Speed | None,
    shafts_hz: Mapping[Shaft, float] | None = None,
) -> list[Candidates]:
    """For each shaft, or without a speed to go by for whichever shaft suits a series best."""
    if check is None or check.refuted:
        # A rival that is far faster than the stated speed may be the flaw itself.
        near = check and check.rival.hz < SERIES_ORDERS[0] * check.given.low_hz
        return [_blind(spectra, check.rival.hz if check and near else 0)]
    return [
        _on_shaft(
            spectra,
            check,
            shafts_hz[shaft] if shafts_hz and shaft != check.shaft else shaft.ratio * check.hz,
            tuple(each for each in machine.bearings if machine.listed_shaft(each.shaft) == shaft),
        )
        for shaft in machine.shafts
    ]


def _blind(spectra: OrderSpectra, rival_hz: float) -> Candidates:
    series = find_series(spectra, _BLIND_RANGE_HZ, ())
    search = ShaftSearch(spectra, *BLIND_RANGE_HZ)
    shafts, plainest = [], []
    for scores, hz in zip(search.with_sidebands(series), series.frequencies_hz, strict=True):
        low_hz, high_hz = hz / _BLIND_ORDERS[1], hz / _BLIND_ORDERS[0]
        likely = np.interp(hz / search.speeds_hz, [*_ORDER_WEIGHTS], [*_ORDER_WEIGHTS.values()])
        shafts.append(search.best(scores * likely, low_hz, high_hz))
        plainest.append(search.best(search.scores * likely, low_hz, high_hz))
    shafts_hz, scores = np.array([(each.hz, each.score) for each in shafts]).reshape(-1, 2).T
    others_hz = np.where(
        [each.seen for each in plainest], [each.hz for each in plainest], shafts_hz
    )
    kept = ~_are_shafts(series, shafts_hz, scores, spectra.resolution_hz)
    context = Context(
        shafts_hz=shafts_hz[kept],
        shaft_scores=scores[kept],
        other_shafts_hz=others_hz[kept],
        rival_hz=rival_hz,
    )
    return Candidates(series.chosen(kept), context)


def _are_shafts(
    series: Series, shafts_hz: Float64Array, scores: Float64Array, resolution_hz: float
) -> NDArray[np.bool_]:
    """Which are only the shaft of a series about as strong, that is not their own harmonic."""
    off_whole_hz = np.abs(
        series.frequencies_hz - (series.frequencies_hz / shafts_hz).round() * shafts_hz
    )
    carried = (scores >= 2 * SEEN) & (off_whole_hz > resolution_hz + 0.003 * series.frequencies_hz)
    same = np.abs(series.frequencies_hz[:, None] - shafts_hz) < resolution_hz
    as_strong = series.scores >= _AS_STRONG * series.scores[:, None]
    return np.asarray((same & as_strong & carried).any(axis=1))


def _on_shaft(
    spectra: OrderSpectra, check: Speed, shaft_hz: float, bearings: tuple[Bearing, ...]
) -> Candidates:
    orders = [o for each in bearings for o in each.likely_orders]
    windows = [(at * (1 - SLIP), at * (1 + SLIP)) for o in orders for at in o.strikes]
    windows_hz = [(low * shaft_hz, high * shaft_hz) for low, high in windows or [CAGE_ORDERS]]
    range_hz = SERIES_ORDERS[0] * shaft_hz, SERIES_ORDERS[1] * shaft_hz
    series = find_series(spectra, range_hz, windows_hz)
    context = Context(
        shafts_hz=np.full(len(series), shaft_hz),
        other_shafts_hz=np.full(len(series), shaft_hz),
        shaft_scores=np.full(len(series), check.score),
        speed_given=True,
        orders=orders,
    )
    return Candidates(series, context, bearings)
