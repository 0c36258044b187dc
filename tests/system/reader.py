"""A reader of the README and the guides, who types each `sh` block in a fresh clone.

A `text` block is what the one before must print, where any number may differ and `...` stands for
anything. A command that never ends gets Ctrl-C once it has printed that. Run `make guide-test`.
"""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from edgediag.signal.simulator import Condition, Schedule, simulate
from edgediag.sources.device import ROOT_VARIABLE
from support.spi import SpiBus, build_shim
from system import guide

ENDLESS = re.compile(r"^edgediag (run|stream)(?!.*--max-windows)", re.MULTILINE)
UNDER_SYSTEMD = {guide.APT, guide.VENV, guide.PIP, guide.LINK, guide.INSTALL}
CHIP_RATE_HZ, G_PER_COUNT = 26427, 0.488e-3
PATIENCE_S = 900


def steps(page):
    text = (guide.PROJECT / page).read_text()
    blocks = re.findall(r"^```(\w*)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    for (kind, commands), (next_kind, output) in zip(blocks, [*blocks[1:], ("", "")], strict=True):
        assert kind in ("sh", "text")
        if kind == "sh":
            yield commands.splitlines(), output if next_kind == "text" else ""


def shows(printed, expected):
    at = 0
    for part in filter(None, map(str.strip, re.split(r"\.\.\.|\n", expected))):
        words = (re.sub(r"\d+(\\\.\d+)?", r"[\\d.,]+", re.escape(each)) for each in part.split())
        if not (found := re.compile(r"\s+".join(words)).search(printed, at)):
            return False
        at = found.end()
    return True


class Terminal:
    def __init__(self, home):
        self.clone, self.log, self.kept = home / "clone", home / "printed", []
        listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
        for name in subprocess.check_output(listing, cwd=guide.PROJECT, text=True).split("\0"):
            if (guide.PROJECT / name).is_file():
                (self.clone / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(guide.PROJECT / name, self.clone / name)
        (home / "constraints").write_text(os.environ.get("TORCH", ""))
        mine = str(Path(sys.executable).parent)
        self.environment = {k: v for k, v in os.environ.items() if not k.startswith("MAKE")} | {
            "PATH": ":".join(each for each in os.environ["PATH"].split(":") if each != mine),
            "PIP_CONSTRAINT": str(home / "constraints"),
            # pip keeps the settings of the real home.
            "XDG_CONFIG_HOME": os.environ.get("XDG_CONFIG_HOME") or str(Path.home() / ".config"),
            "HOME": str(home),
        }

    def follow(self, page):
        for lines, expected in steps(page):
            # tests/system/deployment.py runs these, on a computer that it may change.
            assert {each for each in lines if each.startswith("sudo")} <= UNDER_SYSTEMD
            self.type([each for each in lines if each not in UNDER_SYSTEMD], expected)

    def type(self, lines, expected):
        script, deadline_s = "\n".join([*self.kept, *lines]), time.monotonic() + PATIENCE_S
        with self.log.open("w") as log:
            options = {"cwd": self.clone, "env": self.environment, "start_new_session": True}
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            shell = subprocess.Popen(["bash", "-ec", f"trap : INT\n{script}"], **options, **streams)
        while shell.poll() is None:
            late = time.monotonic() > deadline_s
            if late or (ENDLESS.search(script) and shows(self.log.read_text(), expected)):
                os.killpg(shell.pid, signal.SIGINT)
                shell.wait(60)
            time.sleep(0.2)
        printed = self.log.read_text()
        assert (shell.returncode, shows(printed, expected)) == (0, True), f"{script}\n{printed}"
        self.kept += re.findall(r"&& ((?:\.|cd) \S+)$", "\n".join(lines), re.MULTILINE)


@pytest.fixture(scope="module")
def terminal(tmp_path_factory):
    return Terminal(tmp_path_factory.mktemp("home"))


def test_the_readme(terminal):
    terminal.follow("README.md")


def test_from_recordings_to_a_model(terminal):
    terminal.follow("docs/own-model.md")


def test_from_a_sensor_to_the_first_alarm(terminal, tmp_path):
    plan = Schedule((30, Condition(1800)), (31, Condition(1800, "outer_race", 0.5)))
    # The model's axes have a length of 1.5 together, so this offset is gravity.
    in_g = simulate(plan, seconds=120, rate_hz=CHIP_RATE_HZ) + 1 / 1.5
    SpiBus(tmp_path).wire("iis3dwb", in_g / G_PER_COUNT)
    terminal.environment |= {ROOT_VARIABLE: str(tmp_path), "LD_PRELOAD": str(build_shim(tmp_path))}
    terminal.follow("docs/first-alarm.md")
