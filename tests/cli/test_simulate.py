import numpy as np
import pytest
import soundfile

from edgediag.signal.simulator import Condition, simulate


def test_the_file_holds_the_simulation_that_was_asked_for(edgediag, tmp_path):
    options = ["--fault", "ball", "--rpm", 1450, "--rate", 25_600, "--seconds", 3, "--seed", 7]
    assert "simulated" in edgediag("simulate", "-o", "ball.wav", *options).stdout
    samples, rate = soundfile.read(tmp_path / "ball.wav", dtype="float32")
    assert rate == 25_600
    same, other = (
        simulate(Condition(1450, "ball"), seconds=3, rate_hz=rate, seed=seed) for seed in (7, 8)
    )
    assert np.array_equal(samples, same)
    assert not np.array_equal(samples, other)


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("--fault", "rust"),
        ("--rpm", "nan"),
        ("--rate", "-5"),
        ("--seconds", "inf"),
        ("--seed", "-1"),
        ("-o", "kept.csv"),
    ],
)
def test_a_bad_option_is_named_and_nothing_is_written(edgediag, tmp_path, option, value):
    kept = tmp_path / "kept.wav"
    kept.write_text("earlier")
    assert value in edgediag("simulate", "-o", kept, option, value, status=2).stderr
    assert list(tmp_path.iterdir()) == [kept]
    assert kept.read_text() == "earlier"


def test_any_file_name_is_written_and_stays_text(edgediag, tmp_path):
    name = "L\udcfcfter\a.wav"
    assert "L\\udcfcfter\\x07.wav" in edgediag("simulate", "-o", name, "--seconds", 1).stdout
    assert soundfile.info(bytes(tmp_path / name)).frames == 12000
