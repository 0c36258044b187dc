"""One axis of a reading against its baseline."""

import math
from collections.abc import Mapping
from statistics import median

from msgspec import Struct, structs

from edgediag.diagnosis.examination import RATIO_PREFIX
from edgediag.diagnosis.levels import OVERALL, RINGING, VELOCITY, noise_db, octaves_db
from edgediag.diagnosis.limits import PLAIN_DB, Rise
from edgediag.monitoring.baseline import Band, Baseline, Duty, Level

# Even a lower speed can bring a tone onto a resonance, or into the sensor's range.
_ANY_CHANGE_DB = 6.0
# Impacts and rubbing grow with up to the cube of the speed. Unbalance on a soft foundation grows
# with its fourth power, and more near a resonance.
_DB_A_DECADE, _VELOCITY_DB_A_DECADE = 60, 100
_USUAL_DB_A_DECADE = 20
_MOST_SPEED_RATIO = 2.5
_FEW_READINGS, _FEW_READINGS_DB = 10, 2.0
_USUAL_FALL_DB = 6.0
_HIGH_HZ, _LEAST_HIGH_HZ = 2000, 1000
# More than a bearing loses as it runs in.
_MUFFLED_DB = 9.0
_OVER_NOISE_DB, _BROAD_DB = 4.0, 6.0
# From the median of a level to its 90th percentile is 1.3 standard deviations.
_PLAIN_SCATTERS = 3
# The baseline's ringing may be mostly the sensor's own noise, which hides a part of the rise.
_RINGING_WEIGHT = 1.5


class Comparison(Struct, frozen=True, kw_only=True):
    """Rises are true ratios to the usual level. Only the excess makes any allowance."""

    band: Band
    channel: str
    duty: Duty
    like_for_like: bool
    """False at a speed or a sample rate that was not learned."""
    excesses_db: Mapping[str, float]
    """How far each level stands over its normal range, less what a change of speed explains."""
    rises_db: Mapping[str, float]
    normal_db: Mapping[str, float]

    @property
    def rise_db(self) -> float:
        """The largest of any level."""
        return max(self.rises_db.values())

    @property
    def overall_rise_db(self) -> float:
        """Or at another sample rate the largest."""
        return self.rises_db.get(OVERALL, self.rise_db)

    @property
    def is_as_loud(self) -> bool:
        """Whether a reading is of the running machine for certain, and not of its neighbours."""
        return self.overall_rise_db > -_USUAL_FALL_DB

    @property
    def is_muffled(self) -> bool:
        """Whether the highest octaves have fallen alone, as when a mounting works loose."""
        sure = self.like_for_like and self.band.knows(self.channel) and not self.band.damaged
        if not sure or min(self.rises_db.values()) > -_MUFFLED_DB:
            return False
        falls_db = {hz: -db for hz, db in octaves_db(self.rises_db).items()}
        edge_hz = min(max(falls_db, default=0), _HIGH_HZ)
        if edge_hz < _LEAST_HIGH_HZ or VELOCITY not in self.rises_db:
            return False
        # Together, since an octave that held only the sensor's own noise cannot fall.
        normal_db = {hz: db for hz, db in octaves_db(self.normal_db).items() if hz >= edge_hz}
        now_db = {hz: db - falls_db[hz] for hz, db in normal_db.items()}
        high_fall_db = (noise_db(normal_db) or 0) - (noise_db(now_db) or 0)
        low_fall_db = max(-self.rises_db[VELOCITY], 0)
        return low_fall_db < _USUAL_FALL_DB and high_fall_db >= low_fall_db + _MUFFLED_DB

    def is_comparable(self, limit_db: float) -> bool:
        """Whether a fault that does not show in the reading has gone, and is not only hidden."""
        if not self.band.has_rate(self.duty.rate_hz):
            return False
        if self.band.damaged or self.like_for_like:
            return self.band.damaged or self.is_as_loud
        # At another speed it must be about as loud as the sound machine would be there.
        expected_db = _USUAL_DB_A_DECADE * math.log10(self.band.speed_ratio(self.duty) or 1)
        loud_enough = self.overall_rise_db > expected_db - _USUAL_FALL_DB
        return loud_enough and self.rise_db < expected_db + limit_db

    def rise(self, lines_db: Mapping[str, float]) -> Rise:
        """With those of an examination's lines that rose by themselves.

        One that rose with the noise, as under a load or at a first start, names no part.
        """
        learned = _usable(self.band, self.channel, lines_db) if self.like_for_like else {}
        excesses = {name: _excess_db(level, lines_db[name]) for name, level in learned.items()}
        rest_db = max(
            median(octaves_db(self.rises_db).values() or [0]),
            _RINGING_WEIGHT * self.rises_db.get(RINGING, 0),
        )
        return Rise(
            excesses_db=self.excesses_db,
            rises_db=self.rises_db,
            plain_db=self._plain_db(),
            overall_db=self.overall_rise_db,
            is_broad=rest_db >= _BROAD_DB,
            lines_db={
                name: db
                for name, db in excesses.items()
                if name.startswith(RATIO_PREFIX) or db >= rest_db + _OVER_NOISE_DB
            },
            doubt_db=_ANY_CHANGE_DB * (self.duty.pace is None),
            like_for_like=self.like_for_like,
            from_sound=self.band.knows(self.channel) and not self.band.damaged,
        )

    def _plain_db(self) -> dict[str, float]:
        if self.band.damaged or not (self.like_for_like and self.band.knows(self.channel)):
            return {}
        levels = self.band.axes[self.channel]
        return {
            name: db
            for name, db in self.excesses_db.items()
            if db >= PLAIN_DB and db >= _PLAIN_SCATTERS * (levels[name].top - levels[name].usual)
        }


def hold_against(
    baseline: Baseline, channel: str, levels_db: Mapping[str, float], duty: Duty
) -> Comparison | None:
    """The nearest band and, until this speed is learned, the first.

    Else each band would take its allowance on top of its neighbour's, and so learn any fault.
    """
    band = baseline.nearest(channel, duty)
    nearest = compare(band, channel, levels_db, duty) if band else None
    if not (band and nearest) or (band.holds(duty) and band.knows(channel)):
        return nearest
    first = baseline.usable(channel)[0]
    if first is band or not (first.speed_ratio(duty) and first.has_rate(duty.rate_hz)):
        return nearest
    excesses = dict(nearest.excesses_db)
    for name, level in _usable(first, channel, excesses).items():
        allowed_db = _allowance_db(first, duty, name, most_ratio=math.inf)
        excesses[name] = max(excesses[name], _excess_db(level, levels_db[name]) - allowed_db)
    return structs.replace(nearest, excesses_db=excesses)


def compare(
    band: Band, channel: str, levels_db: Mapping[str, float], duty: Duty
) -> Comparison | None:
    """None if the band has none of these levels."""
    learned = _usable(band, channel, levels_db)
    if not band.has_rate(duty.rate_hz):
        # A faster sensor hears more. The octaves and the velocity can still be compared.
        learned = {name: each for name, each in learned.items() if name not in (OVERALL, RINGING)}
    if not learned:
        return None
    is_own = band.holds(duty)
    return Comparison(
        band=band,
        channel=channel,
        duty=duty,
        like_for_like=is_own,
        excesses_db={
            name: _excess_db(level, levels_db[name])
            - (0 if is_own else _allowance_db(band, duty, name))
            for name, level in learned.items()
        },
        rises_db={name: levels_db[name] - level.usual for name, level in learned.items()},
        normal_db={name: each.usual for name, each in learned.items()},
    )


def _usable(band: Band, channel: str, names: Mapping[str, float]) -> dict[str, Level]:
    levels = band.axes.get(channel, {})
    return {name: levels[name] for name in names if name in levels and levels[name].usable}


def _excess_db(level: Level, value_db: float) -> float:
    unsure = 0 < len(level.pending) < _FEW_READINGS
    return value_db - level.limit - unsure * _FEW_READINGS_DB


def _allowance_db(
    band: Band, duty: Duty, name: str, most_ratio: float = _MOST_SPEED_RATIO
) -> float:
    if band.holds(duty):
        return 0.0
    decades = math.log10(min(max(band.speed_ratio(duty) or 1, 1), most_ratio))
    if name == VELOCITY:
        return _ANY_CHANGE_DB + _VELOCITY_DB_A_DECADE * decades
    return max(_ANY_CHANGE_DB, _DB_A_DECADE * decades)
