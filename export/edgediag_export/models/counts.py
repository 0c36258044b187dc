"""The size and cost of a network."""

from typing import NamedTuple

import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from edgediag_export.models import build_network


class Size(NamedTuple):
    parameters: int
    macs: int


def count_parameters(network: nn.Module) -> int:
    """Learned values, not counting running statistics."""
    return sum(each.numel() for each in network.parameters())


def count_macs(network: nn.Module, channels: int, window: int) -> int:
    """Multiply-accumulates in the convolutions and matrix products of one window."""
    with FlopCounterMode(display=False) as counter, torch.no_grad():
        network.eval()(torch.zeros(1, channels, window))
    return int(counter.get_total_flops()) // 2


def size_of(arch: str, *, classes: int, channels: int = 1, window: int = 1024) -> Size:
    """An architecture's parameters, and its multiply-accumulates for one window."""
    network = build_network(arch, classes=classes, channels=channels, window=window)
    return Size(count_parameters(network), count_macs(network, channels, window))
