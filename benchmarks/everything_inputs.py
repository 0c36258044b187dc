"""The inputs of everything.py, all simulated. Each maker takes the path to write, then its sizes.

python benchmarks/everything_inputs.py MAKER PATH [SIZE ...]
"""

import csv
import sys
import time
from itertools import product
from pathlib import Path

import numpy as np
import soundfile

from edgediag.signal.simulator import Condition, simulate
from edgediag.sources.binary.encoder import BinaryEncoder
from edgediag.sources.binary.packet import SampleFormat

RATE_HZ, SLOW_RATE_HZ, RPM = 25_600, 12_000, 1770
LABELS = ("healthy", "inner_race", "outer_race")
SPECIMENS = 3
FIRST_SEED, FIRST_TIME_S, DAY_S = 7000, 1_700_000_000, 86_400
DIALECTS = {
    "column": "{0:.0f}\n",
    "commas": "{0:.2f},{1:.2f},{2:.2f}\r\n",
    "labelled": "x:{0:.2f},y:{1:.2f},z:{2:.2f}\r\n",
}


def _write(path: Path, condition: Condition, seconds: float, rate_hz: int, axes: int, seed: int):
    samples = simulate(
        condition, seconds=seconds, rate_hz=rate_hz, seed=FIRST_SEED + seed, axes=axes
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, rate_hz, "FLOAT", format="WAV")


def recording(path: Path, seconds: int) -> None:
    """Three axes of a motor with a damaged outer race."""
    _write(path, Condition(RPM, "outer_race", 0.5), seconds, RATE_HZ, 3, seed=0)


def recordings(folder: Path, count: int, seconds: int, axes: int) -> None:
    """Of each class in turn. One axis is at the model's rate, and three must be resampled."""
    rate_hz = SLOW_RATE_HZ if axes == 1 else RATE_HZ
    for number in range(count):
        condition = Condition(RPM, LABELS[number % len(LABELS)], 0.5)
        _write(folder / f"{number:03}.wav", condition, seconds, rate_hz, axes, 100 + number)


def snapshots(folder: Path, count: int, point: int = 0) -> None:
    """Two seconds a day of three axes, with a fault that grows through the second half."""
    for day in range(count):
        severity = 2 * day / count - 1
        condition = Condition(RPM, "outer_race", severity) if severity > 0 else Condition(RPM)
        path = folder / f"{FIRST_TIME_S + day * DAY_S}.wav"
        _write(path, condition, 2, RATE_HZ, 3, 1000 * (point + 1) + day)


def route(folder: Path, points: int, count: int) -> None:
    """Snapshots in a folder for each point."""
    for point in range(points):
        snapshots(folder / f"pump-{point}", count, point)


def dataset(folder: Path, seconds: int) -> None:
    """A manifest with specimens enough for folds, and a recording of each axis of each."""
    rows = [("path", "label", "specimen", "channel")]
    for seed, (label, specimen) in enumerate(product(LABELS, range(SPECIMENS)), 500):
        name, condition = f"{label}-{specimen}", Condition(RPM, label, 0.4 + 0.2 * specimen)
        _write(folder / f"{name}.wav", condition, seconds, SLOW_RATE_HZ, 3, seed)
        rows += [(f"{name}.wav", label, name, axis) for axis in range(3)]
    with (folder / "manifest.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)


def table(path: Path, megabytes: int, style: str) -> None:
    """A time and three channels of noise. Each second repeats the first, for speed."""
    noise = np.random.default_rng(FIRST_SEED).normal(0, 0.3, (RATE_HZ, 3))
    one_second = "".join(
        f"@.{row * 10**6 // RATE_HZ:06},{x:.5f},{y:.5f},{z:.5f}\n"
        for row, (x, y, z) in enumerate(noise)
    )
    marks = str.maketrans(",.", ";,") if style == "german" else {}
    with path.open("w") as file:
        file.write("time [s],ax [g],ay [g],az [g]\n".translate(marks))
        second = 0
        while file.tell() < megabytes * 1e6:
            stamp = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(FIRST_TIME_S + second))
            whole = stamp if style == "stamps" else str(second)
            file.write(one_second.replace("@", whole).translate(marks))
            second += 1


def packets(path: Path, thousands: int, channels: int, packet_samples: int) -> None:
    """What a board sends in the binary protocol."""
    encoder = BinaryEncoder(
        SampleFormat(RATE_HZ, tuple("xyz"[:channels])), packet_samples=packet_samples
    )
    counts = np.random.default_rng(FIRST_SEED).normal(0, 300, (1000 * thousands, channels))
    path.write_bytes(encoder.encode(counts))


def lines(path: Path, thousands: int, dialect: str) -> None:
    """What a board sends as text."""
    values = np.random.default_rng(FIRST_SEED).normal(0, 300, (1000, 3)).tolist()
    path.write_bytes("".join(DIALECTS[dialect].format(*row) for row in values).encode() * thousands)


if __name__ == "__main__":
    maker, path, *sizes = sys.argv[1:]
    globals()[maker](Path(path), *(int(each) if each.isdecimal() else each for each in sizes))
