"""Convformer-NSE (Han et al., IEEE/ASME Transactions on Mechatronics), in its small size."""

from torch import Tensor, nn

from edgediag_export.models.layers import PooledNetwork, attend, normalised_convolution

# Its attention grows with the square of the window, to gigabytes a batch beyond this.
LONGEST_WINDOW = 16384


def _unit(inputs: int, outputs: int, taps: int, stride: int = 1, padding: int = 0) -> nn.Module:
    return nn.Sequential(
        nn.Conv1d(inputs, outputs, taps, stride, padding), nn.Hardswish(), nn.BatchNorm1d(outputs)
    )


class Stage(nn.Module):
    """Convolutions that shorten the signal, then attention to half as many keys and values."""

    def __init__(self, inputs: int, width: int, taps: int, stride: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.embed = nn.Sequential(
            nn.Identity()
            if inputs == width
            else normalised_convolution(inputs, width, 1, bias=True, activation=nn.Identity),
            _unit(width, width, taps, stride),
            _unit(width, 2 * width, 3, padding=1),
            _unit(2 * width, width, 1),
        )
        self.query = nn.Conv1d(width, width, 1, bias=False)
        self.key_and_value = nn.Sequential(
            nn.Conv1d(width, 2 * width, 1, bias=False), _unit(2 * width, 2 * width, 2, 2)
        )
        self.output = nn.Linear(width, width)
        self.attention_norm = nn.LayerNorm(width)
        self.feed_forward = nn.Sequential(
            nn.Conv1d(width, 4 * width, 1), nn.Hardswish(), _unit(4 * width, width, 1)
        )
        self.feed_forward_norm = nn.LayerNorm(width)

    def forward(self, x: Tensor) -> Tensor:
        x = self.embed(x)
        key, value = self.key_and_value(x).transpose(1, 2).chunk(2, -1)
        attended = self.output(attend(self.query(x).transpose(1, 2), key, value, self.heads))
        tokens = self.attention_norm(x.transpose(1, 2) + attended)
        # There is a shortcut around the feed-forward network, and another around that.
        total = 2 * tokens + self.feed_forward(tokens.transpose(1, 2)).transpose(1, 2)
        encoded: Tensor = self.feed_forward_norm(total)
        return encoded.transpose(1, 2)


class ChannelAttention(nn.Module):
    """Weights for the channels, from their means and from their peaks."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.from_means, self.from_peaks = (
            nn.Sequential(
                nn.Linear(width, 4 * width), nn.ReLU(), nn.Linear(4 * width, width), nn.Softmax(1)
            )
            for _ in range(2)
        )

    def forward(self, x: Tensor) -> Tensor:
        weights: Tensor = self.from_means(x.mean(-1)) + self.from_peaks(x.amax(-1))
        return x * weights.unsqueeze(-1)


def convformer_nse(classes: int, channels: int) -> nn.Module:
    """Three stages, of 16, 32 and 64 channels."""
    stages = ((16, 16, 2, 5, 2), (16, 32, 2, 3, 2), (32, 64, 1, 3, 4))
    head = nn.Sequential()
    for inputs, outputs in ((64, 100), (100, 64), (64, 32)):
        head.extend([nn.Linear(inputs, outputs), nn.Hardswish()])
    return PooledNetwork(
        _unit(channels, 16, 3),
        [*(Stage(*each) for each in stages), ChannelAttention(64)],
        head.append(nn.Linear(32, classes)),
    )
