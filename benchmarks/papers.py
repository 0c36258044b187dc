"""The papers' results on some of their own bearings, through the installed command.

    python benchmarks/papers.py RECORDINGS --work DIR [PART ...]

RECORDINGS/paderborn holds the first 4 s of nine bearings in four conditions. All parts take about
an hour of one core, and finished runs are kept in DIR.
"""

import argparse
import csv
import json
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any

import soundfile

from edgediag import read
from edgediag_export.training.recipe import Recipe

SEEDS = 3
WINDOW = 2560
LMAFCNN = "lmafcnn-table-5-natural --arch lmafcnn --snr -10 --windows 300 --data N15_M01_F10.csv"
LIMS = "lims-mformer-table-5 --windows 100 --specimens-as-classes --recipe both"
BY_FAULT = "lims-mformer-table-5 --windows 300 --data N09_M07_F10.csv --recipe default --seeds 1"
TABLES = {
    "lmafcnn": f"{LMAFCNN} --recipe both --seeds {SEEDS}",
    "lmafcnn-standardised": f"{LMAFCNN} --scaling standardise --seeds 1",
    "lmafcnn-unseen": f"{LMAFCNN} --split specimen --seeds 1",
    "lims-mformer": f"{LIMS} --data N09_M07_F10.csv --seeds {SEEDS}",
    "lims-mformer-all": f"{LIMS} --data all.csv --seeds {SEEDS}",
    "lims-mformer-faults": BY_FAULT,
    "lims-mformer-unseen": f"{BY_FAULT} --split specimen",
}
TINY_TABLE = " --epochs 1 --windows 10 --seeds 1"


def edgediag(command: str, work: Path) -> list[dict[str, Any]]:
    """The command's JSON objects."""
    words = [sys.executable, "-m", "edgediag", *command.split(), "--json"]
    return list(map(json.loads, subprocess.check_output(words, cwd=work).splitlines()))


def write_manifests(folder: Path, work: Path) -> None:
    """One for each paper's condition, one for all, and one of the ends that `train` holds out."""
    with (folder / "manifest.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    lists: dict[str, list[tuple[object, ...]]] = {}
    for row in rows:
        for name in ("all", row["condition"]):
            lists.setdefault(name, []).append((folder / row["path"], row["label"], row["specimen"]))
    for path, *facts in lists["N15_M01_F10"]:
        recording = read(str(path))
        windows, end = len(recording.samples) // WINDOW, work / f"later-{facts[1]}.wav"
        start = WINDOW * (windows - round(windows * Recipe().test_share))
        soundfile.write(end, recording.samples[start:], round(recording.rate_hz or 0), "FLOAT")
        lists.setdefault("later", []).append((end, *facts))
    for name, listed in lists.items():
        with (work / f"{name}.csv").open("w", newline="") as file:
            csv.writer(file).writerows([("path", "label", "specimen"), *listed])


def table(part: str, work: Path, tiny: bool) -> None:
    """Print a part's scores."""
    for each in edgediag(f"reproduce {TABLES[part]}" + TINY_TABLE * tiny, work):
        network, linear = (each[name] for name in ("accuracy", "linear_accuracy"))
        print(
            f"{part}, {each['recipe']} recipe: {network['mean']:.1%} "
            f"± {network['deviation'] or 0:.1%}, linear {linear['mean']:.1%}",
            flush=True,
        )


def one_model(work: Path, tiny: bool) -> None:
    """Print the mean recall of an exported model for all noise levels, and its unseen bearings'."""
    recalls: dict[float | None, list[float]] = {}
    for seed in range(1 if tiny else SEEDS):
        options = f"--scaling level --window {WINDOW} --seed {seed}" + " --no-folds" * bool(seed)
        options += " --arch wdcnn --epochs 2 --no-folds" * tiny
        for each in edgediag(f"train N15_M01_F10.csv {options} -o {seed}.pt --force", work):
            if each["type"] == "score":
                print(
                    f"seed {seed}, {each['split']}, SNR {each['snr_db']}: "
                    f"{each['mean_recall']:.1%}, linear {each['linear']['mean_recall']:.1%}"
                )
        (exported,) = edgediag(f"export {seed}.pt" + " --precision fp32" * tiny, work)
        print(f"seed {seed}: {exported['int8_layers']} of {exported['quantisable_layers']} in INT8")
        scoring = f"evaluate {seed}.onnx later.csv --snr clean -4 -10 --seed {seed}"
        for each in edgediag(scoring, work):
            recalls.setdefault(each["snr_db"], []).append(each["mean_recall"])
            print(f"seed {seed}, SNR {each['snr_db']}: on the device {each['on_device']}")
    for snr_db, values in recalls.items():
        mean, deviation = statistics.fmean(values), 0 if tiny else statistics.stdev(values)
        print(f"one model, SNR {snr_db}: {mean:.1%} ± {deviation:.1%}")


def main() -> None:
    """Run the parts that are asked for."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("recordings", type=Path)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(TABLES)} and one-model")
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--tiny", action="store_true", help="just enough to show that it runs")
    options = parser.parse_intermixed_args()
    work = options.work.resolve()
    work.mkdir(parents=True, exist_ok=True)
    write_manifests(options.recordings.resolve() / "paderborn", work)
    for part in options.parts or [*TABLES, "one-model"]:
        one_model(work, options.tiny) if part == "one-model" else table(part, work, options.tiny)


if __name__ == "__main__":
    main()
