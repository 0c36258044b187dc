"""Scores in words and columns."""

from edgediag.cli.output import print_line, printable
from edgediag.cli.wording import counted
from edgediag_export.training.metrics import Metrics


def headline(metrics: Metrics) -> str:
    """Such as `-4 dB: accuracy 98.75%, macro F1 0.981 on 1,200 windows`."""
    level = "clean" if metrics.snr_db is None else f"{metrics.snr_db:g} dB"
    return (
        f"{level}: accuracy {metrics.accuracy:.2%}, macro F1 {metrics.macro_f1:.3f} "
        f"on {counted(metrics.windows, 'window')}"
    )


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


def _share(value: float | None) -> str:
    return "-" if value is None else f"{value:.1%}"
