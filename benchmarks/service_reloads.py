"""Reloads a running service many times, and fails if its memory grows. Linux only.

Each case says what the service has, and what is changed before every reload.
"""

import argparse
import json
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import soundfile

from edgediag.signal.simulator import Condition, simulate

MODELS = [
    Path(__file__).parents[1] / "tests/released/fixtures" / name
    for name in ("lmafcnn.onnx", "lims-mformer.onnx")
]
CASES = ("unchanged", "limits", "model", "outputs", "source", "points", "refused", "bad-model")
SETTLING_RELOADS = 10
MAX_GROWTH_MEGABYTES = 15


def free_ports(count):
    probes = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [probe.getsockname()[1] for probe in probes]
    for probe in probes:
        probe.close()
    return ports


def configure(folder, case, number, ports):
    turn = number % 2
    point = {"name": "pump", "file": "0.wav", "rpm": 1800, "bearing": 6205}
    if case != "unchanged":
        point["rise_limits"] = [8 + turn, 16]
    if case == "source":
        point["file"] = f"{turn}.wav"
    if case == "points":
        point["name"] = f"pump-{turn}"
    if case == "refused" and number:
        point["rmp"] = 1
    if case in ("unchanged", "model", "bad-model"):
        model = MODELS[turn * (case == "model")].read_bytes()
        (folder / "pump.onnx").write_bytes(model[: -100 if case == "bad-model" else None])
        point["model"] = "pump.onnx"
    lines = ['state_dir = "state"', "[[point]]"]
    lines += [f"{key} = {json.dumps(value)}" for key, value in point.items()]
    if case in ("unchanged", "outputs"):
        own = ports[3 * turn * (case == "outputs") :]
        tables = zip(("web", "prometheus", "modbus"), own, strict=False)
        lines += [f"[{table}]\nport = {port}" for table, port in tables]
    (folder / "plant.toml").write_text("\n".join(lines))


def measure(folder, case, reloads, tiny):
    """The megabytes in use after the first few reloads, and after the rest."""

    def wait_for(kind):
        next(line for line in service.stdout if json.loads(line)["type"] == kind)

    ports, memory, settling = free_ports(6), [], 1 if tiny else SETTLING_RELOADS
    for name in ("0.wav", "1.wav"):
        samples = simulate(Condition(1800), rate_hz=12_000, seconds=20).tolist() * 10
        soundfile.write(folder / name, samples, 12_000, "FLOAT")
    configure(folder, case, 0, ports)
    words = [sys.executable, "-m", "edgediag", "run", folder / "plant.toml", "--json"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as service:
        try:
            wait_for("state")
            time.sleep(0 if tiny else 10)  # The longest spectra need several seconds of signal.
            for number in range(1, settling + reloads + 1):
                configure(folder, case, number, ports)
                service.send_signal(signal.SIGHUP)
                wait_for("reload")
                if number in (settling, settling + reloads):
                    status = Path(f"/proc/{service.pid}/status").read_text()
                    memory.append(int(re.search(r"VmRSS:\s*(\d+)", status)[1]) * 1024 / 1e6)
        finally:
            service.terminate()
            service.stdout.read()
    return memory


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--case", action="append", choices=CASES, help="default: all")
    parser.add_argument("--reloads", type=int, default=300)
    parser.add_argument("--tiny", action="store_true", help="just enough to show that it runs")
    arguments, growths = parser.parse_args(), []
    reloads = 1 if arguments.tiny else arguments.reloads
    for case in arguments.case or CASES:
        with tempfile.TemporaryDirectory() as scratch:
            before, after = measure(Path(scratch), case, reloads, arguments.tiny)
        print(f"{case}: {before:.1f} MB, then {after:.1f} MB", flush=True)
        growths.append(after - before)
    sys.exit(max(growths) > MAX_GROWTH_MEGABYTES and not arguments.tiny)


if __name__ == "__main__":
    main()
