"""How the built-in recipe does on a rig that it has never seen, through `classify` with no rpm.

    python benchmarks/transfer.py RECORDINGS [--work build/builtin]

Each rig is scored by a model trained on simulation and the other rigs. None has learned from IMS.
"""

import argparse
import csv
import json
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import soundfile
import torch

from edgediag import read
from edgediag.signal.resampling import resample
from edgediag_export.builtin.data import RIG_CREDITS
from edgediag_export.builtin.recipe import BuiltinRecipe

SCORED = ("healthy", "inner_race", "outer_race")
SLOWER_RATES_HZ = (6400, 3200)


def labelled(recordings: Path, rig: str) -> dict[Path, str]:
    if rig != "ims":
        with (recordings / rig / "manifest.csv").open() as rows:
            return {recordings / rig / row["path"]: row["label"] for row in csv.DictReader(rows)}
    # The flaw appears on the morning of the 16th, and the last two snapshots are of a stopped rig.
    running = sorted((recordings / "ims_run_to_failure").glob("*.wav"))[:-2]
    sound = {path: "healthy" for path in running if path.stem < "2004-02-16"}
    return sound | {path: "outer_race" for path in running if path.stem >= "2004-02-16-12"}


def slowed(path: Path, rate_hz: int, folder: Path) -> Path:
    recording = read(path)
    samples = resample(recording.samples[:, 0], recording.rate_hz, rate_hz)
    soundfile.write(folder / path.name, samples, rate_hz, "FLOAT")
    return folder / path.name


def outcomes(model: Path, labels: dict[Path, str], rate_hz: int | None) -> dict[str, Counter]:
    with tempfile.TemporaryDirectory() as folder:
        paths = [slowed(path, rate_hz, Path(folder)) if rate_hz else path for path in labels]
        command = [sys.executable, "-m", "edgediag", "classify", "--json", "--model", model, *paths]
        events = map(json.loads, subprocess.check_output(command, text=True).splitlines())
    verdicts = [event["verdict"] for event in events if event["type"] == "summary"]
    counts: dict[str, Counter] = defaultdict(Counter)
    for label, verdict in zip(labels.values(), verdicts, strict=True):
        counts[label][{label: "right", "unknown": "unknown"}.get(verdict, "wrong")] += 1
    return counts


def row(name: str, counts: dict[str, Counter]) -> str:
    def share(outcome: str) -> str:
        shares = [counts[each][outcome] / counts[each].total() for each in SCORED if counts[each]]
        return f"{sum(shares) / len(shares):.0%}"

    cells = [
        " / ".join(str(counts[label][each]) for each in ("right", "unknown", "wrong"))
        if counts[label]
        else ""
        for label in (*SCORED, "ball")
    ]
    return f"| {' | '.join([name, *cells, share('right'), share('wrong')])} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recordings", type=Path)
    parser.add_argument("--work", type=Path, default=Path("build/builtin"))
    parser.add_argument("--rigs", nargs="+", default=[*RIG_CREDITS, "ims"])
    parser.add_argument("--slower", action="store_true", help="also at rates that the card refuses")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    recipe = BuiltinRecipe(arguments.recordings, arguments.work)
    print("Records right / unknown / wrong. The shares weigh the first three classes equally.\n")
    print("| Rig | Healthy | Inner race | Outer race | Ball | Right | Wrong |\n" + "|---" * 7 + "|")
    for rig in arguments.rigs:
        model = arguments.work / f"without-{rig}.onnx"
        if not model.exists():
            others = [other for other in RIG_CREDITS if other != rig]
            recipe.export(others, model, min(SLOWER_RATES_HZ))
        for rate_hz in (None, *SLOWER_RATES_HZ) if arguments.slower else (None,):
            counts = outcomes(model, labelled(arguments.recordings, rig), rate_hz)
            print(row(f"{rig} at {rate_hz} Hz" if rate_hz else rig, counts), flush=True)


if __name__ == "__main__":
    main()
