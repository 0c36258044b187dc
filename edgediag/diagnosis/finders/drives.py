"""What turns the shafts: the motor, belts and gears."""

from collections.abc import Iterator, Sequence

import numpy as np
from msgspec import structs

from edgediag.diagnosis.faults import Fault
from edgediag.diagnosis.findings import Confidence, Finding, Severity
from edgediag.diagnosis.levels import decibels
from edgediag.diagnosis.owners import GEAR_SIDEBANDS
from edgediag.diagnosis.signs import High, Signs
from edgediag.machine.forcing import Source

_MANY = 4
# A sound motor's sidebands stay 20 dB under its speed's line, and a sound gear's 12 under its mesh.
_BAR_SHARE, _TOOTH_SHARE = 0.1, 0.25
_KNOCK_SIGMAS, _KNOCK_DEPTH, _KNOCK_HARMONICS = 6.0, 0.1, np.arange(2, 7)


def electrical(signs: Signs, _: Sequence[Finding]) -> Iterator[Finding]:
    """Twice the supply, from the stator, or sidebands at pole pass, from the rotor's bars."""
    for high in signs.high(Source.SUPPLY):
        yield high.finding(Fault.ELECTRICAL, None, "The line at twice the supply")
    subject = "The family of sidebands at pole pass, as broken rotor bars give,"
    for high in signs.high(Source.POLE_PASS, fewest=_MANY):
        yield high.finding(Fault.ELECTRICAL, None, subject)
    for channel, own in signs.symptoms.items():
        if not (sidebands := own.get(Source.POLE_PASS)) or len(sidebands.lines) < _MANY:
            continue
        least = _BAR_SHARE * signs.size(channel, f"1x of {signs.machine.motor.name}")
        if sidebands.lines[1].depth >= least:
            yield High(channel, sidebands, "is tall", None).finding(Fault.ELECTRICAL, None, subject)


def belt(signs: Signs, _: Sequence[Finding]) -> Iterator[Finding]:
    """The belt's harmonics, or a slap each time that it comes round."""
    lines = signs.examination and signs.examination.lines
    for each in lines.owners.table if lines else ():
        if each.source is not Source.BELT:
            continue
        for high in signs.high(f"{each.source} of {each.part}"):
            yield high.finding(Fault.BELT, each.part, "The family of the belt's harmonics")
        for channel in () if each.spread else signs.symptoms:
            if depth := _knocks(signs, channel, each.hz):
                new = signs.impacts_db(channel) >= signs.limits.rise_db[0]
                yield Finding(
                    fault=Fault.BELT,
                    part=each.part,
                    channel=channel,
                    confidence=Confidence.CONFIRMED if new else Confidence.SUSPECTED,
                    severity=Severity.EARLY if new else None,
                    evidence=(
                        f"Something slaps each time that the belt passes, at {each.hz:.2f} Hz.",
                    ),
                    measure_db=decibels(depth**2),
                )


def gear(signs: Signs, _: Sequence[Finding]) -> Iterator[Finding]:
    """A grown mesh, or many tall sidebands. With a knock once a turn, they need no baseline."""
    lines = signs.examination and signs.examination.lines
    for wheel in signs.machine.gears if lines and lines.shafts_hz else ():
        assert lines
        mesh, name = f"mesh of {wheel.name}", f"sidebands of {wheel.name}"
        for high in signs.high(name, fewest=_MANY):
            yield high.finding(Fault.GEAR, wheel.name, "The family of sidebands around the mesh")
        for high in signs.high(mesh):
            yield high.finding(Fault.GEAR, wheel.name, "The line at the teeth's meshing rate")
        for channel, own in signs.symptoms.items():
            tall = own[name].lines if name in own else ()
            least = _TOOTH_SHARE * signs.size(channel, mesh)
            if len(tall) < 2 * GEAR_SIDEBANDS - 2 or tall[_MANY].depth < least:
                continue
            knocks = _knocks(
                signs, channel, lines.shafts_hz[signs.machine.listed_shaft(wheel.shaft)]
            )
            why = "has many tall sidebands" + " and a knock once a turn" * bool(knocks)
            high = High(channel, own[name], f"{why}, as a damaged tooth gives", None)
            finding = structs.replace(high, severity=Severity.EARLY if knocks else None)
            yield finding.finding(Fault.GEAR, wheel.name, "The mesh")


def _knocks(signs: Signs, channel: str, hz: float) -> float:
    """How deep a sharp blow at this rate is, or 0. A smooth swell has no high harmonics."""
    spectra = signs.examination and signs.examination.spectra
    assert spectra
    row, bins = spectra.channels.index(channel), spectra.bins(hz * _KNOCK_HARMONICS)
    depths = spectra.depths[row][:, bins] * (spectra.sigmas[row][:, bins] >= _KNOCK_SIGMAS)
    depth = float(np.median(depths, axis=1).max())
    return depth if depth >= _KNOCK_DEPTH else 0
