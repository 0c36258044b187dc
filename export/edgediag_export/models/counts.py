"""The size and cost of a network."""

import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode


def count_parameters(network: nn.Module) -> int:
    """Learned values, not counting running statistics."""
    return sum(each.numel() for each in network.parameters())


def count_macs(network: nn.Module, channels: int, window: int) -> int:
    """Multiply-accumulates in the convolutions and matrix products of one window."""
    with FlopCounterMode(display=False) as counter, torch.no_grad():
        network.eval()(torch.zeros(1, channels, window))
    return int(counter.get_total_flops()) // 2
