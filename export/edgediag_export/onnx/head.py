"""The head: the tiny operators that end a graph, as steps for one call to our kernels."""

import math
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from onnx import NodeProto

from edgediag.arrays import Float32Array
from edgediag_export.onnx.graph import RESHAPES, Graph, attribute
from edgediag_export.onnx.operators import read_convolution

# Larger operators are bound by their arithmetic, which blocks and onnxruntime do better.
_MOST_VALUES = 4096
_MOST_MACS = 65535
_MOST_NODES = 200


class Kind(IntEnum):
    """As in the kernels' head.h."""

    COPY, RELU, SIGMOID, SOFTMAX, NORMALISE, ADD, MULTIPLY, PRODUCT = range(8)


_UNARY = {"Relu": Kind.RELU, "Sigmoid": Kind.SIGMOID}
_BINARY = {"Add": Kind.ADD, "Mul": Kind.MULTIPLY}

View = tuple[int, int, int]
"""Where a matrix starts, and the spacing of its rows and columns. Constants count down from -1."""


@dataclass(frozen=True)
class Stored:
    """Where one of the graph's constants lies among the head's, with its axes in this order."""

    start: int
    axes: tuple[int, ...]


@dataclass(frozen=True)
class Head:
    """Nodes that lead from one tensor to the graph's output, and the same as steps."""

    input: str
    nodes: list[NodeProto]
    steps: list[int]
    constants: Float32Array
    stored: dict[str, Stored]


class _UnsupportedError(Exception):
    pass


def _require(condition: object) -> None:
    if not condition:
        raise _UnsupportedError


def _matrix(shape: tuple[int, ...]) -> tuple[int, int]:
    """Rows and columns, if every axis before the last two has length one."""
    _require(math.prod(shape[:-2]) == 1)
    rows, columns = (1, 1, *shape)[-2:]
    return rows, columns


class _Compiler:
    def __init__(self, graph: Graph, inputs: list[str]) -> None:
        self.graph = graph
        self.steps: list[tuple[Kind, int, int, int, View, View]] = []
        self.constants: list[Float32Array] = [np.zeros(1, np.float32)]
        self.stored: dict[str, Stored] = {}
        self.starts = dict.fromkeys(inputs, 0)
        self.end = math.prod(self.shape(inputs[0]))

    def shape(self, tensor: str) -> tuple[int, ...]:
        if tensor in self.graph.constants:
            _require(self.graph.constants[tensor].dtype == np.float32)
            return self.graph.constants[tensor].shape
        _require(0 < math.prod(self.graph.shapes.get(tensor, (0,))) <= _MOST_VALUES)
        return self.graph.shapes[tensor]

    def store(self, values: Float32Array) -> int:
        self.constants.append(np.ravel(values).astype(np.float32))
        return -1 - sum(map(len, self.constants[:-1]))

    def start(self, tensor: str, axes: tuple[int, ...] | None = None) -> int:
        if tensor not in self.graph.constants:
            _require(axes is None)
            return self.starts[tensor]
        axes = axes or tuple(range(len(self.shape(tensor))))
        start = self.store(self.graph.constants[tensor].transpose(axes))
        self.stored[tensor] = Stored(-1 - start, axes)
        return start

    def view(self, tensor: str) -> View:
        """The tensor as a matrix that repeats along any axis of length one."""
        rows, columns = _matrix(self.shape(tensor))
        return self.start(tensor), columns if rows > 1 else 0, int(columns > 1)

    def step(
        self,
        kind: Kind,
        size: tuple[int, int],
        first: View,
        second: View = (-1, 0, 0),
        inner: int = 1,
    ) -> View:
        _require(math.prod(size) * inner <= _MOST_MACS)
        self.steps.append((kind, *size, inner, first, second))
        self.end += math.prod(size)
        return self.end - math.prod(size), size[1], 1

    def add(self, node: NodeProto) -> None:
        _require(not node.domain and len(node.output) == 1 and node.input)
        result_shape, source_shape = self.shape(node.output[0]), self.shape(node.input[0])
        if node.op_type in RESHAPES:
            self.starts[node.output[0]] = self.start(node.input[0])
        else:
            result = self._compute(node, _matrix(result_shape), source_shape)
            self.starts[node.output[0]] = result[0]

    def _compute(self, node: NodeProto, size: tuple[int, int], shape: tuple[int, ...]) -> View:
        kind, source, rank = node.op_type, self.view(node.input[0]), len(shape)
        along_rows = attribute(node, "axis", -1) in (-1, rank - 1)
        if kind in _UNARY:
            return self.step(_UNARY[kind], size, source)
        if kind in _BINARY:
            return self.step(_BINARY[kind], size, source, self.view(node.input[1]))
        if kind == "Expand":
            return self.step(Kind.COPY, size, source)
        if kind == "Transpose" and attribute(node, "perm", [])[-2:] == [rank - 1, rank - 2]:
            return source if 1 in size else self.step(Kind.COPY, size, (source[0], 1, source[1]))
        if kind == "Softmax" and along_rows:
            return self.step(Kind.SOFTMAX, size, source)
        if kind == "LayerNormalization" and along_rows:
            epsilon = self.store(np.array(attribute(node, "epsilon", 1e-5)))
            normal = self.step(Kind.NORMALISE, size, source, (epsilon, 0, 0))
            return self._biased(
                node, size, self.step(Kind.MULTIPLY, size, normal, self.view(node.input[1]))
            )
        if kind in ("MatMul", "Gemm"):
            return self._biased(node, size, self._product(node, size, source))
        if kind == "Conv":
            return self._convolution(node, source)
        _require(kind == "ReduceMean" and len(node.input) == 2)
        rows, columns = _matrix(shape)
        _require(
            list(self.graph.constants.get(node.input[1], [])) in ([-2], [rank - 2]) and rank > 1
        )
        shares = (self.store(np.full(rows, 1 / rows, np.float32)), 0, 1)
        return self.step(Kind.PRODUCT, (1, columns), shares, source, rows)

    def _biased(self, node: NodeProto, size: tuple[int, int], values: View) -> View:
        has_bias = len(node.input) > 2 and node.input[2]
        return self.step(Kind.ADD, size, values, self.view(node.input[2])) if has_bias else values

    def _product(self, node: NodeProto, size: tuple[int, int], source: View) -> View:
        first, second = map(self.shape, node.input[:2])
        settings = [attribute(node, *each) for each in (("alpha", 1), ("beta", 1), ("transA", 0))]
        _require(min(len(first), len(second)) > 1 and _matrix(second) and settings == [1, 1, 0])
        factors = self.start(node.input[1], (1, 0) if attribute(node, "transB", 0) else None)
        return self.step(Kind.PRODUCT, size, source, (factors, size[1], 1), first[-1])

    def _convolution(self, node: NodeProto, source: View) -> View:
        """A product whose rows overlap, on a padded copy that has its channels last."""
        layer = read_convolution(self.graph, node)
        if layer is None or layer.is_depthwise or layer.dilation > 1:
            raise _UnsupportedError
        _require(len(layer.input_layout.shape) == 3)
        (outputs, inputs, taps), steps = layer.weights.shape, self.shape(node.output[0])[-1]
        padded, (left, right) = (self.end, layer.stride * inputs, 1), layer.padding
        turned, zeros = (source[0], 1, layer.input_layout.steps), (-1, 0, 0)
        for rows, values in ((left, zeros), (layer.input_layout.steps, turned), (right, zeros)):
            if rows:
                self.step(Kind.COPY, (rows, inputs), values)
        weights = (self.start(node.input[1], (2, 1, 0)), outputs, 1)
        sums = self.step(Kind.PRODUCT, (steps, outputs), padded, weights, taps * inputs)
        sums = self._biased(node, (steps, outputs), sums)
        return (
            sums if outputs == 1 else self.step(Kind.COPY, (outputs, steps), (sums[0], 1, outputs))
        )


def _is_supported(graph: Graph, node: NodeProto) -> bool:
    try:
        _Compiler(graph, [node.output[0], *node.input]).add(node)
    except _UnsupportedError:
        return False
    return True


def find_head(graph: Graph) -> Head | None:
    """The longest run of tiny operators that ends a classifier and depends on just one tensor."""
    found, needed = None, set(graph.outputs)
    if len(needed) != 1 or graph.shapes.get(min(needed), ())[:-1] != (1,):
        return None
    for count, node in enumerate(reversed(graph.nodes[-_MOST_NODES:]), 1):
        if node.output[0] not in needed or not _is_supported(graph, node):
            break
        needed = (needed | set(node.input)) - {"", *node.output, *graph.constants}
        if len(needed) == 1 and count > 1 and min(needed) in graph.shapes:
            found = min(needed), graph.nodes[-count:]
    return found and _compile(graph, *found)


def _compile(graph: Graph, source: str, nodes: list[NodeProto]) -> Head:
    compiler = _Compiler(graph, [source])
    for node in nodes:
        compiler.add(node)
    # The last step's result is the output, and the last node may have been a mere reshape.
    compiler.step(
        Kind.COPY, _matrix(graph.shapes[nodes[-1].output[0]]), compiler.view(nodes[-1].output[0])
    )
    constants = np.concatenate(compiler.constants)
    steps: list[int] = []
    for kind, rows, columns, inner, *views in compiler.steps:
        steps += [int(kind), rows, columns, inner]
        for start, *spacings in (views[0], views[1]):
            steps += [-1 - start if start < 0 else start + len(constants), *spacings]
    return Head(source, nodes, steps, constants, compiler.stored)
