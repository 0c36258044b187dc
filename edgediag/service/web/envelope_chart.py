"""The latest envelope spectrum, with the places where each fault would show."""

import math
from dataclasses import dataclass

from edgediag.diagnosis.evidence import FAULT_WORDS
from edgediag.service.records import PointView
from edgediag.service.web.plot import Scale, path, round_step, scale_for

_MARKED_HARMONICS = 4
# Noise alone stays low on a scale that reaches this far, and so does not look like lines.
_LEAST_PERCENT = 20


@dataclass(frozen=True)
class FaultMark:
    """One fault's frequency and, if it is the one named, its multiples."""

    name: str
    frequency_hz: float
    places: list[float]
    named: bool


@dataclass(frozen=True)
class EnvelopeChart:
    """Modulation in percent against frequency."""

    time: float
    across: Scale
    scale: Scale
    line: str
    marks: list[FaultMark]


def envelope_chart(point: PointView) -> EnvelopeChart | None:
    """None where there is no spectrum to draw."""
    envelope = point.envelope
    if envelope is None or len(envelope.depths) < 2:
        return None
    percents = [100 * depth if math.isfinite(depth) else 0 for depth in envelope.depths]
    top_hz = envelope.step_hz * (len(percents) - 1)
    across = Scale(0, top_hz, round_step(top_hz, 8))
    scale = scale_for([max(percents), _LEAST_PERCENT])
    places = [
        (across.place(index * envelope.step_hz), scale.place(percent))
        for index, percent in enumerate(percents)
    ]
    marks = []
    for fault, frequency_hz in sorted(envelope.faults_hz.items(), key=lambda pair: pair[1]):
        named = fault == (point.standing_cause if point.standing else point.verdict)
        lines_hz = [frequency_hz * (n + 1) for n in range(_MARKED_HARMONICS if named else 1)]
        lines = [across.place(each) for each in lines_hz if each <= top_hz]
        name = FAULT_WORDS.get(fault, fault).capitalize()
        marks.append(FaultMark(name, frequency_hz, lines, named))
    return EnvelopeChart(envelope.time, across, scale, path([places]), marks)
