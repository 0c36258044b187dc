"""Fixtures that every test folder shares."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from edgediag.cli.app import main
from support.commands import EDGEDIAG
from support.requirements import require

pytest_plugins = ["support.audio", "support.boards", "support.iio", "support.spi"]

# A shell's background job ignores Ctrl-C, and would hand that down to the commands under test.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def recordings():
    """The folder of real recordings, with one subfolder a rig."""
    folder = os.environ.get("EDGEDIAG_RECORDINGS", "")
    require(folder and Path(folder).is_dir(), "real recordings: set EDGEDIAG_RECORDINGS")
    return Path(folder).resolve()


@pytest.fixture
def edgediag(tmp_path):
    """Run the installed command in the test's folder. No call may end in a traceback."""

    def run(*arguments, status=0, **options):
        options = {"cwd": tmp_path, "timeout": 300, **options}
        done = subprocess.run(
            [EDGEDIAG, *map(str, arguments)], capture_output=True, text=True, **options
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run


@pytest.fixture
def in_process(tmp_path, monkeypatch, capsys):
    """As `edgediag`, without the second that a new interpreter takes."""

    def run(*arguments, status=0):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["edgediag", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        done = subprocess.CompletedProcess(arguments, ended.value.code, *capsys.readouterr())
        assert done.returncode == status, done.stdout + done.stderr
        return done

    monkeypatch.chdir(tmp_path)
    return run


@pytest.fixture
def brisk_alarms(monkeypatch):
    """The alarm rule with shorter times, for tests of what is around it."""
    monkeypatch.setattr("edgediag.monitoring.alarms.RETURNING_S", 10)
    monkeypatch.setattr("edgediag.monitoring.alarms.LATCHING_S", 20)
