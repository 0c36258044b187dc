"""Watching what flows into and out of each convolution while the plain graph runs."""

from collections.abc import Sequence

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view

from edgediag.arrays import Float32Array, Float64Array
from edgediag.inference.session import open_session
from edgediag_export.onnx.blocks import Convolution

_STEPS_A_WINDOW = 32
_WINDOWS_A_BATCH = 32
# A covariance costs the square of a sum's length, so longer sums go without.
_LONGEST_COVARIANCE = 2048


class Observed:
    """One convolution's ranges, a sample of its input, and the moments of what it multiplies."""

    def __init__(self, layer: Convolution) -> None:
        self.layer = layer
        self.low: Float64Array = np.zeros(layer.input_layout.channels)
        self.high: Float64Array = np.zeros(layer.input_layout.channels)
        self.sum_range = (0.0, 0.0)
        self._rows: list[Float32Array] = []
        self._patches: list[Float32Array] = []
        groups, length = len(layer.bias) if layer.is_depthwise else 1, layer.weights[0].size
        self._count, self._total = 0, np.zeros((groups, length))
        self._products = np.zeros((groups, length, length if length <= _LONGEST_COVARIANCE else 0))

    def add(self, inputs: Float32Array, sums: Float32Array, rng: np.random.Generator) -> None:
        layer = self.layer
        rows = layer.input_layout.rows(inputs)
        self.low, self.high = np.minimum(self.low, rows.min(0)), np.maximum(self.high, rows.max(0))
        low, high = self.sum_range
        self.sum_range = (min(low, float(sums.min())), max(high, float(sums.max())))
        self._rows.append(rows[rng.permutation(len(rows))[:_STEPS_A_WINDOW]])
        if not self._products.size:
            return
        reach = (layer.weights.shape[2] - 1) * layer.dilation + 1
        spans = sliding_window_view(np.pad(rows, (layer.padding, (0, 0))), reach, axis=0)
        patches = spans[:: layer.stride, :, :: layer.dilation]
        chosen = patches[rng.permutation(len(patches))[:_STEPS_A_WINDOW]]
        self._patches.append(chosen.reshape(len(chosen), *self._total.shape))
        if len(self._patches) == _WINDOWS_A_BATCH:
            self._absorb_patches()

    def _absorb_patches(self) -> None:
        if self._patches:
            patches = np.concatenate(self._patches).transpose(1, 0, 2).astype(np.float64, order="C")
            self._count += patches.shape[1]
            self._total += patches.sum(1)
            self._products += patches.transpose(0, 2, 1) @ patches
            self._patches.clear()

    def sampled_rows(self) -> Float32Array:
        """Some steps of the input from every window, as `[steps, channels]`."""
        return np.concatenate(self._rows)

    def patch_covariance(self) -> Float64Array | None:
        """`[groups, length, length]`, between the values of one sum. None if that is too long."""
        self._absorb_patches()
        if not self._count:
            return None
        mean = self._total / self._count
        return self._products / self._count - mean[:, :, None] * mean[:, None, :]


def observe(
    plain: onnx.ModelProto, layers: Sequence[Convolution], windows: Float32Array
) -> list[Observed]:
    """Run `windows` through the graph, and keep what each of `layers` met."""
    probed = onnx.ModelProto()
    probed.CopyFrom(plain)
    names = sorted({name for layer in layers for name in (layer.input, layer.sums)})
    del probed.graph.output[:]
    probed.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    session = open_session(probed.SerializeToString())
    observed = [Observed(layer) for layer in layers]
    rng = np.random.default_rng(0)
    for window in windows:
        results = session.run(names, {plain.graph.input[0].name: window[None]})
        tensors = dict(zip(names, results, strict=True))
        for each in observed:
            each.add(tensors[each.layer.input], tensors[each.layer.sums], rng)
    return observed
