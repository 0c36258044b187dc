"""LiConvFormer (Yan et al., Expert Systems with Applications 237:121338)."""

from torch import Tensor, nn

from edgediag_export.models.layers import (
    PooledNetwork,
    SideBySide,
    WeightedShortcut,
    normalised_convolution,
)

_DROPOUT = 0.1


class BroadcastAttention(nn.Module):
    """Every token's values are weighted by one context, pooled from the keys."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.score = nn.Linear(width, 1)
        self.key = nn.Linear(width, width)
        self.value = nn.Linear(width, width)
        self.output = nn.Linear(width, width)
        self.dropout = nn.Dropout(_DROPOUT)

    def forward(self, tokens: Tensor) -> Tensor:
        context = self.dropout(self.score(tokens).transpose(1, 2).softmax(-1)) @ self.key(tokens)
        attended: Tensor = self.dropout(self.output(self.value(tokens).relu() * context))
        return attended


class Stage(nn.Module):
    """A separable multi-scale convolution that halves the length, then one attention layer."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        quarter = width // 4
        self.embed = nn.Sequential(
            nn.Conv1d(inputs, quarter, 1),
            SideBySide(
                nn.Conv1d(quarter, quarter, taps, 2, taps // 2, groups=quarter, bias=False)
                for taps in (3, 5, 7, 9)
            ),
            nn.BatchNorm1d(width),
            nn.GELU(),
        )
        self.attention = nn.Sequential(nn.LayerNorm(width), BroadcastAttention(width))
        self.attention_shortcut = WeightedShortcut()
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, quarter),
            nn.GELU(),
            nn.Dropout(_DROPOUT),
            nn.Linear(quarter, width),
            nn.Dropout(_DROPOUT),
        )
        self.feed_forward_shortcut = WeightedShortcut()

    def forward(self, x: Tensor) -> Tensor:
        tokens = self.embed(x).transpose(1, 2)
        tokens = self.attention_shortcut(self.attention(tokens), tokens)
        encoded: Tensor = self.feed_forward_shortcut(self.feed_forward(tokens), tokens)
        return encoded.transpose(1, 2)


def liconvformer(classes: int, channels: int) -> nn.Module:
    """Three stages, of 64, 128 and 256 channels."""
    return PooledNetwork(
        nn.Sequential(
            nn.AvgPool1d(2), normalised_convolution(channels, 32, 15, 2, activation=nn.GELU)
        ),
        [Stage(32, 64), Stage(64, 128), Stage(128, 256)],
        nn.Linear(256, classes),
    )
