"""Every script in benchmarks/ at a tiny size, so that none rots. Run `make benchmark-test`."""

import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from support.requirements import require

FOLDER = Path(__file__).parents[2] / "benchmarks"
# The longest first, so that the workers end together.
RUNS = [
    "everything.py --size tiny --alone",
    "papers.py RECORDINGS --work . --tiny",
    "accuracy.py RECORDINGS --tiny",
    "monitoring.py --tiny",
    "scoreboard.py RECORDINGS --shipped --tiny",
    "month.py --tiny",
    "service_reloads.py --tiny",
    "service_day.py --hours 1 --rate 2048 --axes 1",
    "abstention.py RECORDINGS --tiny",
    "everything.py --size tiny start-up edgediag.read route",
    "service_kills.py --kills 4",
    "service_load.py --points 1 --seconds 3",
    "status_page.py --minutes 100",
    "soak.py --seconds 1",
    "spi_soak.py --seconds 1",
    "fuzz_table.py -runs=500 -seed=1",
    "fuzz_text.py -runs=500 -seed=1",
]
PARTS = {"everything_calls.py", "everything_cases.py", "everything_inputs.py", "processes.py"}
"""What those scripts import or start."""
STILL_TO_ADD = (
    "architecture*",
    "arm*",
    "board*",
    "latency*",
    "contenders.py",
    "peak.*",
    "peer_files.py",
)


@pytest.mark.parametrize("run", RUNS)
def test_it_runs_and_prints_its_figures(run, tmp_path, request):
    script, *words = run.split()
    if script.startswith("fuzz"):
        require(find_spec("atheris"), "atheris")
    if "RECORDINGS" in words or script == "monitoring.py":
        recordings = str(request.getfixturevalue("recordings"))
        words = [recordings if each == "RECORDINGS" else each for each in words]
    command = [sys.executable, FOLDER / script, *words]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600)
    printed = done.stdout + done.stderr
    assert done.returncode == 0, printed
    assert "Traceback" not in printed
    assert any(map(str.isdigit, printed))


def test_no_script_is_left_out():
    waiting = {path.name for pattern in STILL_TO_ADD for path in FOLDER.glob(pattern)}
    present = {path.name for path in FOLDER.iterdir() if path.is_file()}
    assert present - waiting == {run.split()[0] for run in RUNS} | PARTS
