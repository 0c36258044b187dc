"""Layers that train with the channels innermost in memory, where oneDNN is much faster.

torch keeps that layout only for pictures, so a signal passes as a picture of one row.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn


def convolve(x: Tensor, kernel: Tensor, dilation: int = 1, groups: int = 1) -> Tensor:
    """A centred convolution of `[batch, channels, steps]` that keeps the length."""
    padding = dilation * (kernel.shape[-1] // 2)
    row, kernel = _as_row(x), _as_row(kernel)
    return torch.conv2d(row, kernel, None, 1, (0, padding), (1, dilation), groups).squeeze(2)


def normalise(x: Tensor, norms: Sequence[nn.BatchNorm1d]) -> Tensor:
    """One training step of several batch normalisations, each on its own run of channels."""
    mean, variance, weight, bias = (
        torch.cat([getattr(norm, name) for norm in norms])
        for name in ("running_mean", "running_var", "weight", "bias")
    )
    normalised = nn.functional.batch_norm(_as_row(x), mean, variance, weight, bias, training=True)
    for name, updated in (("running_mean", mean), ("running_var", variance)):
        for norm, part in zip(norms, updated.chunk(len(norms)), strict=True):
            getattr(norm, name).copy_(part)
    return normalised.squeeze(2)


def join(parts: Sequence[Tensor]) -> Tensor:
    """The channels of all the parts."""
    return torch.cat([each.mT for each in parts], 2).mT


def _as_row(x: Tensor) -> Tensor:
    return x.mT.contiguous().unsqueeze(1).permute(0, 3, 1, 2)


class Projection(nn.Sequential):
    """A pointwise convolution and batch normalisation."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(nn.Conv1d(inputs, outputs, 1, bias=False), nn.BatchNorm1d(outputs))

    def forward(self, input: Tensor) -> Tensor:
        convolution, norm = self
        assert isinstance(convolution, nn.Conv1d)
        assert isinstance(norm, nn.BatchNorm1d)
        if self.training:
            return normalise(convolve(input, convolution.weight), [norm])
        projected: Tensor = norm(convolution(input))
        return projected


class AveragePool(nn.AvgPool1d):
    """The mean of each run of steps."""

    def __init__(self, steps: int) -> None:
        super().__init__(steps)
        self._row = (1, steps)

    def forward(self, input: Tensor) -> Tensor:
        if self.training:
            return nn.functional.avg_pool2d(_as_row(input), self._row).squeeze(2)
        return super().forward(input)
