"""The name and the unit in a column's heading, such as `ax [mg]` or `Acc X (m/s^2)`."""

import re
import unicodedata

_SPELLINGS = {
    "g": "gs g's gn",
    "mg": "milli-g millig",
    "m/s2": "m/s/s ms-2 m/sec2 mps2 m_s2 ms2",
    "mm/s2": "mm/s/s mms-2 mm/sec2",
    "mm/s": "mms-1 mm/sec",
    "m/s": "ms-1 m/sec",
    "in/s": "ips in/sec inch/s",
    "V": "volt volts",
    "mV": "millivolt millivolts",
    "counts": "count cnt lsb",
    "Pa": "pascal",
    "s": "sec secs second seconds sek sekunden",
    "ms": "msec millis millisecond milliseconds",
    "us": "μs usec μsec micros microsecond microseconds",
    "ns": "nsec nanos nanosecond nanoseconds",
    "min": "minute minutes",
    "h": "hr hour hours",
}
_UNITS = {
    spelling.casefold(): unit
    for unit, others in _SPELLINGS.items()
    for spelling in (unit, *others.split())
}
SECONDS = {"h": 3600.0, "min": 60.0, "s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
"""How long each unit of time is."""

_BRACKETED = re.compile(r"\[([^\[\]]*)\]|\(((?:[^()]|\([^()]*\))*)\)")
_BEFORE_SUFFIX = re.compile(r" in |[ _/,]")
# Without brackets, `bearing_v` and `bearing_h` are directions and `acc_min` is a statistic.
_UNSAFE_SUFFIXES = frozenset({"v", "h", "min", "count", "cnt", "gs", "gn"})
_TIME = re.compile(r"t\b|.*time|zeit", re.IGNORECASE)
_LONGEST_UNIT = 16


def canonical_unit(text: str) -> str | None:
    """Our spelling of a unit of vibration or of time, or None for any other text."""
    plain = unicodedata.normalize("NFKC", text).casefold().replace("\N{MINUS SIGN}", "-")
    return _UNITS.get(re.sub(r"[\s^*·.()\[\]]", "", plain))


def split_unit(heading: str) -> tuple[str, str | None]:
    """A heading's name and its unit. Brackets that hold no unit of ours stay in the name."""
    heading = " ".join(heading.split())
    for found in _BRACKETED.finditer(heading):
        unit = canonical_unit(found[0])
        # In `Acc (H)` and `Acc (min)`, neither is a unit of time.
        if unit and (unit not in ("h", "min") or _TIME.match(heading)):
            name = f"{heading[: found.start()].rstrip(' _')} {heading[found.end() :].lstrip()}"
            return name.strip() or heading, unit
    for found in _BEFORE_SUFFIX.finditer(heading, max(1, len(heading) - _LONGEST_UNIT)):
        suffix = heading[found.end() :]
        # The `s` of `rad/s` is no unit of its own, as that of `t/s` is.
        divides = found[0] == "/" and not _TIME.match(heading)
        unit = canonical_unit(suffix)
        if (
            unit
            and suffix.casefold().strip("()[]") not in _UNSAFE_SUFFIXES
            and not (divides and unit in SECONDS)
        ):
            # `acc_g` is what people will type to choose the channel.
            name = heading if found[0] == "_" else heading[: found.start()].rstrip(" ,/")
            return name or heading, unit
    return heading, None
