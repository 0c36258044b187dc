import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import soundfile

from edgediag import read
from edgediag.signal.simulator import Condition, simulate
from edgediag.sources.binary.decoder import BinaryDecoder
from support.commands import EDGEDIAG, events
from support.devices import gaps_of, read_until, samples_of
from support.formats import write_npz


@contextmanager
def board(*options, ends=False):
    arguments = [EDGEDIAG, "simulate", "--pty", *map(str, options)]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip()
            if ends:
                process.wait(10)
        finally:
            process.terminate()
    assert process.returncode == 0


def test_stream_diagnoses_the_board_with_no_other_option(edgediag):
    with board("--fault", "outer_race") as port:
        output = edgediag("stream", "--port", port, "--max-windows", 6, "--json").stdout
    summary = events(output)[-1]
    assert (summary["verdict"], summary["rate_hz"], summary["gaps"]) == ("outer_race", 12_000, 0)


def test_a_replayed_recording_is_recorded_unchanged(edgediag, tmp_path):
    samples = np.random.default_rng(0).normal(0, 5, (32_000, 3)).astype(np.float32)
    soundfile.write(tmp_path / "in.wav", samples, 64_000, "FLOAT")
    with board("--replay", tmp_path / "in.wav", ends=True) as port:
        edgediag("record", "--port", port, "-o", "out.wav", "--seconds", 0.5)
    np.testing.assert_array_equal(read(tmp_path / "out.wav").samples, samples)


def test_a_replay_keeps_the_gaps_of_its_recording(tmp_path):
    numbers = np.r_[:1000, 1200:2200, 900_000:901_000]
    samples = np.random.default_rng(0).normal(size=3000)
    write_npz(tmp_path / "in.npz", {"t": numbers / 8000, "x": samples})
    decoder = BinaryDecoder()
    with board("--replay", tmp_path / "in.npz") as port, Path(port).open("rb", 0) as reader:
        items = read_until(
            lambda: list(decoder.feed(reader.read(1 << 16))), lambda got: len(gaps_of(got)) == 2
        )
    assert [gap.lost_samples for gap in gaps_of(items)] == [200, None]


def test_text_holds_every_sample_and_comes_no_faster_than_its_rate():
    text = b""
    with board("--protocol", "text", "--rate", 2000, "--seconds", 0.5, ends=True) as port:
        start = time.monotonic()
        with Path(port).open("rb", buffering=0) as reader:
            while text.count(b"\n") < 1000:
                text += reader.read(4096)
        assert time.monotonic() - start >= 0.5
    expected = simulate(Condition(1800), seconds=0.5, rate_hz=2000)
    np.testing.assert_array_equal(np.array(text.split(), np.float32), expected)


def test_a_reader_that_stalls_is_told_exactly_what_it_missed():
    decoder = BinaryDecoder()
    with board("--rate", 100_000) as port, Path(port).open("rb", buffering=0) as reader:
        time.sleep(1.6)
        items = read_until(lambda: list(decoder.feed(reader.read(1 << 16))), gaps_of)
    assert gaps_of(items)[0].lost_samples > 0
    expected = simulate(Condition(1800), seconds=items[-1].next_sample / 1e5, rate_hz=100_000)
    np.testing.assert_array_equal(samples_of(items[-1:])[:, 0], expected[items[-1].first_sample :])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "--pty and -o"),
        (["--pty", "--protocol", "morse"], "'morse'"),
        (["--pty", "--seconds", -1], "-1 seconds"),
    ],
)
def test_a_wrong_call_makes_no_board(edgediag, options, message):
    done = edgediag("simulate", *options, status=2)
    assert message in done.stderr
    assert not done.stdout
