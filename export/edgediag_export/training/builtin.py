"""The recipe for the built-in model: `python -m edgediag_export.training.builtin RECORDINGS`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from edgediag.atomic import check_writable
from edgediag.inference.card import Provenance, Score
from edgediag.inference.classifier import BUILTIN_MODEL
from edgediag_export.datasets.recordings import load_recordings
from edgediag_export.datasets.splits import split_by_time
from edgediag_export.datasets.windows import LabelledWindows, gather
from edgediag_export.onnx.exporter import export_model
from edgediag_export.onnx.loading import Description, load_candidate
from edgediag_export.training.builtin_data import (
    RATE_HZ,
    RIG_CREDITS,
    WINDOW,
    default_machine,
    random_machines,
)
from edgediag_export.training.checkpoint import Checkpoint, save_checkpoint
from edgediag_export.training.corpus import prepare
from edgediag_export.training.evaluation import score
from edgediag_export.training.fitting import Epoch, logits_of
from edgediag_export.training.recipe import Recipe
from edgediag_export.training.trainer import KNOWN_BEARINGS, Observer, train

# Milder noise than the default's, which would bury the single impact of a cage fault.
RECIPE = Recipe(epochs=20, snr_range_db=(0, 20), clean_share=0.5)
_RANDOM_MACHINES = 120
_DEFAULT_MACHINE_SPEEDS = 60
_UNSEEN_MACHINES = 30


class _EpochLog(Observer):
    def epoch(self, epoch: Epoch) -> None:
        print(f"Epoch {epoch.number}: {epoch.validation_accuracy:.1%} in validation", flush=True)


def train_builtin(folder: Path, recipe: Recipe = RECIPE) -> Checkpoint:
    """Train on the rigs under `folder` and on simulation, and score each source by itself."""
    rng = np.random.default_rng(recipe.seed)
    rigs = {rig: list(load_recordings(folder / rig)) for rig in RIG_CREDITS}
    real = [recording for recordings in rigs.values() for recording in recordings]
    simulated = [
        *random_machines(_RANDOM_MACHINES, rng),
        *default_machine(_DEFAULT_MACHINE_SPEEDS, rng),
    ]
    corpus = prepare(real + simulated, window=WINDOW, rate_hz=RATE_HZ)
    trained = train(corpus, "lmafcnn", recipe, observer=_EpochLog(), score_specimens=False)

    cuts = dict(zip(real + simulated, corpus.recordings, strict=True))
    tests = {
        # No class is required of a single rig: each lacks some.
        f"{rig}: {KNOWN_BEARINGS}": split_by_time(
            [cuts[each] for each in recordings], (), recipe.validation_share, recipe.test_share
        ).test
        for rig, recordings in rigs.items()
    }
    unseen = prepare(random_machines(_UNSEEN_MACHINES, rng), window=WINDOW, rate_hz=RATE_HZ)
    tests["simulated machines that it never saw"] = gather(unseen.recordings)
    provenance = Provenance(
        data=f"{len(real)} recordings of {len({each.specimen for each in real})} specimens on "
        f"{len(rigs)} rigs, and {len(simulated)} simulated recordings. Cage faults are all "
        "simulated.",
        split=trained.checkpoint.provenance.split,
        scores=tuple(_score(trained.checkpoint, *test) for test in tests.items()),
        credits=tuple(RIG_CREDITS.values()),
    )
    return replace(trained.checkpoint, provenance=provenance)


def _score(checkpoint: Checkpoint, split: str, windows: LabelledWindows) -> Score:
    network = checkpoint.network()
    metrics = score(lambda x: logits_of(network, x).numpy(), windows, checkpoint.labels, None, 0)
    return Score(split, metrics.accuracy, metrics.windows)


def main(
    recordings: Annotated[Path, typer.Argument(help="Holds cwru, spectraquest and uestc.")],
    checkpoint: Annotated[Path, typer.Option(help="Kept, to export again.")] = Path("builtin.pt"),
    output: Annotated[Path, typer.Option("--output", "-o")] = BUILTIN_MODEL,
) -> None:
    """Train and export the built-in model."""
    check_writable(checkpoint)
    check_writable(output)
    save_checkpoint(train_builtin(recordings), checkpoint)
    exported = export_model(load_candidate(checkpoint, Description()), output, report=print)
    print(f"Wrote {output} in {exported.card.precision}.")


if __name__ == "__main__":
    typer.run(main)
