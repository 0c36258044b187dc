"""From a corpus to a scored checkpoint."""

import copy
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from msgspec import structs
from threadpoolctl import threadpool_limits
from torch import nn

from edgediag.errors import ModelError, needs_extra
from edgediag.inference.card import Provenance, Score
from edgediag.spreading.capacity import Load
from edgediag.spreading.spread import spread
from edgediag_export.datasets.bandwidth import BANDWIDTH, band_limit
from edgediag_export.datasets.noise import with_noise
from edgediag_export.datasets.splits import Split, specimen_folds, split_by_time
from edgediag_export.datasets.windows import CutRecording, LabelledWindows, gather, joined
from edgediag_export.models.own import Builder, Design, blamed, design_of
from edgediag_export.models.standardise import scale_of
from edgediag_export.training import fine_tuning
from edgediag_export.training.batches import WindowSampler, augmented, training_batches
from edgediag_export.training.checkpoint import Checkpoint, graph_predictor
from edgediag_export.training.corpus import Corpus
from edgediag_export.training.evaluation import Answers, Scorer, answer, scorer_of
from edgediag_export.training.familiarity import familiar_of
from edgediag_export.training.fitting import Epoch, best_device, cpu_threads, fit, logits_of
from edgediag_export.training.levels import level_of, widened
from edgediag_export.training.load import can_fork, training_load
from edgediag_export.training.metrics import Metrics, pooled
from edgediag_export.training.recipe import Recipe
from edgediag_export.training.yardstick import linear_score

KNOWN_BEARINGS = "held-out time, known bearings"
UNSEEN_BEARINGS = "held-out specimens"
EARLIER_DATA = "held-out time, the data before fine-tuning"
SCORED_SNRS_DB = (None, -4.0)
_CALIBRATION_WINDOWS = 256
_CHECK_WINDOWS = 600
_VALIDATION_WINDOWS = 384
_SURVEYED_SAMPLES = 1 << 21
_LEVEL_GAIN = 0.05
_GRAPH_CHECK_WINDOWS = 32
_GRAPH_TOLERANCE = 0.01


class Observer:
    """Told how training goes. Override what is of interest."""

    def level_would_help(self, blind: float, seeing: float) -> None:
        """A linear model's mean recall on validation rises so much when it sees the level."""

    def stage(self, split: str, steps: int) -> None:
        """A network starts to train, for the score on this split."""

    def fold(self, number: int, folds: int, specimens: list[str]) -> None:
        """The next network is to be trained without these specimens."""

    def step(self) -> None:
        """One batch was fitted."""

    def epoch(self, epoch: Epoch) -> None:
        """One epoch was validated."""


@dataclass(frozen=True, eq=False)
class Trained:
    """The best epoch's checkpoint, and its scores by split."""

    checkpoint: Checkpoint
    epoch: int
    scores: dict[str, list[Metrics]]
    specimens: dict[str, Metrics] = field(default_factory=dict)
    """Each specimen's clean score, from the network that never saw it."""
    before: dict[str, list[Metrics]] = field(default_factory=dict)
    """After fine-tuning, the scores of the checkpoint that it started from, on the same windows."""
    linear: dict[str, list[Metrics]] = field(default_factory=dict)
    """Those of a linear model on band powers, fitted to the same signal at each noise level."""
    interrupted: bool = False

    @property
    def held_out_specimens(self) -> tuple[str, ...]:
        """All of them, or none if no folds were scored."""
        return tuple(self.specimens)


@dataclass(frozen=True, eq=False)
class _Fold:
    """The scores on the specimens that one network never saw."""

    network: list[Metrics]
    linear: list[Metrics]
    specimens: dict[str, Metrics]


_News = Trained | Epoch | None
"""What a network in training tells: a better checkpoint, an epoch, or else a step."""


def train(
    corpus: Corpus,
    arch: str | nn.Module | Builder | Design,
    recipe: Recipe,
    *,
    keep: Callable[[Checkpoint], None] = lambda checkpoint: None,
    observer: Observer | None = None,
    score_specimens: bool = True,
    start: Checkpoint | None = None,
) -> Trained:
    """Train on every specimen and score on later stretches of time.

    `arch` is one of our names, `FILE.py:FUNCTION`, such a function, or a module, which is copied.
    Where there are specimens enough, more networks are trained, each without one fold of them, only
    to be scored on it. They train side by side, and the `observer` hears of them in turn. `keep` is
    handed each checkpoint that improves on the last, in its weights or its scores. Once there is
    one, KeyboardInterrupt ends the run early with the best.

    With `start`, that checkpoint is fine-tuned on a corpus from `fine_tuning.prepare_for`. No
    specimen is then scored as unseen, since the checkpoint may have seen it.
    """
    observer = observer or Observer()
    design = design_of(arch)
    if start:
        fine_tuning.check_design(start, design)
        fine_tuning.check_corpus(start, corpus)
        recipe = replace(recipe, scaling="level" if start.level else "standardise")
    elif recipe.scaling == "level":
        corpus.check_unit()
    usable = [recording for recording in corpus.recordings if recording.numbers]
    folds = specimen_folds(usable, np.random.default_rng(recipe.seed))
    folds = folds if score_specimens and not start else []
    steps = recipe.epochs * recipe.steps_per_epoch
    split = _split(corpus, corpus.recordings, recipe)
    best: Trained | None = None
    history: list[Epoch] = []

    def learn(held: set[str], tell: Callable[[_News], None]) -> _Fold | None:
        if held:
            return _fold(corpus, usable, held, design, recipe, tell)
        for improved in _improvements(corpus, split, design, recipe, tell, start):
            tell(improved)
        return None

    def hear(news: _News) -> None:
        nonlocal best
        if news is None:
            observer.step()
        elif isinstance(news, Trained):
            best, history[:] = news, news.checkpoint.history
            keep(news.checkpoint)
        else:
            history[news.number - 1 :] = [news]
            observer.epoch(news)

    with threadpool_limits(1, "blas"), cpu_threads(recipe.threads), ExitStack() as workers:
        load = _load(corpus, design, recipe, steps * (1 + len(folds))) if folds else None
        results = workers.enter_context(
            spread(learn, [set(), *folds], load, hear=hear, name=_name_of_network)
        )
        if not start and recipe.scaling != "level" and not corpus.other_unit:
            _try_level(corpus, split, observer)
        interrupted = False
        try:
            observer.stage(KNOWN_BEARINGS, steps)
            next(results)
        except KeyboardInterrupt:
            if best is None:
                raise
            interrupted = True
            workers.close()
        assert best is not None
        trained = replace(best, checkpoint=replace(best.checkpoint, history=tuple(history)))
        trained = _with_held_out_time(trained, corpus, split, recipe, start)
        keep(trained.checkpoint)
        if start or interrupted:
            return replace(trained, interrupted=interrupted)
        linear = _linear_scores(corpus, split, split.test, recipe)
        trained = replace(trained, linear={KNOWN_BEARINGS: linear})
        scored: list[_Fold] = []
        try:
            for number, held in enumerate(folds, 1):
                observer.fold(number, len(folds), sorted(held))
                observer.stage(UNSEEN_BEARINGS, steps)
                scored += filter(None, [next(results)])
        except KeyboardInterrupt:
            return replace(trained, interrupted=True)
    if scored:
        trained = _with_specimen_score(trained, scored)
        keep(trained.checkpoint)
    return trained


def _name_of_network(held: set[str]) -> str:
    return f"the fold without {', '.join(sorted(held))}" if held else "the network"


def _load(corpus: Corpus, design: Design, recipe: Recipe, steps: int) -> Load | None:
    if not can_fork(recipe.threads):
        return None
    channels, window = corpus.channels, corpus.window
    network = design.build(classes=len(corpus.labels), channels=channels, window=window)
    data_bytes = sum(each.windows.nbytes for each in corpus.recordings)
    shape = recipe.windows_per_batch(window), channels, window
    return training_load([network], shape, steps, data_bytes)


def _split(corpus: Corpus, recordings: list[CutRecording], recipe: Recipe) -> Split:
    return split_by_time(recordings, corpus.labels, recipe.validation_share, recipe.test_share)


def _survey(corpus: Corpus, split: Split) -> LabelledWindows:
    """Clean training windows, as many of each class."""
    count = max(_SURVEYED_SAMPLES // corpus.window // corpus.channels, 16 * len(corpus.labels))
    return WindowSampler(split.training, corpus.window, np.random.default_rng(0)).draw(count)


def _try_level(corpus: Corpus, split: Split, observer: Observer) -> None:
    survey = _survey(corpus, split)
    blind, seeing = (
        linear_score(survey, split.validation, corpus.labels, keeps_level=each).mean_recall
        for each in (False, True)
    )
    if seeing >= blind + _LEVEL_GAIN:
        observer.level_would_help(blind, seeing)


def _linear_scores(
    corpus: Corpus, split: Split, windows: LabelledWindows, recipe: Recipe
) -> list[Metrics]:
    survey = _survey(corpus, split)
    return [
        linear_score(
            with_noise(survey, snr_db, np.random.default_rng([recipe.seed, 1])),
            with_noise(windows, snr_db, np.random.default_rng(recipe.seed)),
            corpus.labels,
            keeps_level=recipe.scaling == "level",
            snr_db=snr_db,
        )
        for snr_db in SCORED_SNRS_DB
    ]


def _improvements(
    corpus: Corpus,
    split: Split,
    design: Design,
    recipe: Recipe,
    tell: Callable[[_News], None],
    start: Checkpoint | None = None,
) -> Iterator[Trained]:
    """Train one network, yielding it after each epoch that is the best so far."""
    rng = np.random.default_rng(recipe.seed)
    torch.manual_seed(recipe.seed)
    shape = (corpus.channels, corpus.window)
    network = design.build(classes=len(corpus.labels), channels=shape[0], window=shape[1])
    familiar = familiar_of(split, corpus.window)
    check, origin = split.test, Provenance(corpus.describe())
    level = None
    if recipe.scaling == "level":
        level = level_of(_survey(corpus, split), len(corpus.labels), corpus.unit)
    if start:
        if start.level and level:
            level = widened(start.level, level, {each.label for each in split.training})
        fine_tuning.load_weights(start, network, len(corpus.labels))
        familiar = fine_tuning.with_familiar(start, familiar)
        check = joined([each.balanced(_CHECK_WINDOWS // 2) for each in (check, start.check)])
        data = f"{origin.data}; before that, {start.provenance.data}"
        origin = Provenance(data, credits=start.provenance.credits)
        split = fine_tuning.with_rehearsal(start, split)
    graph, scale = None, scale_of(level)
    if design.own:
        with needs_extra("train"):
            from edgediag_export.onnx.stored_graph import stored_graph

        with blamed(f"{design.name} cannot be exported to ONNX, so it was not trained"):
            graph = stored_graph(network, *shape, scale)
            graph_predictor(graph, network.state_dict())
    network.to(best_device())
    calibration = WindowSampler(split.training, corpus.window, rng).draw(_CALIBRATION_WINDOWS)
    check = check.balanced(_CHECK_WINDOWS)
    validation = augmented(split.validation.balanced(_VALIDATION_WINDOWS, repeat=True), recipe, rng)
    # Only what is fitted is filtered: the runtime has no such filter, so no score may have one.
    limited = [replace(each, samples=band_limit(each.samples)) for each in split.training]
    batches = training_batches(limited, corpus.window, recipe, rng)
    log = []
    for epoch in fit(network, batches, validation, recipe, lambda: tell(None), scale):
        log.append(epoch)
        if epoch.best:
            checkpoint = Checkpoint(
                arch=design.name,
                labels=corpus.labels,
                rate_hz=corpus.rate_hz,
                min_rate_hz=round(2 * BANDWIDTH * corpus.rate_hz, 6),
                window=corpus.window,
                channels=corpus.channels,
                state_dict=copy.deepcopy(network.state_dict()),
                provenance=structs.replace(origin, split=_describe_split(recipe, epoch.number)),
                calibration=calibration.samples,
                calibration_labels=calibration.labels,
                min_confidence=start.min_confidence if start else 0.0,
                check_windows=check.samples,
                check_labels=check.labels,
                familiar=familiar,
                history=tuple(log),
                graph=graph,
                healthy=corpus.healthy,
                level=level,
            )
            if graph:
                _check_graph(checkpoint, network)
            yield Trained(checkpoint, epoch.number, {})
        tell(epoch)


def _check_graph(checkpoint: Checkpoint, network: nn.Module) -> None:
    """Export will have only the graph, so this is the last chance to hold it to the code."""
    windows = checkpoint.calibration[:_GRAPH_CHECK_WINDOWS]
    expected = logits_of(network, windows, scale_of(checkpoint.level)).softmax(1).numpy()
    if not np.allclose(checkpoint.predictor()(windows), expected, atol=_GRAPH_TOLERANCE):
        raise ModelError(
            f"The ONNX graph of {checkpoint.arch} does not answer as its code does. In eval mode "
            "it must not be random or mix the windows of a batch, and all that it learns must "
            "be in its state dict.",
            setting="arch",
        )


def _describe_split(recipe: Recipe, epoch: int) -> str:
    fitted = 1 - recipe.validation_share - recipe.test_share
    return (
        f"By time, with no overlap: the first {fitted:.0%} fitted, the next "
        f"{recipe.validation_share:.0%} chose epoch {epoch} of {recipe.epochs}, the last "
        f"{recipe.test_share:.0%} held out. Seed {recipe.seed}."
    )


def _answers(scorer: Scorer, windows: LabelledWindows, recipe: Recipe) -> list[Answers]:
    return [answer(scorer, windows, snr_db, recipe.seed) for snr_db in SCORED_SNRS_DB]


def _scores(scorer: Scorer, windows: LabelledWindows, recipe: Recipe) -> list[Metrics]:
    return [each.metrics() for each in _answers(scorer, windows, recipe)]


def _with_score(trained: Trained, split: str, results: list[Metrics]) -> Trained:
    before = trained.checkpoint.provenance
    added = (Score(split, each.accuracy, each.windows, each.snr_db) for each in results)
    provenance = structs.replace(before, scores=(*before.scores, *added))
    return replace(
        trained,
        checkpoint=replace(trained.checkpoint, provenance=provenance),
        scores={**trained.scores, split: results},
    )


def _with_held_out_time(
    trained: Trained, corpus: Corpus, split: Split, recipe: Recipe, start: Checkpoint | None
) -> Trained:
    tests = {KNOWN_BEARINGS: split.test}
    if start:
        tests[EARLIER_DATA] = start.check
        old = fine_tuning.scorer_before(start, corpus.labels)
        before = {name: _scores(old, windows, recipe) for name, windows in tests.items()}
        trained = replace(trained, before=before)
    scorer = scorer_of(trained.checkpoint, recipe.threads)
    for name, windows in tests.items():
        trained = _with_score(trained, name, _scores(scorer, windows, recipe))
    return trained


def _fold(
    corpus: Corpus,
    usable: list[CutRecording],
    held: set[str],
    design: Design,
    recipe: Recipe,
    tell: Callable[[_News], None],
) -> _Fold:
    split = _split(corpus, [each for each in usable if each.specimen not in held], recipe)
    (best,) = deque(_improvements(corpus, split, design, recipe, tell), maxlen=1)
    unseen = [each for each in usable if each.specimen in held]
    windows = gather(unseen)
    answers = _answers(scorer_of(best.checkpoint, recipe.threads), windows, recipe)
    owners = np.array([each.specimen for each in unseen for _ in each.numbers])
    return _Fold(
        [each.metrics() for each in answers],
        _linear_scores(corpus, split, windows, recipe),
        {name: answers[0].metrics(owners == name) for name in held},
    )


def _with_specimen_score(trained: Trained, folds: list[_Fold]) -> Trained:
    def by_level(scores: Iterable[list[Metrics]]) -> list[Metrics]:
        return [*map(pooled, zip(*scores, strict=True))]

    return replace(
        _with_score(trained, UNSEEN_BEARINGS, by_level(each.network for each in folds)),
        specimens=dict(sorted(pair for each in folds for pair in each.specimens.items())),
        linear={**trained.linear, UNSEEN_BEARINGS: by_level(each.linear for each in folds)},
    )
