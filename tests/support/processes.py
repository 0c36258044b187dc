"""A command with workers, in a process group of its own."""

import os
import time
from contextlib import suppress
from pathlib import Path


def on_cores(count):
    """Options for `subprocess`."""
    return {"env": {**os.environ, "EDGEDIAG_CORES": str(count)}, "process_group": 0}


def members_of(group):
    """The ids of those that still run."""
    members = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            state, _, own_group = path.read_text().rpartition(")")[2].split()[:3]
            members += [int(path.parent.name)] * (int(own_group) == group and state != "Z")
    return members


def until_none_is_left(group):
    deadline = time.monotonic() + 30
    while members_of(group):
        assert time.monotonic() < deadline, members_of(group)
        time.sleep(0.01)
