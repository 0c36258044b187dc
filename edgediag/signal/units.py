"""The one table of units, and finding a unit in a heading such as `Acc X (m/s^2)`."""

import math
import re
import unicodedata
from enum import StrEnum, auto
from functools import lru_cache
from typing import NamedTuple

from edgediag.errors import UsageError


class Quantity(StrEnum):
    """What a unit measures."""

    ACCELERATION = auto()
    VELOCITY = auto()
    VOLTAGE = auto()
    COUNTS = auto()
    TIME = auto()
    FREQUENCY = auto()
    SHAFT_SPEED = auto()
    SPECTRAL_LEVEL = auto()
    ANGLE = auto()
    ANGULAR_RATE = auto()
    MAGNETIC_FIELD = auto()
    PRESSURE = auto()
    TEMPERATURE = auto()


class Unit(NamedTuple):
    """Our spelling of a unit. `factor` brings a value to SI, or is 1 where no factor can."""

    symbol: str
    quantity: Quantity
    factor: float


class Heading(NamedTuple):
    """A column's name, which may be empty, and its unit."""

    name: str = ""
    unit: str | None = None


STANDARD_GRAVITY = 9.80665
SENSOR_QUANTITIES = (Quantity.ACCELERATION, Quantity.VELOCITY, Quantity.VOLTAGE, Quantity.COUNTS)
"""What a vibration sensor's samples can be."""

# Each key is our spelling, followed by the others.
_TABLE: dict[Quantity, dict[str, float]] = {
    Quantity.ACCELERATION: {
        "g gs g's gn": STANDARD_GRAVITY,
        "mg milli-g millig": STANDARD_GRAVITY / 1000,
        "m/s2 m/s/s m/ss ms-2 m/sec2 mps2 m_s2 ms2": 1,
        "mm/s2 mm/s/s mms-2 mm/sec2": 1e-3,
    },
    Quantity.VELOCITY: {
        "mm/s mms-1 mm/sec": 1e-3,
        "m/s ms-1 m/sec": 1,
        "in/s ips in/sec inch/s": 0.0254,
    },
    Quantity.VOLTAGE: {"V volt volts": 1, "mV millivolt millivolts": 1e-3},
    Quantity.COUNTS: {"counts count cnt lsb": 1},
    Quantity.TIME: {
        "h hr hour hours": 3600,
        "min minute minutes": 60,
        "s sec secs second seconds sek sekunden": 1,
        "ms msec millis millisecond milliseconds": 1e-3,
        "us usec μsec micros microsecond microseconds": 1e-6,
        "ns nsec nanos nanosecond nanoseconds": 1e-9,
    },
    Quantity.FREQUENCY: {
        "Hz hertz sps s/s sa/s samples/s": 1,
        "kHz ksps ks/s ksa/s": 1e3,
        "MHz msps ms/s msa/s": 1e6,
        "cpm": 1 / 60,
    },
    Quantity.SHAFT_SPEED: {"rpm r/min rev/min 1/min u/min": 1 / 60},
    Quantity.SPECTRAL_LEVEL: {"dB dbv dbm dbu dbfs": 1, "g2/Hz": STANDARD_GRAVITY**2},
    Quantity.ANGLE: {"rad": 1, "deg ° degree degrees": math.pi / 180},
    Quantity.ANGULAR_RATE: {"rad/s rad/sec": 1, "deg/s °/s dps deg/sec": math.pi / 180},
    Quantity.MAGNETIC_FIELD: {"uT μt": 1e-6, "gauss": 1e-4},
    Quantity.PRESSURE: {"Pa pascal": 1, "hPa mbar": 100, "kPa": 1000},
    Quantity.TEMPERATURE: {"degC °c celsius": 1, "degF °f": 1},
}
_UNITS = {
    spelling.casefold(): Unit(spellings.split()[0], quantity, factor)
    for quantity, units in _TABLE.items()
    for spellings, factor in units.items()
    for spelling in spellings.split()
}
_BRACKETED = re.compile(r"\[([^\[\]]*)\]|\(((?:[^()]|\([^()]*\))*)\)")
_BEFORE_SUFFIX = re.compile(r" in |[ _/,]")
# Without brackets, `bearing_v` and `acc_rad` are directions and `acc_min` is a statistic.
_UNSAFE_SUFFIXES = frozenset({"v", "h", "rad", "min", "count", "cnt", "gs", "gn", "db", "pa"})
_TIME = re.compile(r"t\b|.*time|zeit", re.IGNORECASE)
_LONGEST_UNIT = 16


@lru_cache(maxsize=256)
def find_unit(text: str | None) -> Unit | None:
    """The unit that a text spells, in any letter case and with or without brackets."""
    plain = re.sub(r"[\s^*·.()\[\]]", "", text or "").replace("\N{MINUS SIGN}", "-")
    # Only ² and µ stand in these places, whatever an old code page has made of them.
    plain = re.sub(r"^[^\0-~](?=s$)", "u", re.sub(r"(?<=/s)[^\0-~]$", "2", plain))
    return _UNITS.get(unicodedata.normalize("NFKC", plain).casefold())


def symbol_of(text: str | None) -> str | None:
    """Our spelling of a unit, or None for any other text."""
    return unit.symbol if (unit := find_unit(text)) else None


def factor_of(text: str | None, quantity: Quantity) -> float | None:
    """What brings a value in this unit to SI, or None unless it is a unit of that quantity."""
    unit = find_unit(text)
    return unit.factor if unit and unit.quantity is quantity else None


def conversion(text: str | None, wanted: str | None) -> float | None:
    """What brings a value in one unit to another, or None unless both measure the same."""
    target = find_unit(wanted)
    factor = target and factor_of(text, target.quantity)
    return factor / target.factor if target and factor else None


def sensor_unit(text: str) -> str:
    """Our spelling of the unit that the user gave for a sensor."""
    if (unit := find_unit(text)) and unit.quantity in SENSOR_QUANTITIES:
        return unit.symbol
    choices = {each.symbol: None for each in _UNITS.values() if each.quantity in SENSOR_QUANTITIES}
    raise UsageError(
        f"There is no unit {text!r}. Choose from: {', '.join(choices)}.", setting="unit"
    )


def split_unit(heading: str) -> Heading:
    """A heading's name and its unit. Brackets that hold no unit of ours stay in the name."""
    heading = " ".join(heading.split())
    if indexed := re.fullmatch(r"([^\[\]]+)(\[\d+\])", heading):
        name, unit = split_unit(indexed[1])
        if unit:
            return Heading(name + indexed[2], unit)
    for found in _BRACKETED.finditer(heading):
        unit = symbol_of(found[0])
        # In `Acc (H)` and `Acc (min)`, neither is a unit of time.
        if unit and (unit not in ("h", "min") or _TIME.match(heading)):
            name = f"{heading[: found.start()].rstrip(' _')} {heading[found.end() :].lstrip()}"
            return Heading(name.strip() or heading, unit)
    for found in _BEFORE_SUFFIX.finditer(heading, max(1, len(heading) - _LONGEST_UNIT)):
        suffix = heading[found.end() :]
        # The `s` of `kg/s` is no unit of its own, as that of `t/s` is.
        divides = found[0] == "/" and not _TIME.match(heading) and factor_of(suffix, Quantity.TIME)
        safe = found[0] == " in " or suffix.casefold().strip("()[]") not in _UNSAFE_SUFFIXES
        if (unit := symbol_of(suffix)) and safe and not divides:
            # `acc_g` is what people will type to choose the channel.
            name = heading if found[0] == "_" else heading[: found.start()].rstrip(" ,/")
            return Heading(name or heading, unit)
    return Heading(heading)
