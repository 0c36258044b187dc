"""The architectures, by the names that `--arch` takes."""

from collections.abc import Callable

from torch import nn

from edgediag.errors import UsageError
from edgediag_export.models.lims_mformer import LiMSMFormer
from edgediag_export.models.lmafcnn import LMAFCNN

ARCHITECTURES: dict[str, Callable[[int, int], nn.Module]] = {
    "lmafcnn": LMAFCNN,
    "lims-mformer": LiMSMFormer,
}
MIN_WINDOW = 64
MAX_WINDOW = 65536


def build_network(arch: str, *, classes: int, channels: int = 1, window: int = 1024) -> nn.Module:
    """A new network from standardised `[batch, channels, window]` samples to logits."""
    if arch not in ARCHITECTURES:
        raise UsageError(f"There is no architecture {arch!r}. Choose {', '.join(ARCHITECTURES)}.")
    if not MIN_WINDOW <= window <= MAX_WINDOW:
        raise UsageError(
            f"{arch} cannot take a window of {window}. Choose {MIN_WINDOW} to {MAX_WINDOW} samples."
        )
    return ARCHITECTURES[arch](classes, channels)
