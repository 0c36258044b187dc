import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgediag.signal.resampling import Resampler, resample

RATES = st.sampled_from([3200, 8000, 12000, 20480, 26902.3, 48000, 64000])


def tone(frequency_hz, rate_hz):
    return np.sin(2 * np.pi * frequency_hz * np.arange(rate_hz) / rate_hz).astype(np.float32)


@given(
    from_hz=RATES,
    length=st.integers(0, 9000),
    cuts=st.lists(st.integers(0, 9000), max_size=8),
    holes=st.lists(st.slices(9000), max_size=2),
)
def test_any_split_gives_the_same_samples(from_hz, length, cuts, holes):
    samples = np.random.default_rng(0).normal(5, 1, (length, 2)).astype(np.float32)
    for hole in holes:
        samples[hole, 1] = np.nan
    resampler = Resampler(from_hz, 12000, 2)
    pieces = [resampler.push(piece) for piece in np.split(samples, sorted(cuts))]
    whole = resample(samples, from_hz, 12000)
    np.testing.assert_array_equal(np.concatenate([*pieces, resampler.finish()]), whole)
    assert len(whole) == pytest.approx(length * 12000 / from_hz, abs=0.501)
    assert np.isfinite(whole[:, 0]).all()


@pytest.mark.parametrize("from_hz", [8000, 20480, 64000])
def test_a_tone_keeps_its_phase_and_level(from_hz):
    error = resample(tone(1000, from_hz), from_hz, 12000) - tone(1000, 12000)
    assert np.abs(error[200:-200]).max() < 1e-4


def test_what_the_new_rate_cannot_carry_does_not_alias():
    assert np.abs(resample(tone(9000, 48000), 48000, 12000)[200:-200]).max() < 1e-4


@pytest.mark.parametrize("from_hz", [8000, 48000])
def test_an_offset_does_not_ring_at_the_ends(from_hz):
    samples = tone(100, from_hz)
    shifted = resample(samples + 2048, from_hz, 12000) - 2048
    np.testing.assert_allclose(shifted, resample(samples, from_hz, 12000), atol=1e-3)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_bad_sample_stays_at_its_own_time(bad):
    samples = tone(100, 48000)
    samples[[0, 24001]] = bad
    assert np.flatnonzero(~np.isfinite(resample(samples, 48000, 12000))).tolist() == [0, 6000]
