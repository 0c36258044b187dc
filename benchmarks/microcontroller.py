"""Instructions, RAM and flash of exported C on a Cortex-M4 and M55: counted in qemu, not timed.

apt install gcc-arm-none-eabi libnewlib-arm-none-eabi qemu-system-arm
python benchmarks/microcontroller.py lmafcnn.pt lims-mformer.pt wdcnn.pt [--docs]
"""

import argparse
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from boards import Board
from latency_report import markdown, replace_section

from edgediag_export.c.exporter import export_c
from edgediag_export.onnx.loading import from_checkpoint
from edgediag_export.training.checkpoint import load_checkpoint

_CORES = ("M4", "M55")
_WINDOWS = 20


@dataclass(frozen=True)
class Counted:
    """A figure for each core, or none where there is no such figure."""

    name: str
    instructions: tuple[float, ...]
    ram_bytes: int | None = None
    flash_bytes: int | None = None


_STATED_FOR_PEERS = {
    ("lmafcnn", 1024): [
        Counted("TFLite Micro with CMSIS-NN", (160.0e6, 103.7e6), 129_000, 194_000),
        Counted("CMSIS-NN's convolutions alone, at best", (25.9e6, 5.05e6)),
    ],
    ("lims-mformer", 1024): [
        Counted("TFLite Micro, the convolutions alone", (49.8e6, 12.6e6), 165_000),
    ],
}
"""Not run here, since no package holds CMSIS-NN's source. docs/figures.md has their method."""


def count(path: Path, work: Path) -> list[list[str]]:
    """The table's rows for one checkpoint."""
    checkpoint = load_checkpoint(path)
    candidate = from_checkpoint(checkpoint)
    export_c(candidate, work / "c")
    windows = candidate.check_windows[:: max(1, len(candidate.check_windows) // _WINDOWS)]
    # A window that is like none of the stored ones is held against them all, and costs most.
    strange = np.random.default_rng(0).normal(size=windows[:2].shape).cumsum(-1)
    instructions, ram_bytes, flash_bytes = [], 0, 0
    for core in _CORES:
        board = Board(work / "c", core, work / core)
        records = board.records(np.concatenate([windows, strange]), len(candidate.card.labels))
        flash, static = board.sizes()
        instructions.append(float(records["instructions"].max()))
        ram_bytes = max(ram_bytes, static + int(records["stack_bytes"].max()))
        flash_bytes = max(flash_bytes, flash)
    ours = Counted(f"**`{checkpoint.arch}`**", tuple(instructions), ram_bytes, flash_bytes)
    peers = _STATED_FOR_PEERS.get((checkpoint.arch, checkpoint.window), [])
    return [_row(each, candidate.card.macs / 1e6) for each in (ours, *peers)]


def _row(counted: Counted, mflops: float) -> list[str]:
    sizes = counted.ram_bytes, counted.flash_bytes
    return [
        counted.name,
        *(f"{each / 1e6:.2f}" for each in counted.instructions),
        *(f"{each / 1e6 / mflops:.2f}" for each in counted.instructions),
        *("" if each is None else f"{each / 1e3:.1f}" for each in sizes),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoints", nargs="+", type=Path)
    parser.add_argument("--docs", action="store_true", help="rewrite the table in docs/figures.md")
    arguments = parser.parse_args()
    rows = [
        [
            "Million instructions, counted in an emulator",
            *(f"{core}, {each}" for each in ("a window", "an MFLOP") for core in _CORES),
            "RAM with stack, kB",
            "Flash, kB",
        ]
    ]
    for path in arguments.checkpoints:
        with TemporaryDirectory() as work:
            rows += count(path, Path(work))
    print(markdown(rows))
    if arguments.docs:
        page = Path(__file__).parents[1] / "docs/figures.md"
        replace_section(page, "microcontrollers", markdown(rows))


if __name__ == "__main__":
    main()
