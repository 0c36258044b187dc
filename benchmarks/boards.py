"""An exported C library on an emulated Cortex-M. Instructions are counted in qemu, not timed."""

import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edgediag_export.c.host import record_type

_HERE = Path(__file__).parent


@dataclass(frozen=True)
class Core:
    flags: str
    board: str


CORES = {
    "M4": Core("-mcpu=cortex-m4 -mfpu=fpv4-sp-d16 -mfloat-abi=hard", "mps2-an386"),
    "M7": Core("-mcpu=cortex-m7 -mfloat-abi=hard", "mps2-an500"),
    "M33": Core("-mcpu=cortex-m33 -mfloat-abi=hard", "mps3-an547"),
    "M55": Core("-mcpu=cortex-m55 -mfloat-abi=hard", "mps3-an547"),
    # qemu has no board with this core and enough memory. An M3 runs all its instructions.
    "M0+": Core("-mcpu=cortex-m0plus", "mps2-an385"),
}


def _output(*command, **options) -> str:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    if done.returncode:
        raise RuntimeError(
            f"{command[0]} ended with {done.returncode}:\n{done.stdout}{done.stderr}"
        )
    return done.stdout


class Board:
    """The library in `folder`, built into `work` with board.c."""

    def __init__(
        self, folder: Path, core: str, work: Path, flags: Sequence[str] = ("-O2",)
    ) -> None:
        self._folder, self._core, self._work, self._flags = folder, CORES[core], work, flags
        work.mkdir(parents=True, exist_ok=True)
        self.program = self._built("model.elf", *sorted(folder.glob("*.[cS]")))

    def _built(self, name: str, *sources: Path | str) -> Path:
        _output(
            *("arm-none-eabi-gcc", "-mthumb", *self._core.flags.split(), *self._flags),
            *(f"-I{self._folder}", "-nostartfiles", "-T", _HERE / "board.ld", _HERE / "board.c"),
            *(*sources, "-o", self._work / name),
        )
        return self._work / name

    def sizes(self) -> tuple[int, int]:
        """The bytes of flash and of static RAM that the library adds to a program."""
        programs = self.program, self._built("empty.elf", "-DWITHOUT_MODEL")
        rows = _output("arm-none-eabi-size", *programs).splitlines()[1:]
        text, data, zeroed = np.subtract(*([int(n) for n in row.split()[:3]] for row in rows))
        return int(text + data), int(data + zeroed)

    def records(self, windows: np.ndarray, classes: int, *options: str) -> np.ndarray:
        """Raises if the board faults, or fails the self-test."""
        windows.astype("<f4").tofile(self._work / "windows")
        _output(
            *("qemu-system-arm", "-M", self._core.board, "-kernel", self.program.resolve()),
            *("-display", "none", "-monitor", "none", "-serial", "none", "-nic", "none"),
            *("-semihosting", "-icount", "shift=0,sleep=off", *options),
            cwd=self._work,
            timeout=600,
        )
        fields = [*record_type(classes).descr, ("instructions", "u4"), ("stack_bytes", "u4")]
        return np.fromfile(self._work / "records", fields)
