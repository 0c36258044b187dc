"""Any class can be the healthy one, and a model that has none raises no alarm."""

import numpy as np
import pytest

import edgediag
from edgediag.errors import ModelError, UsageError
from edgediag.inference.voting import Smoother, Verdict
from edgediag.pipeline.loop import run
from edgediag.signal.frames import frame_of
from edgediag_export.datasets.labels import healthy_classes
from support.models import RATE_HZ, signal_of, write_model

# The test model calls the tones of healthy, inner_race and outer_race by these names.
LABELS = ("balanced", "unbalanced", "normal")


def watched(path, tone):
    monitor = edgediag.Monitor(model=path, own_model=True)
    monitor.push(signal_of(tone, 12), RATE_HZ)
    monitor.finish()
    return monitor.summary(), [each.finding.fault for each in monitor.alarms]


@pytest.mark.parametrize(
    ("healthy", "tone", "verdict", "alarms"),
    [
        (("balanced",), "healthy", "balanced", []),
        (("balanced",), "inner_race", "unbalanced", ["unbalanced"]),
        (("balanced",), "outer_race", "normal", ["normal"]),
        (None, "outer_race", "normal", []),
        (None, "healthy", "balanced", ["balanced"]),
        ((), "healthy", "balanced", []),
        ((), "inner_race", "unbalanced", []),
    ],
)
def test_only_a_fault_beside_a_healthy_class_raises_an_alarm(
    tmp_path, healthy, tone, verdict, alarms
):
    summary, raised = watched(
        write_model(tmp_path / "m.onnx", labels=LABELS, healthy=healthy), tone
    )
    assert (summary.verdict, raised) == (verdict, alarms)
    assert [each.fault for each in summary.findings] == alarms


def test_a_model_without_a_healthy_class_clears_nothing(tmp_path):
    path = write_model(tmp_path / "m.onnx", labels=("off", "idle", "loaded"))
    classes = edgediag.Classifier(path).card.classes
    assert watched(path, "inner_race")[0].verdict == "idle"
    assert (classes.is_healthy("idle"), classes.is_fault("idle")) == (False, False)


def test_the_healthy_class_needs_the_larger_majority_whatever_its_name(tmp_path):
    path = write_model(tmp_path / "m.onnx", labels=LABELS, healthy=("balanced",))
    smoother = Smoother(0.1, edgediag.Classifier(path).card.classes)
    for number in range(100):
        smoother.add(Verdict("unbalanced" if number % 3 == 0 else "balanced"), number / 10)
    assert smoother.overall().reason == "no_majority"


def test_a_card_cannot_call_a_stranger_healthy(tmp_path):
    path = write_model(tmp_path / "m.onnx", labels=LABELS, healthy=("balanced",))
    path.write_bytes(path.read_bytes().replace(b'y":["balanced"]', b'y":["bolanced"]'))
    with pytest.raises(ModelError):
        edgediag.Classifier(path)


@pytest.mark.parametrize(
    ("told", "healthy"),
    [
        (None, ("Normal",)),
        (["No Load"], ("no_load",)),
        (["normal,no-load"], ("no_load", "Normal")),
        (["a,b"], ("a,b",)),
        (["none"], ()),
    ],
)
def test_the_healthy_classes_are_named_as_people_type_them(told, healthy):
    assert healthy_classes(("no_load", "Normal", "a,b", "worn"), told) == healthy


def test_a_healthy_class_that_does_not_exist_is_refused():
    with pytest.raises(UsageError) as refusal:
        healthy_classes(LABELS, ["balanced,sound"])
    assert "sound" in refusal.value.message


def test_a_joint_model_names_no_axis(tmp_path):
    model = edgediag.Classifier(write_model(tmp_path / "m.onnx", channels=3))
    samples = np.stack([signal_of("outer_race", 6, seed=each) for each in range(3)], 1)
    window, *_, summary = run([frame_of(samples, RATE_HZ)], model)
    assert (window.channel, [each.channel for each in summary.findings]) == (None, [None])
    monitor = edgediag.Monitor(model=model)
    monitor.push(samples, RATE_HZ)
    assert [(each.finding.fault, each.finding.channel) for each in monitor.alarms] == [
        ("outer_race", None)
    ]
