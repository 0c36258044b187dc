"""Static INT8 quantisation: ranges from calibration windows, and weights rounded to suit them."""

from collections.abc import Sequence

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from edgediag.arrays import Float32Array, Float64Array
from edgediag_export.onnx.blocks import Block, Coding, Convolution, Quantised
from edgediag_export.onnx.grids import closest_grid, equalising_gains, grid_over, on_grid
from edgediag_export.onnx.observation import Observed, Values, observe

WEIGHT_LIMIT = 63
"""Seven bits: two products with 8-bit activations then fit the 16-bit sums of AVX2 and NEON."""

# Shorter sums gain no speed from integers, and stay in float.
_FEWEST_INPUTS = 8
_FEWEST_DEPTHWISE_TAPS = 8
# With fewer inputs, the kernels take all the taps of a sum as one row.
_PATCH_LENGTHS = range(12, 513)
# In units of its sum. The kernels are faster while sums stay within a few times this.
_LARGEST_BIAS = 2**20
# If no four weights add up to more, AVX2 adds their products in 16 bits, which saves a quarter.
_LIGHT_SUM = 128
_DAMPING = 0.01


def worth_quantising(blocks: Sequence[Block]) -> list[Convolution]:
    """The convolutions that run faster in integers."""
    return [layer for block in blocks for layer in block.convolutions if _gains_speed(layer)]


def takes_patches(layer: Convolution) -> bool:
    """Whether it is dense with so few inputs that it is most likely a network's first."""
    return not layer.is_depthwise and bool(layer.weights.shape[1] < _FEWEST_INPUTS)


def _gains_speed(layer: Convolution) -> bool:
    _, inputs, taps = layer.weights.shape
    if layer.is_depthwise:
        return bool(taps >= _FEWEST_DEPTHWISE_TAPS)
    return not takes_patches(layer) or (layer.dilation == 1 and inputs * taps in _PATCH_LENGTHS)


def choose_coding(seen: Values, *, equalised: bool) -> Coding:
    """How to hold a tensor in integers. Only if it is `equalised` do its channels have gains."""
    gains = equalising_gains(seen.low, seen.high) if equalised else np.ones(len(seen.low))
    low, high = (seen.low * gains).min(), (seen.high * gains).max()
    return Coding(gains, closest_grid(seen.sampled_rows() * gains, low, high))


def quantise(
    layer: Convolution,
    observed: Observed,
    coding: Coding,
    steps: Float64Array,
    limit: int,
) -> Quantised:
    """A convolution of an input with this `coding`, whose weights are multiples of `steps`."""
    by_input = (-1, 1, 1) if layer.is_depthwise else (1, -1, 1)
    weights, seen = layer.weights / coding.gains.reshape(by_input), observed.sums[layer]
    wanted = weights / steps[:, None, None]
    covariance = seen.patch_covariance()
    if covariance is None:
        codes = np.rint(wanted).astype(np.int8)
    else:
        if not layer.is_depthwise:
            gains = np.repeat(coding.gains, weights.shape[2])
            covariance *= np.outer(gains, gains)
        by_group = wanted.reshape(len(covariance), -1, covariance.shape[1])
        codes = round_with_feedback(by_group, covariance, limit).reshape(weights.shape)
    # Averaging over time removes rounding noise but not an offset, so the bias takes that.
    rows = observed.values[layer.input].sampled_rows() * coding.gains
    lost = wanted * rows.mean(0).reshape(by_input)
    lost -= codes * on_grid(rows, coding.grid).mean(0).reshape(by_input)
    whole_bias = np.rint((layer.bias / steps + lost.sum((1, 2))) / coding.grid.step)
    return Quantised(
        weights=codes,
        weight_steps=steps.astype(np.float32),
        bias=(whole_bias * steps * coding.grid.step).astype(np.float32),
        input=coding,
        output_grid=grid_over(0.0 if layer.slope == 0 else seen.low, seen.high),
    )


def finest_steps(layer: Convolution, coding: Coding, limit: int) -> Float64Array:
    """For each output, the step at which its largest weight is `limit`, if its bias allows."""
    gains = coding.gains.reshape((-1, 1, 1) if layer.is_depthwise else (1, -1, 1))
    smallest = np.abs(layer.bias) / coding.grid.step / _LARGEST_BIAS + 1e-20
    steps: Float64Array = np.maximum(np.abs(layer.weights / gains).max((1, 2)) / limit, smallest)
    return steps


def round_with_feedback(
    weights: Float64Array, covariance: Float64Array, limit: int = WEIGHT_LIMIT
) -> NDArray[np.int8]:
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
        codes[..., index] = np.clip(np.rint(wanted), -limit, limit)
        # Taps that only pad a short kernel must stay zero, for the kernels to skip them.
        codes[..., index] *= weights[..., index] != 0
        errors[..., index] = (wanted - codes[..., index]) / factor[:, index, index, None]
    return codes.astype(np.int8)


def _heaviest_sums(layer: Convolution, weights: Float64Array) -> Float64Array:
    """For each output, the largest sum of one sign among four weights that AVX2 takes together."""
    outputs, inputs, taps = weights.shape
    if layer.is_depthwise:
        runs = sliding_window_view(np.pad(weights[:, 0], ((0, 0), (5, 5))), 6, axis=1)
        fours = runs[..., [0, 1, 4, 5]]
    else:
        length = inputs * taps if takes_patches(layer) else inputs
        rows = weights.transpose(0, 2, 1).reshape(outputs, -1, length)
        terms = np.pad(rows, ((0, 0), (0, 0), (0, -length % 16))).reshape(outputs, -1, 2, 4, 2)
        fours = terms.swapaxes(2, 3).reshape(outputs, -1, 4)
    heaviest: Float64Array = (np.abs(fours).sum(2) + np.abs(fours.sum(2))).max(1) / 2
    return heaviest


def calibrate(
    plain: onnx.ModelProto, layers: Sequence[Convolution], windows: Float32Array
) -> dict[Convolution, Quantised]:
    """Quantise `layers` for the activations that `windows` cause in the plain graph."""
    observed = observe(plain, layers, windows)

    def quantised(layer: Convolution) -> Quantised:
        # Only a depthwise convolution has a link, in which the gains cost nothing.
        coding = choose_coding(observed.values[layer.input], equalised=layer.is_depthwise)
        steps = finest_steps(layer, coding, WEIGHT_LIMIT)
        weights = layer.weights / (coding.gains[:, None, None] if layer.is_depthwise else 1)
        steps = np.maximum(steps, _heaviest_sums(layer, weights) / (_LIGHT_SUM - 4))
        while True:
            result = quantise(layer, observed, coding, steps, WEIGHT_LIMIT)
            too_heavy = _heaviest_sums(layer, result.weights.astype(np.float64)) > _LIGHT_SUM
            if not too_heavy.any():
                return result
            steps = steps * np.where(too_heavy, 1.05, 1)

    return {layer: quantised(layer) for layer in layers}
