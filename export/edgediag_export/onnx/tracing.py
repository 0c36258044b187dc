"""From a PyTorch network to a plain, simplified ONNX graph."""

import copy
import io
import logging
import warnings
from collections.abc import Iterator
from contextlib import redirect_stderr
from typing import Any

import onnx
import onnxsim
import torch
from google.protobuf.message import Message
from torch import nn

from edgediag_export.models.ghost import MultiScaleGhost
from edgediag_export.models.standardise import Deployed, Scale, standardise

OPSET = 18
INPUT_NAME = "samples"
OUTPUT_NAME = "probabilities"


def with_merged_branches(network: nn.Module) -> nn.Module:
    """A copy whose parallel convolutions have become one, or the network if it has none."""
    if not any(isinstance(module, MultiScaleGhost) for module in network.modules()):
        return network
    merged = copy.deepcopy(network)
    for module in list(merged.modules()):
        if isinstance(module, MultiScaleGhost):
            module.merge_branches()
    return merged


def trace(
    network: nn.Module, channels: int, window: int, scale: Scale = standardise
) -> onnx.ModelProto:
    """The plain export: `torch.onnx.export`, then onnxsim."""
    return simplify(exported(Deployed(network, scale), channels, window))


def trace_quickly(network: nn.Module, channels: int, window: int, scale: Scale) -> onnx.ModelProto:
    """The same by PyTorch's older exporter, which takes a thirtieth of the time.

    It is only for our own networks, on which it is tested. PyTorch means to remove it one day.
    """
    file = io.BytesIO()
    try:
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(
                Deployed(network, scale).eval(),
                (torch.ones(1, channels, window),),
                file,  # type: ignore[arg-type]
                input_names=[INPUT_NAME],
                output_names=[OUTPUT_NAME],
                opset_version=OPSET,
                dynamo=False,
            )
    except (RuntimeError, TypeError, ValueError):
        return trace(network, channels, window, scale)
    return simplify(onnx.load_model_from_string(file.getvalue()))


def exported(
    deployed: Deployed, channels: int, window: int, *, optimise: bool = True
) -> onnx.ModelProto:
    """What `torch.onnx.export` makes of a network in eval mode."""
    # The exporter announces every optional package that it does not find.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    # When it fails it also prints half a graph, and its error says enough.
    with warnings.catch_warnings(action="ignore"), redirect_stderr(io.StringIO()):
        program = torch.onnx.export(
            deployed.eval(),
            (torch.ones(1, channels, window),),
            input_names=[INPUT_NAME],
            output_names=[OUTPUT_NAME],
            opset_version=OPSET,
            dynamo=True,
            optimize=optimise,
            verbose=False,
        )
    assert program is not None
    return program.model_proto


def simplify(model: onnx.ModelProto) -> onnx.ModelProto:
    """Fold constants and infer every shape."""
    simplified: onnx.ModelProto = onnxsim.simplify(model)[0]
    graph = simplified.graph
    for node in [each for each in graph.node if each.op_type == "Constant"]:
        if node.attribute[0].name == "value":
            graph.initializer.append(node.attribute[0].t)
            graph.initializer[-1].name = node.output[0]
            graph.node.remove(node)
    drop_notes(simplified)
    del simplified.graph.value_info[:]
    return onnx.shape_inference.infer_shapes(simplified, data_prop=True)


def drop_notes(model: onnx.ModelProto) -> None:
    """Remove the exporter's stack traces, which name the user's folders and quote their code."""
    for part in parts_of(model):
        for field in {"metadata_props", "doc_string"} & set(part.DESCRIPTOR.fields_by_name):
            part.ClearField(field)


def parts_of(message: Message) -> Iterator[Any]:
    """A model, and all that is inside it at any depth."""
    yield message
    for field, value in message.ListFields():
        if field.message_type:
            for each in [value] if isinstance(value, Message) else value:
                yield from parts_of(each)
