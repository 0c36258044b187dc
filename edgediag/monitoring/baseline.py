"""A machine's own normal levels: a set for each axis in each speed band."""

import math
from collections.abc import Mapping
from itertools import compress, pairwise
from statistics import median, quantiles

import numpy as np
from msgspec import UNSET, Struct, UnsetType

from edgediag.diagnosis.levels import OVERALL, Tones

BAND_RATIO = 1.07
"""A band reaches this far either side of the speed at which it was opened."""
FEWEST_READINGS = 3
"""From this many on, what has been seen already serves as a baseline."""

# A rate that is measured differs a little from one start to the next.
_SAME_RATE_RATIO = 1.05
# The top is the ninth decile, but stays this near the first readings, so as to learn no climb.
_LEEWAY_DB = 2.0
# More from one reading to the next is a start.
_CLIMB_STEP_DB = 4.0
_SUSTAINED_READINGS = 5
_MOST_MATURING_DB = 14.0
# From one stretch of readings to the next. Less is scatter, and more is a change of load.
_RUN_IN_STEP_DB = (1.0, 4.0)
_STEADY_SHARE = 0.8
_KEPT_TONES, _KEPT_SERIES = 8, 16
_OTHER_SPEED = 0.03
# In a shorter reading, any speed explains the tones.
_COARSEST_HZ = 2.5
_MOST_PACE = 4.0
# Below the order of any race, so that a flaw's own series is not taken for a faster shaft.
_MOST_SHAFT_MOVE = 2.5
_SHAFT_HARMONICS = range(2, 7)


class Duty(Struct, frozen=True):
    """The speed and the sample rate of a reading, which choose its band."""

    rate_hz: float
    rpm: float | None = None
    """Where the speed varies and is measured."""
    pace: float | None = 1.0
    """Otherwise the speed as a multiple of the first band's. None if it is in doubt."""


class Level(Struct, kw_only=True, omit_defaults=True):
    """One level's normal range in dB. `usual` and `top` are provisional while `pending` fills."""

    pending: list[float] = []
    usual: float = 0.0
    top: float = 0.0
    matured: float | None = None
    """The top of the loads that came and went during commissioning."""
    recent: list[float] = []
    excursion: float | None = None
    settled_db: float = 0.0
    """How far it has followed a bearing that ran in."""

    @property
    def usable(self) -> bool:
        """Whether there is anything to compare with."""
        return not self.pending or len(self.pending) >= FEWEST_READINGS

    @property
    def limit(self) -> float:
        """What a rise is counted from."""
        return self.top if self.matured is None else self.matured

    def learn(self, value: float, readings: int) -> None:
        """Add a value, and freeze the level if that makes `readings`."""
        self.pending.append(value)
        early = self.pending[: max(len(self.pending) // 4, FEWEST_READINGS)]
        deciles = quantiles(self.pending, n=10, method="inclusive") if self.pending[1:] else [value]
        self.top = min(deciles[-1], max(early) + _LEEWAY_DB)
        steps_db = [after - before for before, after in pairwise(self.pending)]
        if len(self.pending) >= FEWEST_READINGS and all(0 < e < _CLIMB_STEP_DB for e in steps_db):
            # What has climbed from its very first reading on was normal only then.
            self.top = self.pending[0]
        self.usual = min(median(self.pending), self.top)
        if len(self.pending) >= readings:
            self.pending = []

    def run_in(self, lately_db: float, most_db: float) -> None:
        """Follow a level that sinks little by little, by up to `most_db` in all."""
        fall_db = self.usual - lately_db
        if _RUN_IN_STEP_DB[0] <= fall_db <= _RUN_IN_STEP_DB[1] and self.matured is None:
            fall_db = max(min(fall_db, most_db - self.settled_db), 0)
            self.usual, self.top = self.usual - fall_db, self.top - fall_db
            self.settled_db += fall_db

    def mature(self, value: float) -> None:
        """Take in a higher level only once the machine has come back from it.

        Loads come and go, while damage and wear do not.
        """
        self.recent = [*self.recent, value][-_SUSTAINED_READINGS:]
        if len(self.recent) < _SUSTAINED_READINGS:
            return
        if min(self.recent) > self.limit:
            self.excursion = max(self.excursion or -math.inf, median(self.recent))
        elif self.excursion is not None and max(self.recent) <= self.top + _LEEWAY_DB / 2:
            if self.excursion <= self.top + _MOST_MATURING_DB:
                self.matured = self.excursion
            self.excursion = None

    def shift(self, by_db: float) -> None:
        """Follow a change of scale."""
        self.pending = [each + by_db for each in self.pending]
        self.usual += by_db
        self.top += by_db
        self.matured = None if self.matured is None else self.matured + by_db
        self.recent, self.excursion = [], None


class Band(Struct, kw_only=True):
    """What was learned at one speed and sample rate."""

    rpm: float | None = None
    pace: float = 1.0
    rate_hz: float | None = None
    damaged: bool = False
    """Learned on a machine already under warning. It shows worsening, and is never normal."""
    axes: dict[str, dict[str, Level]] = {}
    tones_hz: list[float] = []
    """The lowest steady tones. Damage adds tones, so the loss of most means a new speed."""
    pending_tones: list[tuple[float, ...]] | None = []
    """None once they are learned."""
    featureless: int = 0
    """Those of its readings that could be a sensor's own noise, less those that could not."""

    def speed_ratio(self, duty: Duty) -> float | None:
        """How many times as fast the machine runs as it did here, if that is known."""
        if duty.rpm and self.rpm:
            return duty.rpm / self.rpm
        return None if duty.rpm or self.rpm or not duty.pace else duty.pace / self.pace

    def holds(self, duty: Duty) -> bool:
        """Whether a reading is like those that were learned here."""
        ratio = self.speed_ratio(duty) or math.inf
        return 1 / BAND_RATIO <= ratio <= BAND_RATIO and self.has_rate(duty.rate_hz)

    def has_rate(self, rate_hz: float) -> bool:
        """Whether it was learned at this sample rate."""
        return 1 / _SAME_RATE_RATIO <= rate_hz / (self.rate_hz or rate_hz) <= _SAME_RATE_RATIO

    def overall(self, channel: str) -> Level | None:
        """An axis's overall level, once it is usable."""
        level = self.axes.get(channel, {}).get(OVERALL)
        return level if level and level.usable else None

    def knows(self, channel: str) -> bool:
        """Whether an axis has been learned in full."""
        level = self.overall(channel)
        return level is not None and not level.pending

    def learn(self, channel: str, levels_db: Mapping[str, float], readings: int) -> None:
        """Use a reading of one axis for each level that still needs any."""
        levels = self.axes.setdefault(channel, {})
        for name, value in levels_db.items():
            if name not in levels or levels[name].pending:
                levels.setdefault(name, Level()).learn(value, readings)

    def learn_tones(self, tones: Tones, featureless: bool, readings: int) -> None:
        """Keep those that most readings have."""
        if self.pending_tones is None:
            return
        self.featureless += 1 if featureless else -1
        self.pending_tones.append(tuple(round(each, 2) for each in tones.machine_hz[:_KEPT_TONES]))
        count = len(self.pending_tones)
        seen = np.sort([tone for each in self.pending_tones for tone in each])
        repeats = np.searchsorted(seen, 1.03 * seen) - np.arange(len(seen))
        self.tones_hz = []
        for first in np.flatnonzero(repeats >= max(_STEADY_SHARE * count, FEWEST_READINGS)):
            if not self.tones_hz or seen[first] > 1.03 * self.tones_hz[-1]:
                self.tones_hz.append(float(seen[first + repeats[first] // 2]))
        if count >= readings:
            self.pending_tones = None

    def share_heard(self, tones: Tones, ratio: float = 1.0) -> float:
        """How much of its tones a reading has at `ratio` times their frequency.

        The low ones count for more, since the shaft's are among them.
        """
        weights = [1 / rank for rank in range(1, len(self.tones_hz) + 1)]
        return math.fsum(compress(weights, self.heard(tones, ratio))) / math.fsum(weights)

    def shaft_move(self, tones: Tones) -> float | None:
        """The ratio by which its lowest tone has moved, if that now heads a series of harmonics.

        Which harmonics stand out changes with the speed, so its other tones may be gone.
        """
        lowest, *others = tones.machine_hz or [0]
        series = [each / lowest for each in others]
        if not any(abs(each / k - 1) < 0.005 for each in series for k in _SHAFT_HARMONICS):
            return None
        known = Tones(tuple(self.tones_hz), resolution_hz=tones.resolution_hz).has(lowest)
        ratio = lowest / self.tones_hz[0]
        near = 1 / _MOST_SHAFT_MOVE <= ratio <= _MOST_SHAFT_MOVE
        return ratio if near and not (known or tones.has(self.tones_hz[0])) else None

    def heard(self, tones: Tones, ratio: float = 1.0) -> list[bool]:
        """Whether a reading has each of its tones at `ratio` times its frequency."""
        return [tones.has(ratio * each) for each in self.tones_hz]


class Sensing(Struct, frozen=True, kw_only=True):
    """How an axis's numbers came about when its levels were learned."""

    unit: str | None = None
    source_unit: str | UnsetType | None = UNSET
    """Unset in a baseline that was learned before this was kept."""
    gain_db: float = 0.0
    """What the unit and the sensitivity add to the levels of the source's own numbers."""


class Baseline(Struct, kw_only=True):
    """Plain data, so that it can be stored and restored."""

    bands: list[Band] = []
    sensing: dict[str, Sensing] = {}
    running_s: float = 0.0
    """How long the machine has run since it was first learned."""
    series: list[tuple[float, float]] = []
    """The rate of each series of impacts that was seen lately, and the speed at which it was."""

    def note_series(self, hz: float, rpm: float, same_rate: float) -> None:
        """Keep one, unless it is known at this speed."""
        if not any(abs(h / hz - 1) <= same_rate and not _differ(r, rpm) for h, r in self.series):
            self.series = [*self.series, (round(hz, 3), round(rpm))][-_KEPT_SERIES:]

    def series_elsewhere(self, rpm: float) -> list[float]:
        """The rates of those that were seen at another speed than this."""
        return [hz for hz, seen_rpm in self.series if _differ(seen_rpm, rpm)]

    def sound_bands(self) -> list[Band]:
        """Those that were learned with no finding."""
        return [band for band in self.bands if not band.damaged]

    def usable(self, channel: str) -> list[Band]:
        """The bands that an axis can be held against: the sound ones, if it has any."""
        bands = [band for band in self.bands if band.overall(channel)]
        return [band for band in bands if not band.damaged] or bands

    def nearest(self, channel: str, duty: Duty) -> Band | None:
        """The band of this duty or else the nearest in speed, or among equals the loudest."""

        def remoteness(band: Band) -> tuple[bool, float, float]:
            ratio = band.speed_ratio(duty)
            distance = abs(math.log(ratio)) if ratio else math.inf
            return not band.holds(duty), distance, -band.axes[channel][OVERALL].top

        return min(self.usable(channel), key=remoteness, default=None)

    def band_for(self, duty: Duty, *, damaged: bool) -> Band:
        """The band that learns at this duty. It is opened if there is none."""
        held = [band for band in self.bands if band.damaged == damaged and band.holds(duty)]
        if not held:
            held = [Band(rpm=duty.rpm, pace=duty.pace or 1, rate_hz=duty.rate_hz, damaged=damaged)]
            self.bands += held
        return min(held, key=lambda band: abs(math.log(band.speed_ratio(duty) or 1)))

    def pace(self, tones: Tones) -> float | None:
        """The speed as a multiple of the first band's, from where the learned tones have gone."""
        bands = [band for band in self.bands if band.rpm is None and band.axes]
        tuned = [band for band in bands if band.tones_hz]
        if not tuned or tones.resolution_hz > _COARSEST_HZ:
            return 1.0
        # Until a band is learned in full, its tones may yet prove unsteady.
        doubt = None if any(band.pending_tones is None for band in tuned) else 1.0
        best = max(tuned, key=lambda band: band.share_heard(tones))
        if best.share_heard(tones) >= 0.5:
            return best.pace
        if shaft_moves := [b.pace * ratio for b in tuned if (ratio := b.shaft_move(tones))]:
            return shaft_moves[0]
        moved = [
            (band.share_heard(tones, ratio), -rank, band.pace * ratio)
            for band in tuned
            for rank, tone in enumerate(tones.machine_hz[:3])
            for learned in band.tones_hz[:2]
            if 1 / _MOST_PACE <= (ratio := tone / learned) <= _MOST_PACE
            # One tone fits any speed, so it must be the lowest both times.
            and (len(band.tones_hz) > 1 or rank == 0)
            # Damage adds tones, among which a few will fit some other speed by chance.
            and sum(band.heard(tones, ratio)) > sum(band.heard(tones))
        ]
        share, _, pace = max(moved, default=(0, 0, 1))
        return pace if share > 0.67 else doubt

    def shift(self, channel: str, by_db: float, unmoved: str) -> None:
        """Follow a change of an axis's scale. Levels named `unmoved`... are ratios."""
        for band in self.bands:
            for name, level in band.axes.get(channel, {}).items():
                if not name.startswith(unmoved):
                    level.shift(by_db)

    def forget_excursions(self) -> None:
        """What went with a finding or an alarm was no load."""
        for band in self.bands:
            for levels in band.axes.values():
                for level in levels.values():
                    level.recent, level.excursion = [], None


def _differ(rpm: float, other_rpm: float) -> bool:
    return abs(rpm / other_rpm - 1) > _OTHER_SPEED
