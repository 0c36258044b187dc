"""Accuracy on a load that training never saw, and what INT8 costs, through the installed command.

    python benchmarks/accuracy.py RECORDINGS [--work FOLDER]

RECORDINGS holds cwru/manifest.csv, with a column load_hp. Each network is trained on loads 0 to 2
and the start of the one healthy record, then scored on load 3 and that record's end. Checkpoints
already in the work folder are reused. The exit status is 1 if a target is missed.
"""

import argparse
import csv
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import soundfile

EDGEDIAG = Path(sys.executable).with_name("edgediag")
ARCHITECTURES = ("lmafcnn", "lims-mformer")
HELD_OUT_LOAD = "3"
HEALTHY_END_SHARE = 0.25
NOISY_SNR_DB = -8
MIN_ACCURACY = 0.95
MAX_INT8_LOSS = {None: 0.005, NOISY_SNR_DB: 0.01}


def edgediag(*arguments: object) -> str:
    """The command's standard output."""
    command = [str(each) for each in (EDGEDIAG, *arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def events(kind: str, *arguments: object) -> list[dict[str, Any]]:
    """The objects of one type that the command prints with --json."""
    objects = map(json.loads, edgediag(*arguments, "--json").splitlines())
    return [each for each in objects if each["type"] == kind]


def write_manifests(cwru: Path, work: Path) -> list[tuple[Path, str]]:
    """Write training.csv and heldout.csv, and return the held-out files with their labels."""
    parts: dict[str, list[tuple[Path, str]]] = {"training": [], "heldout": []}
    with (cwru / "manifest.csv").open(newline="") as file:
        for row in csv.DictReader(file):
            path = cwru / row["path"]
            if row["label"] != "healthy":
                part = "heldout" if row["load_hp"] == HELD_OUT_LOAD else "training"
                parts[part].append((path, row["label"]))
                continue
            samples, rate_hz = soundfile.read(path, dtype="float32")
            cut = round(len(samples) * (1 - HEALTHY_END_SHARE))
            for part, piece in (("training", samples[:cut]), ("heldout", samples[cut:])):
                piece_path = work / f"{path.stem}-{part}.wav"
                soundfile.write(piece_path, piece, rate_hz, subtype="FLOAT")
                parts[part].append((piece_path, "healthy"))
    for part, rows in parts.items():
        with (work / f"{part}.csv").open("w", newline="") as file:
            csv.writer(file).writerows([("path", "label"), *rows])
    return parts["heldout"]


def classified_right(model: Path, files: list[tuple[Path, str]]) -> tuple[int, int]:
    """How many windows `classify` gets right, and of how many. `unknown` is not right."""
    right = total = 0
    for label in sorted({label for _, label in files}):
        paths = [path for path, each in files if each == label]
        windows = events("window", "classify", *paths, "--model", model)
        right += sum(window["label"] == label for window in windows)
        total += len(windows)
    return right, total


def measure(
    arch: str, work: Path, held_out: list[tuple[Path, str]], *training: object
) -> list[str]:
    """Print one network's figures, and return the targets that it misses."""
    checkpoint = work / f"{arch}.pt"
    if not checkpoint.exists():
        started = time.monotonic()
        edgediag("train", work / "training.csv", "--arch", arch, "-o", checkpoint, *training)
        print(f"{arch}: trained in {time.monotonic() - started:.0f} s")
    missed = []
    accuracy = {}
    for precision in ("fp32", "int8"):
        name = f"{arch} {precision}"
        model = work / f"{arch}-{precision}.onnx"
        edgediag("export", checkpoint, "-o", model, "--precision", precision)
        if events("model", "inspect", model)[0]["precision"] != precision:
            missed.append(f"{name}: export wrote another precision")
        faulty = classified_right(model, [each for each in held_out if each[1] != "healthy"])
        healthy = classified_right(model, [each for each in held_out if each[1] == "healthy"])
        snrs = ("--snr", "clean", "--snr", NOISY_SNR_DB)
        scores = events("score", "evaluate", model, work / "heldout.csv", *snrs)
        accuracy[precision] = {each["snr_db"]: each["accuracy"] for each in scores}
        print(
            f"{name}: classify {faulty[0]}/{faulty[1]} of load 3, {healthy[0]}/{healthy[1]} of the "
            f"healthy end; evaluate {accuracy[precision][None]:.2%} clean, "
            f"{accuracy[precision][NOISY_SNR_DB]:.2%} at {NOISY_SNR_DB} dB",
            flush=True,
        )
        if any(right < MIN_ACCURACY * total for right, total in (faulty, healthy)):
            missed.append(f"{name}: under {MIN_ACCURACY:.0%} of windows right")
    for snr_db, allowed in MAX_INT8_LOSS.items():
        lost = accuracy["fp32"][snr_db] - accuracy["int8"][snr_db]
        if lost > allowed:
            level = "clean" if snr_db is None else f"at {snr_db} dB"
            missed.append(f"{arch}: INT8 loses {100 * lost:.2f} points {level}")
    return missed


def main() -> None:
    """Measure each network."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("recordings", type=Path)
    parser.add_argument("--work", type=Path, help="a folder to keep checkpoints and models in")
    parser.add_argument("--arch", nargs="+", default=ARCHITECTURES)
    parser.add_argument("--tiny", action="store_true", help="just enough to show that it runs")
    options = parser.parse_args()
    archs, training = (["wdcnn"], ["--epochs", 3]) if options.tiny else (options.arch, [])
    with tempfile.TemporaryDirectory() as scratch:
        work = (options.work or Path(scratch)).resolve()
        work.mkdir(parents=True, exist_ok=True)
        held_out = write_manifests(options.recordings.resolve() / "cwru", work)
        missed = [miss for arch in archs for miss in measure(arch, work, held_out, *training)]
    print("\n".join(f"MISSED {miss}" for miss in missed) or "Every target is met.")
    sys.exit(bool(missed) and not options.tiny)


if __name__ == "__main__":
    main()
