"""Examples as rows of features, under each thing that a user may tell of the machine."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edgediag.diagnosis.candidates import find_candidates
from edgediag.diagnosis.examination import TYPICAL_RPM, frame_s
from edgediag.diagnosis.features import PLACED_FAULTS, Features, impact_features, series_features
from edgediag.diagnosis.shaft import GivenSpeed, check_speed
from edgediag.inference.classes import HEALTHY
from edgediag.machine.description import Machine
from edgediag_export.builtin.examples import Example, bearing_of

NO_FAULT, UNPLACED = -1, -2
_FAULTS = {HEALTHY: NO_FAULT} | {fault: at for at, fault in enumerate(PLACED_FAULTS)}
_WRONG_SPEED_SHARE = 0.25


@dataclass(frozen=True, eq=False)
class Rows:
    """Features, and for each row its fault's place in `PLACED_FAULTS`."""

    features: Features
    faults: NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Table:
    """What one rig, or the simulation, teaches."""

    series: Rows
    impacts: Rows


def joined(parts: Sequence[Rows]) -> Rows:
    """All the rows, in order."""
    features = {
        name: np.concatenate([p.features[name] for p in parts]) for name in parts[0].features
    }
    return Rows(features, np.concatenate([each.faults for each in parts]))


def together(tables: Sequence[Table]) -> Table:
    """As one."""
    return Table(joined([each.series for each in tables]), joined([e.impacts for e in tables]))


def tabulate(examples: Iterable[Example], seed: int) -> Table:
    """Each example told speed and bearing, the speed, nothing, and sometimes a wrong speed."""
    random, series, impacts = np.random.default_rng(seed), [], []
    for example in examples:
        fault = _FAULTS.get(example.label, UNPLACED)
        told = [(None, False), (example.rpm, False), (example.rpm, True)]
        if random.random() < _WRONG_SPEED_SHARE:
            wrong = random.choice([0.5, 0.67, 1.5, 2, random.uniform(0.6, 1.7)])
            told.append((wrong * example.rpm, random.random() < 0.7))
        for rpm, with_bearing in told:
            machine = Machine(rpm=rpm)
            if with_bearing and example.orders:
                machine.bearings = (bearing_of(example.orders, random),)
            spectra = example.stretch.spectra(frame_s(machine, rpm), (rpm or TYPICAL_RPM) / 60)
            impacts.append(Rows(impact_features(spectra), np.array([fault])))
            if fault != NO_FAULT and example.strike_hz is None:
                continue
            check = check_speed(spectra, GivenSpeed.near(rpm)) if rpm else None
            (candidates,) = find_candidates(spectra, machine, check)
            strike_hz, found_hz = example.strike_hz or 0, candidates.series.frequencies_hz
            own = np.abs(found_hz - strike_hz) < 0.006 * strike_hz + spectra.resolution_hz / 2
            features = series_features(spectra, candidates.series, candidates.context)
            series.append(Rows(features, np.where(own, fault, NO_FAULT)))
    return Table(joined(series), joined(impacts))
