import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgediag.signal.resampling import resample
from edgediag.signal.windowing import Windower


@given(
    from_hz=st.sampled_from([8000, 12000, 20480, 64000]),
    length=st.integers(0, 8000),
    hop=st.integers(20, 900),
    cuts=st.lists(st.integers(0, 8000), max_size=8),
)
def test_windows_are_slices_of_the_whole_signal_however_it_arrives(from_hz, length, hop, cuts):
    ramp = np.arange(length, dtype=np.float32)[:, None]
    windower = Windower(from_hz=from_hz, to_hz=12000, channels=1, length=256, hop=hop, start_s=3)
    windows = [each for piece in np.split(ramp, sorted(cuts)) for each in windower.push(piece)]
    windows += windower.finish()

    whole = resample(ramp, from_hz, 12000)
    starts = range(0, len(whole) - 255, hop)
    for start, window in zip(starts, windows, strict=True):
        np.testing.assert_array_equal(window.samples, whole[start : start + 256])
        assert window.start_s == pytest.approx(3 + start / 12000)
        span = np.array([start, start + 256]) * from_hz / 12000
        assert window.source_samples[0, 0] == pytest.approx(span[0], abs=1.01)
        assert window.source_samples[-1, 0] + 1 == pytest.approx(min(span[1], length), abs=1.01)
