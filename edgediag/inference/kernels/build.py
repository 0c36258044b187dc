"""Compiling the kernels. The package's build runs this before anything is installed."""

import os
import shlex
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

FOLDER = Path(__file__).parent
LIBRARY_NAME = "libedgediag_kernels.so"

_CORE = ("validate.c", "pack.c", "head.c", "paths.c", "path_reference.c")
_OPERATOR = ("library.c", "ort_tensor.c", "block_node.c", "head_node.c", "scratch.c")
# The NEON sources give their instructions in a good order. If GCC changes it before it has
# allocated registers, it spills sums in the inner loops.
_KEEP_ORDER = ["-fno-schedule-insns", "-fno-schedule-insns2", "-fno-tree-ter", "-mtune=cortex-a57"]
# Only a path's own file gets its instructions, so the library loads on any processor of its family.
VECTOR_PATHS = {
    "x86_64": {
        "path_avx2.c": ["-mavx2", "-mfma"],
        "path_avx512.c": ["-mavx512bw", "-mavx512vl", "-mavx512vnni"],
    },
    "aarch64": {
        "path_neon.c": _KEEP_ORDER,
        "path_neon_dot.c": [*_KEEP_ORDER, "-frename-registers", "-march=armv8.2-a+dotprod"],
    },
}
# Products are fused only where the source says so, which makes every path round alike.
_FLAGS = ("-std=gnu11", "-O2", "-ffp-contract=off", "-fPIC", "-fvisibility=hidden", "-pthread")


def _command(compiler: str | None) -> list[str]:
    return shlex.split(compiler or os.environ.get("CC") or "cc")


def target_machine(compiler: str | None = None) -> str:
    """The processor family that a compiler builds for, by Linux's name for it."""
    triple = subprocess.check_output([*_command(compiler), "-dumpmachine"], text=True)
    return triple.split("-")[0].replace("arm64", "aarch64")


def compile_with_kernels(
    sources: Sequence[Path], output: Path, *, compiler: str | None = None, flags: Sequence[str] = ()
) -> None:
    """Link `sources` with the block and every path for the compiler's target."""
    command = [*_command(compiler), *_FLAGS, *flags, f"-I{FOLDER}"]
    with tempfile.TemporaryDirectory() as scratch:
        inputs = [*sources, *(FOLDER / name for name in _CORE)]
        for name, instructions in VECTOR_PATHS.get(target_machine(compiler), {}).items():
            inputs.append(Path(scratch, name).with_suffix(".o"))
            subprocess.check_call([*command, *instructions, "-c", FOLDER / name, "-o", inputs[-1]])
        subprocess.check_call([*command, *inputs, "-lm", "-o", output])


def build_library(output: Path, *, compiler: str | None = None, flags: Sequence[str] = ()) -> None:
    """Build the onnxruntime operator library. It links to neither onnxruntime nor Python."""
    sources = [FOLDER / name for name in _OPERATOR]
    compile_with_kernels(sources, output, compiler=compiler, flags=["-shared", *flags])


if __name__ == "__main__":
    build_library(FOLDER / LIBRARY_NAME)
