"""The sketch that classifies, on the host with a simulated chip and clock."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

from support.c_models import RESONANCES, by_resonance, candidate_of, ringing, write_unchecked
from support.requirements import require_program

HARNESS = Path(__file__).parent / "harness"
LIBRARY = Path(__file__).parents[2] / "firmware_bridge"
RATE_HZ, WINDOW = 26_667, 1024


def sketch_for(folder, rate_hz):
    rng = np.random.default_rng(0)
    known = np.concatenate([ringing(rng, (60, 1, WINDOW), each) for each in RESONANCES])
    labels = ("healthy", "inner\trace", "outer_race")
    candidate = candidate_of(by_resonance(1, WINDOW), known, labels, "standardise", rate_hz=rate_hz)
    write_unchecked(candidate, folder / "model", flags=[])
    includes = [f"-I{each}" for each in (HARNESS / "host", LIBRARY / "src", folder / "model")]
    in_c = [
        *(folder / "model").glob("*.c"),
        LIBRARY / "src/edgediag_iis3dwb.c",
        HARNESS / "chips.c",
    ]
    subprocess.check_call(["cc", "-c", *includes, *in_c], cwd=folder)
    sketch = f'-DSKETCH="{LIBRARY}/examples/Iis3dwbClassify/Iis3dwbClassify.ino"'
    compiler = [require_program("c++", "g++"), "-std=gnu++11", "-Wall", "-Wextra", "-Werror"]
    sources = [HARNESS / "host/board.cpp", *folder.glob("*.o")]
    subprocess.check_call([*compiler, sketch, *includes, *sources, "-o", folder / "board"])
    return folder / "board"


@pytest.fixture(scope="module")
def board(tmp_path_factory):
    return sketch_for(tmp_path_factory.mktemp("sketch"), RATE_HZ)


def lines_of(board, prediction_ms):
    """Five seconds each of a sound machine, a damaged one and a dead sensor."""
    rng, signal = np.random.default_rng(1), board.with_name("signal")
    parts = [ringing(rng, 5 * RATE_HZ, each) for each in RESONANCES[:2]] + [np.zeros(5 * RATE_HZ)]
    (2000 * np.concatenate(parts)).astype(np.int16).tofile(signal)
    printed = subprocess.check_output([board, signal, str(prediction_ms)], text=True)
    return [line.split("\t") for line in printed.splitlines()]


@pytest.mark.parametrize(("prediction_ms", "share_skipped"), [(5, 0), (200, 0.85)])
def test_it_follows_the_machine_and_counts_the_windows_that_it_skips(
    board, prediction_ms, share_skipped
):
    lines = lines_of(board, prediction_ms)
    times_ms, classified, skipped = np.array([each[:3] for each in lines], int).T

    def verdicts(first_s, last_s):
        return {tuple(each[3:]) for each in lines if first_s < int(each[0]) / 1000 < last_s}

    assert lines[0][3:] == ["unknown", "settling"]
    assert verdicts(1, 5) == {("healthy", "")}
    assert verdicts(6.5, 10) == {("inner race", "")}
    assert verdicts(11.5, 15) == {("unknown", "flat")}
    assert np.diff(times_ms).max() < 1300
    windows = times_ms[-1] / 1000 * RATE_HZ / WINDOW
    assert classified.sum() + skipped.sum() == pytest.approx(windows, rel=0.03)
    assert skipped.sum() / windows == pytest.approx(share_skipped, abs=0.03)


def test_a_model_of_another_rate_gives_no_verdict(tmp_path):
    (line,) = {tuple(each) for each in lines_of(sketch_for(tmp_path, 12_000), 5)}
    assert line[0].startswith("ERR")
