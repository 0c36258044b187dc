"""Small parts that several architectures have in common."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

Activation = Callable[[], nn.Module]


def normalised_convolution(
    inputs: int,
    outputs: int,
    taps: int,
    stride: int = 1,
    *,
    groups: int = 1,
    bias: bool = False,
    activation: Activation = nn.ReLU,
) -> nn.Sequential:
    """A centred convolution, batch normalisation and an activation."""
    return nn.Sequential(
        nn.Conv1d(inputs, outputs, taps, stride, taps // 2, groups=groups, bias=bias),
        nn.BatchNorm1d(outputs),
        activation(),
    )


def same_convolution(inputs: int, outputs: int, taps: int, stride: int = 1) -> nn.Sequential:
    """A convolution that divides the length by its stride. An odd zero goes on the right."""
    padding = max(0, taps - stride)
    return nn.Sequential(
        nn.ZeroPad1d((0, padding % 2)) if padding % 2 else nn.Identity(),
        nn.Conv1d(inputs, outputs, taps, stride, padding // 2),
    )


def attend(
    query: Tensor, key: Tensor, value: Tensor, heads: int, mask: Tensor | None = None
) -> Tensor:
    """Multi-head attention on `[..., tokens, channels]`, in products that `count_macs` sees."""
    query, key, value = (
        torch.unflatten(each, -1, (heads, -1)).transpose(-2, -3) for each in (query, key, value)
    )
    scores: Tensor = (query * query.shape[-1] ** -0.5) @ key.transpose(-1, -2)
    weights = (scores if mask is None else scores + mask).softmax(-1)
    return (weights @ value).transpose(-2, -3).flatten(-2)


class SideBySide(nn.ModuleList):
    """Branches that read the same input, with their channels concatenated."""

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([branch(x) for branch in self], 1)


class WeightedShortcut(nn.Module):
    """The mean of a branch and its input, by two learned weights."""

    def __init__(self) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.ones(2))

    def forward(self, branch: Tensor, x: Tensor) -> Tensor:
        weights = self.weights.relu()
        shares = weights / (weights.sum() + 1e-12)
        return branch * shares[0] + x * shares[1]


class PooledNetwork(nn.Module):
    """A stem, a chain of layers, the mean over time and a head: the plan of most baselines."""

    def __init__(self, stem: nn.Module, layers: list[nn.Module], head: nn.Module) -> None:
        super().__init__()
        self.stem = stem
        self.layers = nn.Sequential(*layers)
        self.head = head

    def forward(self, x: Tensor) -> Tensor:
        logits: Tensor = self.head(self.layers(self.stem(x)).mean(-1))
        return logits
