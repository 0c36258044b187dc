"""Ghost convolutions: half of the channels are cheap filterings of the other half."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from edgediag_export.models.channels_last import convolve, join, normalise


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
        if self.training:
            return self._train_as_one(x)
        dense, cheap = zip(*(branch(x) for branch in self.branches), strict=True)
        return torch.cat([*dense, *cheap], 1)

    def _train_as_one(self, x: Tensor) -> Tensor:
        """The same result from two wide convolutions, which train much faster than eight thin."""
        branches = [branch for branch in self.branches if isinstance(branch, Ghost)]
        reach = max(branch.dense.kernel_size[0] for branch in branches) // 2
        dilation = branches[0].dense.dilation[0]
        kernels = [
            nn.functional.pad(branch.dense.weight, [reach - branch.dense.kernel_size[0] // 2] * 2)
            for branch in branches
        ]
        dense = convolve(x, torch.cat(kernels), dilation)
        dense = normalise(dense, [branch.dense_norm for branch in branches]).relu()
        kernel = torch.cat([branch.cheap.weight for branch in branches])
        cheap = convolve(dense, kernel, groups=len(kernel))
        return join([dense, normalise(cheap, [branch.cheap_norm for branch in branches]).relu()])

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
