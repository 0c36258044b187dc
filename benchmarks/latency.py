"""Latency of one window on one thread: edgediag beside its peers, interleaved in one process.

python benchmarks/latency.py lmafcnn.pt lims-mformer.pt
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from contenders import PLAIN, Run, ours, peers

from edgediag.arrays import Float32Array
from edgediag_export.training.checkpoint import load_checkpoint

_TURN = 12
_WARM_UP = 2


def median_ms(runs: dict[str, Run], windows: Float32Array, rounds: int) -> dict[str, float]:
    """Contenders take short turns, so that a slow moment of the machine falls on all alike."""
    times_s: dict[str, list[float]] = {name: [] for name in runs}
    for start in range(0, rounds * _TURN, _TURN):
        turn = [windows[(start + index) % len(windows)][None] for index in range(_TURN)]
        for name, run in runs.items():
            for index, window in enumerate(turn):
                before = time.perf_counter()
                run(window)
                if index >= _WARM_UP:
                    times_s[name].append(time.perf_counter() - before)
    return {name: float(np.median(each)) * 1e3 for name, each in times_s.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoints", nargs="+", type=Path)
    parser.add_argument("--rounds", type=int, default=40)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    for path in arguments.checkpoints:
        checkpoint = load_checkpoint(path)
        with tempfile.TemporaryDirectory() as folder:
            runs = peers(checkpoint, Path(folder)) | ours(checkpoint, Path(folder))
        latencies = median_ms(runs, checkpoint.check_windows, arguments.rounds)
        print(f"{checkpoint.arch}, {checkpoint.window} samples")
        for name, ms in latencies.items():
            print(f"  {name:<34}{ms:8.3f} ms {latencies[PLAIN] / ms:6.1f} x the plain export")


if __name__ == "__main__":
    main()
