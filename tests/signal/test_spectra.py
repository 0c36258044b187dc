import numpy as np
import pytest

from edgediag.signal.spectra import (
    envelopes_of,
    frames_of,
    medians,
    running_median,
    signal_of,
    spectrum_of,
    tapered_power,
)

SHAPES = [(60,), (1, 60), (3, 60), (4, 60), (5, 61), (3, 2, 60), (2, 2, 61)]


def noise(shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


@pytest.mark.parametrize("shape", SHAPES)
def test_any_number_of_rows_is_transformed_as_each_would_be_alone(shape):
    rows, length = noise(shape), shape[-1]
    spectra = spectrum_of(rows)
    np.testing.assert_allclose(spectra, np.fft.rfft(rows) / length, atol=1e-6)
    for size in (20, length, 150):
        expected = np.fft.irfft(spectra, size) * size
        np.testing.assert_allclose(signal_of(spectra, size), expected, atol=1e-5)
    np.testing.assert_allclose(envelopes_of(spectra, 96), abs(np.fft.ifft(spectra, 96)), atol=1e-6)
    tapered = (rows - rows.mean(-1, keepdims=True)) * np.hanning(length + 1)[:-1]
    expected = abs(np.fft.rfft(tapered, 128) / 128) ** 2
    np.testing.assert_allclose(tapered_power(rows + 5, 128), expected, atol=1e-6)
    np.testing.assert_allclose(medians(rows), np.median(rows, axis=-1), atol=1e-6)


def test_frames_lie_a_hop_apart_and_inside_their_rows():
    rows = np.arange(22, dtype=np.float32).reshape(2, 11)
    assert frames_of(rows, 4, 3)[1].tolist() == [[*range(at, at + 4)] for at in (11, 14, 17)]


@pytest.mark.parametrize("shape", [(200,), (3, 200), (2, 3, 213)])
def test_a_floor_follows_a_slope_and_not_its_lines(shape):
    slope = np.broadcast_to(np.arange(shape[-1], dtype=np.float32), shape)
    lined = slope.copy()
    lined[..., 35::20] = 1e6
    np.testing.assert_allclose(running_median(lined, 20), slope.clip(10, 190), atol=1e-3)
