"""A model from elsewhere is fed as it needs, or else is not written."""

from dataclasses import replace

import numpy as np
import onnx
import pytest
import soundfile
from onnx import TensorProto, helper, numpy_helper

from edgediag import Classifier
from edgediag.errors import EdgediagError, ModelError
from edgediag_export.datasets.windows import LabelledWindows
from edgediag_export.models.standardise import Scaling
from edgediag_export.onnx.agreement import runner
from edgediag_export.onnx.exporter import export_model
from edgediag_export.onnx.loading import Description, load_candidate
from edgediag_export.onnx.trial import Trial
from edgediag_export.training.checkpoint import load_checkpoint, save_checkpoint
from released.signals import FIXTURES
from support.models import LABELS, RATE_HZ, signal_of, write_model

WINDOW = 256
TWO = LABELS[:2]
BY_HAND = {
    "none": lambda x: x,
    "standardise": lambda x: (x - x.mean()) / x.std(),
    "0..1": lambda x: (x - x.min()) / np.ptp(x),
    "-1..1": lambda x: 2 * (x - x.min()) / np.ptp(x) - 1,
    "peak": lambda x: x / np.abs(x).max(),
}


def tone(label, seed=0):
    """With a gain and an offset, so that no two scalings agree."""
    return 40 * signal_of(label, 0.5, seed=seed) + 180


@pytest.fixture(scope="module")
def told(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    for label in TWO:
        (folder / label).mkdir()
        soundfile.write(folder / label / "a.wav", tone(label), RATE_HZ, "FLOAT")
    return Description(labels=TWO, rate=RATE_HZ, calibration=folder)


def roughness_model(path, scaling, ending=("Sigmoid",)):
    """One output, high for the second tone's mean step only when it is scaled in this way."""
    second = np.abs(np.diff(BY_HAND[scaling](tone(TWO[1])[:WINDOW]))).mean()
    constants = {"steps": np.diff(np.eye(WINDOW)) / second, "one": 1, "near": 0.2, "gain": 40}
    steps = [("MatMul", "steps"), ("Abs",), ("ReduceMean",), ("Sub", "one"), ("Abs",), ("Neg",)]
    steps += [("Add", "near"), ("Mul", "gain"), ending]
    graph = helper.make_graph(
        [
            helper.make_node(op, [f"x{n}", *more], [f"x{n + 1}"])
            for n, (op, *more) in enumerate(steps)
        ],
        "roughness",
        [helper.make_tensor_value_info("x0", TensorProto.FLOAT, [1, WINDOW])],
        [helper.make_tensor_value_info(f"x{len(steps)}", TensorProto.FLOAT, [1, 1])],
        [numpy_helper.from_array(np.asarray(v, np.float32), name) for name, v in constants.items()],
    )
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8), path
    )
    return path


@pytest.mark.parametrize("ending", ["Sigmoid", "Identity"])
@pytest.mark.parametrize("scaling", Scaling)
def test_the_scaling_is_found_and_one_output_is_two_classes(tmp_path, told, scaling, ending):
    theirs, notes = roughness_model(tmp_path / "theirs.onnx", scaling, (ending,)), []
    candidate = load_candidate(theirs, told, notes.append)
    export_model(candidate, tmp_path / "ours.onnx")
    assert candidate.scaling == scaling
    assert [f"100% with the scaling {scaling}." in each for each in notes] == [True] * (
        scaling != "none"
    )
    ours = Classifier(tmp_path / "ours.onnx")
    for index, label in enumerate(TWO):
        window = tone(label, seed=1)[:WINDOW]
        score = runner(onnx.load(theirs))(BY_HAND[scaling](window)[None]).item()
        second = score if ending == "Sigmoid" else 1 / (1 + np.exp(-score))
        np.testing.assert_allclose(ours.predict(window), [1 - second, second], atol=1e-4)
        assert (ours.predict(window).argmax(), ours.novelty(window)) == (index, None)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"scaling": Scaling.STANDARDISE}, r"`scaling`: .* 50% .* 100% with the scaling 0\.\.1"),
        (
            {"labels": TWO[::-1]},
            r"`labels`, `scaling`: .* healthy,inner_race and the scaling 0\.\.1",
        ),
        ({"labels": LABELS}, "one output. Name two classes"),
    ],
)
def test_what_the_user_said_is_never_overruled(tmp_path, told, changes, message):
    with pytest.raises(EdgediagError, match=message):
        load_candidate(roughness_model(tmp_path / "m.onnx", "0..1"), replace(told, **changes))


def test_a_label_order_is_named_with_a_class_that_has_no_recordings(tmp_path, told):
    theirs = write_model(tmp_path / "m.onnx", window=WINDOW, card=False)
    with pytest.raises(ModelError, match=r"`labels`: .* labels healthy,inner_race,outer_race\. "):
        load_candidate(theirs, replace(told, labels=(*LABELS[1:], LABELS[0])))


def rewrapped(path, shape, outputs=("probabilities",)):
    """The pitch model behind an input of another shape, with more outputs to choose from."""
    model = onnx.load(write_model(path, window=WINDOW, card=False))
    graph = model.graph
    graph.initializer.append(numpy_helper.from_array(np.array([1, 1, WINDOW]), "flat"))
    graph.node.insert(0, helper.make_node("Reshape", ["picture", "flat"], ["samples"]))
    graph.node.append(helper.make_node("ArgMax", ["logits"], ["label"], axis=1, keepdims=0))
    graph.input[0].CopyFrom(helper.make_tensor_value_info("picture", TensorProto.FLOAT, shape))
    del graph.output[:]
    for name in outputs:
        kind = TensorProto.INT64 if name == "label" else TensorProto.FLOAT
        graph.output.append(helper.make_tensor_value_info(name, kind, None))
    onnx.save(model, path)
    return path


@pytest.mark.parametrize(
    ("shape", "window", "outputs"),
    [
        ((1, WINDOW), None, ("label", "probabilities")),
        ((1, WINDOW), None, ("power", "centred", "distances", "probabilities")),
        ((1, 1, 16, 16), None, ("probabilities",)),
        ((1, 16, 16, 1), None, ("label", "logits")),
        ((1, 1, 8, 32), WINDOW, ("probabilities",)),
    ],
)
def test_the_scores_are_found_and_a_window_is_folded(tmp_path, told, shape, window, outputs):
    theirs = rewrapped(tmp_path / "theirs.onnx", shape, outputs)
    candidate = load_candidate(theirs, replace(told, labels=LABELS, window=window))
    export_model(candidate, tmp_path / "ours.onnx")
    plain = Classifier(write_model(tmp_path / "plain.onnx", window=WINDOW))
    windows = [tone(label, seed=1)[:WINDOW] for label in LABELS]
    np.testing.assert_allclose(
        Classifier(tmp_path / "ours.onnx").predict(windows), plain.predict(windows), atol=1e-4
    )


def test_a_model_that_gives_only_its_label_is_refused(tmp_path, told):
    with pytest.raises(ModelError, match="label"):
        load_candidate(rewrapped(tmp_path / "m.onnx", (1, WINDOW), ("label",)), told)


def test_a_constant_model_is_refused_whatever_the_data(tmp_path, told):
    theirs = roughness_model(tmp_path / "m.onnx", "none")
    model = onnx.load(theirs)
    model.graph.node[-1].CopyFrom(helper.make_node("Sub", ["x8", "x8"], ["x9"]))
    onnx.save(model, theirs)
    with pytest.raises(ModelError, match="right on 50% of the windows, where chance is 50%"):
        load_candidate(theirs, told)
    (tmp_path / "one.csv").write_text(f"path,label\n{told.calibration}/healthy/a.wav,healthy\n")
    with pytest.raises(EdgediagError, match="only one class"):
        load_candidate(theirs, replace(told, calibration=tmp_path / "one.csv"))


def test_a_checkpoint_that_has_learned_nothing_is_refused(tmp_path):
    checkpoint = load_checkpoint(FIXTURES / "lmafcnn.pt")
    checkpoint.state_dict["head.weight"].zero_()
    save_checkpoint(checkpoint, tmp_path / "m.pt")
    with pytest.raises(ModelError, match="Train it for longer"):
        load_candidate(tmp_path / "m.pt", Description())


@pytest.mark.parametrize(
    ("true", "chosen", "refused"),
    [
        ("0000000001", "0000000000", True),
        ("001122", "001111", True),
        ("001122", "011220", False),
        ("0123456789", "0120000000", False),
    ],
)
def test_near_chance_counts_classes_alike(true, chosen, refused):
    true, chosen = (np.array(list(each), np.int64) for each in (true, chosen))
    labels = "abcdefghij"[: true.max() + 1]
    trial = Trial.of(lambda _: np.eye(len(labels))[chosen], LabelledWindows(true, true), labels)
    assert bool(trial.near_chance()) == refused
