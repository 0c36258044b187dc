"""Small plain ONNX graphs of every shape that a fused block can take."""

import numpy as np
import onnx
from hypothesis import strategies as st
from onnx import TensorProto, helper, numpy_helper

from edgediag_export.onnx.graph import Graph
from edgediag_export.onnx.lowering import lower
from edgediag_export.onnx.matching import find_blocks
from edgediag_export.onnx.quantisation import calibrate


class Builder:
    """Writes a graph over `[1, channels, steps]` tensors, with seeded weights."""

    def __init__(self, channels, steps, seed=0):
        self.rng = np.random.default_rng(seed)
        self.shape = (1, channels, steps)
        self.nodes, self.constants = [], []

    def constant(self, values, dtype=np.float32):
        self.constants.append(
            numpy_helper.from_array(np.asarray(values, dtype), f"c{len(self.constants)}")
        )
        return self.constants[-1].name

    def random(self, *shape, scale=1.0):
        return self.constant(self.rng.normal(0, scale, shape))

    def op(self, kind, *inputs, **attributes):
        self.nodes.append(helper.make_node(kind, inputs, [f"t{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def conv(self, x, inputs, outputs, taps, *, stride=1, dilation=1, pads=None, depthwise=False):
        reach = dilation * (taps - 1)
        fan_in = 1 if depthwise else inputs
        return self.op(
            "Conv",
            x,
            self.random(outputs, fan_in, taps, scale=(fan_in * taps) ** -0.5),
            self.random(outputs, scale=0.3),
            strides=[stride],
            dilations=[dilation],
            pads=pads or [reach // 2, reach - reach // 2],
            group=inputs if depthwise else 1,
        )

    def norm(self, x, channels):
        variance = self.constant(self.rng.uniform(0.5, 2, channels))
        gain, offset, mean = (self.random(channels) for _ in range(3))
        return self.op("BatchNormalization", x, gain, offset, mean, variance)

    def activate(self, x, slope):
        if slope is None:
            return x
        return self.op("PRelu", x, self.constant([slope])) if slope else self.op("Relu", x)

    def mean(self, x):
        return self.op("ReduceMean", x, self.constant([-1], np.int64), keepdims=0)

    def model(self, *outputs):
        graph = helper.make_graph(
            self.nodes,
            "test",
            [helper.make_tensor_value_info("samples", TensorProto.FLOAT, self.shape)],
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
            self.constants,
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=10)
        return onnx.shape_inference.infer_shapes(model, strict_mode=True, data_prop=True)


_SLOPES = st.sampled_from([None, 0.0, 0.25, -0.4, 1.5])
_WIDTHS = st.sampled_from([1, 2, 3, 8, 15, 16, 17, 24, 33, 64, 70])


def _geometry(draw, steps, taps, keeps_length):
    dilation = draw(st.integers(1, 5))
    if keeps_length:
        return {"dilation": dilation}, steps
    reach, stride = dilation * (taps - 1), draw(st.integers(1, 4))
    left = draw(st.integers(0, reach))
    right = draw(st.integers(max(0, reach + 1 - steps - left), reach))
    geometry = {"stride": stride, "dilation": dilation, "pads": [left, right]}
    return geometry, (steps + left + right - reach - 1) // stride + 1


def _gate(builder, source, channels, kind):
    if kind == "plain":
        return source
    row = builder.op("Unsqueeze", builder.mean(source), builder.constant([1], np.int64))
    if kind == "attention":
        row = builder.op("Conv", row, builder.random(1, 1, 5), pads=[2, 2])
    weights = builder.op("Transpose", builder.op("Sigmoid", row), perm=[0, 2, 1])
    return builder.op("Mul", source, weights)


def _add_block(draw, builder, x, channels, steps, widen, gates, widths=_WIDTHS):
    """One block with any choice of its parts, and its channels and steps."""
    form = draw(st.sampled_from(["dense", "depthwise", "separable", "ghost"]))
    residual = draw(st.sampled_from([None, None, "plain", *gates]))
    source, source_shape = x, (channels, steps)
    if form != "depthwise":
        taps, outputs = (
            draw(st.sampled_from([1, 1, 2, 3, 7, 16])),
            draw(st.just(channels) | widths),
        )
        geometry, steps = _geometry(draw, steps, taps, residual)
        x = builder.activate(builder.conv(x, channels, outputs, taps, **geometry), draw(_SLOPES))
        channels = outputs
        x = builder.norm(x, channels) if draw(st.booleans()) else x
    if form != "dense":
        taps = draw(st.sampled_from([1, 3, 4, 9, 30, 63, 64, 70]))
        geometry, steps = _geometry(draw, steps, taps, residual or form == "ghost")
        filtered = builder.conv(x, channels, channels, taps, depthwise=True, **geometry)
        filtered = builder.activate(filtered, draw(_SLOPES))
        x = builder.op("Concat", x, filtered, axis=1) if form == "ghost" else filtered
        channels *= 2 if form == "ghost" else 1
    if residual:
        if channels != source_shape[0]:
            source = widen(source, source_shape[0], channels)
        x = builder.op("Add", x, _gate(builder, source, channels, residual))
    x = builder.activate(builder.norm(x, channels) if draw(st.booleans()) else x, draw(_SLOPES))
    if (width := draw(st.sampled_from([1, 1, 2, 5]))) > 1 and width <= steps:
        kind = draw(st.sampled_from(["AveragePool", "MaxPool"]))
        x = builder.op(kind, x, kernel_shape=[width], strides=[width])
        steps //= width
    return x, channels, steps


@st.composite
def block_graphs(draw):
    """One block at awkward sizes. It outputs all its results."""
    channels, steps = draw(_WIDTHS), draw(st.integers(1, 150))
    builder = Builder(channels, steps, draw(st.integers(0, 999)))

    def widen(source, inputs, outputs):
        # Gather stands for any operator that is left to onnxruntime.
        picks = builder.constant(np.arange(outputs) % inputs, np.int64)
        return builder.op("Gather", source, picks, axis=1)

    x, _, _ = _add_block(draw, builder, "samples", channels, steps, widen, ["gate", "attention"])
    return builder.model(*draw(st.sampled_from([[x], [x, builder.mean(x)]])))


@st.composite
def chain_graphs(draw):
    """A classifier of a few blocks and a head, with nothing between them."""
    channels, steps = draw(st.sampled_from([1, 1, 3])), draw(st.integers(40, 300))
    builder, x = Builder(channels, steps, draw(st.integers(0, 999))), "samples"

    def widen(source, inputs, outputs):
        return builder.conv(source, inputs, outputs, 1)

    # A single channel's ghost is no depthwise convolution, so it would not be a block.
    widths = _WIDTHS.filter(lambda each: each > 1)
    if channels == 1:
        x, channels = builder.conv(x, 1, 4, 5, dilation=draw(st.integers(1, 3))), 4
    for _ in range(draw(st.integers(1, 3))):
        gates = [] if x == "samples" else ["attention"]
        x, channels, steps = _add_block(draw, builder, x, channels, steps, widen, gates, widths)
    if draw(st.booleans()):
        x = builder.activate(builder.norm(x, channels), 0.25)
    is_flat = channels * steps < 2000 and draw(st.booleans())
    x, size = (
        (builder.op("Flatten", x), channels * steps) if is_flat else (builder.mean(x), channels)
    )
    weights = builder.random(3, size, scale=size**-0.5)
    return builder.model(builder.op("Gemm", x, weights, builder.random(3), transB=1))


def inputs_for(model, count=8, seed=0):
    shape = Graph(model).shapes["samples"]
    return np.random.default_rng(seed).standard_normal((count, *shape[1:]), np.float32)


def lowered(model, calibration=None):
    """The model as fused blocks, with every convolution in INT8 if there are windows for that."""
    blocks = find_blocks(Graph(model))
    layers = [layer for block in blocks for layer in block.convolutions]
    return lower(
        model, blocks, {} if calibration is None else calibrate(model, layers, calibration)
    )
