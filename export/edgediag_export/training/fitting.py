"""The training loop, on windows in memory."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch
from torch import Tensor, nn

from edgediag.arrays import Float32Array
from edgediag.errors import ModelError
from edgediag_export.datasets.windows import LabelledWindows
from edgediag_export.models.standardise import Scale, standardise
from edgediag_export.training.plateau import Plateau
from edgediag_export.training.recipe import Recipe

# Larger batches outgrow the processor's cache and are slower for each window.
_SAMPLES_PER_SCORING_BATCH = 16384
_LARGEST_HEAP_BLOCK_BYTES = 31 << 20


@dataclass(frozen=True)
class Epoch:
    """How one epoch went. `best` means the best so far on validation, by the recipe's measure."""

    number: int
    training_loss: float
    validation_loss: float
    validation_accuracy: float
    best: bool


def best_device() -> torch.device:
    """A CUDA GPU if there is one, or else the CPU."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@contextmanager
def cpu_threads(count: int) -> Iterator[None]:
    """Run torch on this many threads inside the block, with repeatable kernels on a GPU."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        with torch.backends.cudnn.flags(enabled=True, deterministic=True):
            yield
    finally:
        torch.set_num_threads(before)


def logits_of(network: nn.Module, windows: Float32Array, scale: Scale = standardise) -> Tensor:
    """The network's eval-mode logits for raw `[n, channels, window]` samples, on the CPU."""
    device = next(network.parameters()).device
    network.eval()
    size = max(2, _SAMPLES_PER_SCORING_BATCH // windows.shape[-1])
    batches = torch.split(torch.from_numpy(windows), size)
    with torch.no_grad():
        return torch.cat([network(scale(batch.to(device))).cpu() for batch in batches])


def fit(
    network: nn.Module,
    batches: Iterator[LabelledWindows],
    validation: LabelledWindows,
    recipe: Recipe,
    on_step: Callable[[], None] = lambda: None,
    scale: Scale = standardise,
) -> Iterator[Epoch]:
    """Train in place, pausing after each epoch so that the caller can keep the best weights."""
    device = next(network.parameters()).device
    # Once glibc has freed a block this large it keeps twice as much in hand. Otherwise it gives
    # each step's activations back to the kernel, and pays for fresh pages in the next.
    np.empty(_LARGEST_HEAP_BLOCK_BYTES, np.uint8)
    # Decay on slopes, scales and biases would shift activations rather than regularise.
    groups: list[dict[str, object]] = [
        {"params": [each for each in network.parameters() if each.ndim > 1]},
        {"params": [each for each in network.parameters() if each.ndim <= 1], "weight_decay": 0},
    ]
    optimiser = torch.optim.AdamW(
        groups, recipe.learning_rate, weight_decay=recipe.weight_decay, fused=True
    )
    cycle = None
    if recipe.schedule == "one-cycle":
        cycle = torch.optim.lr_scheduler.OneCycleLR(
            optimiser,
            recipe.learning_rate,
            total_steps=recipe.epochs * recipe.steps_per_epoch,
            pct_start=0.15,
        )
    plateau = Plateau(optimiser) if recipe.schedule == "plateau" else None
    best_rank = (float("inf"), float("inf"))
    for number in range(1, recipe.epochs + 1):
        network.train()
        losses = []
        for batch in islice(batches, recipe.steps_per_epoch):
            logits = network(scale(torch.from_numpy(batch.samples).to(device)))
            loss = _loss(logits, torch.from_numpy(batch.labels).to(device), recipe)
            optimiser.zero_grad()
            torch.autograd.backward(loss)
            if limit := recipe.max_gradient_norm:
                nn.utils.clip_grad_norm_(network.parameters(), limit, foreach=True)
            optimiser.step()
            if cycle:
                cycle.step()
            losses.append(loss.detach())
            on_step()
        logits = logits_of(network, validation.samples, scale)
        labels = torch.from_numpy(validation.labels)
        if not logits.isfinite().all():
            raise ModelError(
                f"Training diverged in epoch {number}. Try another seed.", setting="seed"
            )
        validation_loss = _loss(logits, labels, recipe).item()
        accuracy = (logits.argmax(1) == labels).float().mean().item()
        rank = (-accuracy if recipe.best_by == "accuracy" else 0, validation_loss)
        yield Epoch(
            number,
            training_loss=torch.stack(losses).mean().item(),
            validation_loss=validation_loss,
            validation_accuracy=accuracy,
            best=rank < best_rank,
        )
        best_rank = min(best_rank, rank)
        if plateau:
            plateau.step(accuracy, validation_loss)


def _loss(logits: Tensor, labels: Tensor, recipe: Recipe) -> Tensor:
    if recipe.loss == "cross-entropy":
        return nn.functional.cross_entropy(logits, labels, label_smoothing=recipe.label_smoothing)
    wanted = nn.functional.one_hot(labels, logits.shape[1]).to(logits.dtype)
    return nn.functional.mse_loss(logits.softmax(1), wanted)
