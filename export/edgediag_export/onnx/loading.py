"""What `export` takes: our checkpoints, bare state dicts and other people's ONNX classifiers."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from torch import nn

from edgediag.arrays import Float32Array
from edgediag.errors import DataError, ModelError, UsageError
from edgediag.inference.card import Card, Provenance, Score
from edgediag.inference.classes import UNKNOWN
from edgediag.spreading.capacity import cores
from edgediag_export.datasets.labels import healthy_classes, name_key
from edgediag_export.datasets.windows import LabelledWindows, load_windows
from edgediag_export.models.counts import Size, count_macs, count_parameters
from edgediag_export.models.own import blamed, design_of
from edgediag_export.models.standardise import Deployed, Scaling, scale_of
from edgediag_export.onnx.candidate import Candidate, Predictor
from edgediag_export.onnx.foreign import adopt
from edgediag_export.onnx.graph import Graph
from edgediag_export.onnx.stored_graph import plain_graph, with_weights
from edgediag_export.onnx.tracing import trace, trace_quickly, with_merged_branches
from edgediag_export.onnx.trial import Trial, settle_scaling
from edgediag_export.training.checkpoint import Checkpoint, is_checkpoint, load_checkpoint, load_raw
from edgediag_export.training.familiarity import learn_familiar

_DEFAULT_WINDOW = 1024
_MOST_WINDOWS = 900
_FEWEST_WINDOWS = 12
_BATCH = 16


@dataclass(frozen=True, kw_only=True)
class Description:
    """What the user says of a model that does not describe itself. Each field is an option."""

    arch: str | None = None
    labels: tuple[str, ...] | None = None
    rate: float | None = None
    window: int | None = None
    calibration: Path | None = None
    channel: str | None = None
    scaling: Scaling | None = None
    healthy: tuple[str, ...] | None = None

    @property
    def channels(self) -> int | None:
        """How many were named."""
        return len(self.channel.split(",")) if self.channel else None

    def given(self) -> list[str]:
        """The options that a checkpoint has no use for."""
        names = (each.name for each in fields(self) if each.name != "healthy")
        return [name for name in names if getattr(self, name) is not None]


@dataclass(frozen=True)
class _Source:
    """A model from elsewhere, before it is known how its windows are to be scaled."""

    architecture: str
    original_name: str
    usual_scaling: Scaling
    original_with: Callable[[Scaling], Predictor]
    plain_with: Callable[[Scaling], onnx.ModelProto]
    size: Size | None = None


def load_candidate(
    path: Path, description: Description, report: Callable[[str], None] = lambda _: None
) -> Candidate:
    """Read `path` as whichever kind of model it is, and refuse one that does not work."""
    if path.suffix.lower() == ".onnx":
        return _from_onnx(path, description, report)
    _refuse_other_frameworks(path)
    stored = load_raw(path)
    if not is_checkpoint(stored):
        return _from_state_dict(path, stored, description, report)
    if given := tuple(description.given()):
        these = "these" if len(given) > 1 else "this"
        raise UsageError(
            f"{path} is a checkpoint, which describes itself. Leave {these} out.", setting=given
        )
    checkpoint = load_checkpoint(path)
    if description.healthy is not None:
        healthy = healthy_classes(checkpoint.labels, description.healthy)
        checkpoint = replace(checkpoint, healthy=healthy)
    candidate = from_checkpoint(checkpoint)
    trial = Trial.of(lambda _: candidate.clean_answers, checkpoint.check, checkpoint.labels)
    if how := trial.near_chance():
        raise ModelError(f"{path} {how}. Train it for longer or on more data. Nothing was written.")
    return candidate


def _refuse_other_frameworks(path: Path) -> None:
    with path.open("rb") as file:
        start = file.read(8)
    suffix = path.suffix.lower()
    if start == b"\x89HDF\r\n\x1a\n" or suffix in (".h5", ".hdf5", ".keras"):
        kind = "a Keras model"
    elif start[4:] == b"TFL3" or suffix in (".tflite", ".pb"):
        kind = "a TensorFlow model"
    else:
        return
    raise ModelError(
        f"{path} is {kind}. Convert it to ONNX first, for example with tf2onnx, and export that."
    )


def from_checkpoint(checkpoint: Checkpoint) -> Candidate:
    """Trace one of our networks, or take the user's own from its stored graph."""
    shape = (checkpoint.channels, checkpoint.window)
    if checkpoint.graph:
        plain = plain_graph(with_weights(checkpoint.graph, checkpoint.state_dict))
        original, size = checkpoint.predictor(), _size_of(plain)
    else:
        network = checkpoint.network()
        scale = scale_of(checkpoint.level)
        merged = with_merged_branches(network)
        plain = trace_quickly(merged, *shape, scale)
        original = in_batches(Deployed(network, scale).eval())
        # PyTorch's own counter takes a second to load.
        apart = plain if merged is network else trace_quickly(network, *shape, scale)
        size = Size(count_parameters(network), Graph(apart).macs())
    return Candidate(
        plain=plain,
        original=original,
        original_name="the checkpoint" if checkpoint.graph else "PyTorch",
        card=Card(
            architecture=checkpoint.arch,
            labels=checkpoint.labels,
            rate_hz=checkpoint.rate_hz,
            min_rate_hz=checkpoint.min_rate_hz,
            window=checkpoint.window,
            channels=checkpoint.channels,
            precision="fp32",
            parameters=size.parameters,
            macs=size.macs,
            provenance=checkpoint.provenance,
            familiar=checkpoint.learned_familiar(),
            min_confidence=checkpoint.min_confidence,
            healthy=healthy_classes(checkpoint.labels, checkpoint.healthy),
            level=checkpoint.level,
        ),
        calibration=checkpoint.calibration,
        check_windows=checkpoint.check_windows,
        check_labels=checkpoint.check_labels,
        scaling="level" if checkpoint.level else "standardise",
    )


def _size_of(plain: onnx.ModelProto) -> Size:
    graph = Graph(plain)
    floats = (each.size for each in graph.constants.values() if each.dtype.kind == "f")
    return Size(sum(floats), graph.macs())


def in_batches(network: nn.Module) -> Predictor:
    """A PyTorch network on numpy windows."""

    def answer(batch: torch.Tensor) -> torch.Tensor:
        with torch.no_grad():
            probabilities: torch.Tensor = network(batch)
            return probabilities

    def predict(windows: Float32Array) -> Float32Array:
        # A batch to a thread: on layers this small, PyTorch's own threads mostly wait.
        threads = torch.get_num_threads()
        try:
            with ThreadPoolExecutor(cores(), "", torch.set_num_threads, (1,)) as pool:
                batches = torch.split(torch.tensor(windows), _BATCH)
                return torch.cat(list(pool.map(answer, batches))).numpy()
        finally:
            torch.set_num_threads(threads)

    return predict


def _required(path: Path, kind: str, told: Description) -> tuple[tuple[str, ...], float, Path]:
    if told.labels is None or told.rate is None or told.calibration is None:
        raise UsageError(
            f"{path} is {kind}, which does not describe itself. Give the class names in the "
            "order of its outputs, its sample rate, and labelled recordings to calibrate it with.",
            setting=("labels", "rate", "calibration"),
        )
    keys = {name_key(label) for label in told.labels}
    if len(told.labels) < 2 or len(keys) < len(told.labels) or keys & {"", UNKNOWN}:
        raise UsageError(
            f"{','.join(told.labels)!r} must name two or more different classes, "
            f"none of them {UNKNOWN!r}.",
            setting="labels",
        )
    return told.labels, told.rate, told.calibration


def _windows(
    data: Path, labels: tuple[str, ...], rate_hz: float, shape: tuple[int, int], channel: str | None
) -> LabelledWindows:
    windows = load_windows(
        data,
        rate_hz=rate_hz,
        min_rate_hz=rate_hz,
        channels=shape[0],
        window=shape[1],
        channel=channel,
        labels=labels,
    ).windows.balanced(_MOST_WINDOWS)
    if len(windows) < _FEWEST_WINDOWS:
        raise DataError(
            f"{data} gives {len(windows)} windows, and calibration needs {_FEWEST_WINDOWS} or more."
        )
    if len(set(windows.labels)) < 2:
        raise DataError(
            f"{data} has only one class, on which a model that always says so would be right. "
            "Add recordings of another.",
            setting="calibration",
        )
    return windows


def _from_state_dict(
    path: Path, stored: Any, told: Description, report: Callable[[str], None]
) -> Candidate:
    if told.arch is None:
        raise UsageError(
            f"{path} is not an edgediag checkpoint. If it is a bare state dict, give its "
            "architecture, class names and sample rate, and labelled recordings.",
            setting=("arch", "labels", "rate", "calibration"),
        )
    labels, rate_hz, data = _required(path, "a bare state dict", told)
    shape = (told.channels or 1, told.window or _DEFAULT_WINDOW)
    design = design_of(told.arch)
    network = design.build(classes=len(labels), channels=shape[0], window=shape[1])
    try:
        network.load_state_dict(stored)
    except (AttributeError, RuntimeError, TypeError) as error:
        cause = str(error).split("\n\t")[:2][-1].strip()[:200]
        raise ModelError(
            f"{path} is not a state dict of {design.name} with {len(labels)} classes and "
            f"{shape[0]} channel(s) ({cause}). Check these, or export it to ONNX with its own "
            "code and give that file.",
            setting=("arch", "labels", "channel"),
        ) from error
    windows = _windows(data, labels, rate_hz, shape, told.channel)

    def original_with(scaling: Scaling) -> Predictor:
        return in_batches(Deployed(network, scaling.apply).eval())

    def plain_with(scaling: Scaling) -> onnx.ModelProto:
        with blamed(f"{design.name} cannot be exported to ONNX"):
            return trace(with_merged_branches(network), *shape, scaling.apply)

    size = Size(count_parameters(network), count_macs(network, *shape))
    source = _Source(design.name, "PyTorch", Scaling.STANDARDISE, original_with, plain_with, size)
    return _imported(path, source, told, windows, report)


def _from_onnx(path: Path, told: Description, report: Callable[[str], None]) -> Candidate:
    if told.arch is not None:
        raise UsageError(
            f"{path} is an ONNX file, which has its own graph. Give no architecture.",
            setting="arch",
        )
    foreign = adopt(
        path, window=told.window, channels=told.channels, classes=len(told.labels or ())
    )
    if foreign.picture:
        report(
            f"{path} takes a picture of {foreign.picture}, so each window of {foreign.window} "
            "samples is folded into it, row by row."
        )
    labels, rate_hz, data = _required(path, "someone else's ONNX model", told)
    if len(labels) != foreign.classes:
        raise UsageError(
            f"{path} has one output. Name two classes: that of a low score, then that of a high."
            if foreign.outputs == 1
            else f"{path} has {foreign.classes} outputs, not {len(labels)}. Name a class for each.",
            setting="labels",
        )
    shape = (foreign.channels, foreign.window)
    windows = _windows(data, labels, rate_hz, shape, told.channel)
    source = _Source(
        "imported",
        "the original",
        Scaling.NONE,
        lambda scaling: replace(foreign, scaling=scaling).original(windows.samples),
        lambda scaling: replace(foreign, scaling=scaling).plain(windows.samples),
    )
    return _imported(path, source, told, windows, report)


def _imported(
    path: Path,
    source: _Source,
    told: Description,
    windows: LabelledWindows,
    report: Callable[[str], None],
) -> Candidate:
    """Every third window calibrates, and the others check."""
    labels, rate_hz = told.labels, told.rate
    assert labels
    assert rate_hz
    healthy = healthy_classes(labels, told.healthy)
    scaling, trial = settle_scaling(
        str(path),
        lambda each: Trial.of(source.original_with(each), windows, labels),
        told.scaling,
        source.usual_scaling,
        report,
    )
    plain, original = source.plain_with(scaling), source.original_with(scaling)
    size, checks = source.size or _size_of(plain), np.arange(len(windows)) % 3 > 0
    score = Score("calibration data, which it may have learned from", trial.accuracy, len(windows))
    card = Card(
        architecture=source.architecture,
        labels=labels,
        rate_hz=rate_hz,
        min_rate_hz=rate_hz,
        channels=windows.samples.shape[1],
        window=windows.samples.shape[2],
        precision="fp32",
        parameters=size.parameters,
        macs=size.macs,
        healthy=healthy,
        provenance=Provenance(f"imported from {path.name}", "not known", (score,)),
        familiar=learn_familiar(
            zip(windows.samples, windows.labels, strict=True), range(len(labels))
        ),
    )
    return Candidate(
        plain=plain,
        original=original,
        original_name=source.original_name,
        card=card,
        calibration=windows.samples[~checks],
        check_windows=windows.samples[checks],
        check_labels=windows.labels[checks],
        scaling=scaling,
    )
