"""Export: the most quantised form of a model that passes the gate, written with its card."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec
import onnx
from google.protobuf.message import DecodeError
from threadpoolctl import threadpool_limits

from edgediag.atomic import check_writable, replacing
from edgediag.errors import ModelError
from edgediag.inference.card import METADATA_KEY, Card, Precision
from edgediag.inference.classifier import Classifier
from edgediag.inference.kernels import choose_kernels
from edgediag_export.onnx.agreement import (
    Agreement,
    Gate,
    describe_failure,
    probability_shift,
    runner,
)
from edgediag_export.onnx.block_call import DOMAIN, Plan
from edgediag_export.onnx.blocks import Block, Convolution
from edgediag_export.onnx.candidate import Candidate, Predictor
from edgediag_export.onnx.graph import Graph
from edgediag_export.onnx.lowering import lower
from edgediag_export.onnx.matching import find_blocks
from edgediag_export.onnx.quantisation import calibrate, takes_patches, worth_quantising
from edgediag_export.onnx.reference_windows import make_references

_SENSITIVITY_WINDOWS = 64


@dataclass(frozen=True)
class Exported:
    """What was written, and how it did at the gate."""

    card: Card
    agreements: tuple[Agreement, ...]
    quantisable_layers: int
    int8_layers: int


# The matrices are small, and the windows go side by side instead.
@threadpool_limits.wrap(1, "blas")  # type: ignore[untyped-decorator]
def export_model(
    candidate: Candidate,
    path: Path,
    precision: Precision = "int8",
    report: Callable[[str], None] = lambda _: None,
) -> Exported:
    """Write `candidate` to `path`, or raise ModelError and leave `path` as it was."""
    check_writable(path)
    gate = Gate(candidate)
    blocks = find_blocks(Graph(candidate.plain))
    # The file must be right both with our kernels and on plain onnxruntime.
    kernel_paths = dict.fromkeys([None, choose_kernels().path])
    layers = worth_quantising(blocks)
    for plan in _plans(candidate, blocks, layers if precision == "int8" else []):
        model = lower(candidate.plain, blocks, plan)
        paths = [runner(model, kernel_path) for kernel_path in kernel_paths]
        agreements = gate.check(paths)
        if all(each.passes for each in agreements):
            break
        if plan:
            report(
                f"With {len(plan)} of {len(layers)} layers in INT8: {describe_failure(agreements)}."
            )
    else:
        raise ModelError(
            f"Even in FP32 the export differs from {candidate.original_name}: "
            f"{describe_failure(agreements)}. Nothing was written."
        )
    card = write_model(candidate, model, "int8" if plan else "fp32", paths, path)
    return Exported(card, agreements, len(layers), len(plan))


def is_exported(path: Path) -> bool:
    """Whether a file is a model with our card, as opposed to somebody's only copy of their own."""
    try:
        model = onnx.load(path, load_external_data=False)
    except DecodeError:
        return False
    return any(entry.key == METADATA_KEY for entry in model.metadata_props)


def write_model(
    candidate: Candidate,
    model: onnx.ModelProto,
    precision: Precision,
    runners: list[Predictor],
    path: Path,
) -> Card:
    """Write a lowered form of `candidate` with its card, whose references `runners` answer."""
    card = msgspec.structs.replace(
        candidate.card,
        precision=precision,
        fused_blocks=sum(node.domain == DOMAIN for node in model.graph.node),
        references=make_references(candidate, runners),
    )
    onnx.helper.set_model_props(model, {METADATA_KEY: card.to_json()})
    with replacing(path) as scratch:
        scratch.write_bytes(model.SerializeToString())
        Classifier(scratch)
    return card


def _plans(candidate: Candidate, blocks: list[Block], layers: list[Convolution]) -> Iterator[Plan]:
    """All of `layers` in INT8, then all but the first, then less the 1, 2, 4... most sensitive."""
    if layers:
        windows = candidate.calibration_with_noise()
        quantised = calibrate(candidate.plain, layers, windows)
        yield quantised
        # Rounding the samples themselves does the most harm for the least gain.
        later = [layer for layer in layers if not takes_patches(layer)]
        if 0 < len(later) < len(layers):
            yield {layer: quantised[layer] for layer in later}
        # Ranked on calibration windows, so that the check windows only ever judge.
        sample = windows[:: max(1, len(windows) // _SENSITIVITY_WINDOWS)]
        expected = runner(candidate.plain)(sample)

        def harm(layer: Convolution) -> float:
            alone = lower(candidate.plain, blocks, {layer: quantised[layer]})
            return probability_shift(expected, runner(alone)(sample))

        ranked, spared = sorted(later, key=harm, reverse=True), 1
        while spared < len(ranked):
            yield {layer: quantised[layer] for layer in ranked[spared:]}
            spared *= 2
    yield {}
