"""LiMS-MFormer (Machines 14(1):32, 2025). docs/papers.md gives our reading."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from edgediag_export.models.channels_last import AveragePool, Projection
from edgediag_export.models.ghost import MultiScaleGhost

WIDTH = 48
_TOKENS = 16
# Normalisation follows every convolution, so their scale sets only how fast they learn. From
# PyTorch's own start, the paper's rate has decayed before they have moved far.
_FIRST_DEVIATION = 0.005
# Longest first, so that once merged the last channels have outer taps of zero to skip.
KERNEL_SIZES = (7, 5, 3, 1)

ScaleModule = Callable[[int, int], nn.Module]
"""Makes a multi-scale module, given its input channels and its block's dilation."""


def _ghost_module(inputs: int, dilation: int) -> nn.Module:
    return MultiScaleGhost(inputs, WIDTH // (2 * len(KERNEL_SIZES)), KERNEL_SIZES, dilation)


class ResidualBlock(nn.Module):
    """Two dilated multi-scale modules around a shortcut, then average pooling."""

    def __init__(self, inputs: int, dilation: int, pool: int, module: ScaleModule) -> None:
        super().__init__()
        self.body = nn.Sequential(
            module(inputs, dilation), module(WIDTH, dilation), Projection(WIDTH, WIDTH)
        )
        self.shortcut = nn.Identity() if inputs == WIDTH else Projection(inputs, WIDTH)
        self.pool = AveragePool(pool)
        for each in self.modules():
            if isinstance(each, nn.Conv1d):
                nn.init.normal_(each.weight, std=_FIRST_DEVIATION)
                variance = each.weight[0].numel() * _FIRST_DEVIATION**2
            elif isinstance(each, nn.BatchNorm1d) and each.running_var is not None:
                # From 1, it would take a hundred steps to come down to its convolution's.
                each.running_var.fill_(variance)

    def forward(self, x: Tensor) -> Tensor:
        pooled: Tensor = self.pool((self.body(x) + self.shortcut(x)).relu())
        return pooled


class MultiDimensionalAttention(nn.Module):
    """Values weighted by a pooled context, a channel gate and a position gate (MDSAM)."""

    def __init__(self) -> None:
        super().__init__()
        self.score = nn.Linear(WIDTH, 1, bias=False)
        self.key = nn.Linear(WIDTH, WIDTH, bias=False)
        self.value = nn.Linear(WIDTH, WIDTH, bias=False)
        self.channel_gate = nn.Linear(WIDTH, WIDTH, bias=False)
        self.position_gate = nn.Conv1d(WIDTH, 1, 7, padding=3, bias=False)
        self.output = nn.Linear(WIDTH, WIDTH, bias=False)

    def forward(self, tokens: Tensor) -> Tensor:
        context = self.score(tokens).transpose(1, 2).softmax(-1) @ self.key(tokens)
        by_channel = self.channel_gate(tokens.mean(1, keepdim=True)).sigmoid()
        by_position = self.position_gate(tokens.transpose(1, 2)).transpose(1, 2).sigmoid()
        weighted = self.value(tokens).relu() * (context * by_channel) * by_position
        attended: Tensor = self.output(weighted)
        return attended


class EncoderLayer(nn.Module):
    """Attention and a feed-forward network, each with a shortcut and layer normalisation."""

    def __init__(self, attention: nn.Module, hidden: int) -> None:
        super().__init__()
        self.attention = attention
        self.attention_norm = nn.LayerNorm(WIDTH)
        self.feed_forward = nn.Sequential(
            nn.Linear(WIDTH, hidden), nn.ReLU(), nn.Linear(hidden, WIDTH)
        )
        self.feed_forward_norm = nn.LayerNorm(WIDTH)

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = self.attention_norm(tokens + self.attention(tokens))
        encoded: Tensor = self.feed_forward_norm(tokens + self.feed_forward(tokens))
        return encoded


def backbone(channels: int, module: ScaleModule = _ghost_module) -> list[nn.Module]:
    """The three residual blocks."""
    return [
        ResidualBlock(channels, dilation=2, pool=4, module=module),
        ResidualBlock(WIDTH, dilation=4, pool=2, module=module),
        ResidualBlock(WIDTH, dilation=6, pool=2, module=module),
    ]


def classifier(classes: int) -> nn.Module:
    """The head of the paper's Table 1."""
    return nn.Sequential(nn.Linear(WIDTH, 32), nn.ReLU(), nn.Linear(32, classes))


def _pooled_to_tokens(x: Tensor) -> Tensor:
    """`[batch, tokens, channels]`: the mean of each sixteenth of the steps."""
    steps = x.shape[-1]
    if steps % _TOKENS == 0:
        return nn.functional.avg_pool1d(x, steps // _TOKENS).transpose(1, 2)
    # Adaptive pooling, as a product, since ONNX has no operator for it.
    step, token = torch.arange(steps)[:, None], torch.arange(_TOKENS)
    within = ((step + 1) * _TOKENS > token * steps) & (step * _TOKENS < (token + 1) * steps)
    return (x @ (within / within.sum(0)).to(x)).transpose(1, 2)


class LiMSMFormer(nn.Module):
    """Lightweight multi-scale convolutions feeding a small attention encoder."""

    def __init__(
        self,
        classes: int,
        channels: int = 1,
        *,
        pooled_tokens: bool,
        attention: Callable[[], nn.Module] = MultiDimensionalAttention,
        hidden: int = 64,
    ) -> None:
        super().__init__()
        self.pooled_tokens = pooled_tokens
        self.blocks = nn.ModuleList(backbone(channels))
        self.fusion = nn.Sequential(
            nn.Linear(3 * WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH), nn.ReLU()
        )
        self.encoder = nn.Sequential(*(EncoderLayer(attention(), hidden) for _ in range(2)))
        self.head = classifier(classes)
        for each in self.modules():
            if isinstance(each, nn.Linear):
                nn.init.xavier_uniform_(each.weight)
                if each.bias is not None:
                    nn.init.zeros_(each.bias)

    def forward(self, x: Tensor) -> Tensor:
        summaries = []
        for block in self.blocks:
            x = block(x)
            summaries.append(_pooled_to_tokens(x) if self.pooled_tokens else x.mean(-1))
        tokens = self.fusion(torch.cat(summaries, -1))
        if not self.pooled_tokens:
            tokens = tokens.unsqueeze(1).expand(-1, _TOKENS, -1)
        logits: Tensor = self.head(self.encoder(tokens).mean(1))
        return logits
