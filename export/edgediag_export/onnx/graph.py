"""Looking things up in an ONNX graph whose shapes are known."""

import math
from collections import defaultdict
from typing import Any

import onnx
from numpy.typing import NDArray
from onnx import NodeProto, helper, numpy_helper

RESHAPES = {"Reshape", "Squeeze", "Unsqueeze", "Flatten", "Identity"}


def attribute(node: NodeProto, name: str, default: Any = None) -> Any:
    """The value of one of a node's attributes."""
    found = (helper.get_attribute_value(each) for each in node.attribute if each.name == name)
    return next(found, default)


def tensors_read(node: NodeProto) -> list[str]:
    """A node's inputs, and whatever its subgraphs take from the graph around them."""
    inner = [inner for each in node.attribute for inner in each.g.node]
    return [name for name in node.input if name] + [
        name for each in inner for name in tensors_read(each)
    ]


class Graph:
    """A read-only index of a model's nodes, constants and float tensors."""

    def __init__(self, model: onnx.ModelProto) -> None:
        graph = model.graph
        self.nodes = list(graph.node)
        self.outputs = {output.name for output in graph.output}
        self.constants: dict[str, NDArray[Any]] = {
            each.name: numpy_helper.to_array(each) for each in graph.initializer
        }
        self.shapes: dict[str, tuple[int, ...]] = {}
        for value in [*graph.input, *graph.value_info, *graph.output]:
            tensor = value.type.tensor_type
            shape = tuple(dimension.dim_value for dimension in tensor.shape.dim)
            if tensor.elem_type == onnx.TensorProto.FLOAT and shape and all(shape):
                self.shapes[value.name] = shape
        self.producer = {name: node for node in self.nodes for name in node.output}
        self.consumers: dict[str, list[NodeProto]] = defaultdict(list)
        for node in self.nodes:
            for name in tensors_read(node):
                self.consumers[name].append(node)

    def sole_consumer(self, tensor: str) -> NodeProto | None:
        """The one node that reads `tensor`, if nothing else needs it."""
        consumers = self.consumers[tensor]
        return consumers[0] if len(consumers) == 1 and tensor not in self.outputs else None

    def before_reshapes(self, tensor: str) -> str:
        """The earliest tensor that holds the same values in the same order."""
        while (node := self.producer.get(tensor)) and node.input[0] in self.shapes:
            is_vector = max(self.shapes[node.input[0]]) == math.prod(self.shapes[node.input[0]])
            if node.op_type not in RESHAPES and not (node.op_type == "Transpose" and is_vector):
                break
            tensor = node.input[0]
        return tensor

    def macs(self) -> int:
        """Multiply-accumulates in convolutions and matrix products."""
        total = 0
        for node in self.nodes:
            outputs = math.prod(self.shapes.get(node.output[0], (0,)))
            if node.op_type == "Conv" and node.input[1] in self.constants:
                total += outputs * self.constants[node.input[1]][0].size
            elif node.op_type in ("MatMul", "Gemm"):
                total += outputs * self.shapes.get(node.input[0], (0,))[-1]
        return total
