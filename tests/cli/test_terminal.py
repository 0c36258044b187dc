import io

import pytest
from rich.console import Console

from edgediag.cli.terminal import LiveView
from edgediag.cli.wording import describe
from edgediag.pipeline.events import WindowEvent


@pytest.mark.parametrize("columns", [40, 70, 120])
def test_the_latest_marks_stay_on_one_line_in_any_terminal(columns):
    console = Console(file=io.StringIO(), width=columns)
    view = LiveView("pump", console)
    for t, label in enumerate(["healthy"] * 100 + ["ball"] * 3):
        view.take(WindowEvent(t=t, label=label, verdict="healthy"))
    console.print(view)
    (strip,) = (line for line in console.file.getvalue().splitlines() if "_" in line)
    assert "Windows" in strip
    assert "_###" in strip


def test_a_refused_window_shows_its_reason_and_no_probability():
    event = WindowEvent(
        t=0,
        label="unknown",
        reason="noise",
        message="Only noise.",
        probabilities={"healthy": 0.99, "ball": 0.01},
        verdict="unknown",
    )
    console = Console(file=io.StringIO())
    view = LiveView("pump", console)
    view.take(event)
    console.print(view)
    assert "Only noise." in console.file.getvalue()
    assert "unknown (noise)" in describe(event)
    assert "%" not in console.file.getvalue() + describe(event)
