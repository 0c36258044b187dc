"""DRSN-CW (IEEE TII, 2020): residual blocks that shrink each channel by a learned threshold."""

from torch import Tensor, nn

from edgediag_export.models.layers import PooledNetwork, normalised_convolution
from edgediag_export.models.resnet18 import eight_blocks


class Shrinkage(nn.Module):
    """Soft thresholding, at a learned share of each channel's mean magnitude."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.share = nn.Sequential(
            nn.Linear(width, width),
            nn.BatchNorm1d(width),
            nn.ReLU(),
            nn.Linear(width, width),
            nn.Sigmoid(),
        )

    def forward(self, x: Tensor) -> Tensor:
        level = x.abs().mean(-1)
        threshold = (level * self.share(level)).unsqueeze(-1)
        # The same as sign(x) * max(|x| - threshold, 0), in fewer passes.
        return x - x.clamp(-threshold, threshold)


def drsn_cw(classes: int, channels: int) -> nn.Module:
    """At ResNet18's widths, as LMAFCNN's paper ran it."""
    return PooledNetwork(
        normalised_convolution(channels, 64, 3),
        eight_blocks(bias=False, refine=Shrinkage),
        nn.Linear(512, classes),
    )
