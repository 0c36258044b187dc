"""MobileNetV2 (Sandler et al., 2018) in one dimension."""

from functools import partial

from torch import Tensor, nn

from edgediag_export.models.layers import PooledNetwork, normalised_convolution

# Expansion, width, blocks, and the first block's stride.
_GROUPS = (
    (1, 16, 1, 1),
    (6, 24, 2, 2),
    (6, 32, 3, 2),
    (6, 64, 4, 2),
    (6, 96, 3, 1),
    (6, 160, 3, 2),
    (6, 320, 1, 1),
)
_clipped = partial(normalised_convolution, activation=nn.ReLU6)


class InvertedResidual(nn.Module):
    """Widens, filters each channel and narrows again, around a shortcut where the shapes allow."""

    def __init__(self, inputs: int, outputs: int, expansion: int, stride: int) -> None:
        super().__init__()
        wide = inputs * expansion
        self.has_shortcut = stride == 1 and inputs == outputs
        self.body = nn.Sequential(
            _clipped(inputs, wide, 1) if expansion > 1 else nn.Identity(),
            _clipped(wide, wide, 3, stride, groups=wide),
            normalised_convolution(wide, outputs, 1, activation=nn.Identity),
        )

    def forward(self, x: Tensor) -> Tensor:
        branch: Tensor = self.body(x)
        return branch + x if self.has_shortcut else branch


def mobilenetv2(classes: int, channels: int) -> nn.Module:
    """Seventeen inverted residual blocks."""
    layers: list[nn.Module] = []
    inputs = 32
    for expansion, width, blocks, stride in _GROUPS:
        layers.append(InvertedResidual(inputs, width, expansion, stride))
        layers += [InvertedResidual(width, width, expansion, 1) for _ in range(blocks - 1)]
        inputs = width
    last = nn.Linear(1280, classes)
    nn.init.normal_(last.weight, std=0.01)
    nn.init.zeros_(last.bias)
    return PooledNetwork(
        _clipped(channels, 32, 3, 2),
        [*layers, _clipped(inputs, 1280, 1)],
        nn.Sequential(nn.Dropout(0.2), last),
    )
