"""The normalisation that a network expects, in training and inside the exported graph."""

from collections.abc import Callable
from enum import StrEnum
from functools import partial

import torch
from torch import Tensor, nn

from edgediag.inference.familiar import Level

# Only there to keep a flat window finite: real signals may be microvolts.
EPSILON = 1e-30
_LEAST_POWER = 1e-12

Scale = Callable[[Tensor], Tensor]
"""From raw `[batch, channels, window]` samples to those that a network takes."""


def standardise(windows: Tensor) -> Tensor:
    """Zero mean and unit variance for each channel of each window, whatever the gain or unit."""
    return nn.functional.instance_norm(windows, eps=EPSILON)


def scale_of(level: Level | None) -> Scale:
    """That of a network that we train, which is blind to gain unless it has a `level`."""
    return partial(_keep_level, level) if level else standardise


def _keep_level(level: Level, windows: Tensor) -> Tensor:
    typical = torch.tensor(level.typical_rms, device=windows.device)[:, None]
    relative = (windows - windows.mean(-1, keepdim=True)) / typical
    if level.exponent == 1:
        return relative
    power = (relative * relative).mean(-1, keepdim=True) + _LEAST_POWER
    return relative * torch.pow(power, (level.exponent - 1) / 2)


class Scaling(StrEnum):
    """What a model from elsewhere may expect to be done to each channel of each window."""

    NONE = "none"
    STANDARDISE = "standardise"
    UNIT = "0..1"
    SYMMETRIC = "-1..1"
    PEAK = "peak"

    def apply(self, windows: Tensor) -> Tensor:
        """Scale `[batch, channels, window]` samples."""
        if self is Scaling.NONE:
            return windows
        if self is Scaling.STANDARDISE:
            return standardise(windows)
        if self is Scaling.PEAK:
            return windows / windows.abs().amax(-1, keepdim=True).clamp(min=EPSILON)
        raised = windows - windows.amin(-1, keepdim=True)
        unit = raised / raised.amax(-1, keepdim=True).clamp(min=EPSILON)
        return unit if self is Scaling.UNIT else 2 * unit - 1


class Deployed(nn.Module):
    """A network as it is exported: raw samples in, class probabilities out."""

    def __init__(self, network: nn.Module, scale: Scale = standardise) -> None:
        super().__init__()
        self.network = network
        self.scale = scale

    def forward(self, samples: Tensor) -> Tensor:
        logits: Tensor = self.network(self.scale(samples))
        return logits.softmax(-1)
