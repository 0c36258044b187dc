"""What the built-in model learns from: three public rigs and simulated machines."""

from collections.abc import Iterator

import numpy as np

from edgediag.signal.simulator import FAULTS, HEALTHY, Condition, Machine, random_machine, simulate
from edgediag_export.datasets.recordings import LabelledRecording

RATE_HZ = 12_000
WINDOW = 1024

RIG_CREDITS = {
    "cwru": "Case Western Reserve University Bearing Data Center",
    "spectraquest": "SpectraQuest rig: Wang, Huang, Chen, Jiang and Peng 2022, "
    "doi:10.1088/1361-6501/ac7941",
    "uestc": "UESTC bearing dataset: Liu et al., doi:10.1109/JSEN.2025.3635217",
}

_WINDOWS_A_RECORDING = 13
# Simulated faster and then resampled as the rigs are, so that the band edge names no class.
_SIMULATED_RATE_HZ = 2 * RATE_HZ


def random_machines(count: int, rng: np.random.Generator) -> Iterator[LabelledRecording]:
    """Each of `count` machines in every condition, so that only the fault tells them apart."""
    for _ in range(count):
        machine = random_machine(rng)
        yield from _every_condition(machine, machine.rated_rpm, rng)


def default_machine(count: int, rng: np.random.Generator) -> Iterator[LabelledRecording]:
    """The machine of `simulate` and `demo`, in every condition at each of `count` speeds."""
    for _ in range(count):
        yield from _every_condition(Machine(), rng.triangular(900, 1800, 3000), rng)


def _every_condition(
    machine: Machine, rpm: float, rng: np.random.Generator
) -> Iterator[LabelledRecording]:
    # A slow cage strikes less than once a window, and the windows between would look healthy.
    cage_rpm = max(rpm, 60 * RATE_HZ / WINDOW / machine.bearing.orders.ftf)
    for label in (HEALTHY, *FAULTS):
        samples = simulate(
            Condition(cage_rpm if label == "cage" else rpm, label, severity=rng.uniform(0.6, 1.5)),
            machine,
            seconds=_WINDOWS_A_RECORDING * WINDOW / RATE_HZ,
            rate_hz=_SIMULATED_RATE_HZ,
            seed=int(rng.integers(1 << 62)),
        )
        yield LabelledRecording(samples[:, None], _SIMULATED_RATE_HZ, label, name="a simulation")
