import numpy as np
import pytest
import soundfile

from support.commands import events
from support.models import LABELS, write_model


def test_a_recording(edgediag, tmp_path):
    samples = np.stack([np.tile([9.0, 5.0], 500), np.full(1000, np.nan)], 1)
    soundfile.write(tmp_path / "a.wav", samples, 25600, "FLOAT")
    assert events(edgediag("inspect", "a.wav", "--json").stdout) == [
        {
            "type": "recording",
            "rate_hz": 25600,
            "samples": 1000,
            "channels": ["ch0", "ch1"],
            "units": [None, None],
            "roles": ["vibration", "vibration"],
            "rms": [pytest.approx(2), None],
            "not_finite": [0, 1000],
            "gaps": 0,
            "lost_samples": 0,
            "first_channel": 0,
            "why_no_rate": None,
            "left_out": [],
        }
    ]
    assert "1: ch1, 1,000 NaN" in edgediag("inspect", "a.wav").stdout


def test_a_model(edgediag, tmp_path):
    write_model(tmp_path / "m.onnx", window=2560)
    (card,) = events(edgediag("inspect", "m.onnx", "--json").stdout)
    assert (card["type"], card["labels"], card["window"]) == ("model", list(LABELS), 2560)
    assert "1 channel of 2560 samples at 12000 Hz" in edgediag("inspect", "m.onnx").stdout
