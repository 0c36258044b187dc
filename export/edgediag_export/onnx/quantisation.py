"""Static INT8 quantisation: ranges from calibration windows, and weights rounded to suit them."""

from collections.abc import Sequence

import numpy as np
import onnx
from numpy.typing import NDArray

from edgediag.arrays import Float32Array, Float64Array
from edgediag_export.onnx.blocks import Block, Convolution, Quantised
from edgediag_export.onnx.grids import closest_grid, equalising_gains, grid_over, on_grid
from edgediag_export.onnx.observation import Observed, observe

WEIGHT_LIMIT = 63
"""Seven bits: two products with 8-bit activations then fit the 16-bit sums of AVX2 and NEON."""

# Shorter sums gain no speed from integers. First layers and short depthwise ones stay in float.
_FEWEST_INPUTS = 8
_FEWEST_DEPTHWISE_TAPS = 8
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


def _quantise(seen: Observed) -> Quantised:
    layer = seen.layer
    gains = equalising_gains(seen.low, seen.high) if layer.is_depthwise else np.ones(len(seen.low))
    rows = seen.sampled_rows() * gains
    grid = closest_grid(rows, (seen.low * gains).min(), (seen.high * gains).max())
    weights = layer.weights / (gains[:, None, None] if layer.is_depthwise else 1)
    # The floor keeps the bias of an all but dead channel within QLinearConv's 32 bits.
    smallest = np.abs(layer.bias) / grid.step / 2**30 + 1e-20
    steps = np.maximum(np.abs(weights).max((1, 2)) / WEIGHT_LIMIT, smallest)[:, None, None]
    covariance = seen.patch_covariance()
    if covariance is None:
        codes = np.rint(weights / steps).astype(np.int8)
    else:
        by_group = (weights / steps).reshape(len(covariance), -1, covariance.shape[1])
        codes = round_with_feedback(by_group, covariance).reshape(weights.shape)
    # Averaging over time removes rounding noise but not an offset, so the bias takes that.
    by_input = (-1, 1, 1) if layer.is_depthwise else (1, -1, 1)
    wanted = weights * rows.mean(0).reshape(by_input)
    obtained = codes * steps * on_grid(rows, grid).mean(0).reshape(by_input)
    low, high = seen.sum_range
    return Quantised(
        weights=codes,
        weight_steps=steps.ravel().astype(np.float32),
        bias=(layer.bias + (wanted - obtained).sum((1, 2))).astype(np.float32),
        input_gains=gains,
        input_grid=grid,
        output_grid=grid_over(0.0 if layer.slope == 0 else low, high),
    )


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
        # Taps that only pad a short kernel must stay zero, for the kernels to skip them.
        codes[..., index] *= weights[..., index] != 0
        errors[..., index] = (wanted - codes[..., index]) / factor[:, index, index, None]
    return codes.astype(np.int8)


def calibrate(
    plain: onnx.ModelProto, layers: Sequence[Convolution], windows: Float32Array
) -> dict[Convolution, Quantised]:
    """Quantise `layers` for the activations that `windows` cause in the plain graph."""
    return {seen.layer: _quantise(seen) for seen in observe(plain, layers, windows)}
