"""Standard input and FIFOs, in each of the three forms."""

import io
import os
import struct
import subprocess
import time

import numpy as np
import pytest
import soundfile

from edgediag.signal.frames import Frame
from edgediag.signal.simulator import Condition, simulate
from edgediag.sources.binary.encoder import BinaryEncoder
from edgediag.sources.binary.packet import SampleFormat
from edgediag.sources.opening import source_frames
from edgediag.sources.settings import SourceSettings
from support.boards import as_text
from support.commands import EDGEDIAG, events
from support.hub import eventually
from support.service import running, write_config

RATE_HZ = 12000
SAMPLES = simulate(Condition(1800, "outer_race"), seconds=3, rate_hz=RATE_HZ, axes=3).round(4)


def wav(length=None):
    """A program that writes to a pipe cannot know the length, and states none or any."""
    soundfile.write(file := io.BytesIO(), SAMPLES, RATE_HZ, "FLOAT", format="WAV")
    data = file.getvalue()
    at = data.index(b"data") + 4
    return data if length is None else data[:at] + struct.pack("<I", length) + data[at + 4 :]


def packets():
    return BinaryEncoder(SampleFormat(RATE_HZ, tuple("xyz"), 1, "g", "<f4")).encode(SAMPLES)


FORMS = {
    "wav": (wav, None),
    "endless wav": (lambda: wav(0xFFFFFFFF), None),
    "wav of no length": (lambda: wav(0), None),
    "text": (lambda: b"x,y,z\n" + as_text(SAMPLES.astype(float).round(4)), RATE_HZ),
    "binary": (packets, None),
    "binary, joined late": (lambda: b"\x07\x01\0" + packets(), None),
}


@pytest.fixture
def fifo(tmp_path):
    os.mkfifo(path := tmp_path / "signal")
    return path


@pytest.mark.parametrize("form", FORMS)
def test_a_fifo_gives_every_sample(fifo, form):
    content, rate_hz = FORMS[form]
    (saved := fifo.with_name("saved")).write_bytes(content())
    with subprocess.Popen(["cp", saved, fifo]):
        items = list(source_frames(SourceSettings(file=fifo, rate_hz=rate_hz)))
    assert all(isinstance(each, Frame) and each.rate_hz == RATE_HZ for each in items)
    np.testing.assert_allclose(np.concatenate([each.samples for each in items]), SAMPLES, atol=1e-6)


@pytest.mark.parametrize("command", [["stream", "--file", "-"], ["analyze", "-"]])
def test_standard_input_is_diagnosed(command):
    told = ["--rpm", "1800", "--bearing", "6205", "--json"]
    done = subprocess.run([EDGEDIAG, *command, *told], input=wav(), capture_output=True, check=True)
    assert events(done.stdout.decode())[-1]["verdict"] == "outer_race"


@pytest.mark.parametrize("content", [b"", b"\x89PNG" + bytes(range(256)) * 99, b"RIFF\0\0\0\0WAVE"])
def test_a_pipe_without_a_signal_is_an_error(edgediag, tmp_path, content):
    (path := tmp_path / "junk").write_bytes(content)
    with path.open("rb") as junk:
        done = edgediag("stream", "--file", "-", "--rate", RATE_HZ, stdin=junk, status=1)
    assert "standard input" in done.stderr


def test_sigterm_ends_the_wait_for_a_writer(fifo):
    with subprocess.Popen([EDGEDIAG, "stream", "--file", fifo], stderr=subprocess.PIPE) as waiting:
        handles = f"/proc/{waiting.pid}/fd"
        eventually(lambda: any(os.path.realpath(e) == str(fifo) for e in os.scandir(handles)))
        time.sleep(0.2)
        waiting.terminate()
        assert b"Traceback" not in waiting.communicate(timeout=20)[1]


def test_the_service_waits_for_the_next_writer(fifo):
    config = write_config(fifo.parent, {"name": "pump", "file": "signal"})
    with running(config) as service:
        for times in (1, 2):
            fifo.write_bytes(wav())
            eventually(lambda n=times: len(service.objects(state="offline")) >= n)
        assert service.objects(state="learning")
