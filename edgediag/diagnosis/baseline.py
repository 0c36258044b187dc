"""A machine's own normal levels, one set for each speed band. Once learned, a set never changes."""

import math
from dataclasses import dataclass

import numpy as np
from msgspec import Struct

from edgediag.diagnosis.evidence import WEAK_SIGMAS
from edgediag.diagnosis.signature import OVERALL, RHYTHM, Signature

LEARNING_READINGS = 20
BAND_RATIO = 1.07
"""A band reaches this far either side of the speed at which it was opened."""
SPEED_ALLOWANCE_DB = 12.0
"""The most that an unlearned speed may add: twice the speed, with forces rising as its square."""

# Even a lower speed can bring a tone onto a resonance, or into the sensor's range.
_ANY_CHANGE_DB = 6.0
_TOP_QUANTILE = 0.9
_STEADY_SHARE = 0.8
_KEPT_TONES = 8


@dataclass(frozen=True, slots=True)
class Comparison:
    """A reading against the baseline. Rises are net of what a change of speed would explain."""

    level_db: float
    level: str
    """The level that rose most."""
    rhythm_db: float
    like_for_like: bool
    """False at a speed that was not learned, where a fault can hide in the allowance."""
    line_sigmas: float | None = None
    """The most that this machine's envelope showed at this speed when it was sound."""


class Band(Struct, kw_only=True):
    """What was learned at one speed."""

    rpm: float | None
    damaged: bool = False
    """Learned on a bearing already under warning. It shows worsening, and is never normal."""
    pending_levels: list[dict[str, float]] = []
    pending_tones: list[tuple[float, ...]] = []
    top_db: dict[str, float] = {}
    usual_db: dict[str, float] = {}
    tones_hz: list[float] = []
    """The lowest steady tones. Damage adds tones, so the loss of most means a new speed."""
    line_sigmas: float | None = None
    """The strongest that a fault's lines were while learning. None if nobody looked."""

    def holds(self, rpm: float | None) -> bool:
        """Whether a speed belongs here. Unknown speeds share a band."""
        if rpm is None or self.rpm is None:
            return rpm == self.rpm
        return 1 / BAND_RATIO <= rpm / self.rpm <= BAND_RATIO

    def learn(self, signature: Signature, line_sigmas: float | None, readings: int) -> None:
        """Add a reading, and freeze the band if that makes `readings`."""
        if line_sigmas is not None:
            self.line_sigmas = max(self.line_sigmas or WEAK_SIGMAS, line_sigmas)
        self.pending_levels.append(signature.levels_db)
        self.pending_tones.append(signature.tones_hz[:_KEPT_TONES])
        if len(self.pending_levels) < readings:
            return
        for name in {name: None for levels in self.pending_levels for name in levels}:
            values = [levels[name] for levels in self.pending_levels if name in levels]
            if 2 * len(values) >= readings:
                self.usual_db[name] = float(np.median(values))
                self.top_db[name] = float(np.quantile(values, _TOP_QUANTILE))
        tones_hz = np.sort([tone for tones in self.pending_tones for tone in tones])
        repeats = np.searchsorted(tones_hz, 1.03 * tones_hz) - np.arange(len(tones_hz))
        for first in np.flatnonzero(repeats >= _STEADY_SHARE * readings):
            if not self.tones_hz or tones_hz[first] > 1.03 * self.tones_hz[-1]:
                self.tones_hz.append(float(tones_hz[first + repeats[first] // 2]))
        self.pending_levels, self.pending_tones = [], []


class Baseline(Struct, kw_only=True):
    """Plain data, so that it can be stored and restored."""

    bands: list[Band] = []
    still_db: float | None = None
    """The overall level at the quietest standstill."""

    def knows(self, rpm: float | None) -> bool:
        """Whether the normal levels at this speed have been learned."""
        return any(band.holds(rpm) for band in self.learned(damaged=False))

    def note_stillness(self, level_db: float) -> None:
        """Keep the overall level of a standing machine, if it is the lowest yet."""
        self.still_db = level_db if self.still_db is None else min(self.still_db, level_db)

    def learned(self, *, damaged: bool) -> list[Band]:
        """The frozen bands of one kind."""
        return [band for band in self.bands if band.top_db and band.damaged == damaged]

    def learn(
        self,
        signature: Signature,
        rpm: float | None,
        line_sigmas: float | None = None,
        *,
        damaged: bool,
        readings: int,
    ) -> None:
        """Use a reading of the running machine, if its band still needs any."""
        if damaged and self.learned(damaged=False):
            return
        band = next((b for b in self.bands if b.damaged == damaged and b.holds(rpm)), None)
        if band is None:
            band = Band(rpm=rpm, damaged=damaged)
            self.bands.append(band)
        if not band.top_db:
            band.learn(signature, line_sigmas, readings)

    def compare(self, signature: Signature, rpm: float | None) -> Comparison | None:
        """The reading against the band nearest in speed, or None while there is none."""
        bands = self.learned(damaged=False) or self.learned(damaged=True)
        if not bands:
            return None
        band = min(bands, key=lambda each: _remoteness(each, rpm))
        allowance_db, like_for_like = _allowance_db(band, signature, rpm)
        rises = {
            name: level - band.top_db[name] - allowance_db
            for name, level in signature.levels_db.items()
            if name in band.top_db
        }
        rhythms = [rises.pop(name) for name in list(rises) if name.startswith(RHYTHM)]
        level = max(rises, key=rises.__getitem__)
        line_sigmas = band.line_sigmas if like_for_like else None
        return Comparison(
            rises[level], level, max(rhythms, default=0.0), like_for_like, line_sigmas
        )


def _remoteness(band: Band, rpm: float | None) -> tuple[float, float]:
    """Sorts the nearest speed first and, where speeds are unknown, the loudest band."""
    distance = abs(math.log(rpm / band.rpm)) if rpm and band.rpm else math.inf
    return 0 if rpm == band.rpm else distance, -band.top_db[OVERALL]


def _allowance_db(band: Band, signature: Signature, rpm: float | None) -> tuple[float, bool]:
    if rpm and band.rpm:
        if band.holds(rpm):
            return 0, True
        by_forces_db = 40 * math.log10(rpm / band.rpm)
        return min(max(by_forces_db, _ANY_CHANGE_DB), SPEED_ALLOWANCE_DB), False
    if signature.tones_hz and 2 * sum(map(signature.has_tone, band.tones_hz)) < len(band.tones_hz):
        return _ANY_CHANGE_DB, False
    return 0, band.holds(rpm)
