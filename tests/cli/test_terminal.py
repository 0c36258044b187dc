import io

import pytest
from rich.console import Console

from edgediag.cli.terminal import LiveView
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
