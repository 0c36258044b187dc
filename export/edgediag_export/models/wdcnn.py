"""WDCNN (Zhang et al., Sensors, 2017): a wide first kernel, then small ones."""

from torch import Tensor, nn

# The first stride and five poolings leave one step of this many samples.
SAMPLES_A_STEP = 512


def _stage(inputs: int, outputs: int, taps: int, stride: int, padding: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv1d(inputs, outputs, taps, stride, padding),
        nn.BatchNorm1d(outputs),
        nn.ReLU(),
        nn.MaxPool1d(2),
    )


class WDCNN(nn.Module):
    """Its head reads every remaining step, so its size depends on the window."""

    def __init__(self, classes: int, channels: int, window: int) -> None:
        super().__init__()
        self.stem = _stage(channels, 16, 64, 16, 24)
        widths = ((16, 32), (32, 64), (64, 64), (64, 64))
        self.layers = nn.Sequential(*(_stage(*each, 3, 1, 1) for each in widths))
        self.head = nn.Sequential(
            nn.Linear(64 * (window // SAMPLES_A_STEP), 100), nn.ReLU(), nn.Linear(100, classes)
        )

    def forward(self, x: Tensor) -> Tensor:
        logits: Tensor = self.head(self.layers(self.stem(x)).flatten(1))
        return logits
