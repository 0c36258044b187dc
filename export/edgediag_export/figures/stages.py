"""What passes through any network, seen by forward hooks on its modules."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial

import numpy as np
from torch import Tensor, nn

from edgediag.arrays import Float32Array
from edgediag.errors import UsageError
from edgediag_export.models.standardise import Scale, standardise
from edgediag_export.training.fitting import cpu_threads, logits_of

INPUT = "input"
"""The scaled window."""
LAST_FEATURES = "last-features"
"""What the last layer with weights is given."""

# More than one, to show which outputs have a row for each window.
_PROBE_WINDOWS = 2


def stage_shapes(network: nn.Module, shape: Sequence[int]) -> dict[str, tuple[int, ...]]:
    """Each stage's shape for one `[channels, window]` window, in the order that they finish."""
    seen = _outputs(network, np.zeros((_PROBE_WINDOWS, *shape), np.float32), lambda name: True)
    return {name: each.shape[1:] for name, each in seen.items() if len(each) == _PROBE_WINDOWS}


def choose_stages(network: nn.Module, shape: Sequence[int], asked: Sequence[str] = ()) -> list[str]:
    """The stages asked for, which must exist, or else the input, the middle and the last."""
    shapes = stage_shapes(network, shape)
    for name in asked:
        if name not in shapes:
            raise UsageError(f"There is no stage {name!r}. Choose from: {', '.join(shapes)}.")
    return list(dict.fromkeys(asked or [INPUT, _middle(shapes), LAST_FEATURES]))


def stage_output(
    network: nn.Module, stage: str, window: Float32Array, scale: Scale = standardise
) -> Float32Array:
    """What a stage gives for one raw `[channels, window]` window."""
    output: Float32Array = _outputs(network, window[None], stage.__eq__, scale)[stage][0]
    return output


def _middle(shapes: dict[str, tuple[int, ...]]) -> str:
    """The outermost module that gives a feature map in the middle third of the pass."""
    names = list(shapes)

    def rank(index: int) -> tuple[bool, bool, int, float]:
        name, off_centre = names[index], abs(index / len(names) - 0.5)
        is_map = sum(size > 1 for size in shapes[name]) > 1
        return not is_map, off_centre > 1 / 6, name.count("."), off_centre

    return names[min(range(len(names)), key=rank)]


def _outputs(
    network: nn.Module,
    windows: Float32Array,
    wanted: Callable[[str], bool],
    scale: Scale = standardise,
) -> dict[str, Float32Array]:
    """Run one batch. A module that runs more than once gives its last output."""
    seen: dict[str, Float32Array] = {}

    def keep(name: str, value: object) -> None:
        first = value[0] if isinstance(value, tuple | list) and value else value
        if isinstance(first, Tensor) and first.ndim:
            seen.pop(name, None)
            # Copied, since the next layer may work in place.
            seen[name] = first.float().cpu().numpy().copy()

    def before(name: str, module: nn.Module, inputs: object) -> None:
        keep(name, inputs)

    def after(name: str, module: nn.Module, inputs: object, output: object) -> None:
        keep(name, output)

    with ExitStack() as hooks, cpu_threads(1):
        if wanted(INPUT):
            hooks.enter_context(network.register_forward_pre_hook(partial(before, INPUT)))
        for name, module in network.named_modules():
            if name and wanted(name):
                hooks.enter_context(module.register_forward_hook(partial(after, name)))
            if wanted(LAST_FEATURES) and any(each.ndim > 1 for each in module.parameters(False)):
                hook = partial(before, LAST_FEATURES)
                hooks.enter_context(module.register_forward_pre_hook(hook))
        logits_of(network, windows, scale)
    return seen
