import os
import pty
import signal
import subprocess
from contextlib import suppress

import numpy as np
import pytest
import soundfile

from edgediag import read
from support.commands import EDGEDIAG, events
from support.memory import peak_megabytes
from support.models import signal_of, write_model


@pytest.fixture(autouse=True)
def model(tmp_path):
    return write_model(tmp_path / "m.onnx")


class Board:
    """A pseudo-terminal with `edgediag stream --json` listening at its other end."""

    def __init__(self, model, *options):
        master, self._slave = pty.openpty()
        self.wire = os.fdopen(master, "wb")
        self.port = os.ttyname(self._slave)
        self.process = subprocess.Popen(
            [
                EDGEDIAG,
                "stream",
                "--port",
                self.port,
                "--model",
                model,
                "--json",
                *map(str, options),
            ],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        assert "Reading" in self.process.stderr.readline()

    def send(self, samples):
        lines = (",".join(map(str, row)) for row in samples.reshape(len(samples), -1).tolist())
        self.wire.write("\r\n".join([*lines, ""]).encode())
        self.wire.flush()

    def next_event(self):
        return events(self.process.stdout.readline())[0]

    def remaining_events(self):
        assert self.process.wait(timeout=30) == 0
        assert "Traceback" not in self.process.stderr.read()
        return events(self.process.stdout.read())

    def close(self):
        with self.process:
            self.process.kill()
        self.wire.close()
        os.close(self._slave)


@pytest.fixture
def board(model):
    boards = []

    def start(*options):
        boards.append(Board(model, *options))
        return boards[-1]

    yield start
    for each in boards:
        each.close()


# A resampler holds the last windows back until the stream ends.
@pytest.mark.parametrize(("name", "held_back"), [("cwru/105.wav", 0), ("cwru/97.wav", 2)])
def test_a_real_recording_as_text_gives_the_windows_of_classify(
    edgediag, board, recordings, name, held_back
):
    wanted = events(edgediag("classify", recordings / name, "--model", "m.onnx", "--json").stdout)
    recording = read(recordings / name)
    device = board("--rate", recording.rate_hz)
    device.send(recording.samples)
    got = [device.next_event() for _ in wanted[: -1 - held_back]]
    assert got == wanted[: -1 - held_back]
    assert len(got) > 50


@pytest.mark.parametrize("ending", ["unplugged", signal.SIGINT, signal.SIGTERM])
def test_a_stream_with_a_gap_ends_with_a_summary(board, ending):
    samples = np.stack([signal_of("healthy"), signal_of("inner_race")], 1)[:2048]
    device = board("--rate", 12000, "--channel", 1)
    device.wire.write(b"booting\r\n")
    device.send(samples)
    device.wire.write(b"0.1,0.\xff2\r\n")
    device.send(samples)
    kinds = [device.next_event()["type"] for _ in range(5)]
    assert kinds == ["window", "window", "gap", "window", "window"]
    if ending == "unplugged":
        device.wire.close()
    else:
        device.process.send_signal(ending)
    (summary,) = device.remaining_events()
    assert (summary["verdict"], summary["windows"], summary["lost_samples"]) == ("inner_race", 4, 1)


def test_a_slow_board_is_told_the_rate_needed_and_its_port_is_not_shared(edgediag, board):
    device = board("--rate", 500, "--max-windows", 1)
    second = edgediag("stream", "--port", device.port, "--rate", 500, "--model", "m.onnx", status=1)
    assert "another program is using it" in second.stderr
    device.send(signal_of("healthy")[:1024])
    window, summary = device.remaining_events()
    assert (window["probabilities"], summary["verdict"]) == (None, "unknown")
    assert "needs at least 8000 Hz" in window["message"]


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ([], 2, "Give one source"),
        (["--port", "tty"], 2, "--rate HZ"),
        (["--port", "tty", "--rate", 12000], 1, "no such device"),
        (["--port", "m.onnx", "--rate", 12000], 1, "not a serial port"),
    ],
)
def test_a_source_that_cannot_be_used(edgediag, options, status, message):
    assert message in edgediag("stream", "--model", "m.onnx", *options, status=status).stderr


def test_a_pipe_gets_plain_lines(edgediag, tmp_path):
    soundfile.write(tmp_path / "a.wav", signal_of("healthy"), 12000)
    done = edgediag("stream", "--file", "a.wav", "--model", "m.onnx", "--max-windows", 3)
    *windows, summary = done.stdout.splitlines()
    assert len(windows) == 3
    assert windows[2].split() == ["0.171", "s", "healthy", "100%", "verdict:", "healthy"]
    assert summary.startswith("a.wav: healthy. 3 of 3 windows")


@pytest.mark.parametrize(
    ("command", "shown"), [(["stream", "--file"], "Overall: "), (["classify"], "Evidence")]
)
def test_a_terminal_gets_a_view_in_which_names_stay_text(tmp_path, command, shown):
    soundfile.write(tmp_path / "[blink]a.wav", signal_of("outer_race"), 12000)
    master, slave = pty.openpty()
    arguments = [EDGEDIAG, *command, "[blink]a.wav", "--model", "m.onnx"]
    environment = {**os.environ, "TERM": "xterm", "COLUMNS": "100"}
    screen = b""
    with subprocess.Popen(arguments, stdout=slave, cwd=tmp_path, env=environment) as process:
        os.close(slave)
        with suppress(OSError):
            while data := os.read(master, 4096):
                screen += data
    os.close(master)
    assert process.returncode == 0
    for text in ("[blink]a.wav", "outer_race", "11 of 11 windows", shown):
        assert text in screen.decode()


def test_memory_is_small_and_does_not_grow_with_the_recording(tmp_path, model):
    peaks = []
    for seconds in (20, 200):
        samples = np.tile(signal_of("healthy", rate_hz=48000), seconds)
        soundfile.write(tmp_path / "a.wav", samples, 48000)
        peaks.append(peak_megabytes("stream", "--file", tmp_path / "a.wav", "--model", model))
    assert peaks[1] < min(peaks[0] + 2, 100)
