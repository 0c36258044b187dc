"""Bearings by designation. Makers differ inside one size, so each entry says whose it is."""

import re
from dataclasses import dataclass

from edgediag.errors import UsageError
from edgediag.signal.geometry import BEARING_6205, BearingGeometry


@dataclass(frozen=True)
class Bearing:
    """One maker's bearing, and who published its geometry."""

    geometry: BearingGeometry
    source: str


CATALOGUE = {
    "6203": Bearing(
        BearingGeometry(8, 6.746, 28.5),
        "SKF 6203-2RS JEM; Case Western Reserve University Bearing Data Center",
    ),
    "6205": Bearing(
        BEARING_6205, "SKF 6205-2RS JEM; Case Western Reserve University Bearing Data Center"
    ),
}
# Seals, shields and clearance leave the rolling parts as they are.
_NEUTRAL = re.compile(r"^SKF|(2?RS[HL1]?|2?RZ|ZZ|2Z|Z|JEM|C[2-5N])+$")


def find_bearing(designation: str) -> Bearing:
    """The entry for a designation such as `6205` or `SKF 6205-2RS/C3`."""
    wanted = _NEUTRAL.sub("", _squeezed(designation))
    for name, bearing in CATALOGUE.items():
        if _squeezed(name) == wanted:
            return bearing
    raise UsageError(
        f"The bearing {designation!r} is not in the catalogue ({', '.join(CATALOGUE)}). Give its "
        "maker's figures with --orders BPFO,BPFI,BSF,FTF or --geometry N,BALL,PITCH."
    )


def _squeezed(designation: str) -> str:
    return re.sub(r"[\s/-]", "", designation).upper()
