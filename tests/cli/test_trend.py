from pathlib import Path

import pytest
import soundfile

from edgediag.signal.simulator import Condition, simulate
from support.commands import events

BEARING = ("--rpm", 1800, "--bearing", 6205)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("snapshots")
    run = [Condition(0)] + [Condition()] * 7 + [Condition(1800, "outer_race", 0.4)] * 5
    for number, condition in enumerate([*run, Condition(0)]):
        signal = simulate(condition, seconds=1, seed=number)
        soundfile.write(folder / f"{number}.wav", signal, 12_000, "FLOAT")
    (folder / "0-broken.wav").write_bytes(b"RIFF")
    (folder / "manifest.csv").write_text("path,label\n")
    return folder


@pytest.mark.parametrize("options", [(), BEARING])
def test_snapshots_are_followed_in_natural_order_past_a_broken_one(edgediag, folder, options):
    done = edgediag("trend", folder, "--learn", 5, "--json", *options)
    *states, summary = events(done.stdout)
    assert [Path(each["path"]).stem for each in states] == [str(number) for number in range(14)]
    expected = ["stopped"] + ["learning"] * 4 + ["ok"] * 6 + ["warning"] * 2 + ["stopped"]
    assert [each["state"] for each in states] == expected
    assert states[-2]["cause"] in (["outer_race"] if options else ["outer_race", "impacts"])
    assert states[-1]["standing"] == "warning"
    assert (summary["verdict"], summary["counts"]["unreadable"]) == ("outer_race", 1)
    assert done.stderr.count("Skipped") == 1


def test_people_get_the_changes_and_a_report(edgediag, folder, tmp_path):
    done = edgediag("trend", folder, "--learn", 5, *BEARING, "--report", "trend.html")
    *changes, summary = done.stdout.splitlines()
    assert [line.split()[0] for line in changes] == [f"{n}.wav" for n in (0, 1, 5, 11, 13)]
    assert "The warning stands" in changes[-1]
    assert "15 snapshots" in summary
    assert "outer race" in (tmp_path / "trend.html").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--channel", 3], "no channel '3'"),
        (["--rpm", "nan"], "rpm of nan"),
        (["--bearing", 6205], "needs a speed"),
        (["--rpm-range", "900"], "'900' is not two speeds"),
        (["--own-model"], "--model"),
    ],
)
def test_a_wrong_option_gets_one_message(edgediag, folder, options, message):
    (line,) = edgediag("trend", folder, *options, status=2).stderr.splitlines()
    assert message in line
