"""Batch normalisation beside a PReLU of one slope, in a form that is quick to train on a CPU.

torch finds a batch's statistics and a slope's gradient in scalar loops. It also keeps what passes
between the two layers, which is quicker to work out again than to fetch from memory.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import batch_norm, leaky_relu


class SingleSlopePReLU(nn.PReLU):
    """`nn.PReLU()`, under the name that the keys of stored runs hold."""


def run_layers(layers: nn.Sequential, x: Tensor) -> Tensor:
    """`layers(x)`, of which the last two are a batch normalisation and an activation."""
    *others, first, second = layers
    leak, norm = (second, first) if isinstance(first, nn.BatchNorm1d) else (first, second)
    if layers.training and norm.momentum and not x.is_cuda and isinstance(leak, SingleSlopePReLU):
        for layer in others:
            x = layer(x)
        pair: Any = _NormThenLeak if norm is first else _LeakThenNorm
        output: Tensor = pair.apply(x, leak.weight, norm.weight, norm.bias, norm)
    else:
        output = layers(x)
    return output


class _NormThenLeak(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, slope: Tensor, weight: Tensor, bias: Tensor, norm: nn.BatchNorm1d
    ) -> Tensor:
        ctx.save_for_backward(x)
        ctx.slope, ctx.batch = slope.item(), _Batch(x, norm)
        return leaky_relu(ctx.batch.normalised(x), ctx.slope, inplace=True)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (x,) = ctx.saved_tensors
        gradient, of_slope = _through_leak(gradient, ctx.batch.normalised(x), ctx.slope)
        gradient, *of_norm = ctx.batch.gradients(gradient, x)
        return gradient, of_slope, *of_norm, None


class _LeakThenNorm(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, slope: Tensor, weight: Tensor, bias: Tensor, norm: nn.BatchNorm1d
    ) -> Tensor:
        ctx.save_for_backward(x)
        leaked = leaky_relu(x, slope.item())
        ctx.slope, ctx.batch = slope.item(), _Batch(leaked, norm)
        normalised: Tensor = ctx.batch.normalised(leaked)
        return normalised

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (x,) = ctx.saved_tensors
        gradient, *of_norm = ctx.batch.gradients(gradient, leaky_relu(x, ctx.slope))
        return *_through_leak(gradient, x, ctx.slope), *of_norm, None


def _through_leak(gradient: Tensor, x: Tensor, slope: float) -> tuple[Tensor, Tensor]:
    """The gradients of the input and of the slope."""
    gradient, scratch = gradient.contiguous(), x.clamp(max=0)
    of_slope = torch.dot(gradient.flatten(), scratch.flatten()).reshape(1)
    torch.ops.aten.leaky_relu_backward.grad_input(gradient, x, slope, False, grad_input=scratch)
    return scratch, of_slope


class _Batch:
    """One batch's normalisation. Making it updates the layer's running statistics."""

    def __init__(self, x: Tensor, norm: nn.BatchNorm1d) -> None:
        count = x.shape[0] * x.shape[2]
        mean = x.sum(2).sum(0, dtype=torch.float64) / count
        power = torch.linalg.vector_norm(x, dim=2).square().sum(0, dtype=torch.float64) / count
        self._norm, self._mean = norm, mean.to(x)
        self._variance = (power - mean.square()).clamp(min=0).to(x)
        assert norm.momentum
        norm.get_buffer("running_mean").lerp_(self._mean, norm.momentum)
        norm.get_buffer("running_var").lerp_(self._variance * count / (count - 1), norm.momentum)
        norm.get_buffer("num_batches_tracked").add_(1)

    def normalised(self, x: Tensor) -> Tensor:
        norm = self._norm
        return batch_norm(x, self._mean, self._variance, norm.weight, norm.bias, eps=norm.eps)

    def gradients(self, gradient: Tensor, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Those of the input, the weight and the bias."""
        norm = self._norm
        statistics = self._mean, (self._variance + norm.eps).rsqrt()
        found: tuple[Tensor, Tensor, Tensor] = torch.ops.aten.native_batch_norm_backward(
            gradient.contiguous(),
            x,
            norm.weight,
            None,
            None,
            *statistics,
            True,
            norm.eps,
            [True] * 3,
        )
        return found
