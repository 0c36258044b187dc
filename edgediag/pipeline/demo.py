"""The demo's input: a simulated motor whose outer race fails."""

import time
from collections.abc import Iterator

from edgediag.signal.frames import Frame
from edgediag.signal.simulator import Condition, Schedule, Simulation

SOURCE = "simulated motor"
RPM = 1800
FAULT = "outer_race"
ONSET_S = 2.5
SECONDS = 6
_GROWTH_S = 0.5
_RATE_HZ = 12_000
_FRAME_SAMPLES = 600


def demo_frames(*, paced: bool) -> Iterator[Frame]:
    """The whole run, at once or, if `paced`, as a sensor would deliver it."""
    plan = Schedule((ONSET_S, Condition(RPM)), (ONSET_S + _GROWTH_S, Condition(RPM, FAULT)))
    simulation = Simulation(plan, rate_hz=_RATE_HZ)
    start = time.monotonic()
    for first in range(0, SECONDS * _RATE_HZ, _FRAME_SAMPLES):
        samples = simulation.read(_FRAME_SAMPLES)[:, None]
        frame = Frame(samples, _RATE_HZ, first, channels=("acceleration",), units=("g",))
        if paced:
            time.sleep(max(0, start + frame.next_sample / _RATE_HZ - time.monotonic()))
        yield frame
