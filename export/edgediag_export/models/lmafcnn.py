"""LMAFCNN (Li et al., Electronics 14(14):2774, 2025). docs/papers.md gives our reading."""

from typing import Any

import torch
from torch import Tensor, nn

from edgediag_export.models.layers import Activation
from edgediag_export.models.leaky_norm import SingleSlopePReLU, run_layers
from edgediag_export.models.long_depthwise import LongDepthwise

_WIDTH = 128


def _mean(x: Tensor) -> Tensor:
    """Over time. The gradient of torch's own is divided once for every step."""
    return x.sum(-1) / x.shape[-1]


class _AddWeighted(torch.autograd.Function):
    """`total += x * weights`, with fewer passes through memory than torch's gradient makes."""

    @staticmethod
    def forward(ctx: Any, total: Tensor, x: Tensor, weights: Tensor) -> Tensor:
        ctx.save_for_backward(x, weights)
        ctx.mark_dirty(total)
        return total.addcmul_(x, weights)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        x, weights = ctx.saved_tensors
        return gradient, gradient * weights, torch.linalg.vecdot(gradient, x).unsqueeze(-1)


class ChannelGate(nn.Module):
    """Efficient channel attention: each channel is weighted by its neighbours' means."""

    def __init__(self) -> None:
        super().__init__()
        self.mix = nn.Conv1d(1, 1, 5, padding=2, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return x * self.weights(x.mean(-1))

    def weights(self, means: Tensor) -> Tensor:
        """`[batch, channels, 1]`, from `[batch, channels]` means."""
        return torch.sigmoid(self.mix(means.unsqueeze(1))).transpose(1, 2)


class FusionLayer(nn.Module):
    """Pointwise features beside their long dilated filtering, added to the gated input."""

    def __init__(self, taps: int, dilation: int, activation: Activation, gated: bool) -> None:
        super().__init__()
        half = _WIDTH // 2
        self.pointwise = nn.Sequential(
            nn.Conv1d(_WIDTH, half, 1), activation(), nn.BatchNorm1d(half)
        )
        self.depthwise = nn.Sequential(
            LongDepthwise(half, taps, dilation), activation(), nn.BatchNorm1d(half)
        )
        self.gate = ChannelGate() if gated else nn.Identity()
        self.finish = nn.Sequential(nn.BatchNorm1d(_WIDTH), activation())

    def forward(self, x: Tensor) -> Tensor:
        near = run_layers(self.pointwise, x)
        both = torch.cat([near, run_layers(self.depthwise, near)], 1)
        if self.training and isinstance(self.gate, ChannelGate):
            weights = self.gate.weights(_mean(x))
            return run_layers(self.finish, _AddWeighted.apply(both, x, weights))  # type: ignore[no-untyped-call]
        return run_layers(self.finish, both + self.gate(x))


class LMAFCNN(nn.Module):
    """Lightweight multi-angle feature fusion CNN. The options are the paper's ablations."""

    def __init__(
        self,
        classes: int,
        channels: int = 1,
        *,
        activation: Activation = SingleSlopePReLU,
        gated: bool = True,
        taps: int = 63,
        dilations: tuple[int, ...] = (1, 2, 5, 1),
    ) -> None:
        super().__init__()
        self.stem = nn.Sequential(
            nn.Conv1d(channels, _WIDTH, 16, stride=4, padding=6),
            nn.BatchNorm1d(_WIDTH),
            activation(),
        )
        self.layers = nn.Sequential(
            *(FusionLayer(taps, dilation, activation, gated) for dilation in dilations)
        )
        self.finish = nn.Sequential(nn.BatchNorm1d(_WIDTH), activation())
        self.head = nn.Linear(_WIDTH, classes)

    def forward(self, x: Tensor) -> Tensor:
        x = run_layers(self.finish, self.layers(run_layers(self.stem, x)))
        logits: Tensor = self.head(_mean(x) if self.training else x.mean(-1))
        return logits
