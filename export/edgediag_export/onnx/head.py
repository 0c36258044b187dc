"""The head: the tiny operators that end a graph, as steps for one call to our kernels."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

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

Size = tuple[int, int]
"""Rows and columns."""


class View(NamedTuple):
    """Where a matrix lies among the inputs and results. Constants count down from -1."""

    start: int
    row_spacing: int
    column_spacing: int

    @property
    def turned(self) -> "View":
        return View(self.start, self.column_spacing, self.row_spacing)


_ZEROS = View(-1, 0, 0)


class Step(NamedTuple):
    """Its result follows that of the step before."""

    kind: Kind
    rows: int
    columns: int
    inner: int
    first: View
    second: View


@dataclass(frozen=True)
class Stored:
    """Where one of the graph's constants lies among the head's, with its axes in this order."""

    start: int
    axes: tuple[int, ...]


@dataclass(frozen=True)
class Head:
    """Nodes that lead from some tensors to the graph's output, and the same as steps."""

    inputs: Sequence[str]
    nodes: list[NodeProto]
    steps: list[Step]
    constants: Float32Array
    stored: dict[str, Stored]

    def fields(self) -> list[int]:
        """The steps as a file stores them."""
        fields: list[int] = []
        for step in self.steps:
            fields += [int(step.kind), step.rows, step.columns, step.inner]
            for start, *spacings in (step.first, step.second):
                fields += [-1 - start if start < 0 else start + len(self.constants), *spacings]
        return fields


class _UnsupportedError(Exception):
    pass


def _require(condition: object) -> None:
    if not condition:
        raise _UnsupportedError


def _matrix(shape: tuple[int, ...]) -> Size:
    """Rows and columns, if every axis before the last two has length one."""
    _require(math.prod(shape[:-2]) == 1)
    rows, columns = (1, 1, *shape)[-2:]
    return rows, columns


def _whole(start: int, size: Size) -> View:
    """Row after row. It repeats along any axis of length one."""
    return View(start, size[1] if size[0] > 1 else 0, int(size[1] > 1))


class _Compiler:
    """Turns nodes into steps. Transposing and repeating only change a view, and copy nothing."""

    def __init__(self, graph: Graph, inputs: Sequence[str], *, any_size: bool = False) -> None:
        self.graph, self.inputs, self.any_size = graph, inputs, any_size
        self.nodes: list[NodeProto] = []
        self.steps: list[Step] = []
        self.constants: list[Float32Array] = [np.zeros(1, np.float32)]
        self.stored: dict[str, Stored] = {}
        self.put_off: dict[str, NodeProto] = {}
        self.views: dict[str, View] = {}
        self.end = 0
        for tensor in inputs:
            self.views[tensor] = _whole(self.end, self._size(tensor))
            self.end += math.prod(self.shape(tensor))

    def shape(self, tensor: str) -> tuple[int, ...]:
        if tensor in self.graph.constants:
            _require(self.graph.constants[tensor].dtype == np.float32)
            return self.graph.constants[tensor].shape
        count = math.prod(self.graph.shapes.get(tensor, (0,)))
        _require(count and (self.any_size or count <= _MOST_VALUES))
        return self.graph.shapes[tensor]

    def _size(self, tensor: str) -> Size:
        """Any tensor can be reshaped, so this counts all axes before the last as rows."""
        *rows, columns = (1, *self.shape(tensor))
        return math.prod(rows), columns

    def store(self, values: Float32Array) -> int:
        self.constants.append(np.ravel(values).astype(np.float32))
        return -1 - sum(map(len, self.constants[:-1]))

    def _constant(self, tensor: str, axes: tuple[int, ...] | None = None) -> int:
        axes = axes or tuple(range(len(self.shape(tensor))))
        start = self.store(self.graph.constants[tensor].transpose(axes))
        self.stored[tensor] = Stored(-1 - start, axes)
        return start

    def view(self, tensor: str) -> View:
        size = _matrix(self.shape(tensor))
        is_constant = tensor in self.graph.constants
        return _whole(self._constant(tensor), size) if is_constant else self.views[tensor]

    def operand(self, tensor: str) -> View:
        """A view whose columns are adjacent, as the vector paths need them."""
        view = self.view(tensor)
        if view.column_spacing > 1:
            view = self.views[tensor] = self.copy(self._size(tensor), view)
        return view

    def copy(self, size: Size, source: View) -> View:
        return self._append(Step(Kind.COPY, *size, 1, source, _ZEROS))

    def step(
        self, kind: Kind, size: Size, first: View, second: View = _ZEROS, inner: int = 1
    ) -> View:
        """Rows that would all be alike are worked out once."""
        is_repeated = not first.row_spacing and (kind == Kind.PRODUCT or not second.row_spacing)
        return self._append(
            Step(kind, 1 if is_repeated else size[0], size[1], inner, first, second)
        )

    def _append(self, step: Step) -> View:
        _require(self.any_size or step.rows * step.columns * step.inner <= _MOST_MACS)
        self.steps.append(step)
        self.end += step.rows * step.columns
        return _whole(self.end - step.rows * step.columns, (step.rows, step.columns))

    def add(self, node: NodeProto, *, may_put_off: bool) -> None:
        _require(not node.domain and len(node.output) == 1 and node.input)
        self.nodes.append(node)
        if node.op_type in RESHAPES:
            self.views[node.output[0]] = self._reshape(node.input[0], self._size(node.output[0]))
        elif may_put_off and self._is_better_later(node):
            self.put_off[node.output[0]] = node
        else:
            self.views[node.output[0]] = self._compute(node, _matrix(self.shape(node.output[0])))

    def head(self) -> Head:
        """The last step's result is the output, and the last node may have been a mere view."""
        output = self.nodes[-1].output[0]
        self.copy(_matrix(self.shape(output)), self.view(output))
        return Head(
            self.inputs, self.nodes, self.steps, np.concatenate(self.constants), self.stored
        )

    def _reshape(self, tensor: str, size: Size) -> View:
        if tensor in self.graph.constants:
            return _whole(self._constant(tensor), size)
        view, before = self.views[tensor], self._size(tensor)
        if size == before:
            return view
        return _whole(
            (view if view == _whole(view.start, before) else self.copy(before, view)).start, size
        )

    def _compute(self, node: NodeProto, size: Size) -> View:
        kind, source = node.op_type, node.input[0]
        rank = len(self.shape(source))
        along_rows = attribute(node, "axis", -1) in (-1, rank - 1)
        if kind in _UNARY:
            return self.step(_UNARY[kind], size, self.operand(source))
        if kind in _BINARY:
            return self.step(_BINARY[kind], size, self.operand(source), self.operand(node.input[1]))
        if kind == "Expand":
            return self.view(source)
        if kind == "Transpose" and attribute(node, "perm", [])[-2:] == [rank - 1, rank - 2]:
            return self.view(source).turned
        if kind == "Softmax" and along_rows:
            return self.step(Kind.SOFTMAX, size, self.operand(source))
        if kind == "LayerNormalization" and along_rows:
            epsilon = View(self.store(np.array(attribute(node, "epsilon", 1e-5))), 0, 0)
            normal = self.step(Kind.NORMALISE, size, self.operand(source), epsilon)
            return self._biased(
                node, size, self.step(Kind.MULTIPLY, size, normal, self.operand(node.input[1]))
            )
        if kind in ("MatMul", "Gemm"):
            return self._biased(node, size, self._product(node, size))
        if kind == "Conv":
            return self._convolution(node)
        if kind == "Concat" and along_rows:
            return self._concatenation(node, size)
        _require(kind == "ReduceMean" and len(node.input) == 2)
        rows, columns = _matrix(self.shape(source))
        _require(
            list(self.graph.constants.get(node.input[1], [])) in ([-2], [rank - 2]) and rank > 1
        )
        shares = View(self.store(np.full(rows, 1 / rows, np.float32)), 0, 1)
        return self.step(Kind.PRODUCT, (1, columns), shares, self.operand(source), rows)

    def _biased(self, node: NodeProto, size: Size, values: View) -> View:
        has_bias = len(node.input) > 2 and node.input[2]
        return (
            self.step(Kind.ADD, size, values, self.operand(node.input[2])) if has_bias else values
        )

    def _is_better_later(self, node: NodeProto) -> bool:
        """Whether this is `b @ c` in `a @ (b @ c)`, and `a` has fewer rows than `b`."""
        after = self.graph.sole_consumer(node.output[0])
        return bool(
            after
            and node.op_type == after.op_type == "MatMul"
            and after.input[1] == node.output[0]
            and node.input[1] in self.graph.constants
            and after.output[0] in self.graph.shapes
            and self._size(after.output[0])[0] < self._size(node.output[0])[0]
        )

    def _product(self, node: NodeProto, size: Size) -> View:
        settings = [attribute(node, *each) for each in (("alpha", 1), ("beta", 1), ("transA", 0))]
        _require(
            min(len(self.shape(each)) for each in node.input[:2]) > 1 and settings == [1, 1, 0]
        )
        inner, factors = self.shape(node.input[0]), [node.input[1]]
        if later := self.put_off.get(node.input[1]):
            factors = list(later.input)
        result, length = self.operand(node.input[0]), inner[-1]
        for factor in factors:
            rows, columns = _matrix(self.shape(factor))
            if attribute(node, "transB", 0):
                _require(factor in self.graph.constants)
                second, columns = _whole(self._constant(factor, (1, 0)), (columns, rows)), rows
            else:
                second = self.operand(factor)
            result, length = (
                self.step(Kind.PRODUCT, (size[0], columns), result, second, length),
                columns,
            )
        return result

    def _concatenation(self, node: NodeProto, size: Size) -> View:
        """Results follow each other, so the parts are written with their columns as rows."""
        parts = [(self._size(each), self.view(each)) for each in node.input]
        start = self.end
        for part, view in parts:
            if size[0] == 1:
                self.copy(part, view)
            else:
                self.copy((part[1], part[0]), view.turned)
        return _whole(start, (size[1], size[0])).turned

    def _convolution(self, node: NodeProto) -> View:
        """A product whose rows overlap, on a padded copy that has its channels last."""
        layer = read_convolution(self.graph, node)
        if layer is None or layer.is_depthwise or layer.dilation > 1:
            raise _UnsupportedError
        _require(len(layer.input_layout.shape) == 3)
        (outputs, inputs, taps), steps = layer.weights.shape, self.shape(node.output[0])[-1]
        turned = self.view(node.input[0]).turned
        padded, (left, right) = View(self.end, layer.stride * inputs, 1), layer.padding
        for rows, values in ((left, _ZEROS), (layer.input_layout.steps, turned), (right, _ZEROS)):
            if rows:
                self.copy((rows, inputs), values)
        weights = _whole(self._constant(node.input[1], (2, 1, 0)), (taps * inputs, outputs))
        sums = self.step(Kind.PRODUCT, (steps, outputs), padded, weights, taps * inputs)
        return self._biased(node, (steps, outputs), sums).turned


def is_supported(graph: Graph, node: NodeProto, *, any_size: bool = False) -> bool:
    """Whether steps can express a node."""
    computed = [name for name in node.input if name and name not in graph.constants]
    with suppress(_UnsupportedError):
        compiler = _Compiler(graph, computed, any_size=any_size)
        compiler.add(node, may_put_off=False)
        return True
    return False


def compile_head(graph: Graph, inputs: Sequence[str], nodes: Sequence[NodeProto]) -> Head:
    """The steps of nodes that are all supported."""
    compiler = _Compiler(graph, inputs, any_size=True)
    for node in nodes:
        compiler.add(node, may_put_off=True)
    return compiler.head()


def find_head(graph: Graph) -> Head | None:
    """The longest run of tiny operators that ends a classifier and depends on just one tensor."""
    found, needed = None, set(graph.outputs)
    if len(needed) != 1 or graph.shapes.get(min(needed), ())[:-1] != (1,):
        return None
    for count, node in enumerate(reversed(graph.nodes[-_MOST_NODES:]), 1):
        if node.output[0] not in needed or not is_supported(graph, node):
            break
        needed = (needed | set(node.input)) - {"", *node.output, *graph.constants}
        if len(needed) == 1 and count > 1 and min(needed) in graph.shapes:
            found = [min(needed)], graph.nodes[-count:]
    return found and compile_head(graph, *found)
