"""Loading model files: sound ones work, and every other kind is refused with the remedy."""

import json

import numpy as np
import onnx
import pytest

import edgediag
from edgediag.errors import ModelError, UsageError
from edgediag.host.sample import SAMPLE_MODEL
from edgediag.inference.card import METADATA_KEY
from support.models import LABELS, signal_of, write_model


def with_card(source, target, **changes):
    model = onnx.load(source)
    card = json.loads(model.metadata_props[0].value) | changes
    onnx.helper.set_model_props(model, {METADATA_KEY: json.dumps(card)})
    onnx.save(model, target)
    return target


@pytest.fixture
def model(tmp_path):
    return write_model(tmp_path / "model.onnx")


@pytest.mark.parametrize("shape", [(1024,), (1, 1024), (1024, 1)])
def test_predict_gives_one_probability_a_class(model, shape):
    answer = edgediag.Classifier(model).predict(signal_of("outer_race")[:1024].reshape(shape))
    assert answer.shape == (3,)
    assert LABELS[answer.argmax()] == "outer_race"


@pytest.mark.parametrize("method", ["predict", "novelty"])
@pytest.mark.parametrize("shape", [(1000,), (1024, 3), (32, 32), (2, 512), (1, 1, 1, 1024), ()])
def test_a_window_of_the_wrong_shape_is_refused(model, method, shape):
    with pytest.raises(UsageError):
        getattr(edgediag.Classifier(model), method)(np.ones(shape))


@pytest.mark.parametrize("count", [0, 1, 3])
@pytest.mark.parametrize("shape", [(1, 1024), (1024, 1)])
def test_a_batch_gives_a_row_for_each_window(model, count, shape):
    windows = np.array([signal_of(label)[:1024] for label in LABELS[:count]])
    answers = edgediag.Classifier(model).predict(windows.reshape(count, *shape))
    assert (answers.shape, answers.argmax(1).tolist()) == ((count, 3), list(range(count)))


@pytest.mark.parametrize("share", [0, 0.1, 0.5, 0.99])
def test_a_truncated_file_is_refused(tmp_path, share):
    whole = SAMPLE_MODEL.read_bytes()
    (tmp_path / "cut.onnx").write_bytes(whole[: int(len(whole) * share)])
    with pytest.raises(ModelError, match=r"cut\.onnx"):
        edgediag.Classifier(tmp_path / "cut.onnx")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format_version": 99}, "Upgrade"),
        ({"rate_hz": 0}, "damaged model card"),
        ({"window": 512}, "damaged"),
        ({"labels": ["a", "b"]}, "damaged"),
    ],
)
def test_a_card_that_does_not_fit_is_refused(model, changes, message):
    with pytest.raises(ModelError, match=message):
        edgediag.Classifier(with_card(model, model, **changes))


def test_a_model_without_a_card_is_told_how_to_get_one(tmp_path):
    with pytest.raises(ModelError, match="--labels"):
        edgediag.Classifier(write_model(tmp_path / "foreign.onnx", card=False))


def test_weights_that_changed_since_export_are_noticed(tmp_path):
    model = onnx.load(SAMPLE_MODEL)
    weights = next(each for each in model.graph.initializer if each.data_type == each.INT8)
    weights.raw_data = weights.raw_data[::-1]
    onnx.save(model, tmp_path / "changed.onnx")
    with pytest.raises(ModelError, match="answers recorded in its card"):
        edgediag.Classifier(tmp_path / "changed.onnx")


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_one_bad_sample_gives_no_class(bad):
    classifier = edgediag.Classifier(SAMPLE_MODEL)
    window = np.random.default_rng(0).standard_normal(classifier.card.window, np.float32)
    window[100] = bad
    assert np.isnan(classifier.predict(window)).all()
