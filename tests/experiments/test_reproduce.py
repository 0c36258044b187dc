import pytest
from typer.testing import CliRunner

from edgediag.cli.app import build_app
from edgediag.errors import DataError, UsageError
from edgediag_export.experiments.papers import EXPERIMENTS
from support.commands import events


@pytest.fixture(scope="module")
def reproduce(rigs, tmp_path_factory):
    """In this process and in one work folder, so that torch loads once and tables share runs."""
    work = tmp_path_factory.mktemp("work")
    budget = ["--data", rigs[0], "--work", work, "--epochs", 1, "--seeds", 1, "--windows", 3]

    def run(*arguments):
        words = map(str, ["reproduce", *budget, *arguments])
        return (
            CliRunner().invoke(build_app("reproduce"), list(words), catch_exceptions=False).stdout
        )

    return run


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_every_experiment_runs_with_all_its_networks(reproduce, name):
    experiment = EXPERIMENTS[name]
    levels = experiment.study.levels
    printed = reproduce(name, "--json", "--snr", "-4" if -4 in levels else "clean")
    scores, sizes = events(printed, "score"), events(printed, "size")
    assert [each["arch"] for each in scores or sizes] == list(experiment.study.archs)
    assert [each["arch"] for each in sizes] == list(experiment.sizes)
    for score in scores:
        assert score["steps"] == 1
        assert score["cpu_seconds"] > 0
        assert f"other data or classes than {experiment.dataset}" in score["differences"]


def test_only_figures_that_the_paper_gives_are_shown(reproduce):
    printed = reproduce("lmafcnn-table-7", "--arch", "WDCNN", "--snr=-4,-5", "--recipe", "both")
    rows = [line.split() for line in printed.splitlines() if line.startswith("wdcnn")]
    assert [row[-3] for row in rows] == ["61.55", "-", "-", "-"]
    assert "Not comparable with the paper" in printed
    assert "epochs 1, not 40" in printed


def test_the_report_has_every_kind_of_figure(reproduce, rigs, tmp_path):
    page = tmp_path / "page.html"
    options = ["--arch", "wdcnn", "--snr", "0,clean", "--windows", "3,10", "--split", "rig"]
    reproduce("lims-mformer-figure-15", *options, "--data", rigs[1], "--report", page)
    text = page.read_text()
    for words in ("Not comparable", "against noise", "sample size", "Training", "Confusion", "SNE"):
        assert words in text


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        (["table-9"], UsageError, "Choose lmafcnn-table-5"),
        (["lmafcnn-table-8", "--arch", "clformer"], UsageError, "window of 2560"),
        (["lmafcnn-table-8", "--snr", "loud"], UsageError, "neither"),
        (["lmafcnn-table-8", "--windows", "2"], UsageError, "from 3"),
        (["lmafcnn-table-8", "--split", "rig"], UsageError, "several rigs"),
        (["lmafcnn-table-8", "--classes", "cage"], UsageError, "labelled 'cage'"),
        (["lmafcnn-table-8", "--specimens-as-classes", "--split", "specimen"], DataError, "second"),
    ],
)
def test_a_wrong_call_is_refused(reproduce, arguments, error, words):
    with pytest.raises(error, match=words):
        reproduce(*arguments)
