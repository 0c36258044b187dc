"""The normalisation that every network expects, in training and inside the exported graph."""

from torch import Tensor, nn

# Only there to keep a flat window finite: real signals may be microvolts.
EPSILON = 1e-30


def standardise(windows: Tensor) -> Tensor:
    """Zero mean and unit variance for each channel of each window, whatever the gain or unit."""
    return nn.functional.instance_norm(windows, eps=EPSILON)


class Deployed(nn.Module):
    """A network as it is exported: raw samples in, class probabilities out."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, samples: Tensor) -> Tensor:
        logits: Tensor = self.network(standardise(samples))
        return logits.softmax(-1)
