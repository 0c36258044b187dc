"""`export` from each kind of model, and the gate that stands before the file."""

from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest
import soundfile
import torch

from edgediag import Classifier
from edgediag.errors import EdgediagError, ModelError
from edgediag.inference.card import Card
from edgediag_export.datasets.windows import LabelledWindows
from edgediag_export.models import build_network
from edgediag_export.models.standardise import Deployed, Scaling
from edgediag_export.onnx import loading
from edgediag_export.onnx.agreement import runner
from edgediag_export.onnx.candidate import Candidate
from edgediag_export.onnx.exporter import export_model
from edgediag_export.onnx.loading import Description, load_candidate
from edgediag_export.training.batches import augmented, shuffled_batches
from edgediag_export.training.fitting import fit
from edgediag_export.training.recipe import Recipe
from support.commands import events
from support.graphs import Builder, inputs_for
from support.models import LABELS, RATE_HZ, signal_of, write_model


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    for label in LABELS:
        (folder / label).mkdir()
        both = np.stack([signal_of(label, seed=seed) for seed in range(2)], 1)
        # Windows enough that one of them is not the whole of what the gate allows.
        soundfile.write(folder / label / "a.wav", np.tile(both, (3, 1)), RATE_HZ, "FLOAT")
    return folder


@pytest.fixture
def told(data):
    return Description(labels=LABELS, rate=RATE_HZ, calibration=data)


def classifier_graph(builder, x, channels, *, softmax=True):
    logits = builder.op("MatMul", builder.mean(x), builder.random(channels, 3, scale=1.5))
    return builder.model(builder.op("Softmax", logits) if softmax else logits)


def candidate_of(plain):
    windows = inputs_for(plain, 2000)
    # As with a trained network, clean windows lie well inside their classes.
    confidence = runner(plain)(windows).max(1)
    windows = windows[confidence >= np.median(confidence)]
    _, channels, window = windows.shape
    facts = {"rate_hz": 1000, "min_rate_hz": 1000, "parameters": 0, "macs": 0, "precision": "fp32"}
    return Candidate(
        plain=plain,
        original=runner(plain),
        original_name="the original",
        card=Card(architecture="test", labels=LABELS, window=window, channels=channels, **facts),
        calibration=windows[:200],
        check_windows=windows[200:],
        check_labels=runner(plain)(windows[200:]).argmax(1),
    )


def taught(network, channels):
    """A few steps on the tones, since an untrained network is refused."""
    tones = [signal_of(label)[:10240].reshape(-1, 1, 256).repeat(channels, 1) for label in LABELS]
    windows = LabelledWindows(np.concatenate(tones), np.arange(3).repeat(40))
    recipe, rng = (
        Recipe(epochs=1, steps_per_epoch=40, snr_range_db=(0, 15)),
        np.random.default_rng(0),
    )
    batches = (augmented(each, recipe, rng) for each in shuffled_batches(windows, 6, rng))
    list(fit(network, batches, windows.balanced(3), recipe))


def fragile_layer(builder, x):
    """Sixteen channels in, of which one is so large that 8 bits leave nothing of the others."""
    gains = np.r_[1e4, np.ones(15)]
    loud = builder.op("Mul", x, builder.constant(gains[:, None]))
    weights = builder.rng.normal(0, 0.25, (16, 16, 1)) / gains[:, None]
    return builder.op("Conv", loud, builder.constant(weights))


@pytest.mark.parametrize(
    ("arch", "channel"),
    [
        ("lmafcnn", "0,1"),
        ("lims-mformer:equal-tokens", None),
        ("lims-mformer:pooled-tokens", None),
        ("mixcnn", "0,1"),
    ],
)
def test_a_bare_state_dict_becomes_a_portable_int8_file(tmp_path, told, arch, channel):
    torch.manual_seed(0)
    channels = 2 if channel else 1
    network = build_network(arch, classes=3, channels=channels)
    taught(network, channels)
    torch.save(network.state_dict(), tmp_path / "bare.pt")
    told = replace(told, arch=arch, window=256, channel=channel)
    path = tmp_path / "model.onnx"
    exported = export_model(load_candidate(tmp_path / "bare.pt", told), path)

    assert exported.card.precision == "int8"
    assert exported.int8_layers == exported.quantisable_layers >= 6
    onnx.checker.check_model(path, full_check=True)
    unfused = {node.op_type for node in onnx.load(path).graph.node if not node.domain}
    assert unfused <= {"InstanceNormalization", "Reshape", "Transpose", "Identity", "Concat"}
    assert b"site-packages" not in path.read_bytes()
    assert b"edgediag_export" not in path.read_bytes()
    window = 2048 + 30 * np.tile(signal_of("inner_race", seed=9)[:256], (1, channels, 1))
    expected = Deployed(network)(torch.tensor(window)).detach().numpy()
    plain = onnxruntime.InferenceSession(path).run(None, {"samples": window})[0]
    np.testing.assert_allclose(plain, expected, atol=0.005)
    np.testing.assert_allclose(Classifier(path).predict(window), expected, atol=0.005)


def test_a_sensitive_layer_is_kept_in_float(tmp_path):
    builder = Builder(8, 16)
    x = fragile_layer(builder, builder.op("Tanh", builder.conv("samples", 8, 16, 3)))
    x = builder.conv(builder.op("Tanh", x), 16, 16, 3)
    notes = []
    candidate = candidate_of(classifier_graph(builder, x, 16))
    exported = export_model(candidate, tmp_path / "m.onnx", report=notes.append)
    assert (exported.int8_layers, exported.quantisable_layers) == (2, 3)
    assert "3 of 3 layers" in notes[0]


def test_fp32_is_written_when_no_int8_form_passes(tmp_path):
    builder = Builder(16, 16)
    plain = classifier_graph(builder, builder.activate(fragile_layer(builder, "samples"), 0.0), 16)
    export_model(candidate_of(plain), tmp_path / "m.onnx")
    assert Classifier(tmp_path / "m.onnx").card.precision == "fp32"


def test_a_model_that_is_wrong_only_in_noise_is_never_written(tmp_path):
    builder = Builder(8, 64)
    honest = candidate_of(classifier_graph(builder, builder.conv("samples", 8, 16, 3), 16))

    def original(windows):
        answers = honest.original(windows)
        return np.roll(answers, 1, axis=1) if windows.std() > 2 else answers

    path = tmp_path / "m.onnx"
    path.write_text("the model in service")
    with pytest.raises(ModelError, match="-8 dB"):
        export_model(replace(honest, original=original), path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["the model in service"]


def test_someone_elses_onnx_file_through_the_command(edgediag, tmp_path, data):
    write_model(tmp_path / "theirs.onnx", card=False)
    options = ["--labels", ",".join(LABELS), "--rate", RATE_HZ, "--calibration", data]
    done = edgediag("export", "theirs.onnx", *options)
    assert "Wrote FP32 instead of INT8" in done.stderr
    assert all(word in done.stdout for word in ("kB", "ms a window", "-8 dB", "100.0%"))
    recording = data / "outer_race" / "a.wav"
    done = edgediag("classify", recording, "--model", "theirs.edgediag.onnx", "--json")
    assert events(done.stdout, "summary")[0]["verdict"] == "outer_race"
    assert (
        "Will not write" in edgediag("export", "theirs.onnx", "-o", "theirs.onnx", status=2).stderr
    )


def test_logits_channels_last_and_a_free_batch_size_are_adapted(tmp_path, told, monkeypatch):
    # The weights are random, so that no class saturates and hides an error.
    monkeypatch.setattr(loading, "settle_scaling", lambda _, trial, how, *more: (how, trial(how)))
    builder = Builder(256, 2)
    x = builder.conv(builder.op("Transpose", "samples", perm=[0, 2, 1]), 2, 16, 8, stride=4)
    x = builder.activate(builder.conv(builder.activate(x, 0.0), 16, 16, 3), 0.0)
    theirs = classifier_graph(builder, x, 16, softmax=False)
    theirs.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "batch"
    onnx.save(theirs, tmp_path / "theirs.onnx")
    candidate = load_candidate(tmp_path / "theirs.onnx", replace(told, scaling=Scaling.STANDARDISE))
    card = export_model(candidate, tmp_path / "ours.onnx").card

    assert (card.channels, card.window, card.precision) == (2, 256, "int8")
    window = candidate.check_windows[0]
    standardised = (window - window.mean(1, keepdims=True)) / window.std(1, keepdims=True)
    logits = runner(theirs)(standardised.T[None])[0]
    expected = np.exp(logits) / np.exp(logits).sum()
    answer = Classifier(tmp_path / "ours.onnx").predict(100 * window + 5)
    np.testing.assert_allclose(answer, expected, atol=0.02)


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("theirs.onnx", {"rate": None}, "`rate`"),
        ("theirs.onnx", {"labels": ("a", "b")}, "`labels`: .* 3 outputs, not 2"),
        ("theirs.onnx", {"labels": ("a", "A", "b")}, "different classes"),
        ("theirs.onnx", {"labels": ("a", "b", "Unknown")}, "'unknown'"),
        ("theirs.onnx", {"window": 512}, "takes windows of 1024"),
        ("ours.onnx", {}, "already exported"),
        ("cut.onnx", {}, "not a readable ONNX model"),
        ("bare.pt", {}, "`arch`"),
        ("bare.pt", {"arch": "lims-mformer"}, "not a state dict of lims-mformer"),
        ("bare.pt", {"arch": "lmafcnn", "window": 256}, "where chance is 33%"),
        ("tensor.pt", {"arch": "lmafcnn"}, "not a state dict of lmafcnn"),
    ],
)
def test_mistakes_are_named(tmp_path, told, name, changes, message):
    whole = write_model(tmp_path / "theirs.onnx", card=False).read_bytes()
    (tmp_path / "cut.onnx").write_bytes(whole[:300])
    write_model(tmp_path / "ours.onnx")
    torch.save(build_network("lmafcnn", classes=3).state_dict(), tmp_path / "bare.pt")
    torch.save(torch.zeros(3), tmp_path / "tensor.pt")
    with pytest.raises(EdgediagError, match=message):
        load_candidate(tmp_path / name, replace(told, **changes))


@pytest.mark.parametrize(
    ("name", "start"), [("m.bin", b"\x89HDF\r\n\x1a\n"), ("m.keras", b"PK"), ("m", b"\0\0\0\0TFL3")]
)
def test_a_model_of_another_framework_is_to_be_converted(tmp_path, name, start):
    (tmp_path / name).write_bytes(start + bytes(100))
    with pytest.raises(ModelError, match=r"is a (Keras|TensorFlow) model\. Convert it to ONNX"):
        load_candidate(tmp_path / name, Description())
