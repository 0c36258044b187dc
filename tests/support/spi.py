"""Models of accelerometers behind spidev, which the real reader meets in real time.

Take the fixture `spi_bus`, `wire` a chip, and give its name to `--spi`.
"""

import subprocess
from pathlib import Path

import numpy as np
import pytest

from edgediag.sources.device import ROOT_VARIABLE
from edgediag.sources.spi.device import PROGRAM
from support.requirements import require, require_program

COUNTER = np.arange(30_000)
_HARNESS = Path(__file__).parents[1] / "firmware/harness"


def build_shim(folder):
    sources = [Path(__file__).with_name("spidev.c"), _HARNESS / "chips.c"]
    build = [require_program("cc", "gcc"), "-O2", "-shared", "-fPIC", f"-I{_HARNESS}", *sources]
    subprocess.run([*build, "-ldl", "-o", folder / "spidev.so"], check=True)
    return folder / "spidev.so"


class SpiBus:
    def __init__(self, root):
        self.root = root

    def wire(self, chip, counts=COUNTER, place="0.0"):
        """Its axes measure `counts`, their negative and their half, in a loop. None unplugs it."""
        node = self.root / f"dev/spidev{place}"
        node.parent.mkdir(exist_ok=True)
        values = np.asarray(counts, "<i2").tobytes()
        node.write_bytes(chip.encode().ljust(16, b"\0") + values if chip else b"")
        return node


@pytest.fixture(scope="session")
def spi_shim(tmp_path_factory):
    require(PROGRAM.exists(), "the SPI reader: run `make kernels`")
    return build_shim(tmp_path_factory.mktemp("spi"))


@pytest.fixture
def spi_bus(spi_shim, iio_tree, monkeypatch):
    monkeypatch.setenv("LD_PRELOAD", str(spi_shim))
    monkeypatch.setenv(ROOT_VARIABLE, str(iio_tree.root))
    return SpiBus(iio_tree.root)
