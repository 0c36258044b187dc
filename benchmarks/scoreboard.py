"""The built-in diagnosis on each real rig, with a scorer that has not learned from that rig.

    python benchmarks/scoreboard.py RECORDINGS [--work build/builtin] [--shipped] [--quick]

The first run spends some minutes on the simulation. docs/figures.md explains the columns.
"""

import argparse
import math
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from dataclasses import astuple, dataclass, fields
from functools import partial
from pathlib import Path

import numpy as np

from edgediag import EdgediagError
from edgediag.diagnosis import scorer
from edgediag.diagnosis.faults import BEARING_FAULTS
from edgediag_export.builtin.examples import SENSOR_RATES_HZ
from edgediag_export.builtin.recipe import Recipe
from edgediag_export.builtin.rigs import BEARING_RIGS, LEARNED_RIGS, RIGS, Record, list_records
from edgediag_export.builtin.scoreboard import TOLD, Shares, answer

PROBABILITY_EDGES = (0, 0.05, 0.2, 0.4, 0.7, 0.95, 1.01)
ALL = "speed and bearing"
TRIALS = [
    *((ALL, hz) for hz in (math.inf, *SENSOR_RATES_HZ)),
    *((e, math.inf) for e in TOLD if e != ALL),
]


@dataclass(frozen=True)
class Answer:
    record: Record
    verdict: str
    bearing: str | None
    """How sure its finding of a bearing fault is, if it has one."""
    flaw: float


def row(name: str, shares: Shares) -> str:
    cells = ("" if np.isnan(each) else f"{each:.1f}" for each in astuple(shares))
    return f"| {name} | {' | '.join(cells)} |"


def score_rig(options: argparse.Namespace, rig: str) -> dict:
    if not options.shipped:
        scorer.SCORER = options.work / f"without-{rig}.onnx"
    answers = defaultdict(list)
    records = [each for each in list_records(options.recordings, rig) if each.diagnosable]
    for record in (
        {each.bearing_label: each for each in records}.values() if options.tiny else records
    ):
        for told, most_hz in TRIALS:
            if ("designation" in told and not record.designation) or (
                options.quick and told != ALL
            ):
                continue
            try:
                analysis = answer(record, told, most_hz)
            except EdgediagError as error:
                print(f"Counted as unknown: {record.path.name} at {most_hz} Hz. {error}")
                answers[told, most_hz].append(Answer(record, "unknown", None, 0))
                continue
            found = [each for each in analysis.findings if each.fault in BEARING_FAULTS]
            flaw = 1 - (analysis.examination.probabilities or {}).get("healthy", 1)
            sure = found[0].confidence if found else None
            answers[told, most_hz].append(Answer(record, analysis.verdict, sure, flaw))
    return answers


def show(title: str, rigs: dict[str, list[Answer]]) -> None:
    pairs = {
        rig: [(each.record.bearing_label, each.verdict) for each in answers]
        for rig, answers in rigs.items()
        if rig in BEARING_RIGS
    }
    print(row(f"**{title}**", Shares.mean(map(Shares.of, pairs.values()))))
    for rig, own in pairs.items():
        print(row(rig, Shares.of(own)))
    balls = ([each for each in own if each[0] == "ball"] for own in pairs.values())
    print(row("ball faults", Shares.mean(Shares.of(each, ["ball"]) for each in balls)))
    sound = [e for answers in rigs.values() for e in answers if e.record.bearing_label == "healthy"]
    for sure in ("confirmed", "suspected"):
        accused = [each.record.rig for each in sound if each.bearing == sure]
        by_rig = {rig: accused.count(rig) for rig in accused}
        print(f"  Of {len(sound)} sound bearings, {len(accused)} get a {sure} fault: {by_rig}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recordings", type=Path)
    parser.add_argument("--work", type=Path, default=Path("build/builtin"))
    parser.add_argument("--shipped", action="store_true", help="score the shipped scorer instead")
    parser.add_argument("--quick", action="store_true", help="only told the speed and the bearing")
    parser.add_argument("--tiny", action="store_true", help="one record of each class")
    options = parser.parse_args()
    recipe = Recipe(options.recordings, options.work)
    for rig in () if options.shipped else RIGS:
        others = [each for each in LEARNED_RIGS if each != rig]
        recipe.write(others, options.work / f"without-{rig}.onnx")
    with ProcessPoolExecutor() as pool:
        by_rig = dict(zip(RIGS, pool.map(partial(score_rig, options), RIGS), strict=True))

    print(f"| Told | {' | '.join(each.name.replace('_', ' ') for each in fields(Shares))} |")
    for told, most_hz in TRIALS:
        rigs = {rig: own[told, most_hz] for rig, own in by_rig.items() if (told, most_hz) in own}
        if rigs:
            show(told + f", at {most_hz} Hz" * math.isfinite(most_hz), rigs)

    print("\nProbability of a flaw, told speed and bearing: records, and the share damaged")
    answers = [
        e for rig in BEARING_RIGS for e in by_rig[rig][ALL, math.inf] if e.record.label != "ball"
    ]
    probabilities, damaged = np.array(
        [(e.flaw, e.record.bearing_label != "healthy") for e in answers]
    ).T
    bins = np.digitize(probabilities, PROBABILITY_EDGES)
    for at in np.unique(bins):
        own = bins == at
        print(f"  mean {probabilities[own].mean():.2f}: {own.sum()}, {damaged[own].mean():.0%}")


if __name__ == "__main__":
    main()
