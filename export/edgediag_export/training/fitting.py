"""The training loop, on windows in memory."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice

import torch
from torch import Tensor, nn

from edgediag.arrays import Float32Array
from edgediag.errors import ModelError
from edgediag_export.datasets.windows import LabelledWindows
from edgediag_export.models.standardise import standardise
from edgediag_export.training.recipe import Recipe

# Larger batches outgrow the processor's cache and are slower for each window.
_SAMPLES_PER_SCORING_BATCH = 16384
_MAX_GRADIENT_NORM = 2.0


@dataclass(frozen=True)
class Epoch:
    """How one epoch went. `best` means the lowest validation loss so far."""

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


def logits_of(network: nn.Module, windows: Float32Array) -> Tensor:
    """The network's eval-mode logits for raw `[n, channels, window]` samples, on the CPU."""
    device = next(network.parameters()).device
    network.eval()
    size = max(2, _SAMPLES_PER_SCORING_BATCH // windows.shape[-1])
    batches = torch.split(torch.from_numpy(windows), size)
    with torch.no_grad():
        return torch.cat([network(standardise(batch.to(device))).cpu() for batch in batches])


def fit(
    network: nn.Module,
    batches: Iterator[LabelledWindows],
    validation: LabelledWindows,
    recipe: Recipe,
    on_step: Callable[[], None] = lambda: None,
) -> Iterator[Epoch]:
    """Train in place, pausing after each epoch so that the caller can keep the best weights."""
    device = next(network.parameters()).device
    # Decay on slopes, scales and biases would shift activations rather than regularise.
    groups: list[dict[str, object]] = [
        {"params": [each for each in network.parameters() if each.ndim > 1]},
        {"params": [each for each in network.parameters() if each.ndim <= 1], "weight_decay": 0},
    ]
    optimiser = torch.optim.AdamW(groups, weight_decay=recipe.weight_decay, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser,
        recipe.learning_rate,
        total_steps=recipe.epochs * recipe.steps_per_epoch,
        pct_start=0.15,
    )
    lowest_loss = float("inf")
    for number in range(1, recipe.epochs + 1):
        network.train()
        losses = []
        for batch in islice(batches, recipe.steps_per_epoch):
            logits = network(standardise(torch.from_numpy(batch.samples).to(device)))
            loss = nn.functional.cross_entropy(logits, torch.from_numpy(batch.labels).to(device))
            optimiser.zero_grad()
            torch.autograd.backward(loss)
            nn.utils.clip_grad_norm_(network.parameters(), _MAX_GRADIENT_NORM, foreach=True)
            optimiser.step()
            schedule.step()
            losses.append(loss.detach())
            on_step()
        logits, labels = logits_of(network, validation.samples), torch.from_numpy(validation.labels)
        if not logits.isfinite().all():
            raise ModelError(f"Training diverged in epoch {number}. Try another --seed.")
        validation_loss = nn.functional.cross_entropy(logits, labels).item()
        yield Epoch(
            number,
            training_loss=torch.stack(losses).mean().item(),
            validation_loss=validation_loss,
            validation_accuracy=(logits.argmax(1) == labels).float().mean().item(),
            best=validation_loss < lowest_loss,
        )
        lowest_loss = min(lowest_loss, validation_loss)
