"""The commands give on several cores what they give on one."""

import os
import pty
import signal
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pytest
import soundfile

from edgediag.signal.simulator import Condition, simulate
from edgediag.spreading.capacity import CORES_VARIABLE, Load
from support.commands import EDGEDIAG, events
from support.models import LABELS, signal_of, write_model
from support.processes import members_of, on_cores

OWN_NETWORK = """
import os
from torch import nn

def build(channels, window, classes):
    with open("builders", "a") as file:
        print(os.getpid(), file=file)
    return nn.Sequential(nn.Flatten(), nn.Dropout(0.1), nn.Linear(window, classes))
"""
SCRIPT_WITH_NO_GUARD = """
import os
from pathlib import Path
from edgediag_export.datasets.recordings import load_recordings
from edgediag_export.training.corpus import prepare
from edgediag_export.training.recipe import Recipe
from edgediag_export.training.trainer import Observer, train

class Printer(Observer):
    stage = fold = step = epoch = staticmethod(print)

corpus = prepare(load_recordings(Path("m.csv")), window=64)
recipe = Recipe(epochs=2, steps_per_epoch=8)
# One core comes last, since tracing a network here can leave a thread, which forbids a fork.
for os.environ["EDGEDIAG_CORES"] in "3", "1":
    trained = train(corpus, "mine.py:build", recipe, observer=Printer())
    print([each.tolist() for each in trained.checkpoint.state_dict.values()])
    print([each.summary() for each in trained.specimens.values()])
    print(trained.checkpoint.provenance, end="\\f")
"""


@pytest.fixture(scope="module")
def route(tmp_path_factory):
    """Three points. One has a file that is none, and one a recording without a date."""
    folder = tmp_path_factory.mktemp("route")
    for seed in range(24):
        point, day = folder / "abc"[seed // 8], 1 + seed % 8
        point.mkdir(exist_ok=True)
        condition = Condition(1800, "outer_race" if seed > 21 else "healthy")
        samples = simulate(condition, seconds=2, seed=seed)
        soundfile.write(point / f"2024-03-0{day}.wav", samples, 12000, "DOUBLE")
    (folder / "a/2024-03-04.wav").write_text("cut short")
    soundfile.write(folder / "a/2024-03-05.wav", samples.repeat(2), 24000, "DOUBLE")
    (folder / "b/2024-03-08.wav").rename(folder / "b/spare.wav")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(CORES_VARIABLE, "3")
        assert Load.of_files(folder.glob("*/*")).workers() > 1
    return folder


@pytest.fixture
def specimens(tmp_path):
    rows = ["path,label,specimen"]
    for label, seed in ((label, seed) for label in LABELS for seed in range(3)):
        samples = signal_of(label, 0.2, seed=seed)
        soundfile.write(tmp_path / f"{label}{seed}.wav", samples, 12000, "FLOAT")
        rows.append(f"{label}{seed}.wav,{label},{label}{seed}")
    (tmp_path / "m.csv").write_text("\n".join(rows))
    return "m.csv"


@pytest.fixture
def alike(edgediag):
    """Run a command on one core and on three, and give what both printed."""

    def run(*arguments, status=0):
        one, three = (edgediag(*arguments, status=status, **on_cores(each)) for each in (1, 3))
        assert (three.stdout, three.stderr) == (one.stdout, one.stderr)
        return three

    return run


@pytest.mark.parametrize("with_model", [False, True])
def test_classify(alike, route, tmp_path, with_model):
    files = [*sorted(route.glob("*/*")), tmp_path / "gone.wav"]
    model = ["--model", write_model(tmp_path / "m.onnx")] * with_model
    done = alike("classify", *files, *model, "--json", status=1)
    assert [each["source"] for each in events(done.stdout, "summary")] == list(map(str, files))
    assert len(done.stderr.splitlines()) == 3


def test_a_route_with_a_model(alike, route, tmp_path):
    options = "--rpm", 1800, "--bearing", 6205, "--model", write_model(tmp_path / "m.onnx")
    done = alike("trend", route, *options, "--json", "--report", "r.html", "--force", status=1)
    points = {each["name"]: each["summary"] for each in events(done.stdout)}
    assert (points["a"]["counts"]["unreadable"], points["b"]) == (1, None)
    assert points["c"]["verdict"] == "outer_race"


def test_evaluate(alike, tmp_path):
    rows = [f"{label}{n}.wav,{label}" for label in LABELS for n in range(4)]
    for seed, (name, label) in enumerate(each.split(",") for each in rows):
        soundfile.write(tmp_path / name, signal_of(label, 10, seed=seed), 12000, "FLOAT")
    (tmp_path / "m.csv").write_text("\n".join(["path,label", *rows, rows[0]]))
    done = alike("evaluate", write_model(tmp_path / "m.onnx"), "m.csv", "--snr", -9, "--json")
    assert events(done.stdout)[0]["windows"] == 12 * (120_000 // 1024)


def test_a_script_trains_the_folds_of_its_own_network(specimens, tmp_path):
    (tmp_path / "mine.py").write_text(OWN_NETWORK)
    (tmp_path / "script.py").write_text(SCRIPT_WITH_NO_GUARD)
    printed = subprocess.check_output([sys.executable, "script.py"], cwd=tmp_path, text=True)
    three, one = printed.split("\f")[:2]
    assert one == three
    assert one.count("Epoch(") == 2 * 4
    assert len({*(tmp_path / "builders").read_text().split()}) == 1 + 3


def test_reproduce(edgediag, specimens):
    def scores(cores):
        options = "--arch", "wdcnn", "--windows", 6, "--epochs", 8, "--seeds", 3, "--work", cores
        words = "reproduce", "lims-mformer-table-5", "--data", specimens, *options, "--json"
        found = events(edgediag(*words, **on_cores(cores)).stdout, "score")
        return [each | {"cpu_seconds": 0} for each in found]

    assert scores(3) == scores(1) != []


def test_ctrl_c_amid_the_folds_keeps_a_scored_model(specimens, tmp_path):
    command = [EDGEDIAG, "train", specimens, "--window", "64", "--epochs", "999", "--json"]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=tmp_path, **on_cores(2), **streams) as process:
        try:
            assert events(process.stdout.readline() + process.stdout.readline(), "epoch")
            assert len(members_of(process.pid)) == 3
        finally:
            os.killpg(process.pid, signal.SIGINT)
        *_, score, last = events(process.stdout.read())
        assert "Traceback" not in process.stderr.read()
    assert (process.returncode, last["interrupted"], score["type"]) == (130, True, "score")
    assert members_of(process.pid) == []


@pytest.mark.parametrize("as_json", [False, True])
def test_only_a_person_sees_the_progress(tmp_path, as_json):
    """The second file is a pipe, which holds the work up until there is reason for a bar."""
    np.savetxt(tmp_path / "a.csv", signal_of("healthy", 0.5))
    os.mkfifo(tmp_path / "b.csv")
    screen, terminal = pty.openpty()
    command = [EDGEDIAG, "classify", "a.csv", "b.csv", "--rate", "12000", *["--json"] * as_json]
    environment = {**os.environ, "TERM": "xterm"}
    with subprocess.Popen(command, cwd=tmp_path, stdout=terminal, stderr=terminal, env=environment):
        os.close(terminal)
        subprocess.run("(sleep 0.6; cat a.csv) > b.csv", shell=True, cwd=tmp_path, timeout=60)
        shown = b""
        with suppress(OSError):
            while piece := os.read(screen, 4096):
                shown += piece
    os.close(screen)
    assert b"b.csv" in shown
    assert (b"2/2" in shown) != as_json
