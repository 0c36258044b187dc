"""ResNet18 (He et al., 2016) in one dimension."""

from collections.abc import Callable

from torch import Tensor, nn

from edgediag_export.models.layers import PooledNetwork, normalised_convolution

_WIDTHS = (64, 64, 128, 128, 256, 256, 512, 512)


class BasicBlock(nn.Module):
    """Two convolutions around a shortcut. A block that widens also halves the length."""

    def __init__(self, inputs: int, width: int, bias: bool, refine: nn.Module) -> None:
        super().__init__()
        stride = width // inputs
        self.body = nn.Sequential(
            normalised_convolution(inputs, width, 3, stride, bias=bias),
            normalised_convolution(width, width, 3, bias=bias, activation=nn.Identity),
            refine,
        )
        self.shortcut = (
            nn.Identity()
            if stride == 1
            else normalised_convolution(inputs, width, 1, stride, bias=bias, activation=nn.Identity)
        )

    def forward(self, x: Tensor) -> Tensor:
        total: Tensor = self.body(x) + self.shortcut(x)
        return total.relu()


def eight_blocks(*, bias: bool, refine: Callable[[int], nn.Module]) -> list[nn.Module]:
    """From 64 channels to 512. `refine` makes, for a width, what ends each block's branch."""
    return [
        BasicBlock(inputs, width, bias, refine(width))
        for inputs, width in zip((64, *_WIDTHS), _WIDTHS, strict=False)
    ]


def resnet18(classes: int, channels: int) -> nn.Module:
    """With a bias in every convolution, as the papers' parameter counts require."""
    return PooledNetwork(
        normalised_convolution(channels, 64, 7, 2, bias=True).append(nn.MaxPool1d(3, 2, 1)),
        eight_blocks(bias=True, refine=nn.Identity),
        nn.Linear(512, classes),
    )
