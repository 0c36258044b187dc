"""Any architecture after a few training steps, exported for timing in FP32 and wholly in INT8."""

from pathlib import Path
from unittest.mock import patch

import numpy as np
import soundfile
import torch

from edgediag.inference.kernels import choose_kernels
from edgediag.signal.simulator import Condition, simulate
from edgediag_export.datasets.splits import Stretch
from edgediag_export.models import build_network
from edgediag_export.onnx.agreement import runner
from edgediag_export.onnx.candidate import Candidate
from edgediag_export.onnx.exporter import export_model, write_model
from edgediag_export.onnx.graph import Graph
from edgediag_export.onnx.loading import Description, load_candidate
from edgediag_export.onnx.lowering import lower
from edgediag_export.onnx.matching import find_blocks
from edgediag_export.onnx.quantisation import calibrate, worth_quantising
from edgediag_export.training.batches import training_batches
from edgediag_export.training.fitting import cpu_threads, fit
from edgediag_export.training.recipe import Recipe

_LABELS = ("healthy", "inner_race", "outer_race")
_RATE_HZ = 12000
_WINDOW = 1024
_RECIPE = Recipe(epochs=1, steps_per_epoch=8, batch_size=6, learning_rate=1e-3)


def _recordings(folder: Path) -> list[Stretch]:
    stretches = []
    for index, label in enumerate(_LABELS):
        samples = simulate(Condition(1800, label), seconds=1, rate_hz=_RATE_HZ, seed=index)
        (folder / label).mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / label / "simulated.wav", samples, _RATE_HZ, "FLOAT")
        stretches.append(Stretch(samples[None], index))
    return stretches


def _briefly_trained(arch: str, work: Path) -> Candidate:
    batches = training_batches(
        _recordings(work / "data"), _WINDOW, _RECIPE, np.random.default_rng(0)
    )
    validation = next(batches)
    torch.manual_seed(0)
    network = build_network(arch, classes=len(_LABELS), window=_WINDOW)
    for module in network.modules():
        if hasattr(module, "running_mean"):
            module.momentum = None  # A plain average, which is right after a few steps.
    list(fit(network, batches, validation, _RECIPE))
    torch.save(network.state_dict(), work / "state.pt")
    told = Description(
        arch=arch, labels=_LABELS, rate=_RATE_HZ, window=_WINDOW, calibration=work / "data"
    )
    # The import would refuse a network that is still near chance.
    with patch("edgediag_export.onnx.loading.settle_scaling", _usual_scaling):
        return load_candidate(work / "state.pt", told)


def _usual_scaling(_name, trial_with, _told, usual, _report):
    return usual, trial_with(usual)


def _write_past_the_gate(candidate: Candidate, path: Path) -> None:
    blocks = find_blocks(Graph(candidate.plain))
    plan = calibrate(candidate.plain, worth_quantising(blocks), candidate.calibration)
    model = lower(candidate.plain, blocks, plan)
    runners = [runner(model), runner(model, choose_kernels().path)]
    write_model(candidate, model, "int8", runners, path)


def export_both(arch: str, work: Path, fp32: Path, int8: Path) -> dict[str, int]:
    """Write both files, and count the layers in INT8 and those that the gate kept in float."""
    with cpu_threads(1):
        candidate = _briefly_trained(arch, work)
        export_model(candidate, fp32, "fp32")
        exported = export_model(candidate, int8, "int8")
        kept_in_float = exported.quantisable_layers - exported.int8_layers
        if kept_in_float:
            _write_past_the_gate(candidate, int8)
    return {"int8_layers": exported.quantisable_layers, "kept_in_float": kept_in_float}
