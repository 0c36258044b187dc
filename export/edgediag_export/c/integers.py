"""The blocks in integers. source/edgediag_kernels.h gives the arithmetic."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from edgediag.arrays import Float64Array
from edgediag_export.c.network import Network
from edgediag_export.onnx.blocks import LINEAR, Affine, Block, Coding, Convolution, Grid
from edgediag_export.onnx.observation import Observed
from edgediag_export.onnx.quantisation import choose_coding, finest_steps, quantise

Integers = NDArray[np.int64]

WEIGHT_LIMIT = 127
SIXTEENTHS = 16
_ONE = 1 << 16
"""A code, in the units of a value."""
_LAST_BEND_ONE = 1 << 13
# With DSP instructions, a sum shares its 32 bits with 256 times another.
_HEAVIEST_SUM = (1 << 16) - 2000
# A smaller gain is rounded. A larger one is made whole by slightly coarser weights.
_LEAST_EXACT_GAIN = 16
_LARGEST_GAIN = (1 << 15) - 1
# The last rectifier takes 8 times a value, in 32 bits. Half is left for what calibration missed.
_LARGEST_BENT = 1 << 27
_TO_SPARE = 1.1
# With fine input there are bits to spare for a peak that calibration did not meet.
_INPUT_HEADROOM = 1.5


@dataclass(frozen=True, eq=False)
class Tensor:
    """Signed bytes, as `[steps][spacing]`."""

    name: str
    steps: int
    channels: int
    spacing: int
    coding: Coding
    is_stored: bool
    """Otherwise only its mean is read, and its codes are not held to a byte."""

    @property
    def zero(self) -> int:
        return self.coding.grid.zero - 128


@dataclass(frozen=True, eq=False)
class Stage:
    """What takes the sums of some channels to values."""

    knee: Integers
    gain: Integers
    bend: Integers
    shift: Integers
    has_sums: bool
    largest: Float64Array
    """What no value can exceed, before its residual."""

    def words(self) -> Integers:
        """For each channel, only those that it needs."""
        if self.bend.any():
            return np.stack([self.knee, (self.bend << 16) | (self.gain & 0xFFFF), self.shift], 1)
        return np.stack([self.gain, self.shift], 1) if self.has_sums else self.shift[:, None]


@dataclass(frozen=True, eq=False)
class Layer:
    """A convolution's weights, and what its sums stand for: `(sum - knee) * unit`."""

    weights: NDArray[np.int8]
    knee: Integers
    unit: Float64Array
    source: Convolution


@dataclass(frozen=True, eq=False)
class IntegerBlock:
    """A block, and all the numbers that the C needs of it."""

    source: Block
    input: Tensor
    output: Tensor
    dense: Layer | None
    depthwise: Layer | None
    link: Stage | None
    link_zero: int
    first: Stage | None
    second: Stage | None
    residual: Tensor | None
    """In a block with no convolution, its input."""
    residual_weights: Integers
    last_knee: int
    last_bend: int


def code_tensors(network: Network, observed: Observed, *, fine_input: bool) -> dict[str, Tensor]:
    """Every tensor, with a gain for each channel, which costs the arithmetic nothing."""
    read = {*network.head.inputs, *(block.input for block in network.blocks)}
    read |= {block.residual.tensor for block in network.blocks if block.residual}
    tensors = {}
    for name, layout in network.layouts.items():
        seen, spacing = observed.values[name], layout.channels
        coding = choose_coding(seen, equalised=True)
        if name == network.input:
            peaks = np.maximum(-seen.low, seen.high) * (_INPUT_HEADROOM if fine_input else 1)
            coding = Coding(127 / np.where(peaks, peaks, 1), Grid(1.0, 128))
            spacing *= 1 + fine_input
        tensors[name] = Tensor(name, layout.steps, layout.channels, spacing, coding, name in read)
    return tensors


def in_integers(block: Block, tensors: dict[str, Tensor], observed: Observed) -> IntegerBlock:
    """One block, whose output it may give a coarser coding. So take the blocks in order."""
    while True:
        integers = _between(block, tensors, observed)
        excess = _excess(integers, observed)
        if excess.max() <= 1:
            return integers
        output = integers.output
        gains = output.coding.gains / np.where(excess > 1, _TO_SPARE * excess, 1)
        tensors[block.output] = replace(output, coding=replace(output.coding, gains=gains))


def _excess(block: IntegerBlock, observed: Observed) -> Float64Array:
    """Over 1 for each channel that is coded too finely for the arithmetic.

    One that is nearly always rectified away has a small range, beside sums that are not small.
    """
    excess, reach = [], []
    for stage, layer in ((block.first, block.dense), (block.second, block.depthwise)):
        if stage:
            larger = np.maximum(np.abs(stage.gain), np.abs(stage.bend))
            excess.append(stage.bend.any() * larger / _LARGEST_GAIN)
            reach.append(np.abs(stage.shift + stage.knee * (stage.gain + stage.bend)))
        if stage and layer:
            seen = observed.sums[layer.source]
            steeper = np.maximum(np.abs(stage.gain), np.abs(stage.gain + stage.bend))
            reach[-1] = reach[-1] + steeper * max(-seen.low, seen.high) / layer.unit
    values = np.concatenate(reach) + 255 * np.abs(block.residual_weights)
    excess_bent = bool(block.last_bend) * values / _LARGEST_BENT
    return np.asarray(np.maximum(np.concatenate(excess), excess_bent))


def _between(block: Block, tensors: dict[str, Tensor], observed: Observed) -> IntegerBlock:
    """The block between the codings that its tensors have."""
    source, output = tensors[block.input], tensors[block.output]
    share = 1 if block.pools_maximum else 1 / block.pool
    per_unit = _ONE * share * output.coding.codes_a_unit
    zero = round(_ONE * share * (output.zero + 0.5))
    finish = Affine(block.affine.scale * per_unit, block.affine.shift * per_unit + zero)
    # Where the lowest code is zero, holding a value to a byte rectifies it.
    rectifies = output.is_stored and output.zero == -128 and share == 1
    ends_with_convolution = rectifies and not block.residual and block.slope == LINEAR

    dense = depthwise = link = first = second = None
    linked = source.coding
    if block.dense:
        own = _part(finish, slice(len(block.dense.bias)))
        finishes = block.concatenates or not block.depthwise
        dense = _layer(block.dense, source, observed, own.scale if finishes else None)
        first = _stage(dense, own, zero if ends_with_convolution else None) if finishes else None
    if block.depthwise:
        if dense:
            linked, link = _link(block, dense, observed)
        own = _part(finish, slice(-len(block.depthwise.bias), None))
        depthwise = _layer(block.depthwise, replace(source, coding=linked), observed, own.scale)
        second = _stage(depthwise, own, zero if ends_with_convolution else None)

    residual, weights = None, np.zeros(output.channels)
    if block.residual:
        residual = tensors[block.residual.tensor]
        weights = block.residual.scale * per_unit / residual.coding.codes_a_unit
    if not block.convolutions:
        residual, weights = source, finish.scale / source.coding.codes_a_unit
        nothing = np.zeros(output.channels, np.int64)
        first = Stage(nothing, nothing, nothing, _whole(finish.shift), False, np.abs(finish.shift))
    return IntegerBlock(
        source=block,
        input=source,
        output=output,
        dense=dense,
        depthwise=depthwise,
        link=link,
        link_zero=linked.grid.zero - 128,
        first=first,
        second=second,
        residual=residual,
        residual_weights=_whole(weights),
        last_knee=8 * zero,
        last_bend=0 if rectifies and not block.slope else round((block.slope - 1) * _LAST_BEND_ONE),
    )


def _whole(values: Float64Array) -> Integers:
    return np.rint(values).astype(np.int64)


def _part(affine: Affine, channels: slice) -> Affine:
    return Affine(affine.scale[channels], affine.shift[channels])


def _layer(
    layer: Convolution, source: Tensor, observed: Observed, scale: Float64Array | None
) -> Layer:
    """If it has a `scale` to values, its steps are chosen to make its gains whole."""
    coding = source.coding
    steps = finest_steps(layer, coding, WEIGHT_LIMIT)
    gains = coding.gains.reshape((-1, 1, 1) if layer.is_depthwise else (1, -1, 1))
    steps = np.maximum(steps, np.abs(layer.weights / gains).sum((1, 2)) / _HEAVIEST_SUM)
    if scale is not None:
        gain = np.maximum(np.abs(scale) * steps * coding.grid.step, 1e-30)
        steps *= np.where(gain < _LEAST_EXACT_GAIN, 1, np.ceil(gain) / gain)
    quantised = quantise(layer, observed, coding, steps, WEIGHT_LIMIT)
    weights, unit = quantised.weights, steps * coding.grid.step
    knee = source.zero * weights.sum((1, 2), dtype=np.int64) - _whole(quantised.bias / unit)
    if source.spacing > source.channels and not layer.is_depthwise:
        weights = np.concatenate([weights, np.rint(weights / SIXTEENTHS).astype(np.int8)], 1)
    return Layer(weights, knee, unit, layer)


def _stage(layer: Layer, affine: Affine, rectified_at: int | None) -> Stage:
    """From a layer's sums to values. Holding those to a byte may rectify them at one value."""
    exact, slope = affine.scale * layer.unit, layer.source.slope
    gain = _whole(exact)
    if not slope and (gain >= 0).all() and (affine.shift == rectified_at).all():
        slope = LINEAR
    bend = _whole(exact * slope) - gain
    reach = 128 * np.abs(layer.weights).sum((1, 2), dtype=np.int64) + np.abs(layer.knee)
    largest = reach * np.maximum(np.abs(gain), np.abs(gain + bend)) + np.abs(affine.shift)
    return Stage(
        layer.knee, gain, bend, _whole(affine.shift) - layer.knee * (gain + bend), True, largest
    )


def _link(block: Block, dense: Layer, observed: Observed) -> tuple[Coding, Stage]:
    """What the depthwise convolution reads. That is its own, so its gains can be made whole."""
    assert block.depthwise
    link = block.link or Affine.identity(len(dense.unit))
    coding = choose_coding(observed.values[block.depthwise.input], equalised=True)
    gain = np.maximum(np.abs(link.scale) * dense.unit * _ONE * coding.codes_a_unit, 1e-30)
    largest = _LARGEST_GAIN / _TO_SPARE / max(1, abs(dense.source.slope - 1))
    whole = np.where(gain < _LEAST_EXACT_GAIN, gain, np.floor(np.minimum(gain, largest)))
    coding = replace(coding, gains=coding.gains * whole / gain)
    per_unit, zero = _ONE * coding.codes_a_unit, round(_ONE * (coding.grid.zero - 127.5))
    to_values = Affine(link.scale * per_unit, link.shift * per_unit + zero)
    return coding, _stage(dense, to_values, None if coding.grid.zero else zero)
