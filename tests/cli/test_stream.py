import os
import pty
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from itertools import islice

import numpy as np
import pytest
import soundfile

from edgediag import read
from edgediag.sources.binary.encoder import BinaryEncoder
from edgediag.sources.binary.packet import SampleFormat
from support.boards import as_text
from support.commands import EDGEDIAG, events
from support.memory import peak_megabytes
from support.models import signal_of, write_model


@pytest.fixture(autouse=True)
def model(tmp_path):
    return write_model(tmp_path / "m.onnx")


class Stream:
    """`edgediag stream --json`, listening to a port."""

    def __init__(self, port, model, *options):
        command = [EDGEDIAG, "stream", "--port", port, "--model", model, "--json", *options]
        self.process = subprocess.Popen(
            list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )
        self._watchdog = threading.Timer(30, self.process.kill)
        self._watchdog.start()
        assert "Reading" in self.process.stderr.readline()

    def next_events(self, count):
        return list(islice(self._link_events(), count))

    def _link_events(self):
        """All but the monitor's states, which have their own tests."""
        for line in self.process.stdout:
            (event,) = events(line)
            if event["type"] != "state" or event["state"] == "offline":
                yield event

    def remaining_events(self, status=0):
        remaining = list(self._link_events())
        self.messages = self.process.stderr.read()
        assert self.process.wait() == status, self.messages
        assert "Traceback" not in self.messages
        return remaining

    def close(self):
        self._watchdog.cancel()
        with self.process:
            self.process.kill()


@pytest.fixture
def stream(board, model):
    streams = []

    def start(*options, port=board.link):
        streams.append(Stream(port, model, *options))
        return streams[-1]

    yield start
    for each in streams:
        each.close()


# A resampler holds the last windows back until the stream ends.
@pytest.mark.parametrize(("name", "held_back"), [("cwru/105.wav", 0), ("cwru/97.wav", 2)])
def test_a_real_recording_as_text_gives_the_windows_of_classify(
    edgediag, board, stream, recordings, name, held_back
):
    wanted = events(edgediag("classify", recordings / name, "--model", "m.onnx", "--json").stdout)
    recording = read(recordings / name)
    listener = stream("--rate", recording.rate_hz)
    board.send(as_text(recording.samples))
    got = listener.next_events(len(wanted) - 1 - held_back)
    assert got == wanted[: -1 - held_back]
    assert len(got) > 50


def test_a_port_alone_is_enough_for_a_board_that_prints_a_time_first(board, stream):
    samples = signal_of("outer_race", seconds=3).tolist()
    text = "".join(f"{1000 + n // 12};{value:+.4f}\r\n" for n, value in enumerate(samples))
    listener = stream("--max-windows", 10)
    board.send(text.encode(), seconds=3)
    *_, summary = listener.remaining_events()
    assert (summary["verdict"], summary["gaps"]) == ("outer_race", 0)
    assert summary["rate_hz"] == pytest.approx(12000, rel=0.03)


def test_no_diagnosis_when_the_rate_is_not_the_one_given(board, stream):
    listener = stream("--rate", 12000, "--max-windows", 2)
    board.send(as_text(signal_of("healthy", seconds=0.4)), seconds=4)
    *windows, summary = listener.remaining_events()
    assert [each["reason"] for each in [*windows, summary]] == ["rate_mismatch"] * 3
    assert "given as 12000 Hz" in summary["message"]


@pytest.mark.parametrize("ending", ["closed", signal.SIGINT, signal.SIGTERM])
def test_a_stream_with_a_gap_ends_with_a_summary(board, stream, ending):
    text = as_text(np.stack([signal_of("healthy"), signal_of("inner_race")], 1)[:2048])
    listener = stream("--rate", 12000, "--channel", 1, port=board.device)
    board.send(b"booting\r\n" + text + b"0.1,0.\xff2\r\n" + text)
    kinds = [event["type"] for event in listener.next_events(5)]
    assert kinds == ["window", "window", "gap", "window", "window"]
    if ending == "closed":
        board.unplug()
    else:
        listener.process.send_signal(ending)
    *_, summary = listener.remaining_events()
    assert (summary["verdict"], summary["windows"], summary["lost_samples"]) == ("inner_race", 4, 1)


def test_unplugging_gives_a_gap_and_offline_and_the_stream_resumes(board, stream):
    encoder = BinaryEncoder(SampleFormat(12000, scale=1e-4), bursts=True)
    listener = stream("--max-windows", 3)
    board.send(encoder.encode(signal_of("healthy")[:2048]))
    listener.next_events(2)
    board.unplug()
    gap, state = listener.next_events(2)
    assert (gap["type"], gap["lost_samples"], state["state"]) == ("gap", None, "offline")
    board.plug()
    board.send(encoder.encode(signal_of("inner_race", seconds=10)), seconds=10)
    window, summary = listener.remaining_events()
    assert (window["label"], summary["gaps"]) == ("inner_race", 1)


def test_nanoedge_buffers_need_a_rate_and_then_give_a_verdict(board, stream):
    rows = signal_of("inner_race")[:1024].repeat(3).tolist()
    text = (" ".join(f"{1000 * value:.1f}" for value in rows) + "\n").encode() * 4
    listener = stream()
    board.send(text[: len(text) // 2])
    assert not listener.remaining_events(status=2)
    assert "1,024 samples of 3 axes" in listener.messages
    listener = stream("--rate", 12000, "--max-windows", 4)
    board.send(text)
    *rest, last, _ = listener.remaining_events()
    assert [each["type"] for each in rest] == ["window", "gap"] * 3
    assert last["verdict"] == "inner_race"


def test_a_slow_board_is_told_the_rate_needed(board, stream):
    listener = stream("--rate", 500, "--max-windows", 1)
    board.send(as_text(signal_of("healthy")[:1024]))
    window, summary = listener.remaining_events()
    assert (window["probabilities"], summary["verdict"]) == (None, "unknown")
    assert "needs at least 8000 Hz" in window["message"]


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ([], 2, "Give one source"),
        (["--port", "tty", "--sensitivity", 0], 2, "sensitivity of 0"),
        (["--port", "tty"], 1, "no such device"),
        (["--port", "m.onnx"], 1, "not a serial port"),
    ],
)
def test_a_source_that_cannot_be_used(edgediag, options, status, message):
    assert message in edgediag("stream", "--model", "m.onnx", *options, status=status).stderr


def test_a_pipe_gets_plain_lines(edgediag, tmp_path):
    soundfile.write(tmp_path / "a.wav", signal_of("healthy"), 12000)
    done = edgediag("stream", "--file", "a.wav", "--model", "m.onnx", "--max-windows", 3)
    *windows, state, summary = done.stdout.splitlines()
    assert (len(windows), state.split()[2]) == (3, "learning:")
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
    assert peaks[1] < min(peaks[0] + 3, 100)


def test_a_stream_still_collects_its_garbage(tmp_path):
    soundfile.write(path := tmp_path / "a.wav", signal_of("healthy"), 12000)
    script = "import atexit, gc; atexit.register(lambda: print(gc.isenabled()))\n"
    script += "import edgediag.__main__"
    command = [sys.executable, "-c", script, "stream", "--file", path]
    assert subprocess.check_output(command, text=True).split()[-1] == "True"
