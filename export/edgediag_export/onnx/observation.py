"""Watching the plain graph's tensors, and what each convolution multiplies, while it runs."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view

from edgediag.arrays import Float32Array, Float64Array
from edgediag.inference.session import open_session
from edgediag.spreading.capacity import cores
from edgediag_export.onnx.blocks import Convolution, Layout

_STEPS_A_WINDOW = 16
_WINDOWS_A_BATCH = 16
# A covariance costs the square of a sum's length, so longer sums go without.
_LONGEST_COVARIANCE = 2048

_Batch = Mapping[str, Sequence[Float32Array]]
"""Each tensor, for several windows."""


class Values:
    """One tensor's range in each channel, and a sample of its steps."""

    def __init__(self, tensor: str, layout: Layout) -> None:
        self._tensor, self._layout, self._rng = tensor, layout, np.random.default_rng(0)
        self.low: Float64Array = np.zeros(layout.channels)
        self.high: Float64Array = np.zeros(layout.channels)
        self._rows: list[Float32Array] = []

    def add(self, batch: _Batch) -> None:
        series = self._layout.series(batch[self._tensor])
        self.low = np.minimum(self.low, series.min(0).min(1))
        self.high = np.maximum(self.high, series.max(0).max(1))
        steps = self._rng.permutation(self._layout.steps)[:_STEPS_A_WINDOW]
        self._rows.append(np.concatenate(series[..., steps].transpose(0, 2, 1)))

    def sampled_rows(self) -> Float32Array:
        """Some steps from every window, as `[steps, channels]`."""
        return np.concatenate(self._rows)


class Sums:
    """One convolution's range, and the moments of the values that it multiplies."""

    def __init__(self, layer: Convolution) -> None:
        self._layer, self._rng = layer, np.random.default_rng(0)
        self.low = self.high = 0.0
        groups, length = len(layer.bias) if layer.is_depthwise else 1, layer.weights[0].size
        self._count, self._total = 0, np.zeros((groups, length))
        self._products = np.zeros((groups, length, length if length <= _LONGEST_COVARIANCE else 0))

    def add(self, batch: _Batch) -> None:
        layer = self._layer
        self.low = min(self.low, *(float(each.min()) for each in batch[layer.sums]))
        self.high = max(self.high, *(float(each.max()) for each in batch[layer.sums]))
        if not self._products.size:
            return
        series = layer.input_layout.series(batch[layer.input])
        reach = (layer.weights.shape[2] - 1) * layer.dilation + 1
        spans = sliding_window_view(np.pad(series, ((0, 0), (0, 0), layer.padding)), reach, axis=2)
        steps = self._rng.permutation(layer.output_steps)[:_STEPS_A_WINDOW] * layer.stride
        chosen = spans[:, :, steps, :: layer.dilation]
        groups, length = self._total.shape
        order = (1, 0, 2, 3) if layer.is_depthwise else (0, 2, 1, 3)
        patches = chosen.transpose(order).reshape(groups, -1, length)
        self._count += patches.shape[1]
        self._total += np.ones(patches.shape[1], np.float32) @ patches
        self._products += patches.transpose(0, 2, 1) @ patches

    def patch_covariance(self) -> Float64Array | None:
        """`[groups, length, length]`, between the values of one sum. None if that is too long."""
        if not self._count:
            return None
        mean = self._total / self._count
        moments = self._products / self._count
        # The products were rounded to float32, which must not make a variance negative.
        margin = 1e-6 * np.trace(moments, axis1=1, axis2=2)[:, None, None] * np.eye(mean.shape[1])
        covariance: Float64Array = moments - mean[:, :, None] * mean[:, None, :] + margin
        return covariance


@dataclass(frozen=True)
class Observed:
    """All that was watched."""

    values: dict[str, Values]
    sums: dict[Convolution, Sums]


def probe(plain: onnx.ModelProto, names: Sequence[str]) -> bytes:
    """The graph with these tensors as its outputs."""
    probed = onnx.ModelProto()
    probed.CopyFrom(plain)
    del probed.graph.output[:]
    probed.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    return bytes(probed.SerializeToString())


def observe(
    plain: onnx.ModelProto,
    layers: Sequence[Convolution],
    windows: Float32Array,
    tensors: Mapping[str, Layout] | None = None,
) -> Observed:
    """Run `windows` through the graph, and keep what `layers` met and what `tensors` held."""
    layouts = {**(tensors or {}), **{layer.input: layer.input_layout for layer in layers}}
    observed = Observed(
        {tensor: Values(tensor, layout) for tensor, layout in layouts.items()},
        {layer: Sums(layer) for layer in layers},
    )
    names = sorted({*layouts, *(layer.sums for layer in layers)})
    run = partial(open_session(probe(plain, names)).run, names)
    watchers = [each.add for each in observed.sums.values()]
    watchers += [each.add for each in observed.values.values()]
    feeds = [{plain.graph.input[0].name: window[None]} for window in windows]
    with ThreadPoolExecutor(cores()) as pool:
        for first in range(0, len(feeds), _WINDOWS_A_BATCH):
            results = pool.map(run, feeds[first : first + _WINDOWS_A_BATCH])
            batch = dict(zip(names, zip(*results, strict=True), strict=True))
            for work in [pool.submit(add, batch) for add in watchers]:
                work.result()
    return observed
