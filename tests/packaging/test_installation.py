"""Installing the project as a user does. These tests download the base dependencies."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from support.commands import events
from support.requirements import require, require_program

PROJECT = Path(__file__).parents[2]
WORKSHOP = {"torch", "onnx", "scipy", "pandas", "matplotlib"}


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built by way of the source distribution, so that a file missing from either shows."""
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", folder, PROJECT, cwd=folder)
    (built,) = folder.glob("*.whl")
    return built


@pytest.fixture
def repository():
    """The last commit, without the changes in the working tree."""
    require_program("git", "git")
    require((PROJECT / ".git").exists(), "a git clone")
    return f"git+{PROJECT.as_uri()}"


def test_the_wheel_holds_two_packages_and_the_model(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
    top = {name.split("/")[0] for name in names}
    assert {name for name in top if not name.endswith(".dist-info")} == {
        "edgediag",
        "edgediag_export",
    }
    assert "edgediag/inference/builtin.onnx" in names


@pytest.mark.parametrize("origin", ["wheel", "repository"])
def test_a_base_install_runs_from_another_folder(origin, request, tmp_path):
    requirement = request.getfixturevalue(origin)
    venv = tmp_path / "venv"
    run(sys.executable, "-m", "venv", venv, cwd=tmp_path)
    pip, edgediag = venv / "bin/pip", venv / "bin/edgediag"
    run(pip, "install", "--no-compile", requirement, cwd=tmp_path)

    listed = run(pip, "list", "--format=freeze", cwd=tmp_path).splitlines()
    installed = {line.split("==")[0].lower() for line in listed}
    assert "onnxruntime" in installed
    assert not installed & WORKSHOP

    windows = events(run(edgediag, "demo", "--json", cwd=tmp_path), "window")
    assert (windows[0]["label"], windows[-1]["label"]) == ("healthy", "outer_race")
    (speed,) = events(run(edgediag, "bench", "--json", "--seconds", "0.1", cwd=tmp_path))
    assert speed["p50_ms"] > 0
    # pytest keeps the folders of its last runs, and an environment is large.
    shutil.rmtree(venv)
