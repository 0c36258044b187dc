"""Whether networks may train side by side, and what each then takes."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from edgediag.spreading.capacity import Load
from edgediag_export.training.fitting import best_device, cpu_threads

_STEP_S = 0.02
_PROBE_WINDOWS = 4
_TORCH_BYTES = 250e6
# A gradient, the optimiser's two moments and the best epoch lie beside each weight.
_COPIES_OF_WEIGHTS = 5
_COPIES_OF_ACTIVATIONS = 3
# It is split, filtered, and scored with noise.
_COPIES_OF_DATA = 4


def can_fork(threads: int) -> bool:
    """A GPU takes one network at a time, and OpenMP's threads hang in a fork."""
    return threads == 1 and best_device().type == "cpu"


def training_load(
    networks: Sequence[nn.Module], batch_shape: Sequence[int], steps: int, data_bytes: int
) -> Load:
    """For `steps` in all. The networks are run once, so give some that are not needed again."""
    # The first optimiser takes a second to load more of torch, which the workers can then share.
    torch.optim.AdamW(networks[0].parameters())
    largest = max(_network_bytes(each, batch_shape) for each in networks)
    return Load(steps * _STEP_S, _TORCH_BYTES + largest + _COPIES_OF_DATA * data_bytes)


def _network_bytes(network: nn.Module, batch_shape: Sequence[int]) -> float:
    kept = []

    def note(tensor: Tensor) -> Tensor:
        kept.append(0 if isinstance(tensor, nn.Parameter) else tensor.numel() * tensor.itemsize)
        return tensor.detach()

    windows, *shape = batch_shape
    with cpu_threads(1), torch.autograd.graph.saved_tensors_hooks(note, lambda each: each):
        network.train()(torch.randn(_PROBE_WINDOWS, *shape))
    activations = sum(kept) * windows / _PROBE_WINDOWS
    weights = sum(each.nbytes for each in network.parameters())
    return _COPIES_OF_ACTIVATIONS * activations + _COPIES_OF_WEIGHTS * weights
