"""From a PyTorch network to a plain, simplified ONNX graph."""

import copy
import logging
import warnings
from typing import Any

import onnx
import onnxsim
import torch
from torch import nn

from edgediag_export.models.ghost import MultiScaleGhost
from edgediag_export.models.standardise import Deployed

OPSET = 18
INPUT_NAME = "samples"
OUTPUT_NAME = "probabilities"


def with_merged_branches(network: nn.Module) -> nn.Module:
    """A copy whose parallel convolutions have become one."""
    merged = copy.deepcopy(network)
    for module in list(merged.modules()):
        if isinstance(module, MultiScaleGhost):
            module.merge_branches()
    return merged


def trace(network: nn.Module, channels: int, window: int) -> onnx.ModelProto:
    """The plain export: `torch.onnx.export`, then onnxsim."""
    # The exporter announces every optional package that it does not find.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            Deployed(network).eval(),
            (torch.ones(1, channels, window),),
            input_names=[INPUT_NAME],
            output_names=[OUTPUT_NAME],
            opset_version=OPSET,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    return simplify(program.model_proto)


def simplify(model: onnx.ModelProto) -> onnx.ModelProto:
    """Fold constants, infer every shape, and drop stack traces, which name the user's folders."""
    simplified: onnx.ModelProto = onnxsim.simplify(model)[0]
    graph = simplified.graph
    parts: list[Any] = [simplified, graph, *graph.node, *graph.initializer]
    for part in [*parts, *graph.input, *graph.output]:
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
    del graph.value_info[:]
    return onnx.shape_inference.infer_shapes(simplified, data_prop=True)
