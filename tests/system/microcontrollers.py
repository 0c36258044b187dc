"""Exported C on emulated cores: `make board-test`. Every path must give the host's bits."""

import json
import subprocess

import numpy as np
import pytest
from boards import CORES, Board
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from edgediag_export.c.host import HostBuild
from edgediag_export.datasets.noise import add_noise
from edgediag_export.onnx.loading import from_checkpoint
from edgediag_export.training.checkpoint import load_checkpoint
from support.c_models import SANITISED, STRICT, candidate_of, named, python_answers, write_unchecked
from support.commands import EDGEDIAG
from support.graphs import chain_graphs, inputs_for
from support.requirements import require_program


@pytest.fixture(autouse=True)
def programs():
    require_program("arm-none-eabi-gcc", "gcc-arm-none-eabi")
    require_program("qemu-system-arm", "qemu-system-arm")


def assert_same_bits(records, expected):
    assert records["answer"].tolist() == expected["answer"].tolist()
    # The host's driver runs the network even on spoiled samples.
    usable = records["fingerprint"] != 0
    assert usable.any()
    for field in ("fingerprint", "probabilities"):
        np.testing.assert_array_equal(records[field][usable], expected[field][usable])


@pytest.fixture(scope="module", params=["lmafcnn", "lims-mformer", "wdcnn"])
def trained(request, recordings, tmp_path_factory):
    """On CWRU: what `export` said, the candidate, some windows, and the host's records of them."""
    folder = tmp_path_factory.mktemp(request.param)
    train = ["train", recordings / "cwru/manifest.csv", "--arch", request.param, "--no-folds"]
    epochs = ["--epochs", "15" if request.param == "wdcnn" else "5"]
    subprocess.check_call([EDGEDIAG, *train, *epochs, "-o", "model.pt"], cwd=folder)
    export = [EDGEDIAG, "export", "model.pt", "--target", "c", "-o", folder / "c", "--json"]
    said = json.loads(subprocess.check_output(export, cwd=folder))
    candidate, rng = from_checkpoint(load_checkpoint(folder / "model.pt")), np.random.default_rng(0)
    clean = candidate.check_windows[::30]
    square = np.sign(np.sin(0.3 * np.arange(1024))) + 0.01 * clean[:1]
    windows = np.concatenate([clean, add_noise(clean, -8, rng), square, clean[:1].clip(0)]).astype(
        "f4"
    )
    host = HostBuild(folder / "c", folder / "host", len(candidate.card.labels), SANITISED)
    assert host.passes_self_test()
    return folder / "c", said, candidate, windows, host.records(windows)


def test_the_host_gives_pytorchs_classes_and_pythons_answers(trained):
    _, _, candidate, windows, records = trained
    agrees = records["probabilities"].argmax(1) == candidate.original(windows).argmax(1)
    assert agrees[:20].all()
    expected = python_answers(windows, records["probabilities"], candidate.card)
    assert np.not_equal(named(records["answer"], candidate.card)[:40], expected[:40]).sum() <= 1


@pytest.mark.parametrize("core", ["M4", "M55"])
def test_a_tuned_core_gives_the_hosts_bits_in_the_memory_that_was_printed(trained, core, tmp_path):
    folder, said, candidate, windows, expected = trained
    board = Board(folder, core, tmp_path)
    records = board.records(windows, len(candidate.card.labels))
    assert_same_bits(records, expected)
    flash_bytes, static_bytes = board.sizes()
    assert flash_bytes == pytest.approx(said["flash_bytes"], rel=0.025)
    assert (
        said["ram_bytes"] - 1000 < static_bytes + records["stack_bytes"].max() <= said["ram_bytes"]
    )


@pytest.mark.parametrize(
    ("core", "flags"),
    [("M7", ["-Ofast"]), ("M33", ["-Os", "-flto"]), ("M55", []), ("M0+", ["-Os"])],
    ids=lambda each: "".join(each),
)
def test_so_do_other_cores_with_other_flags(trained, core, flags, tmp_path):
    folder, _, candidate, windows, expected = trained
    records = Board(folder, core, tmp_path, flags).records(
        windows[::20], len(candidate.card.labels)
    )
    assert_same_bits(records, expected[::20])


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        ("arm-none-eabi-gcc", f"-mthumb {CORES['M0+'].flags}"),
        ("riscv64-unknown-elf-gcc", "-march=rv32imac -mabi=ilp32 -ffreestanding"),
    ],
)
def test_the_plain_path_compiles_without_a_warning(trained, compiler, flags, tmp_path):
    program = require_program(compiler, f"gcc-{compiler.removesuffix('-gcc')}")
    command = [program, *flags.split(), "-O2", *STRICT, "-c", *trained[0].glob("*.[cS]")]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


@settings(
    max_examples=25,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
@given(chain_graphs(), st.booleans(), st.booleans(), st.sampled_from([None, 0]))
def test_any_chain_of_blocks_gives_its_graphs_answer_on_every_path(
    tmp_path_factory, plain, is_large, fine_input, most_ram
):
    folder, windows = tmp_path_factory.mktemp("chain"), inputs_for(plain, 40)
    candidate = candidate_of(plain, windows, macs=is_large * 10**7)
    library, host = write_unchecked(
        candidate, folder / "c", fine_input=fine_input, most_ram=most_ram
    )
    windows = np.concatenate([windows[:5], 30 * windows[:1]])
    expected, wanted = host.records(windows), candidate.original(windows)
    error = np.abs(expected["probabilities"] - wanted)[:5].max()
    assert error < 0.04 * (1 + np.abs(wanted[:5]).max())
    for core in ("M4", "M55"):
        board = Board(folder / "c", core, folder / core)
        records = board.records(windows, 3)
        assert_same_bits(records, expected)
        flash_bytes, static_bytes = board.sizes()
        assert static_bytes + records["stack_bytes"].max() <= library.ram_bytes
        # The estimate errs high for a network that uses few of the kernels.
        assert -4000 < flash_bytes - library.flash_bytes < 2500
