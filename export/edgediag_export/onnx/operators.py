"""Reading single ONNX nodes as parts of a block. Each reader gives None for any other node."""

import math

import numpy as np
from onnx import NodeProto

from edgediag.arrays import Float32Array, Float64Array
from edgediag_export.onnx.blocks import Affine, Convolution, Layout
from edgediag_export.onnx.graph import Graph, attribute

# Below this, a matrix product costs less than the reshapes that would surround its block.
_SMALLEST_LINEAR_MACS = 65536
_ELEMENTWISE = {
    *("Add", "Sub", "Mul", "Div", "Min", "Max", "Abs", "Neg"),
    *("Relu", "Clip", "HardSwish", "Erf", "Sigmoid", "Tanh"),
}


def _time_axis(shape: tuple[int, ...]) -> int | None:
    """Among the spatial axes, the only long one. Keras writes 1-D layers as 2-D ones."""
    spatial = shape[2:]
    if shape[0] != 1 or not spatial or max(spatial) != math.prod(spatial):
        return None
    return spatial.index(max(spatial))


def _bias(graph: Graph, node: NodeProto, outputs: int) -> Float64Array | None:
    if len(node.input) < 3 or not node.input[2]:
        return np.zeros(outputs)
    bias = graph.constants.get(node.input[2])
    return None if bias is None or bias.size != outputs else bias.ravel().astype(np.float64)


def read_convolution(graph: Graph, node: NodeProto) -> Convolution | None:
    """A dense or depthwise convolution along time, or a linear layer as a pointwise one."""
    if node.op_type not in ("Conv", "MatMul", "Gemm") or node.input[1] not in graph.constants:
        return None
    source, target = node.input[0], node.output[0]
    if source not in graph.shapes or target not in graph.shapes:
        return None
    weights = graph.constants[node.input[1]].astype(np.float64)
    if node.op_type != "Conv":
        return _read_linear(graph, node, weights)
    layout = Layout(graph.shapes[source], channels_first=True)
    axis, rank = _time_axis(layout.shape), len(layout.shape) - 2
    bias = _bias(graph, node, len(weights))
    groups = attribute(node, "group", 1)
    if axis is None or bias is None or not (groups == 1 or groups == layout.channels == len(bias)):
        return None
    taps, steps = weights.shape[2 + axis], graph.shapes[target][2 + axis]
    if taps != weights[0, 0].size or steps * len(bias) != math.prod(graph.shapes[target]):
        return None
    stride = attribute(node, "strides", [1] * rank)[axis]
    dilation = attribute(node, "dilations", [1] * rank)[axis]
    pads = attribute(node, "pads", [0] * 2 * rank)
    padding = (pads[axis], pads[rank + axis])
    if sum(padding) != sum(pads):
        return None
    if (automatic := attribute(node, "auto_pad", b"NOTSET")).startswith(b"SAME"):
        total = max(0, (steps - 1) * stride + (taps - 1) * dilation + 1 - layout.steps)
        left = total // 2 if automatic == b"SAME_UPPER" else total - total // 2
        padding = (left, total - left)
    weights = weights.reshape(len(bias), -1, taps)
    return Convolution(weights, bias, source, layout, target, stride, dilation, padding)


def _read_linear(graph: Graph, node: NodeProto, weights: Float64Array) -> Convolution | None:
    layout = Layout(graph.shapes[node.input[0]], channels_first=False)
    plain = [attribute(node, name, 1) for name in ("alpha", "beta")] == [1, 1]
    if weights.ndim != 2 or not plain or attribute(node, "transA", 0):
        return None
    weights = weights if attribute(node, "transB", 0) else weights.T
    bias = _bias(graph, node, len(weights))
    if bias is None or weights.size * layout.steps < _SMALLEST_LINEAR_MACS:
        return None
    return Convolution(weights[:, :, None], bias, node.input[0], layout, node.output[0])


def sequence_layout(graph: Graph, tensor: str) -> Layout | None:
    """The layout of a computed tensor that can be read as `[1, channels, steps]`."""
    shape = graph.shapes.get(tensor, ())
    is_sequence = len(shape) == 3 and shape[0] == 1 and tensor not in graph.constants
    return Layout(shape, channels_first=True) if is_sequence else None


def suits_any_layout(graph: Graph, node: NodeProto) -> bool:
    """Whether the node joins sequences' channels, or treats each of their values alone."""
    if node.op_type == "Concat":
        sequences = all(sequence_layout(graph, name) for name in node.input)
        return sequences and attribute(node, "axis") in (1, -2)
    return node.op_type in _ELEMENTWISE and all(
        graph.constants[name].size == 1 if name in graph.constants else sequence_layout(graph, name)
        for name in node.input
        if name
    )


def is_per_channel(shape: tuple[int, ...], layout: Layout) -> bool:
    """Whether a tensor of this shape broadcasts as one value for each channel."""
    aligned = (1,) * (len(layout.shape) - len(shape)) + shape
    return (
        len(aligned) == len(layout.shape)
        and aligned[layout.channel_axis] == math.prod(aligned) == layout.channels
    )


def read_affine(graph: Graph, node: NodeProto, layout: Layout) -> Affine | None:
    """Batch normalisation, or multiplying or adding a constant for each channel."""
    constants = [graph.constants[name] for name in node.input if name in graph.constants]
    if node.op_type == "BatchNormalization" and layout.channel_axis == 1 and len(constants) == 4:
        gain, offset, mean, variance = (each.astype(np.float64) for each in constants)
        scale = gain / np.sqrt(variance + attribute(node, "epsilon", 1e-5))
        return Affine(scale, offset - mean * scale)
    if node.op_type not in ("Mul", "Add") or len(constants) != 1:
        return None
    is_scalar = constants[0].size == 1 and constants[0].ndim <= len(layout.shape)
    if not is_scalar and not is_per_channel(constants[0].shape, layout):
        return None
    values = np.broadcast_to(constants[0].ravel(), layout.channels).astype(np.float64)
    if node.op_type == "Mul":
        return Affine(values, np.zeros_like(values))
    return Affine(np.ones_like(values), values)


def read_slope(graph: Graph, node: NodeProto) -> float | None:
    """The negative slope of a rectifier that treats all channels alike."""
    if node.op_type == "Relu":
        return 0.0
    if node.op_type == "LeakyRelu":
        return float(attribute(node, "alpha", 0.01))
    if node.op_type == "PRelu" and node.input[1] in graph.constants:
        slopes = np.unique(graph.constants[node.input[1]])
        return float(slopes[0]) if len(slopes) == 1 else None
    return None


def read_pool(node: NodeProto, layout: Layout) -> int | None:
    """The width of a pooling whose windows neither overlap nor leave the signal."""
    if node.op_type not in ("AveragePool", "MaxPool") or not layout.channels_first:
        return None
    widths, axis = attribute(node, "kernel_shape"), _time_axis(layout.shape)
    is_simple = (
        axis is not None
        and widths[axis] == math.prod(widths)
        and attribute(node, "strides") == widths
        and set(attribute(node, "pads", [0])) == {0}
        and set(attribute(node, "dilations", [1])) == {1}
        and attribute(node, "auto_pad", b"NOTSET") in (b"NOTSET", b"VALID")
        and not attribute(node, "ceil_mode", 0)
        and len(node.output) == 1
    )
    return math.prod(widths) if is_simple else None


def is_mean_over_time(graph: Graph, node: NodeProto, layout: Layout) -> bool:
    """Whether the node leaves one mean for each channel."""
    if node.op_type == "GlobalAveragePool":
        return layout.channel_axis == 1
    if node.op_type != "ReduceMean" or node.input[-1] not in graph.constants:
        return False
    axes = graph.constants[node.input[-1]] % len(layout.shape)
    size = math.prod(graph.shapes.get(node.output[0], (0,)))
    return layout.channel_axis not in axes and size == layout.channels


def read_channel_attention(graph: Graph, gate: str) -> tuple[str, Float32Array] | None:
    """The source and kernel of a gate that is sigmoid(a convolution along the channels)."""
    sigmoid = graph.producer.get(graph.before_reshapes(gate))
    if sigmoid is None or sigmoid.op_type != "Sigmoid":
        return None
    node = graph.producer.get(graph.before_reshapes(sigmoid.input[0]))
    mix = read_convolution(graph, node) if node else None
    if mix is None or mix.weights.shape[:2] != (1, 1) or mix.bias.any():
        return None
    taps = mix.weights.size
    if taps % 2 == 0 or (mix.stride, mix.dilation, mix.padding) != (1, 1, (taps // 2,) * 2):
        return None
    return graph.before_reshapes(mix.input), mix.weights.ravel().astype(np.float32)
