"""The dataset `simulated`, which needs no download: the motor of the port `simulated`."""

from collections.abc import Iterator
from itertools import product

from edgediag.signal.simulator import HEALTHY, Condition, Simulation
from edgediag.sources.files import Recording
from edgediag.sources.virtual.port import RATE_HZ

_LABELS = (HEALTHY, "inner_race", "outer_race", "ball")
_RPMS = (1450, 1800)
_SEVERITIES = (0.25, 0.6, 1.5)
_SECONDS = 4
# Far from the seeds that people type, so that nobody scores a model on its own training signal.
_FIRST_SEED = 1 << 40


def simulated_recordings() -> Iterator[tuple[str, str, Recording]]:
    """Each one's name and label, and its three axes."""
    grid = product(_LABELS, _RPMS, _SEVERITIES)
    for seed, (label, rpm, severity) in enumerate(grid, _FIRST_SEED):
        motor = Simulation(Condition(rpm, label, severity), rate_hz=RATE_HZ, seed=seed, axes=3)
        recording = Recording(motor.read(_SECONDS * RATE_HZ), RATE_HZ, motor.channels, ("g",) * 3)
        yield f"simulated {label} at {rpm} rpm, severity {severity:g}", label, recording
