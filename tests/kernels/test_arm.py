"""The Arm paths, cross-compiled and run under qemu. This shows what they compute, not how fast."""

import os
import shutil
from pathlib import Path

import pytest
import soundfile

from edgediag.host.sample import SAMPLE_MODEL
from edgediag.inference import kernels
from edgediag.inference.kernels import build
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
from support.requirements import require

pytestmark = on_x86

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


@pytest.fixture(scope="module")
def arm_install(root, tmp_path_factory):
    """A folder that holds the package, with its library built for aarch64."""
    folder = tmp_path_factory.mktemp("aarch64")
    package = kernels.LIBRARY.parents[2]
    shutil.copytree(package, folder / package.name)
    library = folder / kernels.LIBRARY.relative_to(package.parent)
    build.build_library(library, compiler=cross_compiler(), flags=WARNINGS)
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


@pytest.mark.parametrize("processor", ARM_PATHS)
def test_real_recordings_get_the_same_verdicts_as_on_x86(
    processor, root, arm_install, excerpts, edgediag
):
    python = [*emulator("aarch64", processor), "-L", root, root / "usr/bin/python3.11"]
    environment = {"PYTHONPATH": f"{arm_install}:{root / 'wheels'}", "OPENBLAS_NUM_THREADS": "1"}
    arguments = ["--model", SAMPLE_MODEL, *excerpts]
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
