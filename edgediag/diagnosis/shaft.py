"""The shaft's speed as the spectra show it. A stated speed is checked here, and not believed."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec import Struct, structs

from edgediag.arrays import Float64Array
from edgediag.diagnosis.order_spectra import OrderSpectra, heights, peak_offset
from edgediag.diagnosis.series import Series, find_series
from edgediag.machine.listed import MAIN_SHAFT
from edgediag.machine.parts import Belt, Shaft

SERIES_ORDERS = (1.9, 22.0)
"""Where a bearing's series is sought, in turns of the shaft."""
SEEN = 4.0
"""Noise stays under this score."""
BLIND_RANGE_HZ = (4.0, 130.0)

# A motor runs this far from its nameplate, and a drive tells its speed with or without the slip.
_STATED_TOLERANCE, _SIGNALLED_TOLERANCE = 0.08, 0.04
_MULTIPLES = np.arange(1, 6)
_WEIGHTS = np.array([1.6, 1, 0.6, 0.4, 0.3], np.float32)
_STEP = 0.001
_MAINS_HZ = np.array([50.0, 60, 100, 120])
_MAINS_WEIGHT, _BELT_WEIGHT = 0.4, 0.2
# The best of many bands of noise stands this much higher than one.
_BANDS_SIGMAS = 1.7
_REFINED_SHARE = 0.02
_CLEAR_SIGMAS = 4.0
# Twice the supply lies beside a two-pole motor's second harmonic, and may be far taller.
_MOST_SECOND_MERIT = 30.0
BELT_SHARE = 0.03
"""How far a belt's passing may lie from where its stated length puts it."""
_BELT_MULTIPLES, _BELT_LINES, _BELT_HEIGHT = np.arange(1, 7), 4, 1.0
_RIVAL_RATIO = 2.25
_RIVAL_MARGIN, _RIVAL_SHARE = 1.6, 0.5


class ShaftSpeed(Struct, frozen=True):
    """A speed, and how plainly the signal shows it."""

    hz: float
    score: float

    @property
    def seen(self) -> bool:
        """Whether there is more to it than noise."""
        return self.score >= SEEN


class ShaftSearch:
    """Scores every speed in a range by its harmonics, in the signal and in the envelopes."""

    def __init__(
        self, spectra: OrderSpectra, low_hz: float, high_hz: float, belts_hz: Sequence[float] = ()
    ) -> None:
        self._spectra = spectra
        low_hz = max(low_hz, 3 * spectra.resolution_hz)
        self.speeds_hz = np.exp(
            np.arange(np.log(low_hz), np.log(max(high_hz, low_hz * 1.01)), _STEP)
        )
        places = _MULTIPLES[:, None] * self.speeds_hz / spectra.step_hz
        grid = np.arange(int(min(places[-1, -1] + 2, len(spectra.tallest_sigmas))))
        grid_hz, reach_hz = grid * spectra.step_hz, spectra.resolution_hz
        weights = np.where(
            np.abs(grid_hz - _MAINS_HZ[:, None]).min(axis=0) < reach_hz, _MAINS_WEIGHT, 1
        )
        for hz in belts_hz:
            weights[np.abs(grid_hz - hz * (grid_hz / hz).round()) < 1.5 * reach_hz] = _BELT_WEIGHT

        direct = heights(spectra.direct_sigmas[:, : len(grid)].max(axis=0) - 1) * weights
        struck = heights(spectra.tallest_sigmas[: len(grid)] - _BANDS_SIGMAS) * weights
        both = np.interp(places, grid, direct + struck, right=0)
        # Without the fundamental, or else both of the next two, they are another speed's harmonics.
        anchor = np.maximum(both[0], 0.5 * np.minimum(both[1], both[2]))
        self.scores: Float64Array = np.minimum(_WEIGHTS @ both, 5 * anchor)
        self._refined: dict[int, float] = {}
        self._tones = np.interp(places[0], grid, direct, right=0)

    def with_sidebands(self, series: Series) -> Float64Array:
        """`[series, speed]` scores, to which lines on both sides of that series add."""
        if not len(series):
            return np.empty((0, len(self.speeds_hz)))
        centres_hz = series.frequencies_hz[:, None, None] * np.array([1.0, 2])[:, None]
        below, above = (
            heights(series.sigmas_at(self._spectra, centres_hz + side * self.speeds_hz) - 1)
            for side in (-1, 1)
        )
        orders = series.frequencies_hz[:, None] / self.speeds_hz
        # Beside a harmonic lie other harmonics, which are no sidebands.
        off_hz = np.abs(orders - orders.round()) * self.speeds_hz
        apart = (orders > 2.4) & (
            off_hz > 0.4 * self._spectra.resolution_hz + 0.002 * series.frequencies_hz[:, None]
        )
        return np.asarray(self.scores + np.minimum(below, above).sum(axis=1) * apart)

    def best(self, scores: Float64Array, low_hz: float, high_hz: float) -> ShaftSpeed:
        """The highest of `scores` in a range."""
        first, end = self.speeds_hz.searchsorted((low_hz, math.nextafter(high_hz, math.inf)))
        at = int(first + scores[first:end].argmax()) if end > first else 0
        score = float(scores[at]) if end > first else 0.0
        at *= score > 0
        if at not in self._refined:
            self._refined[at] = self._refine(float(self.speeds_hz[at]))
        return ShaftSpeed(self._refined[at], score)

    def _refine(self, hz: float) -> float:
        """By its own first line: a fault's lines lie near the higher ones, and would pull it."""
        spectra, found = self._spectra, [(0.0, 0.0, 1, 0, self._spectra.amplitudes[0])]
        rows = [
            (2.0, spectra.direct_sigmas, spectra.amplitudes),
            (1.0, *(each.reshape(-1, each.shape[2]) for each in (spectra.sigmas, spectra.depths))),
        ]
        for multiple, trust, most in ((1, 1.0, np.inf), (2, 0.3, _MOST_SECOND_MERIT)):
            centre = multiple * hz / spectra.step_hz
            reach = max(_REFINED_SHARE * centre, 1.5)
            first, end = int(centre - reach + 0.5), int(centre + reach + 1.5)
            for weight, sigmas, sizes in rows * (end < spectra.depths.shape[2]):
                row, at = divmod(int(sigmas[:, first:end].argmax()), end - first)
                height, top = float(sigmas[row, first + at]), first + at
                merit = trust * weight * (height - _CLEAR_SIGMAS)
                found.append((min(merit, most), merit, multiple, top, sizes[row]))
        _, merit, multiple, top, sizes = max(found, key=lambda each: each[:2])
        if merit <= 0:
            return hz
        return (top + float(peak_offset(sizes[top - 1 : top + 2]))) * spectra.step_hz / multiple

    def check(self, series: Series, low_hz: float, high_hz: float) -> tuple[ShaftSpeed, ShaftSpeed]:
        """The likeliest speed in a stated range, and its strongest rival outside that."""
        scores = self.with_sidebands(series.chosen(np.arange(min(len(series), 3))))
        scores = np.vstack([self.scores, scores]).max(axis=0)
        inside = (self.speeds_hz >= low_hz) & (self.speeds_hz <= high_hz)
        own = self.best(scores, low_hz, high_hz)
        # Anything may tick. Only a shaft also shakes the machine, about as much as the stated one.
        velocities = (
            self._spectra.amplitudes.max(axis=0)[self._spectra.bins(self.speeds_hz)]
            / self.speeds_hz
        )
        at = int(np.abs(self.speeds_hz - own.hz).argmin())
        turns = (self._tones >= 1) & (
            velocities >= _RIVAL_SHARE * velocities[at] * (self._tones[at] >= 1)
        )
        ratios = self.speeds_hz / own.hz
        related = own.seen & ((np.abs(ratios - 2) < 0.07) | (np.abs(ratios - 1) < 0.03))
        rivals = np.where(turns & ~inside & ~related, scores, 0)
        return own, self.best(rivals, low_hz / _RIVAL_RATIO, high_hz * _RIVAL_RATIO)


class GivenSpeed(Struct, frozen=True):
    """The range in which the shaft's speed should lie."""

    low_hz: float
    high_hz: float
    stated_hz: float | None = None
    signalled: bool = False
    """Whether a tachometer or a drive tells it, so that the vibration need not show it."""

    def __str__(self) -> str:
        """In rpm."""
        speeds_hz = [self.stated_hz] if self.stated_hz else [self.low_hz, self.high_hz]
        return " to ".join(f"{60 * each:.0f}" for each in speeds_hz)

    @classmethod
    def near(cls, rpm: float, *, signalled: bool = False) -> "GivenSpeed":
        """About a nameplate's speed, or a speed signal's."""
        reach = 1 + (_SIGNALLED_TOLERANCE if signalled else _STATED_TOLERANCE)
        return cls(rpm / 60 / reach, rpm / 60 * reach, rpm / 60, signalled)

    @classmethod
    def within(cls, low_rpm: float, high_rpm: float) -> "GivenSpeed":
        """A narrow range says as much as a nameplate."""
        narrow = high_rpm <= low_rpm * (1 + _STATED_TOLERANCE) ** 2
        return cls(low_rpm / 60, high_rpm / 60, (low_rpm + high_rpm) / 120 if narrow else None)


class Speed(Struct, frozen=True, kw_only=True):
    """The one speed of an examination: what was given, and what the signal says to it."""

    given: GivenSpeed
    own: ShaftSpeed
    rival: ShaftSpeed
    shaft: Shaft
    """The one that shows it. The speeds are those of the stated shaft all the same."""

    @property
    def doubt(self) -> float:
        """The share by which a shaft whose own line is not seen may be off."""
        return _SIGNALLED_TOLERANCE if self.confirmed else _STATED_TOLERANCE

    @property
    def refuted(self) -> bool:
        """Whether the signal plainly shows another speed, or none in a given range."""
        if self.given.stated_hz is None and not self.own.seen:
            return True
        return self.rival.score >= max(2.5 * SEEN, _RIVAL_MARGIN * self.score)

    @property
    def confirmed(self) -> bool:
        """Whether the shaft is known to turn at `hz`."""
        return self.score >= SEEN and not self.refuted

    @property
    def score(self) -> float:
        """How sure the speed is."""
        return max(self.own.score, 2 * SEEN * self.given.signalled)

    @property
    def hz(self) -> float:
        """The speed to go by."""
        return self.own.hz if self.own.seen else self.given.stated_hz or self.own.hz


def find_belt(spectra: OrderSpectra, low_hz: float, high_hz: float) -> tuple[float, Float64Array]:
    """The likeliest rate of a belt's passing, and its harmonics' heights: shaken or slapped."""
    low, high = np.log([low_hz * (1 - BELT_SHARE), high_hz * (1 + BELT_SHARE)])
    trials_hz = np.exp(np.arange(low, high, _STEP / 2))
    places = trials_hz[:, None] * _BELT_MULTIPLES / spectra.step_hz
    rows = spectra.direct_sigmas.max(axis=0), spectra.tallest_sigmas
    combs = np.sum([np.interp(places, np.arange(len(e)), heights(e - 2)) for e in rows], axis=0)
    best = combs.sum(axis=1).argmax()
    return float(trials_hz[best]), combs[best]


def _worn_belts_hz(spectra: OrderSpectra, given: GivenSpeed, belts: Sequence[Belt]) -> list[float]:
    """Those with so many harmonics that one of them could pass for the shaft."""
    orders = filter(None, (each.order for each in belts))
    combs = (find_belt(spectra, e * given.low_hz, e * given.high_hz) for e in orders)
    return [
        hz for hz, comb in combs if hz < given.low_hz and sum(comb >= _BELT_HEIGHT) >= _BELT_LINES
    ]


def check_speed(
    spectra: OrderSpectra,
    given: GivenSpeed,
    shafts: Sequence[Shaft] = (MAIN_SHAFT,),
    belts: Sequence[Belt] = (),
) -> Speed:
    """Find a shaft near the given speed, and see whether another speed fits much better.

    Any of the machine's `shafts` may be the one that shows.
    """
    checks, belts_hz = [], _worn_belts_hz(spectra, given, belts)
    for shaft in shafts:
        ratio = shaft.ratio
        low_hz, high_hz = ratio * given.low_hz, ratio * given.high_hz
        series = find_series(spectra, (SERIES_ORDERS[0] * low_hz, SERIES_ORDERS[1] * high_hz), ())
        search = ShaftSearch(spectra, low_hz / _RIVAL_RATIO, high_hz * _RIVAL_RATIO, belts_hz)
        own, rival = (
            structs.replace(s, hz=s.hz / ratio) for s in search.check(series, low_hz, high_hz)
        )
        checks.append(Speed(given=given, own=own, rival=rival, shaft=shaft))
    # The stated shaft leads wherever it shows, since a driven one may slip.
    return max(
        checks,
        key=lambda each: (
            each.confirmed,
            each.own.seen and each.shaft == shafts[0],
            each.own.score,
        ),
    )
