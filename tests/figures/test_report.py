"""Pages of results, as a browser shows them."""

import base64
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
import soundfile

from edgediag_export.datasets.recordings import load_recordings
from edgediag_export.figures.confusion import confusion_chart
from edgediag_export.figures.curves import sample_size_chart, snr_chart
from edgediag_export.training.checkpoint import load_checkpoint, save_checkpoint
from edgediag_export.training.corpus import prepare
from edgediag_export.training.metrics import Metrics
from edgediag_export.training.recipe import Recipe
from edgediag_export.training.trainer import train
from support.browser import DESKTOP, PHONE, plots
from support.commands import events
from support.models import LABELS, RATE_HZ, signal_of, write_model

ODD_LABELS = ("_first", "<b>$x^$", 'it\'s "泵"')


def texts(svg):
    if svg.startswith("data:"):
        svg = base64.b64decode(svg.partition(",")[2])
    return [each.text for each in ElementTree.fromstring(svg).findall(".//{*}text")]


@pytest.fixture
def data(tmp_path):
    for name, label in zip(ODD_LABELS, LABELS, strict=True):
        (tmp_path / "data" / name).mkdir(parents=True)
        soundfile.write(tmp_path / "data" / name / "a.wav", signal_of(label, 0.15), RATE_HZ)
    return tmp_path / "data"


def test_a_checkpoint_gets_every_figure(edgediag, data, tmp_path, open_report):
    recipe = Recipe(epochs=3, steps_per_epoch=2, batch_size=4)
    trained = train(prepare(load_recordings(data), window=64), "lmafcnn", recipe)
    save_checkpoint(trained.checkpoint, tmp_path / "m.pt")
    assert [each.number for each in load_checkpoint(tmp_path / "m.pt").history] == [1, 2, 3]
    done = edgediag("evaluate", "m.pt", data, "--snr", "clean", -4, "--report", "r.html", "--json")
    for width in (DESKTOP, PHONE):
        page = open_report(tmp_path / "r.html", width)
        drawn = {title: texts(svg) for title, svg in plots(page).items()}
        assert f"Kept: epoch {trained.epoch}" in drawn.pop("Training curves")
        assert "clean" in drawn.pop("Accuracy against noise")
        assert list(drawn) == [
            "Confusion matrix, clean",
            "Confusion matrix, \N{MINUS SIGN}4 dB",
            "t-SNE of input",
            "t-SNE of layers.1",
            "Feature maps of layers.1",
            "t-SNE of last-features",
            "Feature maps of last-features",
        ]
        for shown in [*drawn.values(), page.locator("td").all_inner_texts()]:
            assert set(ODD_LABELS) <= {each.partition(". ")[2] for each in shown}
    accuracies = page.locator("table").first.locator("td:nth-child(2)").all_inner_texts()
    assert accuracies == [f"{each['accuracy']:.2%}" for each in events(done.stdout)]
    assert str(tmp_path) not in page.content()


def test_an_onnx_model_needs_no_torch_and_the_page_says_what_is_missing(
    data, tmp_path, open_report
):
    write_model(tmp_path / "m.onnx", labels=ODD_LABELS)
    program = (
        "import sys; sys.modules.update(torch=None, sklearn=None, onnx=None);"
        "from edgediag.cli.app import main; main()"
    )
    arguments = ["evaluate", "m.onnx", "data", "--report", "r.html"]
    subprocess.run([sys.executable, "-c", program, *arguments], cwd=tmp_path, check=True)
    page = open_report(tmp_path / "r.html", PHONE)
    assert texts(plots(page)["Confusion matrix, clean"]).count("100") == 3
    assert "no training curves, t-SNE or feature maps: an ONNX file" in page.inner_text("main")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--report", "gone/r.html"], "there is no folder gone"),
        (["--report", "m.onnx"], "would replace its input"),
        (["--stage", "input"], "Add --report"),
        (["--stage", "input", "--report", "r.html"], "An ONNX model has no stages"),
    ],
)
def test_a_wrong_call_is_refused_before_the_data_is_read(edgediag, tmp_path, options, message):
    write_model(tmp_path / "m.onnx")
    assert message in edgediag("evaluate", "m.onnx", "no-data", *options, status=2).stderr
    assert [each.name for each in tmp_path.iterdir()] == ["m.onnx"]


def test_a_phone_shows_every_cell_of_thirteen_classes_and_no_mistake_is_rounded_away():
    confusion = 1000 * np.eye(13, dtype=np.int64)
    confusion[0, 1], confusion[12, 12] = 1, 0
    labels = tuple(f"outer_race_fatigue_pitting_KA{number:02}" for number in range(13))
    shown = texts(confusion_chart(Metrics(labels, confusion)).narrow)
    assert [shown.count(each) for each in ("100", ">99", "<1")] == [11, 1, 1]
    assert "13. outer…_KA12" in shown


def test_models_names_stay_text_in_a_legend():
    by_snr = snr_chart({name: {None: [1.0], -4.0: [0.8, 0.9]} for name in ODD_LABELS})
    by_size = sample_size_chart({name: {50: [0.7], 1000: [0.9]} for name in ODD_LABELS})
    assert {*ODD_LABELS, "clean", "\N{MINUS SIGN}4"} <= set(texts(by_snr.narrow))
    assert {*ODD_LABELS, "50", "1,000"} <= set(texts(by_size.wide))
    assert "standard deviation" in by_snr.caption
    assert not by_size.caption
