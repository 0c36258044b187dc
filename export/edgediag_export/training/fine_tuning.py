"""Going on from a checkpoint: its weights, its stored windows and what was familiar to it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from msgspec import structs
from torch import nn

from edgediag.errors import DataError, ModelError, UsageError
from edgediag.inference.classes import named_healthy
from edgediag.inference.familiar import Familiar
from edgediag_export.datasets.recordings import LabelledRecording
from edgediag_export.datasets.splits import Split, Stretch
from edgediag_export.datasets.windows import LabelledWindows, joined
from edgediag_export.models import full_name
from edgediag_export.models.own import Design
from edgediag_export.training.checkpoint import Checkpoint
from edgediag_export.training.corpus import RATE_TOLERANCE, Corpus, prepare
from edgediag_export.training.evaluation import Scorer, scorer_of
from edgediag_export.training.recipe import Recipe

FINE_TUNING = Recipe(epochs=5, learning_rate=2e-3)
_VALIDATED_EVERY = 5
_VALIDATION_WINDOWS = 192


def prepare_for(
    start: Checkpoint, recordings: Iterable[LabelledRecording], healthy: Sequence[str] | None = None
) -> Corpus:
    """Cut recordings as the checkpoint takes them. Its classes come first, then any new ones."""
    listed = [each.in_unit(start.level.unit if start.level else None) for each in recordings]
    for each in listed:
        if each.rate_hz * RATE_TOLERANCE < start.rate_hz:
            raise DataError(
                f"{each.name} is sampled at {each.rate_hz:.8g} Hz, and the checkpoint was trained "
                f"at {start.rate_hz:.8g} Hz. Leave it out, or train a new model at its rate."
            )
    corpus = prepare(
        listed, window=start.window, rate_hz=start.rate_hz, known=start.labels, healthy=healthy
    )
    if healthy is None and start.healthy is not None:
        added = named_healthy(corpus.labels[len(start.labels) :])
        return replace(corpus, healthy=(*start.healthy, *added))
    return corpus


def check_design(start: Checkpoint, design: Design) -> None:
    """Refuse a network that is not the checkpoint's."""
    if start.graph and not design.own:
        raise UsageError(
            f"The checkpoint holds no code of your own network, {start.arch}. Give it again.",
            setting="arch",
        )
    if not design.own and full_name(design.name) != full_name(start.arch):
        raise UsageError(f"The checkpoint is of {start.arch}, not {design.name}.", setting="arch")


def check_corpus(start: Checkpoint, corpus: Corpus) -> None:
    """Refuse data that the checkpoint's network cannot take."""
    if corpus.channels != start.channels:
        raise UsageError(
            f"The checkpoint takes {start.channels} channel(s), not {corpus.channels}.",
            setting="channel",
        )
    given = (corpus.window, corpus.rate_hz, corpus.labels[: len(start.labels)])
    if given != (start.window, start.rate_hz, start.labels):
        raise UsageError("The corpus was not cut for this checkpoint. Make it with prepare_for.")


def load_weights(start: Checkpoint, network: nn.Module, classes: int) -> None:
    """Copy the checkpoint's weights. What has an entry for each class keeps its new ones."""
    weights = network.state_dict()
    grown = (len(start.labels), classes)
    for name in sorted(weights.keys() | start.state_dict.keys()):
        old, new = start.state_dict.get(name), weights.get(name)
        if (
            old is None
            or new is None
            or old.ndim != new.ndim
            or any(a != b and (a, b) != grown for a, b in zip(old.shape, new.shape, strict=True))
        ):
            raise ModelError(
                f"The network is not the one in the checkpoint: they differ in {name}.",
                setting=("arch", "from"),
            )
        new[tuple(map(slice, old.shape))] = old


def with_rehearsal(start: Checkpoint, split: Split) -> Split:
    """New data with the checkpoint's training windows as half of each class, against forgetting."""
    known = start.labelled_calibration()
    samples, labels = known.samples, known.labels
    validated = np.arange(len(labels)) % _VALIDATED_EVERY == 0
    old = list(map(Stretch, samples[~validated], labels[~validated].tolist()))
    validations = (split.validation, LabelledWindows(samples[validated], labels[validated]))
    return Split(
        [*_weighted(split.training, old), *_weighted(old, split.training)],
        joined([each.balanced(_VALIDATION_WINDOWS, repeat=True) for each in validations]),
        split.test,
    )


def with_familiar(start: Checkpoint, new: Familiar) -> Familiar:
    """What is familiar in either the old data or the new."""
    old = start.learned_familiar()
    return structs.replace(
        new,
        min_floor_db=min(old.min_floor_db, new.min_floor_db),
        refuses_noise=old.refuses_noise and new.refuses_noise,
        by_class=(*old.neighbourhoods(len(start.labels)), *new.by_class),
    )


def scorer_before(start: Checkpoint, labels: tuple[str, ...]) -> Scorer:
    """The checkpoint as it was, which never chooses a new class."""
    scorer, padding = scorer_of(start), ((0, 0), (0, len(labels) - len(start.labels)))
    level = start.level and structs.replace(
        start.level,
        lowest_rms=(*start.level.lowest_rms, *[start.level.typical_rms] * padding[1][1]),
        highest_rms=(*start.level.highest_rms, *[start.level.typical_rms] * padding[1][1]),
    )
    return replace(
        scorer, labels=labels, level=level, predict=lambda x: np.pad(scorer.predict(x), padding)
    )


def _weighted(stretches: list[Stretch], others: list[Stretch]) -> list[Stretch]:
    """Each side weighted by the other's length in that class, so that their products are equal."""
    lengths: Counter[int] = Counter()
    for each in others:
        lengths[each.label] += each.samples.shape[-1]
    return [replace(each, weight=lengths[each.label] or 1) for each in stretches]
