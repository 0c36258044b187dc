"""The memory that one model takes.

Each model is measured in a new process. In a shared one, the first would be charged for starting
onnxruntime, and the later ones would reuse memory that the earlier ones had freed.
"""

import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
from onnxruntime.datasets import get_example

from edgediag.errors import ModelError
from edgediag.inference.classifier import Classifier
from edgediag.inference.session import open_session

_MEMORY_STATUS = Path("/proc/self/status")
_SETTLING_RUNS = 5


@dataclass(frozen=True)
class Footprint:
    """Resident memory in millions of bytes."""

    model_mb: float
    """What loading and running the model adds to a process that has started onnxruntime."""
    process_mb: float


def measure_footprint(model: Path, threads: int) -> Footprint | None:
    """The model's footprint, or None on a system that is not Linux."""
    if not _MEMORY_STATUS.exists():
        return None
    # -P keeps a stray numpy.py or edgediag/ in the user's folder from being imported.
    command = [sys.executable, "-P", "-m", __name__, str(model), str(threads)]
    child = subprocess.run(command, capture_output=True, check=False)
    if child.returncode:
        raise ModelError(
            f"The process that measures the memory of {model} ended with status "
            f"{child.returncode}. Check that the machine has memory to spare."
        )
    return msgspec.json.decode(child.stdout, type=Footprint)


def _resident_mb() -> float:
    kibibytes = _MEMORY_STATUS.read_bytes().partition(b"VmRSS:")[2].split()[0]
    return int(kibibytes) * 1024 / 1e6


def _measure_here(model: str, threads: int) -> Footprint:
    # The first session builds onnxruntime's operator tables, whatever its model.
    open_session(Path(get_example("sigmoid.onnx")).read_bytes())
    before_mb = _resident_mb()
    classifier = Classifier(model, threads=threads)
    window = np.ones((classifier.card.channels, classifier.card.window), np.float32)
    for _ in range(_SETTLING_RUNS):
        classifier.predict(window)
    after_mb = _resident_mb()
    return Footprint(after_mb - before_mb, after_mb)


if __name__ == "__main__":
    sys.stdout.buffer.write(msgspec.json.encode(_measure_here(sys.argv[1], int(sys.argv[2]))))
