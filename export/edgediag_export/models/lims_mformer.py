"""LiMS-MFormer (Machines 14(1):32, 2025). docs/networks.md gives our reading."""

import torch
from torch import Tensor, nn

from edgediag_export.models.ghost import MultiScaleGhost

_WIDTH = 48
_TOKENS = 16
# Longest first, so that once merged the last channels have outer taps of zero to skip.
_KERNEL_SIZES = (7, 5, 3, 1)


def _projection(inputs: int) -> nn.Module:
    return nn.Sequential(nn.Conv1d(inputs, _WIDTH, 1, bias=False), nn.BatchNorm1d(_WIDTH))


class ResidualBlock(nn.Module):
    """Two dilated multi-scale modules around a shortcut, then average pooling."""

    def __init__(self, inputs: int, dilation: int, pool: int) -> None:
        super().__init__()
        half = _WIDTH // (2 * len(_KERNEL_SIZES))
        self.body = nn.Sequential(
            MultiScaleGhost(inputs, half, _KERNEL_SIZES, dilation),
            MultiScaleGhost(_WIDTH, half, _KERNEL_SIZES, dilation),
            _projection(_WIDTH),
        )
        self.shortcut = nn.Identity() if inputs == _WIDTH else _projection(inputs)
        self.pool = nn.AvgPool1d(pool)

    def forward(self, x: Tensor) -> Tensor:
        pooled: Tensor = self.pool((self.body(x) + self.shortcut(x)).relu())
        return pooled


class MultiDimensionalAttention(nn.Module):
    """Values weighted by a pooled context, a channel gate and a position gate (MDSAM)."""

    def __init__(self) -> None:
        super().__init__()
        self.score = nn.Linear(_WIDTH, 1, bias=False)
        self.key = nn.Linear(_WIDTH, _WIDTH, bias=False)
        self.value = nn.Linear(_WIDTH, _WIDTH, bias=False)
        self.channel_gate = nn.Linear(_WIDTH, _WIDTH, bias=False)
        self.position_gate = nn.Conv1d(_WIDTH, 1, 7, padding=3, bias=False)
        self.output = nn.Linear(_WIDTH, _WIDTH, bias=False)

    def forward(self, tokens: Tensor) -> Tensor:
        context = self.score(tokens).transpose(1, 2).softmax(-1) @ self.key(tokens)
        by_channel = self.channel_gate(tokens.mean(1, keepdim=True)).sigmoid()
        by_position = self.position_gate(tokens.transpose(1, 2)).transpose(1, 2).sigmoid()
        weighted = self.value(tokens).relu() * (context * by_channel) * by_position
        attended: Tensor = self.output(weighted)
        return attended


class EncoderLayer(nn.Module):
    """Attention and a feed-forward network, each with a shortcut and layer normalisation."""

    def __init__(self) -> None:
        super().__init__()
        self.attention = MultiDimensionalAttention()
        self.attention_norm = nn.LayerNorm(_WIDTH)
        self.feed_forward = nn.Sequential(nn.Linear(_WIDTH, 64), nn.ReLU(), nn.Linear(64, _WIDTH))
        self.feed_forward_norm = nn.LayerNorm(_WIDTH)

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = self.attention_norm(tokens + self.attention(tokens))
        encoded: Tensor = self.feed_forward_norm(tokens + self.feed_forward(tokens))
        return encoded


class LiMSMFormer(nn.Module):
    """Lightweight multi-scale convolutions feeding a small attention encoder."""

    def __init__(self, classes: int, channels: int = 1) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(
            [
                ResidualBlock(channels, dilation=2, pool=4),
                ResidualBlock(_WIDTH, dilation=4, pool=2),
                ResidualBlock(_WIDTH, dilation=6, pool=2),
            ]
        )
        self.fusion = nn.Sequential(
            nn.Linear(3 * _WIDTH, _WIDTH), nn.ReLU(), nn.Linear(_WIDTH, _WIDTH), nn.ReLU()
        )
        self.encoder = nn.Sequential(EncoderLayer(), EncoderLayer())
        self.head = nn.Sequential(nn.Linear(_WIDTH, 32), nn.ReLU(), nn.Linear(32, classes))

    def forward(self, x: Tensor) -> Tensor:
        means = []
        for block in self.blocks:
            x = block(x)
            means.append(x.mean(-1))
        tokens = self.fusion(torch.cat(means, 1)).unsqueeze(1).expand(-1, _TOKENS, -1)
        logits: Tensor = self.head(self.encoder(tokens).mean(1))
        return logits
