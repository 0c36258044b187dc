"""A head in standard ONNX operators: its original nodes, with their constants cut from its own."""

from typing import Any

import numpy as np
from onnx import NodeProto, helper, numpy_helper

from edgediag_export.onnx.graph import Graph
from edgediag_export.onnx.head import Head

CONSTANTS = "head/constants"


def _constant(name: str, values: Any) -> NodeProto:
    return helper.make_node("Constant", [], [name], value=numpy_helper.from_array(np.array(values)))


def write_head_body(graph: Graph, head: Head) -> list[NodeProto]:
    """Nodes from the head's input and `CONSTANTS` to the graph's output."""
    nodes = []
    read = dict.fromkeys(name for node in head.nodes for name in node.input)
    for name in (name for name in read if name in graph.constants):
        values, stored = graph.constants[name], head.stored.get(name)
        if stored is None:
            nodes.append(_constant(name, values))
            continue
        start, end, shape, flat, turned = (
            f"{name}/{part}" for part in ("start", "end", "shape", "flat", "turned")
        )
        restored = np.argsort(stored.axes).tolist()
        is_turned = restored != sorted(restored)
        nodes += [
            _constant(start, [stored.start]),
            _constant(end, [stored.start + values.size]),
            _constant(shape, np.array(values.transpose(stored.axes).shape, np.int64)),
            helper.make_node("Slice", [CONSTANTS, start, end], [flat]),
            helper.make_node("Reshape", [flat, shape], [turned if is_turned else name]),
        ]
        if is_turned:
            nodes.append(helper.make_node("Transpose", [turned], [name], perm=restored))
    return nodes + head.nodes
