"""Building a library's C on this machine, and running windows through it."""

import os
import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edgediag.arrays import Float32Array
from edgediag.errors import EdgediagError
from edgediag.spreading.threads import in_shares

_DRIVER = Path(__file__).with_name("driver.c")
Records = NDArray[np.void]


def record_type(classes: int) -> np.dtype[np.void]:
    """What driver.c writes of each window."""
    return np.dtype([("answer", "i4"), ("fingerprint", "u4"), ("probabilities", "f4", classes)])


def compiler() -> list[str]:
    """The command of this machine's."""
    return shlex.split(os.environ.get("CC") or "cc")


class HostBuild:
    """The C files of `folder`, as the program `path`."""

    def __init__(
        self, folder: Path, path: Path, classes: int, flags: Sequence[str] = ("-O3",)
    ) -> None:
        self._path, self._classes = path, classes
        sources = [*sorted(folder.glob("*.c")), _DRIVER]
        _run([*compiler(), "-std=c99", *flags, f"-I{folder}", *sources, "-o", path])

    def records(self, windows: Float32Array, *arguments: str) -> Records:
        def run(some: Float32Array) -> bytes:
            return _run([self._path, *arguments], some.astype(np.float32).tobytes())

        return np.frombuffer(b"".join(in_shares(run, windows)), record_type(self._classes))

    def probabilities(self, windows: Float32Array) -> Float32Array:
        """The network's, with no check on the windows."""
        return np.array(self.records(windows, "network")["probabilities"], np.float32)

    def passes_self_test(self) -> bool:
        return not subprocess.run([self._path, "self-test"], check=False).returncode


def _run(command: Sequence[str | Path], given: bytes = b"") -> bytes:
    done = subprocess.run(command, input=given, capture_output=True, check=False)
    if done.returncode:
        raise EdgediagError(
            f"{Path(command[0]).name} failed on the C, so nothing was written: "
            f"{done.stderr.decode(errors='replace')[-600:]}"
        )
    return done.stdout
