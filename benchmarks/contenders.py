"""The ways to run one network that the latency benchmark compares."""

import logging
import os
import subprocess
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from unittest.mock import patch

import ncnn
import numpy as np
import onnx
import pnnx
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


def _openvino(path: Path, precision: str | None) -> Run:
    sys.modules["openvino_telemetry"] = None  # OpenVINO then reports nothing to its makers.
    import openvino

    settings = {"INFERENCE_NUM_THREADS": 1, "PERFORMANCE_HINT": "LATENCY"}
    settings |= {"INFERENCE_PRECISION_HINT": precision} if precision else {}
    request = openvino.Core().compile_model(path, "CPU", settings).create_infer_request()
    # Through its own buffers, which is the quickest way that it offers.
    source, target = request.get_input_tensor().data, request.get_output_tensor().data

    def run(window: Float32Array) -> Float32Array:
        source[:] = window
        request.infer(share_outputs=True)
        return target[0].copy()

    return run


def _ncnn(checkpoint: Checkpoint, folder: Path) -> Run:
    example = torch.zeros(1, checkpoint.channels, checkpoint.window)
    with warnings.catch_warnings(action="ignore"):
        torch.jit.trace(Deployed(checkpoint.network()).eval(), example).save(folder / "traced.pt")
    shape = f"inputshape=[1,{checkpoint.channels},{checkpoint.window}]"
    command = [pnnx.EXEC_PATH, "traced.pt", shape, "fp16=0"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    net = ncnn.Net()
    net.opt.num_threads, net.opt.use_bf16_storage = 1, False
    if net.load_param(f"{folder}/traced.ncnn.param") or net.load_model(f"{folder}/traced.ncnn.bin"):
        raise RuntimeError("ncnn cannot load what pnnx wrote")

    def run(window: Float32Array) -> Float32Array:
        with net.create_extractor() as extractor:
            extractor.input("in0", ncnn.Mat(window[0]).clone())
            return np.array(extractor.extract("out0")[1])

    return run


def peers(checkpoint: Checkpoint, folder: Path) -> dict[str, Run]:
    """What a user would run without edgediag, each from the plain export, on one thread."""
    plain = folder / "plain.onnx"
    onnx.save(trace(checkpoint.network(), checkpoint.channels, checkpoint.window), plain)
    quantised = _quantised(plain, checkpoint.calibration[::8])
    # Held to AVX2, OpenVINO still defaults to this processor's bfloat16, and then fails.
    default = None if "ONEDNN_MAX_CPU_ISA" in os.environ else _openvino(plain, None)
    return {
        "PyTorch": _pytorch(checkpoint),
        "Plain export, FP32": _onnxruntime(plain),
        "Plain export, INT8": _onnxruntime(quantised),
        "ncnn, FP32": _ncnn(checkpoint, folder),
        "OpenVINO, FP32": _openvino(plain, "f32"),
        **({"OpenVINO, default precision": default} if default else {}),
        "OpenVINO, plain INT8": _openvino(quantised, "f32"),
    }


def ours(checkpoint: Checkpoint, folder: Path) -> dict[str, Run]:
    """`Classifier.predict` on what `export` writes."""
    candidate, runs = from_checkpoint(checkpoint), {}
    for precision in ("fp32", "int8"):
        path = folder / f"{precision}.onnx"
        written = export_model(candidate, path, precision).card.precision.upper()
        if written != precision.upper():
            raise SystemExit(f"{checkpoint.arch} did not pass the export check in INT8.")
        runs[f"edgediag, {written}"] = Classifier(path).predict
        with patch.dict(os.environ, EDGEDIAG_KERNELS="off"):
            runs[f"edgediag without kernels, {written}"] = Classifier(path).predict
    return runs
