"""Compiling the SPI reader. The package's build runs this before anything is installed."""

import os
import shlex
import subprocess
from pathlib import Path

FOLDER = Path(__file__).parent
PROGRAM_NAME = "edgediag-spi"


def build_program(output: Path) -> None:
    """Link it with the boards' own drivers and encoder, so that each chip is written once."""
    firmware = FOLDER.parents[2] / "firmware_bridge/src"
    sources = [FOLDER / "reader.c", *sorted(firmware.glob("*.c"))]
    compiler = shlex.split(os.environ.get("CC") or "cc")
    subprocess.check_call([*compiler, "-std=gnu11", "-O2", f"-I{firmware}", *sources, "-o", output])


if __name__ == "__main__":
    build_program(FOLDER / PROGRAM_NAME)
