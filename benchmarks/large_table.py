"""Time and peak memory of `edgediag classify` on a large CSV, and the time of reading alone.

Usage: python benchmarks/large_table.py [--megabytes 100 1000] [--style seconds|german|stamps]
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from edgediag.sources.files import open_recording

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.memory import peak_megabytes

RATE_HZ = 25600


def write_table(path: Path, megabytes: int, style: str) -> None:
    """A time and three channels of noise. Each second repeats the first, for speed."""
    noise = np.random.default_rng(0).normal(0, 0.3, (RATE_HZ, 3))
    one_second = "".join(
        f"@.{row * 10**6 // RATE_HZ:06},{x:.5f},{y:.5f},{z:.5f}\n"
        for row, (x, y, z) in enumerate(noise)
    )
    marks = str.maketrans(",.", ";,") if style == "german" else {}
    with path.open("w") as file:
        file.write("time [s],ax [g],ay [g],az [g]\n".translate(marks))
        second = 0
        while file.tell() < megabytes * 1e6:
            stamp = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(1.7e9 + second))
            whole = stamp if style == "stamps" else str(second)
            file.write(one_second.replace("@", whole).translate(marks))
            second += 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, nargs="+", default=[100, 1000])
    parser.add_argument("--style", choices=["seconds", "german", "stamps"], default="seconds")
    options = parser.parse_args()

    print("file_MB  reading_s  classify_s  peak_MB")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "noise.csv"
        for megabytes in options.megabytes:
            write_table(path, megabytes, options.style)
            start = time.perf_counter()
            with open_recording(path) as reader:
                for _ in reader.blocks:
                    pass
            read = time.perf_counter()
            peak = peak_megabytes("classify", path, "--json")
            classify_s = time.perf_counter() - read
            print(f"{megabytes:7}  {read - start:9.1f}  {classify_s:10.1f}  {peak:7.1f}")


if __name__ == "__main__":
    main()
