"""Tests 1 to 4 of LiMS-MFormer's Table 8, which build the network up a part at a time."""

import torch
from torch import Tensor, nn

from edgediag_export.models.layers import PooledNetwork, SideBySide, attend, normalised_convolution
from edgediag_export.models.lims_mformer import (
    KERNEL_SIZES,
    WIDTH,
    LiMSMFormer,
    backbone,
    classifier,
)


def _inception_module(inputs: int, dilation: int) -> nn.Module:
    """Plain branches, with neither Ghost halves nor the block's dilation."""
    width = WIDTH // len(KERNEL_SIZES)
    return SideBySide(normalised_convolution(inputs, width, taps) for taps in KERNEL_SIZES)


def inception(classes: int, channels: int) -> nn.Module:
    """Test 1: Inception modules in the blocks, and a head on the last."""
    first, *others = backbone(channels, _inception_module)
    return PooledNetwork(first, others, classifier(classes))


def dmfem(classes: int, channels: int) -> nn.Module:
    """Test 2: the paper's own modules in the blocks, and a head on the last."""
    first, *others = backbone(channels)
    return PooledNetwork(first, others, classifier(classes))


class FusedBlocks(nn.Module):
    """Test 3: the head reads the means of all three blocks."""

    def __init__(self, classes: int, channels: int) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(backbone(channels))
        self.head = nn.Sequential(nn.Linear(3 * WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, classes))

    def forward(self, x: Tensor) -> Tensor:
        means = []
        for block in self.blocks:
            x = block(x)
            means.append(x.mean(-1))
        logits: Tensor = self.head(torch.cat(means, 1))
        return logits


class SelfAttention(nn.Module):
    """The usual attention, with four heads."""

    def __init__(self) -> None:
        super().__init__()
        self.projection = nn.Linear(WIDTH, 3 * WIDTH)
        self.output = nn.Linear(WIDTH, WIDTH)

    def forward(self, tokens: Tensor) -> Tensor:
        query, key, value = self.projection(tokens).chunk(3, -1)
        attended: Tensor = self.output(attend(query, key, value, heads=4))
        return attended


def transformer(classes: int, channels: int) -> nn.Module:
    """Test 4: the whole network, with standard encoder layers."""
    return LiMSMFormer(
        classes, channels, pooled_tokens=False, attention=SelfAttention, hidden=4 * WIDTH
    )
