"""A model of the IIS3DWB in real time, through `edgediag record`, beside a busy core.

    python benchmarks/spi_soak.py [--seconds 600]

The model counts its samples, so every loss shows in the files. This fails on one that was not
reported. Real-time priority needs root, as the service's unit grants it.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from itertools import pairwise
from pathlib import Path

import numpy as np

from edgediag import read
from edgediag.sources.device import ROOT_VARIABLE

G_PER_COUNT = 0.488e-3


def record(folder: Path, seconds: int) -> tuple[list[dict], int]:
    """The command's objects, and the count at which the model starts again."""
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    from support.spi import COUNTER, SpiBus, build_shim

    SpiBus(folder).wire("iis3dwb")
    environment = {**os.environ, ROOT_VARIABLE: str(folder), "LD_PRELOAD": str(build_shim(folder))}
    command = f"-m edgediag record --spi iis3dwb -o soak.wav --json --seconds {seconds}".split()
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
        try:
            words = [sys.executable, *command]
            output = subprocess.check_output(words, cwd=folder, env=environment)
        finally:
            busy.kill()
    return list(map(json.loads, output.splitlines())), len(COUNTER)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=int, default=600)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        (*files, summary), period = record(Path(folder), options.seconds)
        runs = [read(Path(folder, each["path"])).samples[:, 0] for each in files if "path" in each]
    counts = [np.round(each / G_PER_COUNT).astype(np.int32) for each in runs]
    unreported = sum(int(np.count_nonzero(np.diff(each) % period != 1)) for each in counts)
    lost = sum(int(after[0] - before[-1] - 1) % period for before, after in pairwise(counts))
    print(f"{sum(map(len, counts)):,} samples of three axes, with {unreported} unreported breaks.")
    print(f"{summary['gaps']} gaps lost {lost:,}, and {summary['lost_samples']:,} were reported.")
    sys.exit(unreported > 0)


if __name__ == "__main__":
    main()
