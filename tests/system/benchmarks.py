"""Every script in benchmarks/ at a tiny size, so that none rots. Run `make benchmark-test`."""

import os
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from support.commands import EDGEDIAG
from support.requirements import require, require_program

FOLDER = Path(__file__).parents[2] / "benchmarks"
# The longest first, so that the workers end together.
RUNS = [
    "everything.py --size tiny --alone",
    "arm.py . CHECKPOINT --cores A76 --no-peers --root ARM64_ROOT",
    "latency.py . CHECKPOINT --rounds 1",
    "papers.py RECORDINGS --work . --tiny",
    "accuracy.py RECORDINGS --tiny",
    "monitoring.py --tiny",
    "scoreboard.py RECORDINGS --shipped --tiny",
    "month.py --tiny",
    "service_reloads.py --tiny",
    "service_day.py --hours 1 --rate 2048 --axes 1",
    "abstention.py RECORDINGS --tiny",
    "everything.py --size tiny start-up edgediag.read route",
    "architectures.py . --arch wdcnn --rounds 1",
    "microcontroller.py CHECKPOINT",
    "service_kills.py --kills 4",
    "service_load.py --points 1 --seconds 3",
    "status_page.py --minutes 100",
    "soak.py --seconds 1",
    "spi_soak.py --seconds 1",
    "fuzz_table.py -runs=500 -seed=1",
    "fuzz_text.py -runs=500 -seed=1",
]
PARTS = {
    *("architecture_exports.py", "arm_counter.c", "arm_guest.py", "arm_model.py"),
    *("board.c", "board.ld", "boards.py", "contenders.py", "latency_report.py"),
    *("everything_calls.py", "everything_cases.py", "everything_inputs.py"),
    *("peak.c", "peak.py", "peer_files.py", "processes.py"),
}
"""What those scripts import or start."""
PROGRAMS = {
    "arm.py": {"qemu-aarch64": "qemu-user", "llvm-mca-19": "llvm-19"},
    "latency.py": {"onnx2tf": "onnx2tf"},
    "microcontroller.py": {"qemu-system-arm": "qemu-system-arm"},
}


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    path = tmp_path_factory.mktemp("trained") / "wdcnn.pt"
    train = ["train", "simulated", "--arch", "wdcnn", "--no-folds", "-o", path]
    subprocess.check_call([EDGEDIAG, *train])
    return path


@pytest.fixture
def arm64_root():
    require(os.environ.get("EDGEDIAG_ARM64_ROOT"), "EDGEDIAG_ARM64_ROOT")
    return os.environ["EDGEDIAG_ARM64_ROOT"]


@pytest.mark.parametrize("run", RUNS)
def test_it_runs_and_prints_its_figures(run, tmp_path, request):
    script, *words = run.split()
    for program, package in PROGRAMS.get(script, {}).items():
        require_program(program, package)
    if script.startswith("fuzz"):
        require(find_spec("atheris"), "atheris")
    if script == "monitoring.py":
        request.getfixturevalue("recordings")
    # A word in capitals stands for the fixture of that name.
    words = [
        request.getfixturevalue(each.lower()) if re.fullmatch(r"[A-Z]{3}\w+", each) else each
        for each in words
    ]
    command = [sys.executable, FOLDER / script, *words]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600)
    printed = done.stdout + done.stderr
    assert done.returncode == 0, printed
    assert "Traceback" not in printed
    assert any(map(str.isdigit, printed))


def test_no_script_is_left_out():
    present = {path.name for path in FOLDER.iterdir() if path.is_file()}
    assert present == {run.split()[0] for run in RUNS} | PARTS
