"""A tiny real ONNX model with a card, whose answers a test can foresee."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from edgediag.inference.card import METADATA_KEY, Card

LABELS = ("healthy", "inner_race", "outer_race")
RATE_HZ = 12000
TONES_HZ = {"healthy": 300, "inner_race": 1500, "outer_race": 3000}
_SLICE_INDICES = {"zero": 0, "one": 1, "last": -1, "end": 1 << 30, "time": 2}


CWRU_MODEL = Path(__file__).parents[1] / "released/fixtures/cwru.onnx"
"""An INT8 LMAFCNN that has learned from real recordings: those of CWRU's Bearing Data Center."""


def write_model(
    path,
    *,
    window=1024,
    channels=1,
    rate_hz=RATE_HZ,
    min_rate_hz=8000,
    labels=LABELS,
    card=True,
    healthy=None,
):
    """Write a model that tells signals apart by pitch, whatever their gain and offset.

    It measures the correlation of neighbouring samples and picks the nearest of `TONES_HZ`.
    """
    centres = np.cos(2 * np.pi * np.array([list(TONES_HZ.values())]) / RATE_HZ)
    constants = {
        "centres": centres.astype(np.float32),
        "sharpness": np.float32(-30),
        "tiny": np.float32(1e-20),
        **{name: np.array([value]) for name, value in _SLICE_INDICES.items()},
    }
    steps = [
        ("ReduceMean", ["samples"], "mean", {"axes": [2]}),
        ("Sub", ["samples", "mean"], "centred", {}),
        ("Slice", ["centred", "zero", "last", "time"], "early", {}),
        ("Slice", ["centred", "one", "end", "time"], "late", {}),
        ("Mul", ["early", "late"], "products", {}),
        ("Mul", ["centred", "centred"], "squares", {}),
        ("ReduceMean", ["products"], "covariance", {"keepdims": 0}),
        ("ReduceMean", ["squares"], "power", {"keepdims": 0}),
        ("Add", ["power", "tiny"], "variance", {}),
        ("Div", ["covariance", "variance"], "correlation", {}),
        ("Sub", ["correlation", "centres"], "offsets", {}),
        ("Abs", ["offsets"], "distances", {}),
        ("Mul", ["distances", "sharpness"], "logits", {}),
        ("Softmax", ["logits"], "probabilities", {}),
    ]
    graph = helper.make_graph(
        [helper.make_node(kind, inputs, [output], **more) for kind, inputs, output, more in steps],
        "pitch",
        [helper.make_tensor_value_info("samples", TensorProto.FLOAT, [1, channels, window])],
        [helper.make_tensor_value_info("probabilities", TensorProto.FLOAT, [1, len(labels)])],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    if card:
        facts = Card(
            architecture="pitch",
            labels=labels,
            healthy=healthy,
            rate_hz=rate_hz,
            min_rate_hz=min_rate_hz,
            window=window,
            channels=channels,
            precision="fp32",
            parameters=centres.size,
            macs=2 * channels * window,
        )
        helper.set_model_props(model, {METADATA_KEY: facts.to_json()})
    onnx.save(model, path)
    return path


def signal_of(label, seconds=1.0, rate_hz=RATE_HZ, seed=0):
    """A noisy tone that the model gives this label."""
    time_s = np.arange(round(seconds * rate_hz)) / rate_hz
    noise = np.random.default_rng(seed).normal(0, 0.02, len(time_s))
    return (0.5 * np.sin(2 * np.pi * TONES_HZ[label] * time_s) + noise).astype(np.float32)
