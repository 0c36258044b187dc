"""The checkpoint: a trained network with all that export needs, as tensors and plain data."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from edgediag.arrays import Float32Array
from edgediag.atomic import replacing
from edgediag.errors import MissingDependencyError, ModelError, needs_extra
from edgediag.inference.card import Provenance
from edgediag.inference.familiar import Familiar, Level
from edgediag.inference.novelty import NoveltyCheck
from edgediag_export.datasets.windows import LabelledWindows
from edgediag_export.models import build_network
from edgediag_export.models.standardise import scale_of, standardise
from edgediag_export.training.familiarity import learn_familiar
from edgediag_export.training.fitting import Epoch, best_device, logits_of

if TYPE_CHECKING:
    from edgediag_export.onnx.candidate import Predictor

FORMAT_KEY = "edgediag_checkpoint"
FORMAT_VERSION = 3
_WINDOWS = ("calibration", "check_windows")


@dataclass(frozen=True, kw_only=True, eq=False)
class Checkpoint:
    """A trained network, what it must be fed, and windows to quantise and check it with."""

    arch: str
    labels: tuple[str, ...]
    rate_hz: float
    min_rate_hz: float
    window: int
    channels: int
    state_dict: dict[str, Tensor]
    provenance: Provenance
    calibration: Float32Array
    """Clean training windows, `[n, channels, window]`, as many of each class."""
    check_windows: Float32Array
    """Clean windows held out from fitting, unfiltered, as the runtime would cut them."""
    check_labels: NDArray[np.int64]
    """For each check window, an index into `labels`."""
    familiar: Familiar | None = None
    min_confidence: float = 0.0
    history: tuple[Epoch, ...] = ()
    """Every epoch that ran. The weights are those of the last one marked `best`."""
    calibration_labels: NDArray[np.int64] | None = None
    """Format 1 has none."""
    graph: bytes | None = None
    """The user's own network, as `stored_graph` gives it. `arch` then only names it."""
    healthy: tuple[str, ...] | None = None
    """The classes that are no fault. Formats 1 and 2 leave it to their names."""
    level: Level | None = None
    """None for a network that takes standardised windows."""

    @property
    def check(self) -> LabelledWindows:
        """The check windows with their labels."""
        return LabelledWindows(self.check_windows, self.check_labels)

    def labelled_calibration(self) -> LabelledWindows:
        """The calibration windows, in their own classes or else those that the network gives."""
        labels = self.calibration_labels
        if labels is None:
            labels = self.predictor()(self.calibration).argmax(1)
        return LabelledWindows(self.calibration, labels)

    def learned_familiar(self) -> Familiar:
        """`familiar`, or else what the calibration windows have in common."""
        if self.familiar:
            return self.familiar
        known = self.labelled_calibration()
        return learn_familiar(
            zip(known.samples, known.labels, strict=True), range(len(self.labels))
        )

    def network(self) -> nn.Module:
        """One of our networks, trained and in eval mode, from scaled windows to logits."""
        if self.graph:
            raise ModelError(
                f"The checkpoint holds no code of {self.arch}. Build that network, and load the "
                "checkpoint's state_dict into it."
            )
        network = build_network(
            self.arch, classes=len(self.labels), channels=self.channels, window=self.window
        )
        network.load_state_dict(self.state_dict)
        return network.eval()

    def predictor(self) -> "Predictor":
        """From raw windows to probabilities, whoever's network it is."""
        if self.graph:
            return graph_predictor(self.graph, self.state_dict)
        network = self.network().to(best_device())
        scale = scale_of(self.level)
        return lambda windows: logits_of(network, windows, scale).softmax(1).numpy()


def graph_predictor(graph: bytes, state_dict: dict[str, Tensor]) -> "Predictor":
    """Only a user's own network needs onnx, which takes most of a second to load."""
    with needs_extra("train"):
        from edgediag_export.onnx.agreement import runner
        from edgediag_export.onnx.stored_graph import with_weights

    return runner(with_weights(graph, state_dict))


class _Header(msgspec.Struct):
    arch: str
    labels: tuple[str, ...]
    rate_hz: float
    min_rate_hz: float
    window: int
    channels: int
    provenance: Provenance
    familiar: Familiar | None = None
    min_confidence: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.0
    history: tuple[Epoch, ...] = ()
    healthy: tuple[str, ...] | None = None
    level: Level | None = None


def save_checkpoint(checkpoint: Checkpoint, path: Path) -> None:
    """Write the file whole or not at all. Windows are stored standardised, as float16."""
    header = _Header(*(getattr(checkpoint, name) for name in _Header.__struct_fields__))
    stored = {
        FORMAT_KEY: FORMAT_VERSION,
        **msgspec.to_builtins(header),
        "state_dict": {name: value.cpu() for name, value in checkpoint.state_dict.items()},
        "calibration": _compact(checkpoint.calibration),
        "check_windows": _compact(checkpoint.check_windows),
        "check_labels": torch.tensor(checkpoint.check_labels, dtype=torch.int64),
    }
    if checkpoint.calibration_labels is not None:
        stored["calibration_labels"] = torch.tensor(checkpoint.calibration_labels)
    if checkpoint.level:
        for name in _WINDOWS:
            stored[f"{name}_rms"] = torch.tensor(getattr(checkpoint, name).std(-1, keepdims=True))
    if checkpoint.graph:
        stored["graph"] = torch.frombuffer(bytearray(checkpoint.graph), dtype=torch.uint8)
    with replacing(path) as scratch, scratch.open("wb") as file:
        torch.save(stored, file)


def load_raw(path: Path) -> Any:
    """The tensors and plain data in any PyTorch file. No code in the file is run."""
    if not path.is_file():
        raise ModelError(f"There is no checkpoint {path}. Make one with `edgediag train`.")
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            return torch.load(file, map_location="cpu", weights_only=True)
        except Exception as error:  # What the unpickler raises depends on where the damage is.
            raise ModelError(
                f"{path} is not a readable checkpoint: it is cut short, of another kind, or holds "
                "more than tensors and plain data. Copy it again, or make one with "
                "`edgediag train`."
            ) from error


def is_checkpoint(stored: object) -> bool:
    """Whether what `load_raw` returned is ours rather than, say, a bare state dict."""
    return isinstance(stored, dict) and FORMAT_KEY in stored


def load_checkpoint(path: Path) -> Checkpoint:
    """Read and validate a file that `save_checkpoint` wrote."""
    stored = load_raw(path)
    if not is_checkpoint(stored):
        raise ModelError(
            f"{path} is not an edgediag checkpoint. Make one with `edgediag train` or, if this is "
            f"a bare state dict, run: edgediag export {path} --arch NAME --labels A,B,... "
            "--rate HZ --calibration DATA"
        )
    try:
        if stored[FORMAT_KEY] not in range(1, FORMAT_VERSION + 1):
            raise ModelError(
                f"{path} is a checkpoint of format {stored[FORMAT_KEY]}, and this edgediag reads "
                f"up to format {FORMAT_VERSION}. Upgrade edgediag."
            )
        return _validated(stored)
    except (ModelError, MissingDependencyError):
        raise
    except Exception as error:  # Those of protobuf and onnxruntime have no narrower base.
        cause = str(error).partition("\n")[0]
        raise ModelError(f"{path} is a damaged checkpoint ({cause}). Train it again.") from error


def _compact(windows: Float32Array) -> Tensor:
    samples = torch.tensor(windows, dtype=torch.float32)
    return (standardise(samples) if len(samples) else samples).half()


def _validated(stored: dict[str, Any]) -> Checkpoint:
    known = stored.get("calibration_labels")
    calibration, check_windows = (
        (stored[name].float() * (stored[f"{name}_rms"] if stored.get("level") else 1)).numpy()
        for name in _WINDOWS
    )
    checkpoint = Checkpoint(
        **msgspec.structs.asdict(msgspec.convert(stored, _Header)),
        state_dict=stored["state_dict"],
        calibration=calibration,
        check_windows=check_windows,
        check_labels=stored["check_labels"].long().numpy(),
        calibration_labels=None if known is None else known.long().numpy(),
        graph=stored["graph"].numpy().tobytes() if "graph" in stored else None,
    )
    shape = (checkpoint.channels, checkpoint.window)
    if (checkpoint.calibration.shape[1:], checkpoint.check_windows.shape) != (
        shape,
        (len(checkpoint.check_labels), *shape),
    ):
        raise ValueError("its windows do not fit its network")
    if known is not None and known.shape != (len(checkpoint.calibration),):
        raise ValueError("its labels do not fit its windows")
    for indices in (checkpoint.check_labels, checkpoint.calibration_labels):
        if indices is not None and not np.isin(indices, range(len(checkpoint.labels))).all():
            raise ValueError("its windows are of classes that it does not name")
    if not {*checkpoint.labels}.issuperset(checkpoint.healthy or ()):
        raise ValueError("its healthy classes are not among its labels")
    if checkpoint.familiar:
        NoveltyCheck(checkpoint.familiar, *shape, len(checkpoint.labels), checkpoint.level)
    if not all(value.isfinite().all() for value in checkpoint.state_dict.values()):
        raise ValueError("some weights are not finite")
    if checkpoint.predictor()(np.ones((2, *shape), np.float32)).shape[1] != len(checkpoint.labels):
        raise ValueError("its labels do not fit its network")
    return checkpoint
