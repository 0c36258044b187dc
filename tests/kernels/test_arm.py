"""The Arm paths and wheel, run under qemu. This shows what they compute, not how fast."""

import os
import re
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
import soundfile

from support.commands import events
from support.kernels import (
    ARM_PATHS,
    WARNINGS,
    build_harness,
    cross_compiler,
    emulator,
    on_x86,
    output_of,
    run_harness,
)
from support.models import CWRU_MODEL
from support.requirements import require, require_program

pytestmark = on_x86

PROJECT = Path(__file__).parents[2]
# Starting Python under qemu takes seconds, so one process runs both commands.
DOCTOR_THEN_CLASSIFY = """
import sys
from edgediag.cli.app import build_app
for arguments in (["doctor", "--json"], ["classify", "--json", *sys.argv[1:]]):
    assert not build_app(only=arguments[0])(arguments, standalone_mode=False)
"""
RECORDINGS = ("cwru/97.wav", "cwru/130.wav", "cwru/105.wav", "cwru/118.wav")


@pytest.fixture(scope="module")
def harness(tmp_path_factory):
    return build_harness(tmp_path_factory.mktemp("harness"), cross_compiler(), "-static")


@pytest.fixture(scope="module")
def root():
    folder = os.environ.get("EDGEDIAG_ARM64_ROOT", "")
    require(folder and Path(folder).is_dir(), "an arm64 Python: set EDGEDIAG_ARM64_ROOT")
    return Path(folder)


def arm_python(root, processor):
    return [*emulator("aarch64", processor), "-L", root, root / "usr/bin/python3.11"]


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    """The folder that `make wheels` would fill."""
    cross_compiler()
    require_program("micromamba", "micromamba, from conda-forge")
    folder = tmp_path_factory.mktemp("dist")
    cache = os.environ.get("EDGEDIAG_CI_CACHE") or tmp_path_factory.mktemp("cache")
    environment = {**os.environ, "CFLAGS": " ".join(WARNINGS)}
    output_of(PROJECT / ".ci/wheels", sys.executable, cache, folder, env=environment)
    return folder


@pytest.fixture(scope="module")
def arm_install(root, wheels, tmp_path_factory):
    """A folder into which an arm64 pip, with no compiler, has put the wheel that it chose."""
    folder = tmp_path_factory.mktemp("aarch64")
    pip = [*arm_python(root, "cortex-a53"), Path(find_spec("pip").origin).parent]
    options = ["--no-index", "--no-deps", "--no-compile", "--find-links", wheels]
    output_of(*pip, "install", *options, "--target", folder, "edgediag", env={"PATH": ""})
    return folder


@pytest.fixture
def excerpts(recordings, tmp_path):
    """The first second of each recording, since emulation is slow."""
    paths = [tmp_path / Path(name).name for name in RECORDINGS]
    for name, path in zip(RECORDINGS, paths, strict=True):
        rate_hz = soundfile.info(recordings / name).samplerate
        soundfile.write(path, *soundfile.read(recordings / name, rate_hz), subtype="FLOAT")
    return paths


@pytest.mark.parametrize("processor", ARM_PATHS)
def test_every_path_equals_the_reference(harness, processor):
    command, cases = [*emulator("aarch64", processor), harness], 200
    first_seed = cases * list(ARM_PATHS).index(processor)
    report = run_harness(*command, mode="compare", cases=cases, first_seed=first_seed)
    assert report == {"ran": cases, "refused": 0, "paths": ARM_PATHS[processor]}


def test_wheels_run_with_as_old_a_glibc_as_onnxruntime_does(wheels):
    tags = (re.search(r"manylinux_2_(\d+)_(\w+)", wheel.name) for wheel in wheels.iterdir())
    glibc_minor = {tag[2]: int(tag[1]) for tag in tags}
    assert set(glibc_minor) == {"aarch64", "x86_64"}
    assert max(glibc_minor.values()) <= 28


@pytest.mark.parametrize("processor", ARM_PATHS)
def test_real_recordings_get_the_same_verdicts_as_on_x86(
    processor, root, arm_install, excerpts, edgediag
):
    python = arm_python(root, processor)
    environment = {"PYTHONPATH": f"{arm_install}:{root / 'wheels'}", "OPENBLAS_NUM_THREADS": "1"}
    arguments = ["--model", CWRU_MODEL, *excerpts]
    on_arm = output_of(
        *python, "-c", DOCTOR_THEN_CLASSIFY, *arguments, cwd=arm_install, env=environment
    )
    here = edgediag("classify", "--json", *arguments).stdout

    findings = {check["name"]: check["finding"] for check in events(on_arm, "check")}
    assert findings["kernels"] == f"edgediag's fused kernels, {ARM_PATHS[processor][0]}"
    assert "aarch64" in findings["system"]
    assert events(on_arm, "summary") == events(here, "summary")
    verdicts = [summary["verdict"] for summary in events(on_arm, "summary")]
    assert verdicts == ["healthy", "outer_race", "inner_race", "ball"]
    for arm, x86 in zip(events(on_arm, "window"), events(here, "window"), strict=True):
        assert (arm["label"], arm["verdict"]) == (x86["label"], x86["verdict"])
        assert arm["probabilities"] == pytest.approx(x86["probabilities"], abs=0.02)
