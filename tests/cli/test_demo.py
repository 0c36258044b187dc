import os
import pty
import subprocess
import time
from contextlib import suppress

import pytest

from edgediag.pipeline.demo import ONSET_S, SECONDS, SPEED_UP
from support.commands import EDGEDIAG, events


def test_the_verdict_goes_from_healthy_to_the_simulated_fault(edgediag):
    done = edgediag("demo", "--json")
    windows, states = events(done.stdout, "window"), events(done.stdout, "state")
    summary = events(done.stdout)[-1]
    assert list(dict.fromkeys(each["state"] for each in states)) == [
        "learning",
        "ok",
        "warning",
        "alarm",
    ]
    assert states[2]["t"] > ONSET_S
    assert {each["verdict"] for each in windows if 3 < each["t"] < ONSET_S - 1} == {"healthy"}
    assert {each["verdict"] for each in windows if each["t"] > ONSET_S + 9} == {"outer_race"}
    assert windows[1]["t"] == pytest.approx(1024 / 12000, abs=1e-5)
    assert windows[-1]["probabilities"]["outer_race"] > 0.5
    assert "us an MFLOP" in done.stderr
    assert (summary["type"], summary["verdict"]) == ("summary", "outer_race")
    assert "simulated" in summary["source"]
    assert "simulated" in done.stderr


def test_a_terminal_gets_the_live_view_at_a_pace_to_follow():
    screen, terminal = pty.openpty()
    start = time.monotonic()
    shown = b""
    environment = {"TERM": "xterm", "PYTHONPATH": os.environ.get("PYTHONPATH", "")}
    with subprocess.Popen([EDGEDIAG, "demo"], stdout=terminal, env=environment) as demo:
        os.close(terminal)
        with suppress(OSError):  # Linux ends a pseudo-terminal with an error.
            while piece := os.read(screen, 65536):
                shown += piece
    os.close(screen)
    assert demo.returncode == 0
    assert time.monotonic() - start > SECONDS / SPEED_UP
    verdicts = [line for line in shown.splitlines() if b"Verdict" in line]
    assert any(b"healthy" in line for line in verdicts)
    assert b"outer_race" in verdicts[-1]
    assert b"alarm" in [line for line in shown.splitlines() if b"State  " in line][-1]
    assert b"simulated" in shown
