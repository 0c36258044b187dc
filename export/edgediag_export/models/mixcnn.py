"""MIXCNN (Zhao and Jiao, IEEE TII 19(8):9091-9101, 2023): long depthwise, then pointwise."""

from torch import Tensor, nn

from edgediag_export.models.layers import PooledNetwork
from edgediag_export.models.long_depthwise import LongDepthwise


class Mixer(nn.Module):
    """Mixes along time around a shortcut, then across channels."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.depthwise = nn.Sequential(
            LongDepthwise(width, 64, dilation=1), nn.ReLU(), nn.BatchNorm1d(width)
        )
        self.pointwise = nn.Sequential(nn.Conv1d(width, width, 1), nn.ReLU(), nn.BatchNorm1d(width))

    def forward(self, x: Tensor) -> Tensor:
        mixed: Tensor = self.pointwise(x + self.depthwise(x))
        return mixed


def _network(classes: int, stem: nn.Conv1d) -> nn.Module:
    width = stem.out_channels
    return PooledNetwork(
        nn.Sequential(stem, nn.BatchNorm1d(width), nn.ReLU()),
        [Mixer(width), Mixer(width), Mixer(width), nn.BatchNorm1d(width)],
        nn.Linear(width, classes),
    )


def mixcnn(classes: int, channels: int) -> nn.Module:
    """The smaller size."""
    return _network(classes, nn.Conv1d(channels, 64, 16, stride=4, padding=6))


def mixcnn2(classes: int, channels: int) -> nn.Module:
    """The larger size. The cost in LMAFCNN's paper is that of an unpadded stem."""
    return _network(classes, nn.Conv1d(channels, 128, 32, stride=4))
