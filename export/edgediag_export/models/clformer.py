"""CLFormer (Fang et al.): convolutional embedding and linear attention, in 5,000 parameters."""

import math

from torch import Tensor, nn

from edgediag_export.models.layers import PooledNetwork, SideBySide, WeightedShortcut

# Each stage quarters the length and folds what is left into a square.
WINDOWS = tuple(64 * side**2 for side in range(1, 33))


def _projection(width: int, stride: int) -> nn.Module:
    """From a square of steps to `[batch, channels, positions]`."""
    return nn.Sequential(
        nn.Conv2d(width, width, 3, stride, 1, groups=width, bias=False),
        nn.BatchNorm2d(width),
        nn.Flatten(2),
        nn.Conv1d(width, width, 1),
        nn.GELU(),
    )


class Stage(nn.Module):
    """A multi-scale convolution, linear attention and a feed-forward network."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        quarter = width // 4
        self.embed = nn.Sequential(
            SideBySide(
                nn.Conv1d(inputs, quarter, taps, 4, taps // 2, bias=False)
                for taps in (7, 9, 11, 13)
            ),
            nn.BatchNorm1d(width),
            nn.GELU(),
        )
        self.query = _projection(width, stride=1)
        self.key = _projection(width, stride=2)
        self.value = _projection(width, stride=2)
        self.attention_shortcut = WeightedShortcut()
        self.attention_norm = nn.BatchNorm1d(width)
        self.feed_forward = nn.Sequential(
            nn.Conv1d(width, quarter, 1), nn.GELU(), nn.Conv1d(quarter, width, 1), nn.GELU()
        )
        self.feed_forward_shortcut = WeightedShortcut()
        self.feed_forward_norm = nn.BatchNorm1d(width)

    def forward(self, x: Tensor) -> Tensor:
        x = self.embed(x)
        square = x.unflatten(-1, (math.isqrt(x.shape[-1]), -1))
        context = self.value(square) @ self.key(square).softmax(-1).transpose(1, 2)
        x = self.attention_norm(self.attention_shortcut(context @ self.query(square).softmax(1), x))
        encoded: Tensor = self.feed_forward_norm(
            self.feed_forward_shortcut(self.feed_forward(x), x)
        )
        return encoded


def clformer(classes: int, channels: int) -> nn.Module:
    """Three stages, of 4, 8 and 16 channels."""
    last = nn.Linear(32, classes)
    nn.init.zeros_(last.weight)
    nn.init.zeros_(last.bias)
    return PooledNetwork(
        Stage(channels, 4),
        [Stage(4, 8), Stage(8, 16)],
        nn.Sequential(nn.Linear(16, 32), nn.BatchNorm1d(32), nn.GELU(), nn.Dropout(0.5), last),
    )
