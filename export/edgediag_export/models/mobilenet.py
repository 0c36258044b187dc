"""MobileNet (Howard et al., 2017) in one dimension."""

from itertools import pairwise

from torch import nn

from edgediag_export.models.layers import PooledNetwork, normalised_convolution

_WIDTHS = (32, 64, 128, 128, 256, 256, 512, 512, 512, 512, 512, 512, 1024, 1024)


def _separable(inputs: int, outputs: int) -> nn.Module:
    # Every widening but the first halves the length.
    stride = 2 if outputs > inputs > _WIDTHS[0] else 1
    return nn.Sequential(
        normalised_convolution(inputs, inputs, 3, stride, groups=inputs),
        normalised_convolution(inputs, outputs, 1),
    )


def mobilenet(classes: int, channels: int) -> nn.Module:
    """Thirteen separable convolutions, after a stem that has no stride."""
    return PooledNetwork(
        normalised_convolution(channels, _WIDTHS[0], 3),
        [_separable(*each) for each in pairwise(_WIDTHS)],
        nn.Linear(_WIDTHS[-1], classes),
    )
