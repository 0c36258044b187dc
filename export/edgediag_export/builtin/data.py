"""What the built-in model learns from: simulated machines and three public rigs."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from edgediag.arrays import Float32Array
from edgediag.diagnosis.combs import strike_orders
from edgediag.signal.resampling import resample
from edgediag.signal.simulator import Condition, Schedule, rough_machine, simulate
from edgediag_export.builtin.front_end import RATE_HZ, WINDOW, EnvelopeSpectra
from edgediag_export.builtin.network import LABELS
from edgediag_export.datasets.recordings import load_recordings
from edgediag_export.models.standardise import standardise

RIG_CREDITS = {
    "cwru": "Case Western Reserve University Bearing Data Center",
    "spectraquest": "SpectraQuest rig: Wang, Huang, Chen, Jiang and Peng 2022, "
    "doi:10.1088/1361-6501/ac7941",
    "uestc": "UESTC bearing dataset: Liu et al., doi:10.1109/JSEN.2025.3635217",
}

# Race faults are by far the commonest, and ball and cage faults are seldom as plain as simulated.
_LABEL_SHARES = (0.38, 0.26, 0.26, 0.08, 0.02)
_SOURCE_RATE_SHARES = {3200.0: 0.07, 6400.0: 0.08, 12_000.0: 0.3, 20_000.0: 0.55}
_SPEED_WANDER = 0.003
_WINDOWS_A_RECORDING = 8


@dataclass(frozen=True, eq=False)
class Example:
    """One window at the model's rate, its class, and the rate that it was sampled at."""

    samples: Float32Array
    label: int
    source_rate_hz: float
    strike_hz: float = 0.0
    """How often the flaw is struck, where that is known."""
    shaft_hz: float = 0.0


@dataclass(frozen=True, eq=False)
class Spectra:
    """Examples after the front end, which has nothing to learn and so runs only once."""

    maps: Tensor
    labels: Tensor
    source_rates_hz: Tensor
    strikes_hz: Tensor
    shafts_hz: Tensor


def joined(parts: Sequence[Spectra]) -> Spectra:
    """All the examples, in order."""
    return Spectra(*map(torch.cat, zip(*(vars(part).values() for part in parts), strict=True)))


def simulated(count: int, seed: int) -> Iterator[Example]:
    """One window from each of `count` machines."""
    rng = np.random.default_rng(seed)
    for _ in range(count):
        machine, label = rough_machine(rng), int(rng.choice(len(LABELS), p=_LABEL_SHARES))
        rate_hz = float(rng.choice(list(_SOURCE_RATE_SHARES), p=list(_SOURCE_RATE_SHARES.values())))
        speeds = machine.rated_rpm, machine.rated_rpm * rng.normal(1, _SPEED_WANDER)
        plan = Schedule(*((at_s, Condition(rpm, LABELS[label])) for at_s, rpm in enumerate(speeds)))
        seconds = WINDOW / RATE_HZ + 0.01
        signal = simulate(
            plan, machine, seconds=seconds, rate_hz=rate_hz, seed=int(rng.integers(1 << 62))
        )
        shaft_hz = machine.rated_rpm / 60
        strike_hz = strike_orders(machine.bearing.orders).get(LABELS[label], 0) * shaft_hz
        samples = resample(signal, rate_hz, RATE_HZ)[:WINDOW]
        yield Example(samples, label, rate_hz, strike_hz, shaft_hz)


def recorded(folder: Path, rig: str) -> Iterator[Example]:
    """Windows from each of a rig's recordings, every other one as a 12 kHz sensor hears it."""
    for recording in load_recordings(folder / rig):
        signal, label = recording.samples[:, 0], LABELS.index(recording.label)
        for first, rate_hz in enumerate((recording.rate_hz, min(recording.rate_hz, 12_000))):
            heard = resample(resample(signal, recording.rate_hz, rate_hz), rate_hz, RATE_HZ)
            starts = np.linspace(0, len(heard) - WINDOW, _WINDOWS_A_RECORDING, dtype=int)
            yield from (Example(heard[at : at + WINDOW], label, rate_hz) for at in starts[first::2])


def spectra_of(examples: Iterable[Example]) -> Spectra:
    """Run the front end, keeping no samples."""
    front_end, maps, facts = EnvelopeSpectra(), [], []
    for example in examples:
        maps.append(front_end(standardise(torch.from_numpy(example.samples)[None, None])).half())
        facts.append((example.label, example.source_rate_hz, example.strike_hz, example.shaft_hz))
    return Spectra(torch.cat(maps), *map(torch.tensor, zip(*facts, strict=True)))
