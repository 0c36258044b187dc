"""MCSwin-T: convolutions, then a transformer whose attention keeps to shifted groups of tokens."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from edgediag_export.models.layers import attend, normalised_convolution

_WIDTH = 128
_GROUP = 16
SAMPLES_A_GROUP = 16 * _GROUP


class GroupAttention(nn.Module):
    """Attention within each group of 16 tokens, plus a convolution of the group's values."""

    def __init__(self, shift: int) -> None:
        super().__init__()
        self.shift = shift
        self.projection = nn.Linear(_WIDTH, 3 * _WIDTH)
        self.position = nn.Conv1d(_WIDTH, _WIDTH, 3, padding=1)
        self.output = nn.Linear(_WIDTH, _WIDTH)

    def _seam_mask(self, tokens: Tensor) -> Tensor:
        """Keeps the signal's start, rotated into the last group, apart from the signal's end."""
        count = tokens.shape[1]
        rotated = torch.arange(count, device=tokens.device) >= count - self.shift
        sides = rotated.reshape(-1, 1, _GROUP, 1)
        return -100.0 * (sides != sides.transpose(-1, -2))

    def forward(self, tokens: Tensor) -> Tensor:
        mask = None
        if self.shift:
            tokens, mask = tokens.roll(-self.shift, 1), self._seam_mask(tokens)
        query, key, value = self.projection(tokens).unflatten(1, (-1, _GROUP)).chunk(3, -1)
        local = self.position(value.flatten(0, 1).transpose(1, 2)).transpose(1, 2)
        mixed = attend(query, key, value, 8, mask).flatten(1, 2) + local.reshape(tokens.shape)
        attended: Tensor = self.output(mixed.roll(self.shift, 1) if self.shift else mixed)
        return attended


class Block(nn.Module):
    """Attention and a feed-forward network, each added with a learned gain for each channel."""

    def __init__(self, shift: int) -> None:
        super().__init__()
        self.attention = nn.Sequential(nn.LayerNorm(_WIDTH), GroupAttention(shift))
        self.attention_gain = nn.Parameter(torch.full((_WIDTH,), 0.5))
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(_WIDTH), nn.Linear(_WIDTH, 512), nn.GELU(), nn.Linear(512, _WIDTH)
        )
        self.feed_forward_gain = nn.Parameter(torch.full((_WIDTH,), 0.5))

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = tokens + self.attention(tokens) * self.attention_gain
        encoded: Tensor = tokens + self.feed_forward(tokens) * self.feed_forward_gain
        return encoded


class MCSwinT(nn.Module):
    """One token for each 16 samples, through six blocks."""

    def __init__(self, classes: int, channels: int) -> None:
        super().__init__()
        layers = ((channels, 64, 15, 2), (64, 128, 9, 1), (128, 128, 5, 1), (128, 192, 3, 1))
        self.stem = nn.Sequential(
            nn.BatchNorm1d(channels),
            *(normalised_convolution(*each, bias=True) for each in layers),
            nn.Conv1d(192, _WIDTH, 8, stride=8),
        )
        self.encoder = nn.Sequential(*(Block(shift) for shift in (0, _GROUP // 2) * 3))
        # The reference has no activations between these.
        self.head = nn.Sequential(
            *(nn.Linear(*each) for each in pairwise((_WIDTH, 100, 64, 32, classes)))
        )

    def forward(self, x: Tensor) -> Tensor:
        logits: Tensor = self.head(self.encoder(self.stem(x).transpose(1, 2)).mean(1))
        return logits
