"""What `train` shows while it runs and when it ends."""

import shlex
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Self

from rich.console import Console
from rich.progress import Progress

from edgediag.cli.output import (
    print_columns,
    print_facts,
    print_json,
    print_line,
    print_note,
    printable,
)
from edgediag.cli.scores import headline, on_device, print_change, recalls, yardstick
from edgediag.cli.wording import NO_HEALTHY_CLASS, counted
from edgediag_export.datasets.splits import MIN_SPECIMENS
from edgediag_export.datasets.windows import describe_skipped
from edgediag_export.training.corpus import Corpus
from edgediag_export.training.fitting import Epoch, best_device
from edgediag_export.training.trainer import (
    EARLIER_DATA,
    KNOWN_BEARINGS,
    UNSEEN_BEARINGS,
    Observer,
    Trained,
)


class TrainingView(Observer):
    """A line an epoch, under a progress bar on a terminal. It stops training when asked to."""

    def __init__(self, stopped: Callable[[], bool], *, as_json: bool) -> None:
        self._stopped = stopped
        self._as_json = as_json
        console = Console()
        self._bar = Progress(
            console=console, transient=True, disable=as_json or not console.is_terminal
        )
        self._task = self._bar.add_task("Training", start=False)
        self._split = KNOWN_BEARINGS
        self.epochs = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def corpus(self, corpus: Corpus, arch: str) -> None:
        """Say what is about to be learned from."""
        if not corpus.healthy:
            print_note(NO_HEALTHY_CLASS)
        if self._as_json:
            print_json(
                {
                    "type": "data",
                    "recordings": len(corpus.recordings),
                    "rate_hz": corpus.rate_hz,
                    "channels": corpus.channel_names,
                    "windows": corpus.windows_by_label,
                    "healthy": corpus.healthy,
                    "skipped": corpus.skipped,
                    "repeated_recordings": corpus.repeats,
                }
            )
            return
        repeats = counted(corpus.repeats, "repeated recording") if corpus.repeats else ""
        classes = (f"{printable(name)} {n:,}" for name, n in corpus.windows_by_label.items())
        print_facts(
            {
                "Data": f"{corpus.describe()}, channel {', '.join(corpus.channel_names)}",
                "Windows": ", ".join(classes),
                "Skipped": ", ".join(filter(None, [describe_skipped(corpus.skipped), repeats])),
                "Network": f"{arch}, {corpus.window} samples at {corpus.rate_hz:.8g} Hz, on the "
                f"{'CPU' if best_device().type == 'cpu' else 'GPU'}",
            }
        )

    def level_would_help(self, blind: float, seeing: float) -> None:
        print_note(
            f"These classes differ in strength, which the network will not see: a linear model "
            f"recalls {blind:.0%} without the level and {seeing:.0%} with it. If the sensor and "
            "its gain will stay the same, train with --scaling level."
        )

    def stage(self, split: str, steps: int) -> None:
        self._split = split
        self._bar.reset(self._task, total=steps)
        self._bar.start()

    def fold(self, number: int, folds: int, specimens: list[str]) -> None:
        if not self._as_json:
            print_line(
                f"The model is saved. Fold {number} of {folds}: training another without "
                f"{', '.join(specimens)}, only to score them. Ctrl-C skips the folds."
            )

    def step(self) -> None:
        if self._stopped():
            raise KeyboardInterrupt
        self._bar.advance(self._task)

    def epoch(self, epoch: Epoch) -> None:
        self.epochs += 1
        if self._as_json:
            print_json({"type": "epoch", "split": self._split, **asdict(epoch)})
            return
        print_line(
            f"Epoch {epoch.number:>2}  loss {epoch.training_loss:.3f}  validation: loss "
            f"{epoch.validation_loss:.3f}, {epoch.validation_accuracy:.1%} right"
            f"{'  (best)' if epoch.best else ''}"
        )

    def result(self, trained: Trained, path: Path, *, folds: bool) -> None:
        """Give the scores, what they do and do not show, and the next command."""
        if self._as_json:
            for split, results in trained.scores.items():
                others = {"before": trained.before.get(split), "linear": trained.linear.get(split)}
                for level, metrics in enumerate(results):
                    beside = {name: each[level].summary() for name, each in others.items() if each}
                    print_json({"type": "score", "split": split, **metrics.summary(), **beside})
            print_json(
                {
                    "type": "checkpoint",
                    "path": str(path),
                    "epoch": trained.epoch,
                    "held_out_specimens": trained.held_out_specimens,
                    "specimens": {
                        name: {"accuracy": each.accuracy, "on_device": each.on_device}
                        for name, each in trained.specimens.items()
                    },
                    "interrupted": trained.interrupted,
                }
            )
            return
        notes = {
            KNOWN_BEARINGS: "This score is for known bearings: later stretches of the recordings "
            "that it learned from. Expect less on another bearing or machine.",
            EARLIER_DATA: "These are the windows that the checkpoint kept aside from its own "
            "data, so a fall is what was forgotten.",
            UNSEEN_BEARINGS: "This score is for unseen bearings: each specimen, by a network that "
            "was trained without it.",
        }
        for split, results in trained.scores.items():
            print_line("")
            print_line(f"Score on {split}")
            for metrics in results:
                print_line(f"  {headline(metrics)}")
            print_line(f"  clean recall: {recalls(results[0])}")
            print_line(f"  clean, on the device: {on_device(results[0])}")
            if split in trained.linear:
                print_line(f"  {yardstick(results, trained.linear[split])}")
            if split in trained.before:
                print_change(trained.before[split], results)
            if split == UNSEEN_BEARINGS:
                print_columns(
                    [
                        [
                            "",
                            name,
                            f"accuracy {each.accuracy:.1%}",
                            f"on the device: {on_device(each)}",
                        ]
                        for name, each in trained.specimens.items()
                    ]
                )
            print_line(notes[split])
        if trained.interrupted:
            print_line("Interrupted, so the best epoch so far was kept.")
        elif folds and UNSEEN_BEARINGS not in trained.scores:
            print_line(
                f"A score on held-out specimens needs {MIN_SPECIMENS} or more in every class, "
                "named in the manifest's specimen column."
            )
        print_line("")
        print_line(f"Saved epoch {trained.epoch}. Next: edgediag export {shlex.quote(str(path))}")
