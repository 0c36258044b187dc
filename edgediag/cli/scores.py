"""Scores in words and columns."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from edgediag.cli.output import print_columns, print_line, printable
from edgediag.cli.wording import counted
from edgediag_export.training.metrics import Metrics
from edgediag_export.training.verdicts import RecordingVerdict, by_specimen

_CLEAR_LEAD = 0.01


def headline(metrics: Metrics) -> str:
    """Such as `-4 dB: accuracy 98.75%, macro F1 0.981 on 1,200 windows`."""
    return (
        f"{_level(metrics)}: accuracy {metrics.accuracy:.2%}, macro F1 {metrics.macro_f1:.3f} "
        f"on {counted(metrics.windows, 'window')}"
    )


def on_device(metrics: Metrics) -> str:
    """Such as `98.1% right, 0.4% wrong, 1.5% unknown`."""
    counts = metrics.on_device.items()
    return ", ".join(f"{count / metrics.windows:.1%} {outcome}" for outcome, count in counts)


def yardstick(network: Sequence[Metrics], linear: Sequence[Metrics]) -> str:
    """The linear model's accuracies, and whether the network has done any better."""
    figures = ", ".join(f"{each.accuracy:.1%} {_level(each)}" for each in linear)
    lead = max(a.accuracy - b.accuracy for a, b in zip(network, linear, strict=True))
    remark = "" if lead >= _CLEAR_LEAD else ". The network does no better"
    return f"a linear model on band powers: {figures}{remark}"


def print_change(before: Sequence[Metrics], after: Sequence[Metrics]) -> None:
    """What fine-tuning gained and lost on one set of windows, whose clean scores come first."""
    old, new = before[0], after[0]
    pairs = [
        (f"accuracy, {_level(b)}", a.accuracy, b.accuracy)
        for a, b in zip(before, after, strict=True)
    ]
    right = [each.on_device["right"] / each.windows for each in (old, new)]
    pairs.append(("right on the device", right[0], right[1]))
    for label in new.labels:
        if (was := old.recall[label]) is not None and (now := new.recall[label]) is not None:
            pairs.append((f"recall of {label}", was, now))
    rows = [
        ["", name, f"{was:.1%}", f"{now:.1%}", f"{100 * (now - was):+.1f}"]
        for name, was, now in pairs
    ]
    print_columns([["", "Fine-tuning", "before", "after", "points"], *rows], left=2)


def print_verdicts(recordings: Sequence[RecordingVerdict]) -> None:
    """What the device would say of each recording and specimen, and of how many it is right."""
    paths = [Path(each.path).absolute() for each in recordings]
    folder = os.path.commonpath([each.parent for each in paths])
    rows = [["Recording", "Label", "Verdict", "", "Windows"]]
    for each, path in zip(recordings, paths, strict=True):
        verdict = f"{each.verdict} ({each.reason})" if each.reason else each.verdict
        mark = "WRONG" if each.outcome == "wrong" else ""
        rows.append(
            [str(path.relative_to(folder)), each.label, verdict, mark, _tally(each.windows)]
        )
    print_columns(rows)
    if specimens := by_specimen(recordings):
        print_line("")
        totals = ([s.specimen, s.label, _tally(s.recordings), _tally(s.windows)] for s in specimens)
        print_columns([["Specimen", "Label", "Recordings", "Windows"], *totals])
    outcomes = Counter(each.outcome for each in recordings)
    counts = {name: outcomes[name] for name in ("right", "wrong", "unknown")}
    print_line("")
    print_line(f"On the device, of {counted(len(recordings), 'recording')}: {_tally(counts)}")


def _tally(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())


def recalls(metrics: Metrics) -> str:
    """Such as `ball 99.1%, healthy 100.0%`."""
    return ", ".join(f"{label} {_share(recall)}" for label, recall in metrics.recall.items())


def print_confusion(metrics: Metrics) -> None:
    """The confusion matrix, with each true class's recall at the end of its row."""
    names = [printable(label) for label in metrics.labels]
    rows = [["true \\ predicted", *names, "recall"]]
    for name, counts, recall in zip(names, metrics.confusion, metrics.recall.values(), strict=True):
        rows.append([name, *map(str, counts), _share(recall)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *cells in rows:
        print_line("  ".join(["", name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]))


def _level(metrics: Metrics) -> str:
    return "clean" if metrics.snr_db is None else f"{metrics.snr_db:g} dB"


def _share(value: float | None) -> str:
    return "-" if value is None else f"{value:.1%}"
