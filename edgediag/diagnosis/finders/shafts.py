"""The usual reading of a shaft's orders."""

from collections.abc import Iterator, Sequence

from msgspec import structs

from edgediag.diagnosis.faults import Fault
from edgediag.diagnosis.finders.flow import rumbles
from edgediag.diagnosis.findings import Finding
from edgediag.diagnosis.signs import High, Signs
from edgediag.machine.forcing import Source
from edgediag.machine.parts import Direction, Shaft

_MANY = 4
_MISALIGNED_SHARE, _AXIAL_SHARE, _LOOSE_SHARE = 0.45, 0.7, 0.12


def looseness(signs: Signs, _: Sequence[Finding]) -> Iterator[Finding]:
    """Many harmonics and half orders."""
    for shaft in signs.machine.shafts:
        twice = (signs.size(each, f"2x of {shaft.name}") for each in signs.symptoms)
        least = _LOOSE_SHARE * max([_radial_once(signs, shaft), *twice])
        for high in signs.high(f"harmonics of {shaft.name}", fewest=_MANY):
            if high.symptom.lines[_MANY - 1].depth >= least:
                yield high.finding(
                    Fault.LOOSENESS, shaft.name, "The family of the shaft's harmonics"
                )


def unbalance(signs: Signs, found: Sequence[Finding]) -> Iterator[Finding]:
    """A radial line at shaft speed."""
    for shaft in signs.machine.shafts:
        others = _has(found, Fault.LOOSENESS, shaft) or _twice(signs, shaft)
        for high in signs.high(f"1x of {shaft.name}"):
            higher = max(
                signs.size(high.channel, f"{e} of {shaft.name}") for e in ("2x", "harmonics")
            )
            # The others raise it too, misalignment most on an axial axis that may not be declared.
            explained = others and higher >= _MISALIGNED_SHARE * high.symptom.velocity
            if not (explained or _is_axial(signs, high.channel)):
                yield high.finding(Fault.UNBALANCE, shaft.name, "The line at shaft speed")


def misalignment(signs: Signs, found: Sequence[Finding]) -> Iterator[Finding]:
    """Twice shaft speed, or an axial line at shaft speed."""
    for shaft in signs.machine.shafts:
        if _has(found, Fault.LOOSENESS, shaft):
            continue
        for high in _twice(signs, shaft):
            if rumbles(signs):
                why = f"{high.why}, though a flow that cavitates can do that too"
                high = structs.replace(high, why=why, severity=None)
            yield high.finding(Fault.MISALIGNMENT, shaft.name, "The line at twice shaft speed")
        # An overhung rotor's unbalance shakes it axially too.
        if _has(found, Fault.UNBALANCE, shaft):
            continue
        least = _AXIAL_SHARE * _radial_once(signs, shaft)
        for high in signs.high(f"1x of {shaft.name}"):
            if _is_axial(signs, high.channel) and high.symptom.velocity >= least:
                yield high.finding(Fault.MISALIGNMENT, shaft.name, "The axial line at shaft speed")


def whirl(signs: Signs, _: Sequence[Finding]) -> Iterator[Finding]:
    """A line a little under half of shaft speed, where the bearings may be sleeves."""
    lines = signs.examination and signs.examination.lines
    for each in lines.owners.table if lines else ():
        if each.source is Source.WHIRL:
            subject = (
                "A line at under half of shaft speed"
                + ", as a sleeve bearing gives," * each.assumed
            )
            for high in signs.high(f"{each.source} of {each.part}"):
                yield high.finding(Fault.WHIRL, each.part, subject)


def _twice(signs: Signs, shaft: Shaft) -> list[High]:
    least = _MISALIGNED_SHARE * _radial_once(signs, shaft)
    return [each for each in signs.high(f"2x of {shaft.name}") if each.symptom.velocity >= least]


def _radial_once(signs: Signs, shaft: Shaft) -> float:
    radial = (each for each in signs.symptoms if not _is_axial(signs, each))
    return max((signs.size(each, f"1x of {shaft.name}") for each in radial), default=0)


def _is_axial(signs: Signs, channel: str) -> bool:
    return signs.machine.direction(channel) is Direction.AXIAL


def _has(found: Sequence[Finding], fault: Fault, shaft: Shaft) -> bool:
    return any(each.confirmed and each.key == (fault, shaft.name) for each in found)
