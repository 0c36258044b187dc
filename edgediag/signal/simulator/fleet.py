"""Machines drawn at random, so that what is trained or tested on them fits no single rig."""

import math

import numpy as np

from edgediag.signal.geometry import BearingGeometry
from edgediag.signal.simulator.machine import Gear, Machine, Resonance, Sensor


def random_machine(random: np.random.Generator) -> Machine:
    """A plausible machine, to be run near its `rated_rpm`. docs/simulator.md lists the ranges."""

    def spread(low: float, high: float) -> float:
        return math.exp(random.uniform(math.log(low), math.log(high)))

    def sometimes(chance: float, value: float) -> float:
        return value if random.random() < chance else 0.0

    def modes(count: int, low_hz: float, high_hz: float) -> tuple[Resonance, ...]:
        return tuple(
            Resonance(spread(low_hz, high_hz), spread(0.015, 0.12), spread(0.2, 1))
            for _ in range(count)
        )

    rolling_g = spread(0.02, 0.3)
    return Machine(
        rated_rpm=spread(500, 3600),
        bearing=_random_bearing(random),
        slip=random.uniform(0, 0.02),
        jitter=spread(0.002, 0.015),
        modulation=random.uniform(0.5, 0.95),
        impact_g=rolling_g * spread(8, 60),
        rolling_g=rolling_g,
        resonances=modes(1, 500, 1500) + modes(int(random.integers(1, 6)), 1500, 9000),
        shaft_harmonics_g=tuple(
            rolling_g * spread(0.05, 2) / order for order in range(1, int(random.integers(3, 10)))
        ),
        gears=tuple(
            Gear(round(spread(5, 70)), rolling_g * spread(0.2, 3), random.uniform(0, 0.4))
            for _ in range(random.choice([0, 0, 1, 2]))
        ),
        hum_g=sometimes(0.4, rolling_g * spread(0.05, 1)),
        mains_hz=float(random.choice([50, 60])),
        knocks_per_s=sometimes(0.4, spread(0.05, 1)),
        knock_g=rolling_g * spread(5, 40),
        knock_resonances=modes(3, 200, 5000),
        sensor=Sensor(bandwidth_hz=spread(1600, 20_000), noise_g_per_root_hz=spread(20e-6, 400e-6)),
    )


def _random_bearing(random: np.random.Generator) -> BearingGeometry:
    elements = int(random.integers(7, 21))
    pitch_mm = random.uniform(25, 150)
    # The elements take up between half and four fifths of the pitch circle.
    element_mm = random.uniform(0.5, 0.8) * pitch_mm * math.sin(math.pi / elements)
    angle_deg = random.uniform(10, 40) if random.random() < 0.3 else 0.0
    return BearingGeometry(elements, element_mm, pitch_mm, angle_deg)
