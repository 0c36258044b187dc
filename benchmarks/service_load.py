"""Can one core serve many points? Boards on pseudo-terminals feed `edgediag run` in real time.

The service is pinned to one core and the boards to another. Like real ones, the boards do not
wait: what the service leaves unread for a second is lost. Linux only.
"""

import argparse
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
import tty
import urllib.request
from contextlib import suppress
from pathlib import Path

from processes import cpu_seconds

from edgediag.signal.simulator import Condition, Simulation
from edgediag.sources.binary.encoder import BinaryEncoder
from edgediag.sources.binary.packet import SampleFormat

TICK_S = 0.02
LOOP_S = 10
MAX_MEGABYTES = 250


class Board:
    def __init__(self, rate_hz, faulty, seed):
        condition = Condition(1800, "outer_race" if faulty else "healthy")
        self._signal = Simulation(condition, rate_hz=rate_hz, seed=seed).read(LOOP_S * rate_hz)
        self._encoder = BinaryEncoder(
            SampleFormat(rate_hz, ("x",), unit="g", encoding="<i2", scale=1 / 4096)
        )
        self._master, self._port = os.openpty()
        tty.setraw(self._port)
        os.set_blocking(self._master, False)
        self.device, self._rate_hz = os.ttyname(self._port), rate_hz
        self._outbox = bytearray()
        self.taken = 0

    def tick(self, count):
        start = self.taken % len(self._signal)
        samples = self._signal[start : start + count]
        self.taken += len(samples)
        if len(self._outbox) > 2 * self._rate_hz:
            self._encoder.skip(len(samples))
        else:
            self._outbox += self._encoder.encode(samples)
        with suppress(BlockingIOError):
            del self._outbox[: os.write(self._master, self._outbox)]


def total(metrics, name):
    return sum(map(float, re.findall(rf"^edgediag_{name}{{.*}} (\S+)$", metrics, re.M)))


def play(boards, seconds, count):
    start = time.monotonic()
    for tick in range(round(seconds / TICK_S)):
        time.sleep(max(start + tick * TICK_S - time.monotonic(), 0))
        for board in boards:
            board.tick(count)
    return time.monotonic() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=32)
    parser.add_argument("--rate", type=int, default=25_600)
    parser.add_argument("--seconds", type=float, default=60)
    arguments = parser.parse_args()
    *_, boards_core, service_core = sorted(os.sched_getaffinity(0))
    boards = [Board(arguments.rate, seed % 8 == 0, seed) for seed in range(arguments.points)]
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "load.toml")
        points = "".join(
            f'[[point]]\nname = "p{n}"\nport = "{board.device}"\nrpm = 1800\nbearing = 6205\n'
            for n, board in enumerate(boards)
        )
        config.write_text(f'state_dir = "state"\n{points}[prometheus]\nport = {port}\n')
        os.sched_setaffinity(0, {service_core})
        command = [sys.executable, "-m", "edgediag", "run", config, "--json"]
        service = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        try:
            os.sched_setaffinity(0, {boards_core})
            if not service.stdout.readline():
                sys.exit("The service did not start.")
            time.sleep(1)
            before_s = cpu_seconds(service.pid)
            took_s = play(boards, arguments.seconds, round(TICK_S * arguments.rate))
            share = (cpu_seconds(service.pid) - before_s) / took_s
            # A service that is more than this behind has not kept up.
            play(boards, 1.5, 0)
            with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics") as reply:
                metrics = reply.read().decode()
            status = Path(f"/proc/{service.pid}/status").read_text()
        finally:
            service.terminate()
            events = [json.loads(line) for line in service.communicate()[0].splitlines()]
    megabytes = int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 / 1e6
    sent = sum(board.taken for board in boards)
    missing = sent - round(total(metrics, "samples_total"))
    warned = {event["point"] for event in events if event["standing"]}
    print(f"{arguments.points} points at {arguments.rate} Hz for {took_s:.1f} s")
    lost = round(total(metrics, "lost_samples_total"))
    print(f"samples sent {sent:,}, lost {lost:,}, still waiting {missing - lost:,}")
    print(f"share of one core {share:.0%}, peak memory {megabytes:.0f} MB")
    print(f"points under warning {len(warned)}, simulated faults {len(boards[::8])}")
    if took_s > 1.02 * arguments.seconds:
        sys.exit("The boards fell behind, so this was not real time. Use a quieter machine.")
    sys.exit(bool(missing) or megabytes > MAX_MEGABYTES)


if __name__ == "__main__":
    main()
