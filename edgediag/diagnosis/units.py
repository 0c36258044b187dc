"""The units that a sensor's samples can have."""

from edgediag.errors import UsageError

_STANDARD_GRAVITY_MM_S2 = 9806.65
ACCELERATION_MM_S2 = {
    "g": _STANDARD_GRAVITY_MM_S2,
    "mg": _STANDARD_GRAVITY_MM_S2 / 1000,
    "m/s2": 1000.0,
    "mm/s2": 1.0,
}
VELOCITY_MM_S = {"mm/s": 1.0, "m/s": 1000.0, "in/s": 25.4}
_UNCALIBRATED = ("V", "mV", "counts")
_UNITS = {unit.casefold(): unit for unit in (*ACCELERATION_MM_S2, *VELOCITY_MM_S, *_UNCALIBRATED)}


def known_unit(text: str | None) -> str | None:
    """The usual spelling of a unit, or None if it is not one of ours."""
    return _UNITS.get((text or "").strip().casefold().replace("²", "2").replace("^", ""))


def parse_unit(text: str) -> str:
    """The usual spelling of a unit that the user gave."""
    if unit := known_unit(text):
        return unit
    raise UsageError(f"There is no unit {text!r}. Choose from: {', '.join(_UNITS.values())}.")
