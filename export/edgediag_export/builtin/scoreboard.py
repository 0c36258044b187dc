"""How the verdicts of `edgediag.analyze` compare with the rigs' labels."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import astuple, dataclass
from typing import Any, Self

import numpy as np

from edgediag import analyze, read
from edgediag.diagnosis.faults import Fault
from edgediag.inference.classes import HEALTHY, UNKNOWN
from edgediag.pipeline.analysis import Analysis
from edgediag_export.builtin.examples import as_sampled
from edgediag_export.builtin.rigs import Record

TOLD: dict[str, Callable[[Record], dict[str, Any]]] = {
    "speed and bearing": lambda record: {"rpm": record.rpm, **record.bearing},
    "speed": lambda record: {"rpm": record.rpm},
    "nothing": lambda _: {},
    "1.5 times the speed": lambda record: {"rpm": 1.5 * record.rpm, **record.bearing},
    "0.67 times the speed": lambda record: {"rpm": 0.67 * record.rpm, **record.bearing},
    "speed and designation": lambda record: {"rpm": record.rpm, "bearing": record.designation},
}
RACES = (Fault.OUTER_RACE, Fault.INNER_RACE)


@dataclass(frozen=True)
class Shares:
    """In percent. NaN where a rig has no such record."""

    cleared: float
    """Of the sound bearings."""
    accused: float
    named: float
    """Of the damaged ones, as are the next three."""
    unplaced: float
    misnamed: float
    called_healthy: float
    unknown: float
    """Of all, as is the next."""
    wrong: float
    """Accused or misnamed."""

    @classmethod
    def of(cls, answers: Iterable[tuple[str, str]], faults: Sequence[str] = RACES) -> Self:
        """From pairs of label and verdict. Damage other than `faults` is left out."""
        pairs = [each for each in answers if each[0] in (HEALTHY, *faults)]
        sound = [verdict for label, verdict in pairs if label == HEALTHY]
        damaged = [each for each in pairs if each[0] != HEALTHY]
        accused = [each not in (HEALTHY, UNKNOWN) for each in sound]
        misnamed = [v not in (label, HEALTHY, UNKNOWN, Fault.BEARING) for label, v in damaged]
        return cls(
            cleared=_percent([each == HEALTHY for each in sound]),
            accused=_percent(accused),
            named=_percent([label == verdict for label, verdict in damaged]),
            unplaced=_percent([verdict == Fault.BEARING for _, verdict in damaged]),
            misnamed=_percent(misnamed),
            called_healthy=_percent([verdict == HEALTHY for _, verdict in damaged]),
            unknown=_percent([verdict == UNKNOWN for _, verdict in pairs]),
            wrong=_percent(accused + misnamed),
        )

    @classmethod
    def mean(cls, rigs: Iterable[Self]) -> Self:
        """Rigs weigh equally."""
        table = np.ma.masked_invalid([astuple(each) for each in rigs])
        return cls(*table.mean(axis=0).filled(np.nan).tolist())


def answer(record: Record, told: str, most_hz: float = math.inf) -> Analysis:
    """With one of `TOLD`, as a sensor of at most this sample rate would have recorded it."""
    recording = read(record.path)
    assert recording.rate_hz
    if recording.rate_hz <= most_hz:
        return analyze(recording, channel=record.channel, **TOLD[told](record))
    samples = as_sampled(recording.samples, recording.rate_hz, most_hz)
    return analyze(samples, rate=most_hz, channel=record.channel, **TOLD[told](record))


def _percent(flags: Sequence[bool]) -> float:
    return 100 * float(np.mean(flags)) if flags else np.nan
