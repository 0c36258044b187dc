"""A block as the inputs and attributes of the node that calls it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgediag.arrays import Float64Array
from edgediag_export.onnx.blocks import Affine, Block, Convolution, Grid, Quantised

DOMAIN = "edgediag"
DOMAIN_VERSION = 1
INPUTS = (
    "input",
    "residual",
    "gate",
    "gate_kernel",
    "dense_weights",
    "dense_steps",
    "dense_bias",
    "link_scale",
    "link_shift",
    "depthwise_weights",
    "depthwise_steps",
    "depthwise_bias",
    "scale",
    "shift",
    "residual_scale",
    "final_scale",
    "final_shift",
)

Plan = Mapping[Convolution, Quantised]
"""The convolutions that run in integers. The rest stay in float."""


@dataclass(frozen=True)
class Ends:
    """What a block takes and gives, where that is not floats for every step."""

    takes_codes: bool = False
    output_grid: Grid | None = None
    gives_only_mean: bool = False


@dataclass
class BlockCall:
    """The constants and attributes of one call. A constant that would do nothing is left out."""

    constants: dict[str, NDArray[Any]] = field(default_factory=dict)
    attributes: dict[str, Any] = field(default_factory=dict)

    def add_unless_all(self, name: str, values: Float64Array, neutral: float) -> None:
        if (values != neutral).any():
            self.constants[name] = values.astype(np.float32)


def describe_call(block: Block, plan: Plan, ends: Ends) -> BlockCall:
    """What the file stores for `block`."""
    call = BlockCall()
    for name, convolution in (("dense", block.dense), ("depthwise", block.depthwise)):
        if convolution:
            _describe_convolution(call, name, convolution, plan.get(convolution))
    if block.depthwise:
        link = block.link or Affine.identity(len(block.depthwise.bias))
        gains = plan[block.depthwise].input.gains if block.depthwise in plan else 1
        call.add_unless_all("link_scale", link.scale * gains, 1)
        call.add_unless_all("link_shift", link.shift * gains, 0)
    call.add_unless_all("scale", block.affine.scale, 1)
    if not block.convolutions:  # Then the scale is what gives the number of channels.
        call.constants["scale"] = block.affine.scale.astype(np.float32)
    call.add_unless_all("shift", block.affine.shift, 0)
    if block.residual:
        call.add_unless_all("residual_scale", block.residual.scale, 1)
        if block.residual.gate_kernel is not None:
            call.constants["gate_kernel"] = block.residual.gate_kernel
    if block.final:
        call.constants["final_scale"] = block.final.scale.astype(np.float32)
        call.add_unless_all("final_shift", block.final.shift, 0)
        call.attributes["final_slope"] = block.final_slope
    call.attributes |= {
        "concatenates": int(block.concatenates),
        "adds_input": int(block.adds_input),
        "slope": block.slope,
        "pool": block.pool,
        "pools_maximum": int(block.pools_maximum),
    }
    if grid := ends.output_grid:
        call.attributes |= {"output_step": grid.step, "output_zero": grid.zero}
    if ends.gives_only_mean:
        call.attributes["gives_only_mean"] = 1
    return call


def _describe_convolution(
    call: BlockCall, name: str, convolution: Convolution, quantised: Quantised | None
) -> None:
    geometry = [convolution.stride, convolution.dilation, *convolution.padding]
    call.attributes |= {f"{name}_geometry": geometry, f"{name}_slope": convolution.slope}
    if quantised is None:
        call.constants[f"{name}_weights"] = convolution.weights.astype(np.float32)
        call.constants[f"{name}_bias"] = convolution.bias.astype(np.float32)
        return
    call.constants[f"{name}_weights"] = quantised.weights
    call.constants[f"{name}_steps"] = quantised.weight_steps
    call.constants[f"{name}_bias"] = quantised.bias
    call.attributes[f"{name}_input_step"] = quantised.input.grid.step
    call.attributes[f"{name}_input_zero"] = quantised.input.grid.zero
