"""`export --target c`: what it writes, and what it refuses."""

import json
import subprocess

import numpy as np
import onnx
import pytest
import soundfile

from edgediag.errors import ModelError
from edgediag_export.c.exporter import export_c
from edgediag_export.c.host import HostBuild
from edgediag_export.c.library import make_library
from edgediag_export.c.network import read_network
from edgediag_export.onnx.observation import observe
from support.c_models import (
    RESONANCES,
    STRICT,
    by_resonance,
    candidate_of,
    ringing,
    write_unchecked,
)
from support.graphs import Builder, inputs_for

NAMES = ("healthy", "inner_race", "outer_race")


@pytest.fixture(scope="module")
def told(tmp_path_factory):
    """Someone's own ONNX network, with the options that describe it."""
    folder, rng = tmp_path_factory.mktemp("own"), np.random.default_rng(0)
    for name, resonance in zip(NAMES, RESONANCES, strict=True):
        (folder / name).mkdir()
        soundfile.write(folder / name / "a.wav", ringing(rng, 60_000, resonance) / 8, 8000, "FLOAT")
    onnx.save(by_resonance(1, 512), folder / "own.onnx")
    options = ["--labels", ",".join(NAMES), "--rate", 8000, "--calibration", folder]
    return [folder / "own.onnx", *options, "--target", "c"]


def test_the_folder_builds_by_itself_and_classifies(in_process, told, tmp_path):
    folder = tmp_path / "model"
    folder.mkdir()
    (folder / "notes.txt").write_text("mine")
    for _ in range(2):
        said = json.loads(
            in_process("export", *told, "-o", folder, "--json", "--ram", "8KiB").stdout
        )
    assert (folder / "notes.txt").read_text() == "mine"
    assert json.loads((folder / "library.json").read_text())["headers"] == ["edgediag_model.h"]
    assert said["ram_bytes"] <= 8192
    assert all(each["agreement"] > 0.99 for each in said["agreements"])

    build = HostBuild(folder, tmp_path / "host", 3, STRICT)
    rng = np.random.default_rng(5)
    windows = np.array([ringing(rng, (1, 512), each) for each in RESONANCES])
    assert build.records(2048 + 100 * windows)["answer"].tolist() == [0, 1, 2]
    assert build.passes_self_test()
    joined = tmp_path / "joined.o"
    subprocess.check_call(
        ["cc", "-r", "-nostdlib", "-fno-stack-protector", *folder.glob("*.[cS]"), "-o", joined]
    )
    needed = subprocess.check_output(["nm", "-u", "-j", joined], text=True).split()
    assert set(needed) <= {"_GLOBAL_OFFSET_TABLE_"}


@pytest.mark.parametrize(
    ("options", "status", "named"),
    [
        (["--ram", "2kB"], 1, "--ram"),
        (["--flash", "5000"], 1, "--flash"),
        (["--ram", "plenty"], 2, "--ram"),
        (["--precision", "fp32"], 2, "--precision"),
        (["--target", "onnx", "--flash", "1MB", "-o", "a.onnx"], 2, "--flash"),
    ],
)
def test_what_cannot_be_done_is_refused_and_nothing_written(
    in_process, told, tmp_path, options, status, named
):
    done = in_process("export", *told, "-o", tmp_path / "model", *options, status=status)
    assert named in done.stderr
    assert not list(tmp_path.iterdir())


def test_another_librarys_folder_is_not_written_over(in_process, told, tmp_path):
    (tmp_path / "library.json").write_text("{}")
    assert "--force" in in_process("export", *told, "-o", tmp_path, status=2).stderr
    assert [each.name for each in tmp_path.iterdir()] == ["library.json"]


def test_with_no_compiler_it_says_so(in_process, told, tmp_path, monkeypatch):
    monkeypatch.setenv("CC", "no-such-cc")
    assert "no-such-cc" in in_process("export", *told, "-o", tmp_path / "c", status=2).stderr


def classifier(builder, x, channels):
    return builder.model(
        builder.op("Softmax", builder.op("MatMul", builder.mean(x), builder.random(channels, 3)))
    )


def test_another_operator_is_refused_by_name(tmp_path):
    builder = Builder(1, 64)
    between = builder.op("Tanh", builder.conv("samples", 1, 8, 3))
    plain = classifier(builder, builder.conv(between, 8, 8, 3), 8)
    with pytest.raises(ModelError, match="Tanh"):
        export_c(candidate_of(plain, inputs_for(plain, 20)), tmp_path / "c")


def test_a_network_that_integers_spoil_is_refused(tmp_path):
    builder = Builder(2, 64)
    # Its answer lies in the small difference between two large channels.
    loud = builder.op("Conv", "samples", builder.constant([[[1], [0]], [[1], [1e-4]]]))
    difference = builder.op(
        "Conv", builder.op("Relu", loud), builder.constant([[[-3e5], [3e5]]] * 2)
    )
    plain = classifier(builder, difference, 2)
    with pytest.raises(ModelError, match="differs"):
        export_c(candidate_of(plain, inputs_for(plain, 100)), tmp_path / "c")
    assert not (tmp_path / "c").exists()


@pytest.mark.parametrize(
    ("taps", "scale", "others"), [(1, 1000, (0, 1, 2)), (8, 50, range(60, 128))], ids=str
)
def test_a_channel_that_is_mostly_rectified_away_keeps_its_values(tmp_path, taps, scale, others):
    """Its range is small, so its gain outgrows 16 bits, or its lowest values outgrow 32."""
    windows = np.random.default_rng(0).choice(others, (40, 1, 64)).astype("f4") / 127
    windows[:, 0, 0], windows[:, 0, 1:12] = 1, 0
    builder = Builder(1, 64)
    x = builder.op("Conv", "samples", builder.constant(np.full((2, 1, taps), -1)))
    statistics = map(builder.constant, ([scale] * 2, [4] * 2, [0] * 2, [1] * 2))
    x = builder.op("BatchNormalization", builder.activate(x, 0.25), *statistics)
    plain = classifier(builder, builder.op("Relu", x), 2)
    candidate = candidate_of(plain, windows)
    _, host = write_unchecked(candidate, tmp_path / "c", fine_input=False)
    found = host.records(windows)["probabilities"]
    np.testing.assert_allclose(found, candidate.original(windows), atol=0.02)


def test_a_tighter_limit_on_ram_takes_the_signal_in_shorter_stretches_with_the_same_result(
    tmp_path,
):
    builder, x, channels = Builder(1, 1024), "samples", 1
    for dilation in (1, 2, 4):
        x, channels = builder.activate(builder.conv(x, channels, 32, 5, dilation=dilation), 0.0), 32
    plain = classifier(builder, x, 32)
    candidate = candidate_of(plain, inputs_for(plain, 20))
    network = read_network(candidate)
    layers = [block.dense for block in network.blocks]
    observed = observe(plain, layers, candidate.calibration, network.layouts)
    usual = make_library(candidate.card, network, observed, fine_input=True)
    assert usual.ram_bytes < 1024 * 32
    libraries, builds = zip(
        *(
            write_unchecked(candidate, tmp_path / str(most), most_ram=most)
            for most in (None, usual.ram_bytes - 1)
        ),
        strict=True,
    )
    assert libraries[1].ram_bytes < libraries[0].ram_bytes
    first, second = (each.records(candidate.calibration) for each in builds)
    np.testing.assert_array_equal(first, second)
    np.testing.assert_allclose(
        first["probabilities"], candidate.original(candidate.calibration), atol=0.01
    )
