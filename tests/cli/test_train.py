import json
import signal
import subprocess

import numpy as np
import pytest
import soundfile

from support.commands import EDGEDIAG, events
from support.models import LABELS, signal_of, write_model


@pytest.fixture
def folders(tmp_path):
    for label, rate_hz in zip(LABELS, (48000, 12000, 16000), strict=True):
        (tmp_path / "data" / label).mkdir(parents=True)
        soundfile.write(
            tmp_path / "data" / label / "a.wav", signal_of(label, 0.3, rate_hz), rate_hz
        )
    return "data"


def test_real_recordings_are_learned_and_recognised_at_another_load(edgediag, recordings, tmp_path):
    def manifest(name, **numbers):
        rows = [f"{recordings}/cwru/{number}.wav,{label}" for label, number in numbers.items()]
        (tmp_path / name).write_text("\n".join(["path,label", *rows]))
        return name

    learned = manifest("load0.csv", healthy=97, inner_race=105, outer_race=130)
    text = edgediag("train", learned, "--window", 256, "--epochs", 1, "--no-noise").stdout
    assert "256 samples at 12000 Hz" in text
    assert "This score is for known bearings" in text
    other = manifest("load1.csv", inner_race=106, outer_race=131)
    (clean,) = events(edgediag("evaluate", "lmafcnn.pt", other, "--json").stdout)
    assert clean["accuracy"] > 0.95
    assert clean["recall"]["healthy"] is None


def test_the_healthy_class_and_the_level_reach_the_model(edgediag, folders):
    options = "--window", 64, "--epochs", 1, "--healthy", "Inner Race", "--scaling", "level"
    trained = edgediag("train", folders, *options, "--json").stdout
    assert events(trained, "data")[0]["healthy"] == ["inner_race"]
    assert [each["linear"]["windows"] for each in events(trained, "score")] == [
        each["windows"] for each in events(trained, "score")
    ]
    (exported,) = events(edgediag("export", "lmafcnn.pt", "--json").stdout)
    assert (exported["scaling"], exported["too_few_windows"]) == ("level", True)
    (card,) = events(edgediag("inspect", "lmafcnn.onnx", "--json").stdout)
    assert (card["healthy"], len(card["level"]["lowest_rms"])) == (["inner_race"], 3)


def test_ctrl_c_leaves_a_scored_checkpoint(folders, tmp_path):
    from edgediag_export.training.checkpoint import load_checkpoint

    command = [EDGEDIAG, "train", folders, "--window", "64", "--epochs", "999", "--json"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
        try:
            data, epoch = (json.loads(process.stdout.readline()) for _ in range(2))
        finally:
            process.send_signal(signal.SIGINT)
        *_, last = events(process.stdout.read())
    assert (data["rate_hz"], epoch["number"]) == (12000, 1)
    assert (process.returncode, last["interrupted"]) == (130, True)
    assert load_checkpoint(tmp_path / "lmafcnn.pt").provenance.scores[0].windows == 33


def test_a_missing_file_is_named_and_nothing_is_written(edgediag, tmp_path):
    (tmp_path / "m.csv").write_text("path,label\ngone.wav,ball\n")
    assert "gone.wav (line 2)" in edgediag("train", "m.csv", status=1).stderr
    assert [each.name for each in tmp_path.iterdir()] == ["m.csv"]


def test_evaluate_scores_an_onnx_model_at_each_snr(edgediag, folders, tmp_path):
    model = write_model(tmp_path / "m.onnx")
    done = edgediag("evaluate", model, folders, "--snr", "clean", -20, "--json", "--snr", 30)
    scores = events(done.stdout, "score")
    assert [each["snr_db"] for each in scores] == [None, -20, 30]
    assert scores[0]["confusion"] == [[3, 0, 0], [0, 3, 0], [0, 0, 3]]
    # In noise the model hears only a high pitch.
    assert scores[1]["recall"] == {"healthy": 0, "inner_race": 0, "outer_race": 1}
    table = edgediag("evaluate", "--snr", -20, model, folders).stdout
    assert "-20 dB: accuracy 33.33%, macro F1 0.167 on 9 windows" in table
    assert table.splitlines()[-1].split() == ["outer_race", "0", "0", "3", "100.0%"]


def test_evaluate_says_of_each_recording_what_classify_does(edgediag, tmp_path):
    sound, worn = signal_of("healthy", 3), signal_of("inner_race", 2)
    signals = {
        "sound": sound,
        "mislabelled": worn,
        "passing": np.r_[sound, sound, worn[:14000], sound],
        "dead": np.r_[sound[:3000], np.zeros(9000)],
        "short": sound[:500],
    }
    for name, samples in signals.items():
        soundfile.write(tmp_path / f"{name}.wav", samples, 12000, "FLOAT")
    rows = [f"{name}.wav,healthy,{'A' if name == 'sound' else 'B'}\n" for name in signals]
    (tmp_path / "m.csv").write_text("".join(["path,label,specimen\n", *rows]))
    model = write_model(tmp_path / "m.onnx")
    (score,) = events(edgediag("evaluate", model, "m.csv", "--json").stdout)
    files = [f"{name}.wav" for name in signals]
    said = events(edgediag("classify", *files, "--model", model, "--json").stdout, "summary")
    verdicts = [(each["verdict"], each["reason"]) for each in score["recordings"]]
    assert verdicts == [(each["verdict"], each["reason"]) for each in said]
    assert verdicts[1:3] == [("inner_race", None), ("unknown", "intermittent")]
    assert [each["recordings"] for each in score["specimens"]] == [
        {"healthy": 1},
        {"unknown": 3, "inner_race": 1},
    ]


@pytest.mark.parametrize("level", ["nan", "loud"])
def test_a_bad_snr_is_refused_by_name(edgediag, level):
    assert level in edgediag("evaluate", "m.onnx", "data", "--snr", level, status=2).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["data", "m.onnx"], "data is not a model"),
        (["m.csv", "m.onnx"], "m.csv is not a model"),
        (["m.onnx", "data/a", "data/b"], "data/b is one argument too many"),
    ],
)
def test_evaluate_explains_the_order_of_its_arguments(edgediag, folders, arguments, message):
    assert message in edgediag("evaluate", *arguments, status=2).stderr
