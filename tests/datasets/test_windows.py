import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from edgediag.errors import DataError
from edgediag.signal.resampling import resample
from edgediag_export.datasets.bandwidth import band_limit
from edgediag_export.datasets.noise import add_noise
from edgediag_export.datasets.windows import LabelledWindows, load_windows


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


@pytest.fixture
def manifest(tmp_path):
    def write(*rows):
        lines = ["path,label"]
        for number, (samples, rate_hz, label) in enumerate(rows):
            soundfile.write(tmp_path / f"{number}.wav", samples, rate_hz, subtype="FLOAT")
            lines.append(f"{number}.wav,{label}")
        (tmp_path / "manifest.csv").write_text("\n".join(lines))
        return tmp_path

    return write


def test_windows_are_resampled_but_otherwise_untouched(manifest):
    native, fast = noise(600, 2), noise(2100, 2, seed=1)
    data = manifest((native, 8000, "b"), (fast, 32000, "A"))
    found = load_windows(data, rate_hz=8000, window=256, channel="1", labels=["a", "b"])
    expected = np.concatenate([native[:512, 1], resample(fast[:, 1], 32000, 8000)[:512]])
    np.testing.assert_allclose(found.windows.samples.ravel(), expected, atol=1e-6)
    assert found.windows.labels.tolist() == [1, 1, 0, 0]


def test_spoiled_windows_are_skipped_and_counted(manifest):
    samples = noise(5, 256)
    samples[0, 9], samples[1], samples[2] = np.nan, 0, samples[2].clip(-1, 1)
    data = manifest((samples.ravel(), 8000, "a"), (noise(100), 8000, "a"))
    found = load_windows(data, rate_hz=8000, window=256)
    assert found.skipped == {"not_finite": 1, "flat": 1, "clipped": 1, "too_short": 1}
    np.testing.assert_array_equal(found.windows.samples[:, 0], samples[3:])


def test_a_copy_counts_once_and_cannot_have_another_label(manifest):
    copied = (noise(512), 8000, "a")
    assert len(load_windows(manifest(copied, copied), rate_hz=8000, window=256).windows) == 2
    with pytest.raises(DataError, match="same samples under different labels"):
        load_windows(manifest(copied, (noise(512), 8000, "b")), rate_hz=8000, window=256)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": ["x", "y"]}, "labelled 'a', which the model does not know"),
        ({"min_rate_hz": 9000}, "needs at least 9000 Hz"),
        ({"window": 1024}, "1 recording shorter than a window"),
    ],
)
def test_data_that_a_model_cannot_be_scored_on(manifest, options, message):
    with pytest.raises(DataError, match=message):
        load_windows(
            manifest((noise(512), 8000, "a")), **{"rate_hz": 8000, "window": 256, **options}
        )


def test_a_balanced_choice_gives_what_a_small_class_lacks_to_the_others():
    windows = LabelledWindows(
        np.arange(203.0).reshape(-1, 1, 1), np.repeat([0, 1, 2], [100, 3, 100])
    )
    chosen = windows.balanced(31)
    assert np.bincount(chosen.labels).tolist() == [14, 3, 14]
    assert len(np.unique(chosen.samples)) == 31
    assert np.bincount(windows.balanced(30, repeat=True).labels).tolist() == [10, 10, 10]


@given(snr_db=st.floats(-20, 30), offset=st.floats(-100, 100), gain=st.floats(0.1, 100))
def test_noise_has_the_stated_snr_whatever_the_offset_and_gain(snr_db, offset, gain):
    clean = noise(2, 2, 20000) * np.float32([[gain], [1]]) + np.float32(offset)
    added = add_noise(clean, snr_db, np.random.default_rng(1)) - clean
    np.testing.assert_allclose(10 * np.log10(clean.var(-1) / added.var(-1)), snr_db, atol=0.2)


def test_band_limiting_hides_which_signal_was_resampled():
    def band_powers_db(samples):
        power = np.abs(np.fft.rfft(samples.reshape(-1, 1000) * np.blackman(1000))) ** 2
        return 10 * np.log10(power.mean(0)[:500].reshape(-1, 10).mean(1) + 1e-4)

    native, resampled = noise(100_000), 2 * resample(noise(400_000, seed=1), 48000, 12000)
    assert np.abs(band_powers_db(native) - band_powers_db(resampled)).max() > 20
    limited = [band_powers_db(each) for each in band_limit(np.stack([native, resampled]))]
    assert np.abs(limited[0] - limited[1]).max() < 1.5
    np.testing.assert_allclose(limited[0][1:43], band_powers_db(native)[1:43], atol=0.05)
