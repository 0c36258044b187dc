"""One model file, loaded, checked and ready to classify windows."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from math import isfinite
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from onnxruntime import InferenceSession

from edgediag.arrays import Float32Array
from edgediag.errors import ModelError, UsageError
from edgediag.inference.card import METADATA_KEY, Card, parse_card
from edgediag.inference.kernels import Kernels, choose_kernels
from edgediag.inference.novelty import Novelty, NoveltyCheck
from edgediag.inference.references import reproduces_references
from edgediag.inference.session import is_faster, open_session

MAX_MODEL_BYTES = 512 << 20
BATCH_WINDOWS = 32
"""More at once take more memory, and no less time."""


class Classifier:
    """A model file on onnxruntime."""

    card: Card
    kernels: Kernels
    """What runs the fused blocks."""
    _session: InferenceSession
    _input: str
    _shape: tuple[int, int, int]

    def __init__(self, path: str | PathLike[str], *, threads: int = 1) -> None:
        self.path = Path(path)
        self._load(_read_model(self.path), threads)
        card = self.card
        try:
            self._check = card.familiar and NoveltyCheck(
                card.familiar, card.channels, card.window, len(card.labels), card.level
            )
        except ValueError as error:
            raise ModelError(
                f"{self.path} has a damaged model card ({error}). Export it again."
            ) from error

    @property
    def labels(self) -> tuple[str, ...]:
        """Class names, in the order of the probabilities."""
        return self.card.labels

    def predict(self, window: ArrayLike) -> Float32Array:
        """Class probabilities for a window at the card's rate, or a row for each of a batch.

        A window is `[samples]`, `[samples, channels]` as `read` gives it, or `[channels, samples]`.
        The probabilities are NaN if any sample is NaN or infinite.
        """
        samples = self._arranged(window)
        if samples.ndim == 2:
            return self._run(samples)
        return np.array(list(map(self._run, samples)), np.float32).reshape(-1, len(self.labels))

    def novelty(
        self, window: ArrayLike, given: ArrayLike | None = None
    ) -> Novelty | list[Novelty | None] | None:
        """Why the probabilities that `predict` gave mean nothing, if so. A batch gives a list.

        `given` is the index of the highest. Without it, the network is run again.
        """
        samples = self._arranged(window)
        windows = samples.reshape(-1, *self._shape[1:])
        if not np.isfinite(samples).all():
            raise UsageError("The samples hold NaN or infinity, so they have no spectrum.")
        chosen = self.predict(windows).argmax(1) if given is None else np.ravel(given)
        if len(chosen) != len(windows) or not set(chosen.tolist()) <= {*range(len(self.labels))}:
            raise UsageError("Give the index of one class for each window.", setting="given")
        found = self.novelties(windows, [*map(int, chosen)])
        return found[0] if samples.ndim == 2 else found

    def novelties(self, windows: Float32Array, given: Sequence[int]) -> list[Novelty | None]:
        """`novelty` for finite `[n, channels, window]` samples, which are not checked."""
        if not self._check:
            return [None] * len(given)
        batches = (slice(at, at + BATCH_WINDOWS) for at in range(0, len(given), BATCH_WINDOWS))
        return [each for at in batches for each in self._check.find_each(windows[at], given[at])]

    def _arranged(self, window: ArrayLike) -> Float32Array:
        """As `[channels, window]`, or as `[n, channels, window]` for a batch."""
        samples, (_, channels, length) = np.asarray(window, np.float32), self._shape
        if samples.ndim in (2, 3) and samples.shape[-2:] == (channels, length):
            return samples
        if samples.ndim in (2, 3) and samples.shape[-2:] == (length, channels):
            return samples.swapaxes(-1, -2)
        if samples.ndim in (1, 2) and (1, samples.shape[-1]) == (channels, length):
            return samples[..., None, :]
        raise UsageError(
            f"The samples have shape {samples.shape}, but this model takes a window of "
            f"{(length, channels)} or {(channels, length)}, or a batch of them."
        )

    def _run(self, samples: Float32Array) -> Float32Array:
        # Integer layers would round NaN to some number, and give a confident answer.
        if not isfinite(np.vdot(samples, samples)):
            return np.full(len(self.labels), np.nan, np.float32)
        feed = {self._input: samples[None]}
        probabilities: Float32Array = self._session.run(self._outputs, feed)[0][0]
        return probabilities

    def _load(self, model: bytes, threads: int) -> None:
        self.kernels = choose_kernels()
        fault = None
        if self.kernels.path:
            fault = self._try_kernels(model, threads)
            if fault is None:
                if not self.card.fused_blocks:
                    self.kernels = Kernels(None, "the model has no fused blocks")
                elif self.card.precision == "fp32" and not self.kernels.is_forced:
                    self._keep_the_faster(model, threads)
                return
            self.kernels = Kernels(None, fault)
        self._open(model, threads)
        if not self._is_sound():
            raise ModelError(
                f"{self.path} does not give the answers recorded in its card, so it is damaged or "
                "computes wrongly on this processor. Copy it again, or run: "
                "edgediag export CHECKPOINT --precision fp32"
            )
        if fault:
            logging.getLogger(__name__).warning(
                "%r is running on %s.", str(self.path), self.kernels
            )

    def _try_kernels(self, model: bytes, threads: int) -> str | None:
        """Open the model on our kernels. Returns what went wrong, if anything did."""
        try:
            self._open(model, threads)
        except ModelError:
            return f"the {self.kernels.path} kernels refused the model"
        if not self._is_sound():
            return f"the {self.kernels.path} kernels did not give the answers in the model's card"
        return None

    def _keep_the_faster(self, model: bytes, threads: int) -> None:
        """Leave our kernels if onnxruntime's operators beat them here, as on a wide network.

        Only in FP32, where both give the same answers. In INT8 they round differently, and an
        answer must not depend on a timing.
        """
        fused = self._session, self.kernels
        self.kernels = Kernels(None, "they run this model faster than the kernels do")
        with suppress(ModelError):
            self._open(model, threads)
            feed = {self._input: np.ones(self._shape, np.float32)}
            if self._is_sound() and is_faster(self._session, fused[0], feed):
                return
        self._session, self.kernels = fused

    def _open(self, model: bytes, threads: int) -> None:
        try:
            self._session = open_session(model, threads=threads, kernel_path=self.kernels.path)
            metadata = self._session.get_modelmeta().custom_metadata_map
            self._input = self._session.get_inputs()[0].name
            self._outputs = [self._session.get_outputs()[0].name]
        except Exception as error:  # onnxruntime's errors share no narrower base.
            remedy = (
                f"It looks like a checkpoint: run `edgediag export {self.path}` first."
                if model.startswith(b"PK")
                else "It looks like a recording, where a model was expected."
                if model.startswith((b"RIFF", b"RF64", b"fLaC"))
                else "If it was cut short, copy or export it again."
            )
            raise ModelError(f"{self.path} is not a readable ONNX model. {remedy}") from error
        if METADATA_KEY not in metadata:
            raise ModelError(
                f"{self.path} has no edgediag model card. Add one with: edgediag export "
                f"{self.path} --labels A,B,... --rate HZ --calibration DATA -o NEW.onnx"
            )
        self.card = parse_card(metadata[METADATA_KEY], str(self.path))
        self._shape = (1, self.card.channels, self.card.window)

    def _is_sound(self) -> bool:
        try:
            answer = self._run(np.ones(self._shape[1:], np.float32))
            return answer.shape == (len(self.labels),) and reproduces_references(
                self.card, self._run
            )
        except Exception:  # A card at odds with its graph fails inside numpy or onnxruntime.
            return False


def _read_model(path: Path) -> bytes:
    if not path.is_file():
        raise ModelError(f"There is no model file {path}. Make one with `edgediag export`.")
    if path.stat().st_size > MAX_MODEL_BYTES:
        raise ModelError(
            f"{path} is larger than {MAX_MODEL_BYTES >> 20} MB, the limit for a model."
        )
    return path.read_bytes()
