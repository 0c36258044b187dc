"""Whether a mounting passes the high frequencies at which a damaged bearing first rings."""

import numpy as np

from edgediag.arrays import Float32Array
from edgediag.diagnosis.levels import USABLE_SHARE
from edgediag.host.check import Check
from edgediag.signal.spectra import fast_length, mean_power

_LOWEST_HZ, _LOW_HZ, _HIGH_HZ = 250, 1400, 2000
_BANDS_AN_OCTAVE, _RESOLUTION_HZ = 4, 8
# Of the public rigs' sensors on studs, few fall further than this, and few show no resonance
# above 1.4 kHz. Behind a soft mounting there is a steep fall, or only the sensor's flat noise.
_MOST_FALL_DB, _LEAST_RESONANCE_DB = 13.5, 3.0


def check_mounting(samples: Float32Array, rate_hz: float) -> Check:
    """Of `[axes, n]` samples. It only warns, since some machines are that quiet up there."""
    edges_hz = _LOWEST_HZ * 2 ** (np.arange(40) / _BANDS_AN_OCTAVE)
    edges_hz = edges_hz[edges_hz < USABLE_SHARE * rate_hz]
    frame = fast_length(round(rate_hz / _RESOLUTION_HZ))
    if np.count_nonzero(edges_hz >= _HIGH_HZ) < 3 or samples.shape[1] < frame:
        return Check("mounting", "warning", "unchecked, since the rate or the burst is too small")
    power = mean_power(samples, frame, frame).sum(axis=0)
    bins = (edges_hz * frame / rate_hz).astype(int)
    # Medians, so that a tone does not speak for its band.
    bands_db = 10 * np.log10([np.median(each) + 1e-30 for each in np.split(power, bins)[1:-1]])
    low, high = edges_hz[:-1] < _LOW_HZ, edges_hz[:-1] >= _HIGH_HZ
    fall_db = bands_db[low].max() - bands_db[high].max()
    resonance_db = (bands_db - np.minimum.accumulate(bands_db))[~low].max()
    if fall_db > _MOST_FALL_DB or resonance_db < _LEAST_RESONANCE_DB:
        return Check(
            "mounting",
            "warning",
            f"it may be soft: little of the machine comes through above {_HIGH_HZ} Hz",
            "Screw or glue the sensor to bare metal on the bearing's housing. Tape, rubber, paint "
            "and a weak magnet hide early damage.",
        )
    return Check("mounting", "ok", f"the machine comes through above {_HIGH_HZ} Hz")
