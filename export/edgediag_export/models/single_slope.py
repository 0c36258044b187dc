"""A PReLU with one slope that is quick to train on a CPU."""

from typing import Any

import torch
from torch import Tensor, nn


class _LearnedLeak(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, slope: Tensor) -> Tensor:
        ctx.save_for_backward(x)
        ctx.slope = slope.item()
        return nn.functional.leaky_relu(x, ctx.slope)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        (x,) = ctx.saved_tensors
        return (
            torch.ops.aten.leaky_relu_backward(gradient, x, ctx.slope, False),
            torch.dot(gradient.flatten(), x.clamp(max=0).flatten()).reshape(1),
        )


class SingleSlopePReLU(nn.PReLU):
    """`nn.PReLU()`, whose own backward pass is a scalar loop and a third of a training step."""

    def forward(self, input: Tensor) -> Tensor:
        if input.is_cuda or not self.training:
            return super().forward(input)
        output: Tensor = _LearnedLeak.apply(input, self.weight)  # type: ignore[no-untyped-call]
        return output
