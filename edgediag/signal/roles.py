"""What each column of a source is, from its name, its unit and a first stretch of its samples.

A column is vibration unless something shows that it is not. A dead or clipped axis therefore stays
an axis, and the checks on each window say what is wrong with it.
"""

import re
from collections.abc import Sequence
from enum import StrEnum, auto
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgediag.signal.quality import is_pulse_train
from edgediag.signal.units import SENSOR_QUANTITIES, Quantity, factor_of, find_unit

Values = NDArray[np.floating[Any]]


class Role(StrEnum):
    """What a column holds."""

    VIBRATION = auto()
    TIME = auto()
    COUNTER = auto()
    """Sample numbers, or anything else that only climbs, such as a time with no heading."""
    LABEL = auto()
    FREQUENCY = auto()
    """The axis of a spectrum."""
    SPECTRUM = auto()
    TACHOMETER = auto()
    SPEED = auto()
    DERIVED = auto()
    """A magnitude of other axes, or the raw counts of a calibrated one."""
    OTHER = auto()
    """A gyroscope, a magnetometer, an angle, a temperature, a flag and the like."""


NO_CHANNEL = frozenset({Role.TIME, Role.COUNTER, Role.LABEL, Role.FREQUENCY})
"""The roles of the columns that readers leave out."""

# These match a name's words, in lower case and with single spaces between them.
_TIME = re.compile(
    r"((elapsed|rel(ative)?|abs(olute)?|unix|sample|sensor|system|date|delta|up) ?)?"
    r"(ts|dt|times?|time ?stamp|zeit(stempel)?|temps|tiempo|tempo|tijd|date|epoch|elapsed|时间"
    r"|year|month|day|hours?|minutes?|secs?|(milli|micro|nano)?seconds?|millis|micros|t ?[mun]s)"
    r"( ?(elapsed|utc|[mun]?s))?|[mun]s"
)
_TIME_WORD = re.compile(r"time|zeit|clock|millis|micros|second|时间|\b(t|ts|tt|tout|tvec|[mu]s)\b")
_COUNTER = re.compile(r"index|idx|counter|seq(uence)?|row|id|nr|no|sample (no|nr|number|index)")
_LABEL = re.compile(r"labels?|class|target|fault|fault type|condition|category")
_FREQUENCY = re.compile(r"\b(freq\w*|fr[ée]quence|frecuencia|hz)\b|^f$|频率|周波数|частота")
_SPECTRUM = re.compile(r"\b(psd|asd|fft|pxx|spe[ck]tr\w*)\b|/ ?(sqrt )?hz")
_TACHOMETER = re.compile(r"\b(tach\w*|key ?phasor|encoder|pulses?|trig(ger)?)\b")
_SPEED = re.compile(r"rpm\b|\b(speed|drehzahl)\b|转速")
_ACCELERATION = re.compile(
    r"\b(acc|ac[ec]l|acel|vib|beschl|schwing)|\b(ac?|g ?f) ?[xyz]\b|加速度|振动"
)
_MOTION = re.compile(
    r"\b(gyr\w*|gy [xyz]|magnet\w*|magn?( ?[xyz]|$)|compass|ang(les?|ular)?|grav\w*|quat\w*|euler"
    r"|orient\w*|attitude|ypr|rot(ation)? ?(rate )?[xyz]|rotation$|winkel\w*)\b|角|磁|四元"
)
_OTHER = re.compile(
    r"\b(roll|pitch|yaw|heading|azimuth|tilt|q ?[wxyz0-3]|current|strom|torque|force|mic(rophone)?"
    r"|sound|acoustic|lat(itude)?|lon(gitude)?|alt(itude)?)\b(?<!g force)"
)
_STEADY = re.compile(
    r"\b(te?mp|temp[eé]r\w*|therm\w*|degrees|humid\w*|press\w*|baro\w*|load|v?batt?(ery)?|rssi"
    r"|light|lux|status|state|flags?|int|fifo|marker|accuracy|range|rate|odr|fs)\b|^t$|温度|气压"
)
_INERTIAL = re.compile(r"([bghmrw]|mg|as) ?[xyz]( \w+)?")
_MAGNITUDE = re.compile(r"\b(abs\w*|total|magnitude|resultant|norm|rms|betrag)\b|^(tg f|a t)$")
_RAW = re.compile(r"\b(raw|adc|lsb|counts)\b")
_WORD = re.compile(r"[A-Z]+(?![^\W\dA-Z_])|[^\W\d_][^\W\dA-Z_]*|\d+|/")

_LARGEST = 1e37
"""Anything beyond is a mark for a missing or over-range sample."""
_FEW_SAMPLES = 8
# Over fewer samples than this, a slow vibration may climb all the way.
_SHORT_STRETCH = 1024
# A counter falls only where it wraps: one of 4 bits does so once for 15 rises.
_MOST_FALLS = 0.07
_COMPARED_ROWS = 4096


def roles_of(
    names: Sequence[str], units: Sequence[str | None], samples: Values
) -> tuple[Role, ...]:
    """The role of each column of `[n, columns]` samples. With none, names and units decide."""
    units = units or [None] * len(names)
    roles = [role_of(*column) for column in zip(names, units, samples.T, strict=True)]
    if clock := time_of_day(samples):
        roles[clock] = [Role.TIME] * 4
    words = [words_of(name) for name in names]
    calibrated = [at for at in vibration_axes(roles) if factor_of(units[at], Quantity.ACCELERATION)]
    accelerometer = bool(calibrated) or any(map(_ACCELERATION.search, words))
    rows = samples[:_COMPARED_ROWS].astype(np.float64)
    rows = rows[(np.abs(rows) < _LARGEST).all(axis=1)]
    references, several = _scaled(rows[:, calibrated]), len(vibration_axes(roles)) > 1
    axes = [at for at in vibration_axes(roles) if names_an_axis(names[at])]
    for at, column in enumerate(rows.T):
        if roles[at] not in (Role.VIBRATION, Role.SPECTRUM):
            continue
        raw = units[at] == "counts" or _RAW.search(words[at]) or not (column % 1).any()
        # On their own, gx, gy and gz are as likely to be in g as to be a gyroscope's.
        if accelerometer and at not in calibrated and _INERTIAL.fullmatch(words[at]):
            roles[at] = Role.OTHER
        elif several and _is_magnitude(words[at], column, rows[:, max(at - 3, 0) : at]):
            roles[at] = Role.DERIVED
        elif raw and at not in calibrated:
            # A dead axis correlates with nothing, but a reader names a repeat `x [counts]`.
            twin = names[at].partition(" [")[0] in (names[axis] for axis in calibrated)
            if twin or (_scaled(column) @ references > 0.995).any():
                roles[at] = Role.DERIVED
        # Beside named axes, a count or an interval has no unit and never swings below zero.
        apart = len(axes) > 1 and at not in axes and not units[at] and len(column)
        if apart and roles[at] is not Role.DERIVED and words[at] and (column >= 0).all():
            roles[at] = Role.OTHER
    return tuple(roles)


def vibration_axes(roles: Sequence[Role]) -> list[int]:
    """The indices of the columns that are diagnosed by default."""
    return [at for at, role in enumerate(roles) if role is Role.VIBRATION]


def role_of(name: str, unit: str | None = None, values: Values | None = None) -> Role:
    """The role of one column, as far as it shows without the others."""
    values = np.empty(0) if values is None else np.ascontiguousarray(values)
    if not (known := np.abs(values) < _LARGEST).all():
        values = values[known]
    words = words_of(name)
    quantity = found.quantity if (found := find_unit(unit)) else None
    shakes = quantity is Quantity.ACCELERATION or bool(_ACCELERATION.search(words))
    climbs = _climbs(values, surely=shakes or quantity in SENSOR_QUANTITIES or words in ("y", "z"))
    # A name cannot tell alone: `X105_DE_time` and `high speed shaft` are vibration.
    swings = not climbs and 10 * min(map(np.count_nonzero, (values < 0, values > 0))) > len(values)
    steady = not (shakes or swings)
    if _LABEL.fullmatch(words) and not swings:
        return Role.LABEL
    if (quantity is Quantity.TIME or _TIME.fullmatch(words)) and not swings:
        return Role.TIME
    if climbs and _TIME_WORD.search(words):
        return Role.TIME
    if quantity is Quantity.FREQUENCY or (_FREQUENCY.search(words) and steady and "/" not in words):
        # A spectrum's bands may widen, where a clock's steps do not.
        rises = climbs or (len(values) > 2 and (np.diff(values) > 0).all())
        return Role.FREQUENCY if rises else Role.SPEED
    if _MOTION.search(words) and not _is_one_sided(values):
        return Role.OTHER
    if not (_ACCELERATION.search(words) or _STEADY.search(words)) and is_pulse_train(values):
        return Role.TACHOMETER
    if quantity is Quantity.SHAFT_SPEED or (_SPEED.search(words) and steady):
        return Role.SPEED
    if _TACHOMETER.search(words) and not _ACCELERATION.search(words):
        return Role.TACHOMETER
    if quantity is Quantity.SPECTRAL_LEVEL or (_SPECTRUM.search(words) and not swings):
        return Role.SPECTRUM
    foreign = quantity is not None and quantity not in (*SENSOR_QUANTITIES, Quantity.TIME)
    if not shakes and (foreign or _OTHER.search(words) or (steady and _STEADY.search(words))):
        return Role.OTHER
    if climbs or (_COUNTER.fullmatch(words) and steady):
        return Role.COUNTER
    return Role.SPECTRUM if _is_one_sided(values) else Role.VIBRATION


def words_of(name: str) -> str:
    """Such as `acc x` for `accX` or `ACC_X`."""
    return " ".join(_WORD.findall(name)).casefold()


def names_acceleration(name: str) -> bool:
    """Whether a name says that this is an accelerometer."""
    return bool(_ACCELERATION.search(words_of(name)))


@lru_cache(maxsize=1024)
def names_an_axis(name: str) -> bool:
    """Such as `x`, `accY`, `az2` or `accelerometer[0]`."""
    words = words_of(name)
    indexed = name.endswith("]") and words[-1:].isdigit() and _ACCELERATION.search(words)
    return bool(indexed or re.search(r"(\b|\ba|acc|el)[xyz]\b", words))


def time_of_day(samples: Values) -> slice | None:
    """Four columns of hour, minute, second and ms or µs: first, or after a number or a date."""
    for start in (at for at in (0, 1, 3) if at + 4 < samples.shape[1]):
        parts = samples[:_COMPARED_ROWS, start : start + 4]
        parts = parts[np.isfinite(parts).all(axis=1)]
        if ((parts % 1 == 0) & (parts >= 0) & (parts <= (23, 59, 60, 1e6))).all() and (
            len(parts) >= _FEW_SAMPLES and _climbs(parts @ (3600e6, 60e6, 1e6, 1), surely=False)
        ):
            return slice(start, start + 4)
    return None


def _climbs(values: Values, *, surely: bool) -> bool:
    """Whether values rise, but for jitter and wrapping round. `surely` asks for most steps."""
    steps = np.subtract(values[1:], values[:-1], dtype=np.float64)
    if len(values) < _FEW_SAMPLES:
        even = len(steps) > 1 and steps[0] > 0 and np.allclose(steps, steps[0], rtol=0.05, atol=0)
        return bool(even and not surely)
    rises, falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    if rises < (len(steps) / 2 if surely else 3):
        return False
    if falls > _MOST_FALLS * rises:
        jittery = len(values) > 50 and np.mean(values[4:] > values[:-4]) > 0.98
        return bool(jittery or np.mean(steps == 1) > 0.85)
    if len(values) > _SHORT_STRETCH:
        return True
    steps = np.maximum(steps, 0)
    return bool(np.abs(np.cumsum(steps - steps.mean())).max() <= 4 * steps.max())


def _is_one_sided(values: Values) -> bool:
    """Whether values lie on a floor near zero with peaks above it, as a spectrum's do.

    A waveform swings both ways. On a converter's mid-scale offset, it has too little room above.
    """
    if len(values) < 4 * _FEW_SAMPLES or values.min() < 0:
        return False
    low, middle, high = np.percentile(values, (1, 50, 99))
    return bool(0 < low < 0.5 * middle and high - middle > max(1.5 * (middle - low), 1.2 * middle))


def _is_magnitude(words: str, column: Values, before: Values) -> bool:
    """By its name, or as the length of the vector in the three columns before it."""
    if _MAGNITUDE.search(words) and not re.search(r"\b[xyz]\b", words):
        return not (column < 0).any()
    if before.shape[1] < 3 or len(column) < _FEW_SAMPLES:
        return False
    return bool(np.abs(column - np.linalg.norm(before, axis=1)).mean() < 0.1 * column.std())


def _scaled(columns: Values) -> Values:
    """Without offset or gain, so that a product of two is their correlation."""
    centred = columns - columns.sum(axis=0) / max(len(columns), 1)
    return np.asarray(centred / np.maximum(np.linalg.norm(centred, axis=0), 1 / _LARGEST))
