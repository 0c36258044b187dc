"""Ghost convolutions: half of the channels are cheap filterings of the other half."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn


class Ghost(nn.Module):
    """A dense convolution and a 3-tap depthwise one of its result."""

    def __init__(self, inputs: int, half: int, taps: int, dilation: int) -> None:
        super().__init__()
        padding = dilation * (taps - 1) // 2
        self.dense = nn.Conv1d(inputs, half, taps, padding=padding, dilation=dilation, bias=False)
        self.dense_norm = nn.BatchNorm1d(half)
        self.cheap = nn.Conv1d(half, half, 3, padding=1, groups=half, bias=False)
        self.cheap_norm = nn.BatchNorm1d(half)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        dense = self.dense_norm(self.dense(x)).relu()
        return dense, self.cheap_norm(self.cheap(dense)).relu()


class MultiScaleGhost(nn.Module):
    """Ghost branches of several kernel sizes side by side, all dense halves first."""

    def __init__(self, inputs: int, half: int, sizes: Sequence[int], dilation: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList(Ghost(inputs, half, taps, dilation) for taps in sizes)

    def forward(self, x: Tensor) -> Tensor:
        dense, cheap = zip(*(branch(x) for branch in self.branches), strict=True)
        return torch.cat([*dense, *cheap], 1)

    def merge_branches(self) -> None:
        """Become one wide branch with the same outputs, the shorter kernels padded with zeros."""
        branches = [branch for branch in self.branches if isinstance(branch, Ghost)]
        first = branches[0].dense
        taps = max(branch.dense.kernel_size[0] for branch in branches)
        merged = Ghost(
            first.in_channels, first.out_channels * len(branches), taps, first.dilation[0]
        )
        states = [branch.state_dict() for branch in branches]
        for state in states:
            margin = (taps - state["dense.weight"].shape[-1]) // 2
            state["dense.weight"] = nn.functional.pad(state["dense.weight"], (margin, margin))
        merged.load_state_dict(
            {
                name: torch.cat([state[name] for state in states]) if value.ndim else value
                for name, value in states[0].items()
            }
        )
        self.branches = nn.ModuleList([merged.train(self.training)])
