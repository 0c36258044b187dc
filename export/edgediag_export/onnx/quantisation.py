"""Static INT8 quantisation: ranges from calibration windows, and weights rounded to suit them."""

from collections.abc import Sequence

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from edgediag.arrays import Float32Array, Float64Array
from edgediag.inference.session import open_session
from edgediag_export.onnx.blocks import Block, Convolution, Grid, Quantised

WEIGHT_LIMIT = 63
"""Seven bits: two products with 8-bit activations then fit the 16-bit sums of AVX2 and NEON."""

# Shorter sums gain no speed from integers. First layers and short depthwise ones stay in float.
_FEWEST_INPUTS = 8
_FEWEST_DEPTHWISE_TAPS = 8
# Statistics cost the square of a sum's length, so longer sums are just rounded to nearest.
_LONGEST_SHAPED_SUM = 2048
_PATCHES_A_WINDOW = 32
_DAMPING = 0.01


def worth_quantising(blocks: Sequence[Block]) -> list[Convolution]:
    """The convolutions that run faster in integers."""
    return [
        layer
        for block in blocks
        for layer in block.convolutions
        if (
            layer.weights.shape[2] >= _FEWEST_DEPTHWISE_TAPS
            if layer.is_depthwise
            else layer.weights.shape[1] >= _FEWEST_INPUTS
        )
    ]


class _Observed:
    """The ranges around one convolution, and the moments of the patches that it multiplies."""

    def __init__(self, layer: Convolution) -> None:
        self.layer = layer
        self.input_range = self.sum_range = (0.0, 0.0)
        self.groups = len(layer.bias) if layer.is_depthwise else 1
        self.length = layer.weights[0].size
        self.count = 0
        self.total = np.zeros((self.groups, self.length))
        shaped = self.length <= _LONGEST_SHAPED_SUM
        self.products = np.zeros((self.groups, self.length, self.length)) if shaped else None
        self._pending: list[Float32Array] = []

    def add(self, inputs: Float32Array, sums: Float32Array, rng: np.random.Generator) -> None:
        layer = self.layer
        self.input_range = _widened(self.input_range, inputs)
        self.sum_range = _widened(self.sum_range, sums)
        rows = np.pad(layer.input_layout.rows(inputs), (layer.padding, (0, 0)))
        reach = (layer.weights.shape[2] - 1) * layer.dilation + 1
        patches = sliding_window_view(rows, reach, axis=0)[:: layer.stride, :, :: layer.dilation]
        chosen = patches[rng.permutation(len(patches))[:_PATCHES_A_WINDOW]]
        self._pending.append(chosen.reshape(len(chosen), self.groups, self.length))
        if len(self._pending) == 32:
            self._absorb()

    def _absorb(self) -> None:
        if not self._pending:
            return
        patches = np.concatenate(self._pending).transpose(1, 0, 2).astype(np.float64, order="C")
        self._pending.clear()
        self.count += patches.shape[1]
        self.total += patches.sum(1)
        if self.products is not None:
            self.products += patches.transpose(0, 2, 1) @ patches

    def quantise(self) -> Quantised:
        self._absorb()
        layer, mean = self.layer, self.total / self.count
        weights = layer.weights.reshape(self.groups, -1, self.length)
        input_grid = _grid(*self.input_range)
        # The floor keeps the bias of an all but dead channel within QLinearConv's 32 bits.
        smallest = np.abs(layer.bias).reshape(self.groups, -1) / input_grid.step / 2**30 + 1e-20
        steps = np.maximum(np.abs(weights).max(-1) / WEIGHT_LIMIT, smallest)[..., None]
        if self.products is None:
            codes = np.rint(weights / steps).astype(np.int8)
        else:
            covariance = self.products / self.count - mean[:, :, None] * mean[:, None, :]
            codes = round_with_feedback(weights / steps, covariance)
        # Averaging over time removes rounding noise but not an offset, so the bias takes that.
        offset = ((weights - codes * steps) * mean[:, None, :]).sum(-1).ravel()
        low, high = self.sum_range
        return Quantised(
            weights=codes.reshape(layer.weights.shape),
            weight_steps=steps.ravel().astype(np.float32),
            bias=(layer.bias + offset).astype(np.float32),
            input_grid=input_grid,
            output_grid=_grid(0.0 if layer.slope == 0 else low, high),
        )


def _widened(bounds: tuple[float, float], values: Float32Array) -> tuple[float, float]:
    return min(bounds[0], float(values.min())), max(bounds[1], float(values.max()))


def _grid(low: float, high: float) -> Grid:
    # The whole range is kept: the rare peaks are the impacts that tell of a fault.
    step = float(np.float32((high - low) / 255)) or 1.0
    return Grid(step, round(-low / step))


def round_with_feedback(weights: Float64Array, covariance: Float64Array) -> NDArray[np.int8]:
    """Round `[groups, outputs, length]` weights, each error made up for by those not yet rounded.

    Inputs are correlated, so later weights can cancel most of an earlier one's error in the sum.
    This is the update of optimal brain quantisation (Frantar and Alistarh, 2022) in a fixed order.
    """
    length = weights.shape[-1]
    variance = np.trace(covariance, axis1=1, axis2=2)[:, None, None] / length
    damped = covariance + (_DAMPING * np.abs(variance) + 1e-12) * np.eye(length)
    factor = np.linalg.cholesky(np.linalg.inv(damped))
    errors, codes = np.zeros_like(weights), np.zeros_like(weights)
    for index in range(length):
        owed = errors[..., :index] @ factor[:, index, :index, None]
        wanted = weights[..., index] - owed[..., 0]
        codes[..., index] = np.clip(np.rint(wanted), -WEIGHT_LIMIT, WEIGHT_LIMIT)
        errors[..., index] = (wanted - codes[..., index]) / factor[:, index, index, None]
    return codes.astype(np.int8)


def calibrate(
    plain: onnx.ModelProto, layers: Sequence[Convolution], windows: Float32Array
) -> dict[Convolution, Quantised]:
    """Quantise `layers` for the activations that `windows` cause in the plain graph."""
    probed = onnx.ModelProto()
    probed.CopyFrom(plain)
    names = sorted({name for layer in layers for name in (layer.input, layer.sums)})
    del probed.graph.output[:]
    probed.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    session = open_session(probed.SerializeToString())
    observed = [_Observed(layer) for layer in layers]
    rng = np.random.default_rng(0)
    for window in windows:
        results = session.run(names, {plain.graph.input[0].name: window[None]})
        tensors = dict(zip(names, results, strict=True))
        for each in observed:
            each.add(tensors[each.layer.input], tensors[each.layer.sums], rng)
    return {each.layer: each.quantise() for each in observed}
