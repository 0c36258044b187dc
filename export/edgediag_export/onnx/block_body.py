"""A block in standard ONNX operators: what runs when our kernels are not loaded.

Blocks exchange `[1, 1, steps, channels]` tensors. A float convolution is fastest on onnxruntime as
a 2-D one with channels first, and an integer one with channels last, so a body transposes where it
has to. Once the bodies are inlined, onnxruntime cancels the transposes between them and folds
whatever is computed from constants alone.
"""

import math
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from edgediag_export.onnx.block_call import BlockCall, Ends, Plan
from edgediag_export.onnx.blocks import LINEAR, Block, Convolution, Grid, Quantised

TO_CHANNELS_FIRST = (0, 3, 1, 2)
TO_CHANNELS_LAST = (0, 2, 3, 1)
_STEPS_TOGETHER = 16


class _Body:
    def __init__(self, call: BlockCall, steps: int, ends: Ends, channels_first: bool) -> None:
        self.steps, self.ends = steps, ends
        # What each Reshape was made from, and shapes that are known, so as not to go to and fro.
        self._views: dict[str, tuple[str, tuple[int, ...]]] = {}
        self._shapes: dict[str, tuple[int, ...]] = {}
        self.nodes: list[NodeProto] = []
        self.given = call.constants.keys()
        self.channels_first = channels_first

    def op(self, kind: str, *inputs: str, **attributes: Any) -> str:
        result = f"t{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [result], **attributes))
        return result

    def constant(self, value: Any, dtype: Any = np.int64) -> str:
        return self.op("Constant", value=numpy_helper.from_array(np.array(value, dtype)))

    def reshape(self, tensor: str, *shape: int) -> str:
        source, _ = self._views.get(tensor, (tensor, None))
        if self._shapes.get(source) == shape:
            return source
        view = self.op("Reshape", source, self.constant(shape))
        self._views[view] = (source, shape)
        return view

    def enter(self, tensor: str) -> str:
        return (
            self.op("Transpose", tensor, perm=TO_CHANNELS_FIRST) if self.channels_first else tensor
        )

    def leave(self, tensor: str) -> str:
        return (
            self.op("Transpose", tensor, perm=TO_CHANNELS_LAST) if self.channels_first else tensor
        )

    def spatial(self, kind: str, tensor: str, *inputs: str, **attributes: Any) -> str:
        """Apply an operator that is only defined with channels first."""
        if self.channels_first:
            return self.op(kind, tensor, *inputs, **attributes)
        turned = self.op("Transpose", tensor, perm=TO_CHANNELS_FIRST)
        result = self.op(kind, turned, *inputs, **attributes)
        return self.op("Transpose", result, perm=TO_CHANNELS_LAST)

    def by_channel(self, kind: str, tensor: str, vector: str) -> str:
        """Add or multiply by one value for each channel."""
        if self.channels_first:
            return self.op(kind, tensor, self.reshape(vector, 1, -1, 1, 1))
        # onnxruntime broadcasts a row at a time, and short rows are mostly overhead.
        together = math.gcd(self.steps, _STEPS_TOGETHER)
        repeated = self.op("Tile", self.reshape(vector, -1), self.constant([together]))
        shape = (self.steps // together, -1)
        result = self.op(kind, self.reshape(tensor, *shape), repeated)
        self._shapes[result] = shape
        return self.reshape(result, 1, 1, self.steps, -1)

    def affine(self, tensor: str, scale: str, shift: str, channels: int) -> str:
        if self.channels_first and scale in self.given:
            # As a convolution it is one pass, and takes in the sum and activation after it.
            weights = self.reshape(scale, -1, 1, 1, 1)
            bias = [shift] if shift in self.given else []
            return self.op("Conv", tensor, weights, *bias, group=channels)
        for kind, vector in (("Mul", scale), ("Add", shift)):
            if vector in self.given:
                tensor = self.by_channel(kind, tensor, vector)
        return tensor

    def activate(self, tensor: str, slope: float) -> str:
        if slope == LINEAR:
            return tensor
        if tensor in self._views:
            source, shape = self._views[tensor]
            result = self.activate(source, slope)
            self._shapes[result] = self._shapes[source]
            return self.reshape(result, *shape)
        return self.op("LeakyRelu", tensor, alpha=slope) if slope else self.op("Relu", tensor)

    def grid(self, grid: Grid) -> tuple[str, str]:
        return self.constant(grid.step, np.float32), self.constant(grid.zero, np.uint8)

    def codes(self, tensor: str, *grid: str) -> str:
        is_coded = tensor == "input" and self.ends.takes_codes
        return tensor if is_coded else self.op("QuantizeLinear", tensor, *grid)

    def convolve(self, tensor: str, name: str, layer: Convolution, plan: Plan) -> str:
        outputs, inputs, taps = layer.weights.shape
        self.steps = layer.output_steps
        if layer.is_pointwise and not layer.is_depthwise and not self.channels_first:
            sums = self._multiply(tensor, name, outputs, plan.get(layer))
            return self.activate(sums, layer.slope)
        weights = self.reshape(f"{name}_weights", outputs, inputs, 1, taps)
        geometry = {
            "kernel_shape": [1, taps],
            "strides": [1, layer.stride],
            "dilations": [1, layer.dilation],
            "pads": [0, layer.padding[0], 0, layer.padding[1]],
            "group": outputs if layer.is_depthwise else 1,
        }
        if layer not in plan:
            sums = self.spatial("Conv", tensor, weights, f"{name}_bias", **geometry)
            return self.activate(sums, layer.slope)
        source, target = self.grid(plan[layer].input.grid), self.grid(plan[layer].output_grid)
        bias = self.op("Div", f"{name}_bias", self.op("Mul", f"{name}_steps", source[0]))
        codes = self.spatial(
            "QLinearConv",
            self.codes(tensor, *source),
            *source,
            weights,
            f"{name}_steps",
            self.constant(0, np.int8),
            *target,
            self.op("Cast", self.op("Round", bias), to=TensorProto.INT32),
            **geometry,
        )
        sums = self.op("DequantizeLinear", codes, *target)
        # A grid that starts at zero has already rectified.
        rectified = layer.slope == 0 and plan[layer].output_grid.zero == 0
        return sums if rectified else self.activate(sums, layer.slope)

    def _multiply(self, tensor: str, name: str, outputs: int, quantised: Quantised | None) -> str:
        matrix = self.op("Transpose", self.reshape(f"{name}_weights", outputs, -1))
        if quantised is None:
            return self.op("Add", self.op("MatMul", tensor, matrix), f"{name}_bias")
        step, zero = self.grid(quantised.input.grid)
        sums = self.op("MatMulInteger", self.codes(tensor, step, zero), matrix, zero)
        floats = self.op("Cast", sums, to=TensorProto.FLOAT)
        scaled = self.by_channel("Mul", floats, self.op("Mul", step, f"{name}_steps"))
        return self.by_channel("Add", scaled, f"{name}_bias")

    def gate(self) -> str:
        if "gate_kernel" not in self.given:
            return self.reshape("gate", -1)
        row, kernel = self.reshape("gate", 1, 1, -1), self.reshape("gate_kernel", 1, 1, -1)
        return self.reshape(
            self.op("Sigmoid", self.op("Conv", row, kernel, auto_pad="SAME_UPPER")), -1
        )

    def combine(self, block: Block, features: str, entered: str) -> str:
        """The features scaled and shifted, plus the residual."""
        channels, residual = block.output_layout.channels, block.residual
        if residual is None:
            return self.affine(features, "scale", "shift", channels)
        added = entered if block.adds_input else self.enter("residual")
        if residual.layout.channels < channels:
            shape = [1, channels, 1, 1] if self.channels_first else [channels]
            added = self.op("Expand", added, self.constant(shape))
        weights = [self.gate()] if residual.gate else []
        scales = ["residual_scale"] if "residual_scale" in self.given else []
        if self.channels_first and scales and "scale" in self.given and _is_invertible(block):
            # A convolution takes in the sum after it or a leaky rectifier, but never both.
            added = self.by_channel("Mul", added, *weights) if weights else added
            ratio = self.reshape(self.op("Div", "residual_scale", "scale"), -1, 1, 1, 1)
            total = self.op("Add", self.op("Conv", added, ratio, group=channels), features)
            return self.affine(total, "scale", "shift", channels)
        if factors := weights + scales:
            factor = self.op("Mul", *factors) if len(factors) == 2 else factors[0]
            added = self.by_channel("Mul", added, factor)
        return self.op("Add", self.affine(features, "scale", "shift", channels), added)

    def mean(self, tensor: str, steps: int) -> str:
        if self.channels_first:
            return self.reshape(self.op("GlobalAveragePool", tensor), 1, -1)
        weights = self.op(
            "ConstantOfShape",
            self.constant([1, steps]),
            value=numpy_helper.from_array(np.array([1 / steps], np.float32)),
        )
        return self.op("MatMul", weights, self.reshape(tensor, steps, -1))


def _is_invertible(block: Block) -> bool:
    return bool(np.abs(block.affine.scale).min() > 1e-12)


def write_body(
    block: Block, call: BlockCall, plan: Plan, ends: Ends, channels_first: bool
) -> list[NodeProto]:
    """Nodes from the call's inputs to `output`, and to `mean` if the block has one."""
    body = _Body(call, block.input_layout.steps, ends, channels_first)
    features = entered = body.enter("input")
    if block.dense:
        features = body.convolve(features, "dense", block.dense, plan)
    if block.depthwise:
        linked = body.affine(features, "link_scale", "link_shift", len(block.depthwise.bias))
        filtered = body.convolve(linked, "depthwise", block.depthwise, plan)
        axis = 1 if channels_first else 3
        features = (
            body.op("Concat", features, filtered, axis=axis) if block.concatenates else filtered
        )
    features = body.combine(block, features, entered)
    features = body.activate(features, block.slope)
    if block.final:
        features = body.affine(features, "final_scale", "final_shift", len(block.final.scale))
        features = body.activate(features, block.final_slope)
    if block.pool > 1:
        kind, width = "MaxPool" if block.pools_maximum else "AveragePool", [1, block.pool]
        features = body.spatial(kind, features, kernel_shape=width, strides=width)
    results = {} if ends.gives_only_mean else {"output": body.leave(features)}
    if ends.output_grid:
        results["output"] = body.op("QuantizeLinear", features, *body.grid(ends.output_grid))
    if block.means:
        results["mean"] = body.mean(features, block.output_layout.steps)
    nodes = [helper.make_node("Identity", [tensor], [name]) for name, tensor in results.items()]
    needed = set(results.values())
    for node in reversed(body.nodes):
        if node.output[0] in needed:
            needed.update(node.input)
            nodes.insert(0, node)
    return nodes
