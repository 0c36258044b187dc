"""The fused block, which both networks and most 1-D CNNs are a chain of.

    dense     = leaky(convolve(input))
    depthwise = leaky(convolve_each_channel(link(dense)))
    features  = [dense, depthwise] side by side, or the last of them
    combined  = leaky(affine(features) + residual_scale * gate * residual)
    output    = pool(leaky(final(combined)))
    mean      = output averaged over time

Every part is optional. The kernels' README.md specifies how a block is stored.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edgediag.arrays import Float32Array, Float64Array

LINEAR = 1.0
"""The negative slope that makes a leaky rectifier do nothing."""


@dataclass(frozen=True)
class Layout:
    """How a tensor of the plain graph holds its channels and time steps."""

    shape: tuple[int, ...]
    channels_first: bool

    @property
    def channel_axis(self) -> int:
        return 1 if self.channels_first else len(self.shape) - 1

    @property
    def channels(self) -> int:
        return self.shape[self.channel_axis]

    @property
    def steps(self) -> int:
        return math.prod(self.shape) // self.channels

    def series(self, values: Sequence[Float32Array]) -> Float32Array:
        """The tensor's values for several windows, as `[windows, channels, steps]`."""
        turned = np.moveaxis(np.stack(values), 1 + self.channel_axis, 1)
        return turned.reshape(len(values), self.channels, self.steps)


@dataclass(frozen=True)
class Affine:
    """A scale and a shift for each channel."""

    scale: Float64Array
    shift: Float64Array

    @classmethod
    def identity(cls, channels: int) -> "Affine":
        return cls(np.ones(channels), np.zeros(channels))

    def then(self, later: "Affine") -> "Affine":
        return Affine(self.scale * later.scale, self.shift * later.scale + later.shift)

    def beside(self, other: "Affine") -> "Affine":
        return Affine(np.r_[self.scale, other.scale], np.r_[self.shift, other.shift])


@dataclass(frozen=True)
class Grid:
    """The 256 values of a quantised activation: `(code - zero) * step`."""

    step: float
    zero: int


@dataclass(frozen=True, eq=False)
class Coding:
    """How a tensor is held in integers: each channel times its gain, on one grid."""

    gains: Float64Array
    grid: Grid

    @property
    def codes_a_unit(self) -> Float64Array:
        """For each channel."""
        return self.gains / self.grid.step


@dataclass(frozen=True)
class Quantised:
    """A convolution in integers."""

    weights: NDArray[np.int8]
    weight_steps: Float32Array
    bias: Float32Array
    input: Coding
    output_grid: Grid
    """Only for ONNX's QLinearConv, which cannot give its sums unrounded."""


@dataclass(frozen=True, eq=False)
class Convolution:
    """A dense or depthwise convolution and its activation."""

    weights: Float64Array
    """`[outputs, inputs, taps]`, with one input when depthwise."""
    bias: Float64Array
    input: str
    input_layout: Layout
    sums: str
    """The tensor of the plain graph that holds the result before the activation."""
    stride: int = 1
    dilation: int = 1
    padding: tuple[int, int] = (0, 0)
    slope: float = LINEAR

    @property
    def is_depthwise(self) -> bool:
        return bool(self.weights.shape[1] != self.input_layout.channels)

    @property
    def output_steps(self) -> int:
        reach: int = (self.weights.shape[2] - 1) * self.dilation
        return (self.input_layout.steps + sum(self.padding) - reach - 1) // self.stride + 1

    @property
    def is_pointwise(self) -> bool:
        return (self.weights.shape[2], self.stride, self.padding) == (1, 1, (0, 0))


@dataclass(frozen=True)
class Residual:
    """A tensor added to the features, perhaps weighted by a gate of one value a channel.

    One of a single channel is added to every channel.
    """

    tensor: str
    layout: Layout
    scale: Float64Array
    gate: str | None = None
    gate_kernel: Float32Array | None = None
    """If set, the weights are sigmoid(gate convolved along its channels with this)."""


@dataclass
class Block:
    """One fused block, and the tensors of the plain graph that it stands between."""

    input: str
    input_layout: Layout
    output: str
    output_layout: Layout
    affine: Affine
    dense: Convolution | None = None
    link: Affine | None = None
    depthwise: Convolution | None = None
    concatenates: bool = False
    residual: Residual | None = None
    slope: float = LINEAR
    final: Affine | None = None
    final_slope: float = LINEAR
    pool: int = 1
    pools_maximum: bool = False
    means: tuple[str, ...] = ()

    @property
    def adds_input(self) -> bool:
        """Whether the residual is the input, which can then be overwritten by the output."""
        residual = self.residual and (self.residual.tensor, self.residual.layout)
        return residual == (self.input, self.input_layout)

    @property
    def convolutions(self) -> list[Convolution]:
        return [each for each in (self.dense, self.depthwise) if each]
