"""MA1DCNN (Wang et al., IEEE TII, 2020): attention over time and over channels in each stage."""

from torch import Tensor, nn

from edgediag_export.models.layers import PooledNetwork, normalised_convolution, same_convolution

# Any fewer, and the last convolution has less than its three steps to read.
SHORTEST_WINDOW = 88


class Stage(nn.Module):
    """A convolution, excitation attention (EAM) and channel attention (CAM)."""

    def __init__(self, inputs: int, width: int, taps: int, stride: int) -> None:
        super().__init__()
        self.entry = same_convolution(inputs, width, taps, stride)
        self.excitation = same_convolution(width, width, taps)
        self.time_gate = normalised_convolution(width, 1, 1, bias=True, activation=nn.Sigmoid)
        self.channel_gate = nn.Sequential(
            nn.Linear(width, width // 2),
            nn.ReLU(),
            nn.Linear(width // 2, width),
            nn.BatchNorm1d(width),
            nn.Sigmoid(),
        )

    def forward(self, x: Tensor) -> Tensor:
        x = self.entry(x).relu()
        x = x + self.time_gate(x) * self.excitation(x).relu()
        gated: Tensor = x * (1 + self.channel_gate(x.mean(-1))).unsqueeze(-1)
        return gated


def ma1dcnn(classes: int, channels: int) -> nn.Module:
    """Five attentive stages and a bare convolution."""
    stages = ((32, 32, 16, 2), (32, 64, 9, 2), (64, 64, 6, 2), (64, 128, 3, 4))
    return PooledNetwork(
        Stage(channels, 32, 32, 1),
        [*(Stage(*each) for each in stages), same_convolution(128, 128, 3, 4)],
        nn.Linear(128, classes),
    )
