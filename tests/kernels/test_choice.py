"""Which kernels a classifier runs on, when it gives them up, and how the user is told."""

import msgspec
import numpy as np
import onnx
import onnxruntime
import pytest
import soundfile

from edgediag import Classifier
from edgediag.errors import UsageError
from edgediag.host.sample import SAMPLE_MODEL
from edgediag.inference.card import METADATA_KEY
from edgediag.inference.kernels import VARIABLE, Kernels
from edgediag.signal.resampling import resample
from support.commands import events
from support.kernels import native_paths
from support.models import CWRU_MODEL, write_model


@pytest.fixture
def best():
    path = native_paths()[0]
    if path == "reference":
        pytest.skip("this processor has no vector path")
    return path


@pytest.mark.parametrize("value", ["", "auto", " AUTO "])
def test_the_best_path_is_the_default(monkeypatch, best, value):
    monkeypatch.setenv(VARIABLE, value)
    assert Classifier(SAMPLE_MODEL).kernels.path == best


def test_any_usable_path_can_be_chosen_or_none(monkeypatch):
    for value, path in [("off", None), *((each.upper(), each) for each in native_paths())]:
        monkeypatch.setenv(VARIABLE, value)
        assert Classifier(SAMPLE_MODEL).kernels.path == path


def test_any_other_value_is_an_error_that_lists_the_choices(monkeypatch):
    monkeypatch.setenv(VARIABLE, "altivec")
    with pytest.raises(UsageError, match=f"altivec.*auto, off, {', '.join(native_paths())}"):
        Classifier(SAMPLE_MODEL)


def test_a_model_without_blocks_does_not_claim_the_kernels(tmp_path, best, caplog):
    kernels = Classifier(write_model(tmp_path / "plain.onnx")).kernels
    assert (kernels.path, kernels.reason) == (None, "the model has no fused blocks")
    assert not caplog.records


@pytest.mark.parametrize(
    ("slope", "reason"),
    [(-3.0, "did not give the answers in the model's card"), (np.inf, "refused the model")],
)
def test_it_falls_back_and_says_so(tmp_path, monkeypatch, edgediag, best, slope, reason):
    # Only our kernels read a node's attributes: a function's body has the values written in.
    model, changed = onnx.load(SAMPLE_MODEL), tmp_path / "changed.onnx"
    *_, block = (node for node in model.graph.node if node.op_type.startswith("Block"))
    next(each for each in block.attribute if each.name == "slope").f = slope
    onnx.save(model, changed)

    fallen = Classifier(changed)
    assert (fallen.kernels.path, fallen.kernels.reason) == (None, f"the {best} kernels {reason}")
    window = np.random.default_rng(0).standard_normal(fallen.card.window)
    soundfile.write(tmp_path / "noise.wav", window / 10, round(fallen.card.rate_hz))
    done = edgediag("classify", "--json", "--model", changed, "noise.wav")
    assert done.stderr.count(f"onnxruntime's own operators (the {best} kernels {reason})") == 1
    assert events(done.stdout, "summary")
    monkeypatch.setenv(VARIABLE, "off")
    np.testing.assert_array_equal(fallen.predict(window), Classifier(SAMPLE_MODEL).predict(window))


@pytest.fixture
def called_fp32(tmp_path):
    """The sample, whose paths differ in speed many times over, under a card that says FP32."""
    model, path = onnx.load(SAMPLE_MODEL), tmp_path / "fp32.onnx"
    card = msgspec.structs.replace(Classifier(SAMPLE_MODEL).card, precision="fp32")
    onnx.helper.set_model_props(model, {METADATA_KEY: card.to_json()})
    onnx.save(model, path)
    return path


def test_fp32_stays_on_kernels_that_are_faster(called_fp32, best):
    classifier, window = Classifier(called_fp32), np.sin(np.arange(1024))
    assert classifier.kernels.path == best
    expected = Classifier(SAMPLE_MODEL).predict(window)
    np.testing.assert_array_equal(classifier.predict(window), expected)


def test_only_fp32_leaves_slower_kernels_and_only_by_default(called_fp32, monkeypatch, caplog):
    monkeypatch.setenv(VARIABLE, "reference")
    assert Classifier(called_fp32).kernels.path == "reference"

    slow_default = Kernels("reference")
    monkeypatch.setattr("edgediag.inference.classifier.choose_kernels", lambda: slow_default)
    assert Classifier(SAMPLE_MODEL).kernels == slow_default
    assert Classifier(called_fp32).kernels == Kernels(
        None, "they run this model faster than the kernels do"
    )
    assert not caplog.records


def test_doctor_and_bench_name_the_path(edgediag, best):
    checks = {check["name"]: check for check in events(edgediag("doctor", "--json").stdout)}
    assert onnxruntime.__version__ in checks["onnxruntime"]["finding"]
    assert checks["kernels"]["finding"] == f"edgediag's fused kernels, {best}"
    assert (checks["kernels"]["status"], checks["kernels"]["remedy"]) == ("ok", None)
    assert f"ran on edgediag's fused kernels, {best}" in edgediag("bench", "--seconds", 0.01).stdout


def test_doctor_and_bench_say_why_there_is_none(edgediag, monkeypatch, best):
    monkeypatch.setenv(VARIABLE, "off")
    report = edgediag("doctor").stdout
    assert f"warning: onnxruntime's own operators ({VARIABLE}=off)" in report
    assert f"unset {VARIABLE}" in report
    *_, speed = events(edgediag("bench", "--json", "--seconds", 0.01).stdout)
    assert speed["kernels"] is None
    assert f"{VARIABLE}=off" in speed["runs_on"]


def test_doctor_fails_if_no_model_can_run(edgediag, monkeypatch):
    monkeypatch.setenv(VARIABLE, "altivec")
    assert "failed: EDGEDIAG_KERNELS=altivec" in edgediag("doctor", status=1).stdout


def real_windows(recordings, card, windows_a_file=12):
    for rig in ("cwru", "spectraquest", "uestc"):
        for path in sorted((recordings / rig).glob("*.wav")):
            rate_hz = soundfile.info(path).samplerate
            samples, _ = soundfile.read(path, 3 * rate_hz, dtype="float32", always_2d=True)
            signal = resample(samples[:, :1], rate_hz, card.rate_hz)[:, 0]
            yield from signal[: windows_a_file * card.window].reshape(-1, card.window)


def test_plain_onnxruntime_names_the_same_class_on_real_recordings(recordings, monkeypatch, best):
    windows = list(real_windows(recordings, Classifier(CWRU_MODEL).card))
    assert len(windows) > 1000
    session = onnxruntime.InferenceSession(CWRU_MODEL)
    plain = [session.run(None, {"samples": each[None, None]})[0].argmax() for each in windows]
    for path in native_paths()[:-1]:
        monkeypatch.setenv(VARIABLE, path)
        classifier = Classifier(CWRU_MODEL)
        assert classifier.kernels.path == path
        ours = [classifier.predict(window).argmax() for window in windows]
        assert np.equal(ours, plain).mean() >= 0.995
