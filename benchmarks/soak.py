"""Three channels at 64 kHz in the binary protocol, through a pseudo-terminal into `stream`.

    python benchmarks/soak.py [--seconds 600]

The board keeps real time and, like a real one, has only a small buffer: what the port does not
take in time is lost, and shows in the stream's summary.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import tty
from contextlib import suppress
from pathlib import Path

import numpy as np

from edgediag.sources.binary.encoder import BinaryEncoder
from edgediag.sources.binary.packet import SampleFormat

RATE_HZ = 64000
STEP_SAMPLES = 640
BOARD_BUFFER_BYTES = 1 << 16


def resident_mb(pid: int) -> float:
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def send(board: int, pid: int, seconds: int) -> list[float]:
    """Play the board. Returns the stream's memory at the end of each tenth of the time."""
    encoder = BinaryEncoder(SampleFormat(RATE_HZ, ("x", "y", "z"), scale=1e-3, unit="g"))
    noise = np.random.default_rng(0).normal(0, 1, (100, STEP_SAMPLES, 3))
    steps = seconds * RATE_HZ // STEP_SAMPLES
    unsent, memory, start = b"", [], time.monotonic()
    for step in range(steps):
        early_s = start + step * STEP_SAMPLES / RATE_HZ - time.monotonic()
        # When this process is late itself, it catches up at no more than four times the pace.
        time.sleep(max(early_s, STEP_SAMPLES / RATE_HZ / 4))
        if len(unsent) < BOARD_BUFFER_BYTES:
            unsent += encoder.encode(noise[step % len(noise)])
        else:
            encoder.skip(STEP_SAMPLES)
        with suppress(BlockingIOError):
            unsent = unsent[os.write(board, unsent) :]
        if (step + 1) % (steps // 10) == 0:
            memory.append(resident_mb(pid))
    os.set_blocking(board, True)
    os.write(board, unsent)
    return memory


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=600)
    seconds = parser.parse_args().seconds
    board, port = os.openpty()
    tty.setraw(port)
    os.set_blocking(board, False)
    command = [sys.executable, "-m", "edgediag", "stream", "--json", "--port", os.ttyname(port)]
    with tempfile.TemporaryFile("w+") as output:
        with subprocess.Popen(command, stdout=output, stderr=subprocess.PIPE, text=True) as stream:
            stream.stderr.readline()  # It says when the port is open.
            memory = send(board, stream.pid, seconds)
            time.sleep(1)
            stream.terminate()
            print(stream.stderr.read(), end="")
        output.seek(0)
        summary = json.loads(output.readlines()[-1])
    received = round(summary["seconds"] * RATE_HZ) - summary["lost_samples"]
    print(f"Sent {seconds * RATE_HZ:,} samples of 3 channels, received {received:,}.")
    print(f"{summary['windows']:,} windows, {summary['gaps']} gaps.")
    print("Resident MB after each tenth:", *(f"{each:.1f}" for each in memory))
    sys.exit(received != seconds * RATE_HZ or summary["gaps"] > 0)


if __name__ == "__main__":
    main()
