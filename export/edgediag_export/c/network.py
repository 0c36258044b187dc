"""Reading a plain graph as a scaling, a chain of blocks and a head, or refusing it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from onnx import NodeProto

from edgediag.errors import ModelError
from edgediag.inference.session import open_session
from edgediag_export.models.standardise import Scale, Scaling, scale_of
from edgediag_export.onnx.blocks import Affine, Block, Convolution, Layout
from edgediag_export.onnx.candidate import Candidate
from edgediag_export.onnx.graph import Graph
from edgediag_export.onnx.head import Head, compile_head, is_supported
from edgediag_export.onnx.matching import find_blocks
from edgediag_export.onnx.observation import probe

LEVEL = "level"
"""The scaling of a network that sees the level. The others are those of `Scaling`."""
# A dense convolution makes no more sums at once.
_WIDEST_JOINED_POOL = 12
_MOST_NODES_IN_A_SCALING = 40


@dataclass(frozen=True)
class Network:
    """All that the C computes."""

    scaling: str
    input: str
    """The tensor that holds the scaled window."""
    layouts: dict[str, Layout]
    """Of that, and of each block's output."""
    blocks: list[Block]
    means: dict[str, str]
    """For each mean over time, the tensor that it is taken of."""
    head: Head


def read_network(candidate: Candidate) -> Network:
    """Raises ModelError, naming the first operator that no block or head can express."""
    graph = Graph(candidate.plain)
    scaling, scaled = _scaled_window(candidate, graph)
    layouts = {scaled: Layout(graph.shapes[scaled], channels_first=True)}
    blocks: list[Block] = []
    means: dict[str, str] = {}
    linear = [node for node in graph.nodes if node.op_type in ("MatMul", "Gemm")]
    # A block may begin before the shortcut that it adds.
    made = {node.output[0]: index for index, node in enumerate(graph.nodes)}
    for block in sorted(find_blocks(graph, left_out=linear), key=lambda each: made[each.output]):
        residual = block.residual
        reads = [(block.input, block.input_layout)]
        reads += [(residual.tensor, residual.layout)] if residual else []
        gate = residual and residual.gate
        is_gated_by_means = residual and residual.gate_kernel is not None and gate in means
        if all(layouts.get(name) == each for name, each in reads) and (
            not gate or is_gated_by_means
        ):
            for part in _parts(graph, block):
                blocks.append(part)
                layouts[part.output] = part.output_layout
            means |= dict.fromkeys(block.means, block.output)
    known = {*layouts, *means}
    nodes = _nodes_after(graph, known)
    for node in nodes:
        if not is_supported(graph, node, any_size=True):
            raise ModelError(
                f"The C target cannot compute this network's {node.op_type} operator. It takes "
                "convolutions along time with their normalisation, rectifiers, shortcuts and "
                "pooling, and then linear and attention layers. Nothing was written."
            )
    inputs = dict.fromkeys(name for node in nodes for name in node.input if name in known)
    return Network(scaling, scaled, layouts, blocks, means, compile_head(graph, [*inputs], nodes))


def _scaled_window(candidate: Candidate, graph: Graph) -> tuple[str, str]:
    """The last tensor that is the window under a scaling that we know, found by its values."""
    card, source = candidate.card, candidate.plain.graph.input[0].name
    scales: dict[str, Scale] = {
        candidate.scaling: scale_of(card.level) if card.level else Scaling(candidate.scaling).apply,
        # A model from elsewhere may standardise by itself.
        Scaling.STANDARDISE: Scaling.STANDARDISE.apply,
    }
    window = candidate.calibration[:1] * np.float32(1.7) + candidate.calibration[0].std()
    results = [node.output[0] for node in graph.nodes[:_MOST_NODES_IN_A_SCALING]]
    names = [
        name
        for name in results
        if graph.shapes.get(name, ())[:2] == (1, card.channels)
        and math.prod(graph.shapes[name]) == window.size
    ]
    values = (
        open_session(probe(candidate.plain, names)).run(names, {source: window}) if names else []
    )
    for name, held in reversed([(source, window), *zip(names, values, strict=True)]):
        for scaling, scale in scales.items():
            wanted = scale(torch.from_numpy(window)).numpy().ravel()
            if np.allclose(held.ravel(), wanted, rtol=0, atol=1e-4 * np.abs(wanted).max()):
                return scaling, name
    return Scaling.NONE, source


def _parts(graph: Graph, block: Block) -> Iterator[Block]:
    """The block as the C can run it, or two if its pooling must follow by itself."""
    if block.residual and not block.convolutions:
        # In the C, such a block's input takes the place of its residual.
        ones = np.ones((block.input_layout.channels, 1, 1))
        same = Convolution(ones, 0 * ones.ravel(), block.input, block.input_layout, block.input)
        block = replace(block, depthwise=same)
    if block.depthwise and block.concatenates:
        block = replace(block, depthwise=_in_step_with_its_input(block.depthwise))
    if block.pool <= (1 if block.depthwise else _WIDEST_JOINED_POOL) or not block.convolutions:
        yield block
        return
    between = graph.producer[block.output].input[0]
    layout = Layout(graph.shapes[between], channels_first=True)
    yield replace(
        block, output=between, output_layout=layout, pool=1, pools_maximum=False, means=()
    )
    yield Block(
        between,
        layout,
        block.output,
        block.output_layout,
        Affine.identity(layout.channels),
        pool=block.pool,
        pools_maximum=block.pools_maximum,
        means=block.means,
    )


def _in_step_with_its_input(layer: Convolution) -> Convolution:
    """With a tap on each output's own step, at which the dense result beside it is finished."""
    if layer.stride > 1:
        raise ModelError("The C target cannot compute a Concat of a strided Conv and its input.")
    return with_dilation(layer, math.gcd(layer.dilation, layer.padding[0]))


def with_dilation(layer: Convolution, dilation: int) -> Convolution:
    """The same convolution at a divisor of its dilation, with zeros between its taps."""
    spread = layer.dilation // dilation
    outputs, inputs, taps = layer.weights.shape
    weights = np.zeros((outputs, inputs, (taps - 1) * spread + 1))
    weights[..., ::spread] = layer.weights
    return replace(layer, weights=weights, dilation=dilation)


def _nodes_after(graph: Graph, known: set[str]) -> list[NodeProto]:
    """Those that lead from the known tensors to the output, in order."""
    needed, nodes = set(graph.outputs), []
    for node in reversed(graph.nodes):
        if (needed - known).intersection(node.output):
            nodes.append(node)
            needed.update(node.input)
    return nodes[::-1]
