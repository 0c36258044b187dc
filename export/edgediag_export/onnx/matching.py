"""Finding the fused blocks in a plain graph, whatever architecture it came from."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np
from onnx import NodeProto

from edgediag_export.onnx import operators
from edgediag_export.onnx.blocks import LINEAR, Affine, Block, Convolution, Layout, Residual
from edgediag_export.onnx.graph import Graph, attribute
from edgediag_export.onnx.head import find_head

_Part = TypeVar("_Part")


class _Walk:
    """A path down the graph that takes in each next node while nothing else needs its input."""

    def __init__(self, graph: Graph, claimed: set[str], tensor: str, channels_first: bool) -> None:
        self.graph = graph
        self.claimed = set(claimed)
        self.tensor = tensor
        self.channels_first = channels_first

    @property
    def layout(self) -> Layout:
        return Layout(self.graph.shapes[self.tensor], self.channels_first)

    def fork(self) -> "_Walk":
        return _Walk(self.graph, self.claimed, self.tensor, self.channels_first)

    def enter(self, node: NodeProto) -> None:
        self.tensor = node.output[0]
        self.claimed.add(self.tensor)

    def take(self, read: Callable[[NodeProto], _Part | None]) -> _Part | None:
        node = self.graph.sole_consumer(self.tensor)
        if (
            node is None
            or node.output[0] in self.claimed
            or node.output[0] not in self.graph.shapes
        ):
            return None
        part = read(node)
        if part is not None:
            self.enter(node)
        return part

    def affines(self) -> Affine:
        total = Affine.identity(self.layout.channels)
        while step := self.take(lambda node: operators.read_affine(self.graph, node, self.layout)):
            total = total.then(step)
        return total

    def slope(self) -> float:
        slope = self.take(lambda node: operators.read_slope(self.graph, node))
        return LINEAR if slope is None else slope

    def convolution(self, node: NodeProto, bare: Convolution) -> tuple[Convolution, Affine]:
        """The convolution with all that folds into it, and the affine after its activation."""
        self.enter(node)
        folded = self.affines()
        whole = replace(
            bare,
            weights=bare.weights * folded.scale[:, None, None],
            bias=bare.bias * folded.scale + folded.shift,
            sums=self.tensor,
        )
        return replace(whole, slope=self.slope()), self.affines()


def find_blocks(graph: Graph, left_out: Sequence[NodeProto] | None = None) -> list[Block]:
    """Every block, each as large as it can be. By default the head's nodes are left out."""
    blocks: dict[str, Block] = {}
    if left_out is None:
        left_out = head.nodes if (head := find_head(graph)) else []
    claimed = {node.output[0] for node in left_out}
    for node in graph.nodes:
        if node.output[0] in claimed:
            continue
        start = _start_at_convolution(graph, claimed, node) or _start_at_affine(
            graph, claimed, node, blocks
        )
        if start:
            block, walk = start
            _finish(block, walk)
            blocks[block.output], claimed = block, walk.claimed
        elif pooling := _pooling_alone(graph, node, blocks):
            blocks[pooling.output] = pooling
    for block in list(blocks.values()):
        _take_in_projection(graph, block, blocks)
    return list(blocks.values())


def _take_in_projection(graph: Graph, block: Block, blocks: dict[str, Block]) -> None:
    """A shortcut that only scales and shifts a single channel needs no block of its own."""
    residual = block.residual
    shortcut = blocks.get(residual.tensor) if residual and not residual.gate else None
    layer = shortcut.dense if shortcut else None
    if not (residual and shortcut and layer and graph.sole_consumer(shortcut.output)):
        return
    is_linear = (layer.slope, shortcut.slope, shortcut.pool) == (LINEAR, LINEAR, 1)
    is_alone = not (shortcut.depthwise or shortcut.residual or shortcut.means)
    if is_linear and is_alone and layer.is_pointwise and layer.input_layout.channels == 1:
        added = Affine(layer.weights.ravel(), layer.bias).then(shortcut.affine)
        block.residual = Residual(layer.input, layer.input_layout, residual.scale * added.scale)
        block.affine = Affine(block.affine.scale, block.affine.shift + residual.scale * added.shift)
        del blocks[shortcut.output]


def _start_at_convolution(
    graph: Graph, claimed: set[str], node: NodeProto
) -> tuple[Block, _Walk] | None:
    bare = operators.read_convolution(graph, node)
    if bare is None:
        return None
    walk = _Walk(graph, claimed, bare.input, bare.input_layout.channels_first)
    convolution, affine = walk.convolution(node, bare)
    block = Block(bare.input, bare.input_layout, walk.tensor, walk.layout, affine)
    if convolution.is_depthwise:
        block.depthwise = convolution
        return block, walk
    block.dense = convolution
    return block, _add_depthwise(block, walk)


def _start_at_affine(
    graph: Graph, claimed: set[str], node: NodeProto, blocks: dict[str, Block]
) -> tuple[Block, _Walk] | None:
    """A normalisation that no convolution took in starts a block that has none."""
    source = node.input[0] if node.input else ""
    layout = blocks[source].output_layout if source in blocks else None
    if node.op_type == "BatchNormalization":
        layout = layout or operators.sequence_layout(graph, source)
    affine = operators.read_affine(graph, node, layout) if layout else None
    if layout is None or affine is None:
        return None
    walk = _Walk(graph, claimed, source, layout.channels_first)
    walk.enter(node)
    return Block(source, layout, walk.tensor, layout, affine), walk


def _pooling_alone(graph: Graph, node: NodeProto, blocks: dict[str, Block]) -> Block | None:
    """A pooling of a block's output that the block could not take in, as others read it too."""
    before = blocks.get(node.input[0]) if node.input else None
    width = operators.read_pool(node, before.output_layout) if before else None
    if before is None or width is None or node.output[0] not in graph.shapes:
        return None
    return Block(
        before.output,
        before.output_layout,
        node.output[0],
        Layout(graph.shapes[node.output[0]], channels_first=True),
        Affine.identity(before.output_layout.channels),
        pool=width,
        pools_maximum=node.op_type == "MaxPool",
    )


def _add_depthwise(block: Block, walk: _Walk) -> _Walk:
    """Take in a depthwise convolution of the dense result, alone or concatenated after it."""
    graph, dense_result = walk.graph, walk.tensor
    readers = graph.consumers[dense_result]
    if not walk.channels_first or dense_result in graph.outputs or len(readers) not in (1, 2):
        return walk
    bare = operators.read_convolution(graph, readers[0])
    if bare is None or not bare.is_depthwise:
        return walk
    further = walk.fork()
    depthwise, affine = further.convolution(readers[0], bare)
    if len(readers) == 2:
        halves = [dense_result, further.tensor]
        joined = further.take(
            lambda node: (
                (
                    node.op_type == "Concat"
                    and list(node.input) == halves
                    and attribute(node, "axis") % len(walk.layout.shape) == 1
                )
                or None
            )
        )
        if not joined:
            return walk
        block.concatenates = True
        affine = block.affine.beside(affine)
    block.link, block.depthwise, block.affine = block.affine, depthwise, affine
    return further


def _finish(block: Block, walk: _Walk) -> None:
    """Take in the residual, normalisation, activation, pooling and means that follow."""
    graph = walk.graph
    residual = walk.take(lambda node: _read_residual(walk, node))
    later = walk.affines()
    block.affine = block.affine.then(later)
    block.residual = replace(residual, scale=later.scale) if residual else None
    block.slope = walk.slope()
    if width := walk.take(lambda node: operators.read_pool(node, walk.layout)):
        block.pool, block.pools_maximum = width, graph.producer[walk.tensor].op_type == "MaxPool"
    block.output, block.output_layout = walk.tensor, walk.layout
    block.means = tuple(
        node.output[0]
        for node in graph.consumers[walk.tensor]
        if operators.is_mean_over_time(graph, node, walk.layout)
    )


def _read_residual(walk: _Walk, node: NodeProto) -> Residual | None:
    graph, layout = walk.graph, walk.layout
    if node.op_type != "Add":
        return None
    (added,) = (name for name in node.input if name != walk.tensor)
    if graph.shapes.get(added) != layout.shape or added in graph.constants:
        return None
    ones = np.ones(layout.channels)
    product = graph.producer.get(added)
    if product and product.op_type == "Mul" and graph.sole_consumer(added):
        for tensor, gate in (product.input, product.input[::-1]):
            is_gate = gate in graph.shapes and operators.is_per_channel(graph.shapes[gate], layout)
            if is_gate and graph.shapes.get(tensor) == layout.shape:
                attention = operators.read_channel_attention(graph, gate)
                return Residual(
                    tensor, layout, ones, *(attention or (graph.before_reshapes(gate), None))
                )
    return Residual(added, layout, ones)
