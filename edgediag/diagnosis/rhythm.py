"""Whether anything strikes at a steady rate, where the speed or the bearing is not known."""

import numpy as np

from edgediag.arrays import Float32Array
from edgediag.diagnosis.combs import LINE_SIGMAS, SHAFT_SIGMAS
from edgediag.diagnosis.envelope import demodulate
from edgediag.diagnosis.evidence import MIN_RATE_HZ
from edgediag.diagnosis.impostors import mains_behind

_TYPICAL_SHAFT_HZ = 25.0
_TOP_HZ = 1500.0
_MIN_SECONDS = 0.25


def has_rhythm(samples: Float32Array, rate_hz: float) -> bool:
    """Whether a finite buffer's envelope has a line and its double, other than the mains'.

    Every localised flaw gives that much, and a machine at rest does not.
    """
    if rate_hz < MIN_RATE_HZ or len(samples) < _MIN_SECONDS * rate_hz:
        return False
    envelopes = demodulate(samples, rate_hz, _TYPICAL_SHAFT_HZ, _TOP_HZ)
    doubles = envelopes.sigmas[:, ::2]
    singles = envelopes.sigmas[:, : doubles.shape[1]]
    paired = ((singles >= SHAFT_SIGMAS) & (doubles >= LINE_SIGMAS)).any(axis=0)
    return any(
        not mains_behind(index * envelopes.step_hz, 2 * envelopes.resolution_hz)
        for index in np.flatnonzero(paired).tolist()
    )
