"""The ways to run one network that the latency benchmark compares."""

import logging
import os
from collections.abc import Callable
from pathlib import Path
from unittest.mock import patch

import onnx
import torch
from onnxruntime.quantization import CalibrationDataReader, quantize_static

from edgediag import Classifier
from edgediag.arrays import Float32Array
from edgediag.inference.session import open_session
from edgediag_export.models.standardise import Deployed
from edgediag_export.onnx.exporter import export_model
from edgediag_export.onnx.loading import from_checkpoint
from edgediag_export.onnx.tracing import INPUT_NAME, trace
from edgediag_export.training.checkpoint import Checkpoint

Run = Callable[[Float32Array], Float32Array]
"""From one `[1, channels, window]` input to its class probabilities."""

PLAIN = "Plain export, FP32"


def _pytorch(checkpoint: Checkpoint) -> Run:
    network = Deployed(checkpoint.network()).eval()

    def run(window: Float32Array) -> Float32Array:
        with torch.inference_mode():
            return network(torch.from_numpy(window)).numpy()[0]

    return run


def _onnxruntime(path: Path) -> Run:
    session = open_session(path.read_bytes())
    return lambda window: session.run(None, {INPUT_NAME: window})[0][0]


def _quantised(plain: Path, windows: Float32Array) -> Path:
    class Reader(CalibrationDataReader):
        feeds = iter([{INPUT_NAME: window[None]} for window in windows])

        def get_next(self) -> dict[str, Float32Array] | None:
            return next(self.feeds, None)

    logging.disable(logging.WARNING)
    target = plain.with_name("plain-int8.onnx")
    quantize_static(plain, target, Reader(), per_channel=True)
    return target


def peers(checkpoint: Checkpoint, folder: Path) -> dict[str, Run]:
    """What a user would run without edgediag, each from the plain export, on one thread."""
    plain = folder / "plain.onnx"
    onnx.save(trace(checkpoint.network(), checkpoint.channels, checkpoint.window), plain)
    return {
        "PyTorch": _pytorch(checkpoint),
        PLAIN: _onnxruntime(plain),
        "Plain export, INT8": _onnxruntime(_quantised(plain, checkpoint.calibration[::8])),
    }


def ours(checkpoint: Checkpoint, folder: Path) -> dict[str, Run]:
    """`Classifier.predict` on what `export` writes."""
    candidate, runs = from_checkpoint(checkpoint), {}
    for precision in ("fp32", "int8"):
        path = folder / f"{precision}.onnx"
        written = export_model(candidate, path, precision).card.precision.upper()
        with patch.dict(os.environ, EDGEDIAG_KERNELS="off"):
            runs[f"edgediag without kernels, {written}"] = Classifier(path).predict
    return runs
