"""What Linux says of another process."""

import os
import re
import signal
import subprocess
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

_LOOK_EVERY_S = 0.2


@dataclass(frozen=True)
class Cost:
    """Of a command with all its children."""

    processor_s: float
    wall_s: float
    megabytes: float


def _stat(pid: int | str) -> list[str]:
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def cpu_seconds(pid: int) -> float:
    fields = _stat(pid)
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def _group_kilobytes(group: int) -> int:
    """What several processes hold together, with a page that they share counted once."""
    members, total = [], 0
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            members += [entry] * (int(_stat(entry.name)[2]) == group)
    for entry in members if len(members) > 1 else ():
        with suppress(OSError):
            sizes = re.findall(r"^Pss: *(\d+)", (entry / "smaps_rollup").read_text(), re.M)
            total += sum(map(int, sizes))
    return total


def cost_of(command: list, **options) -> Cost:
    """Run it, with the options of `Popen`. Raises CalledProcessError if it fails.

    Linux counts a parent's memory into its child's peak, so the caller must be small.
    """
    ended, together = threading.Event(), [0]

    def watch() -> None:
        while not ended.wait(_LOOK_EVERY_S):
            together.append(_group_kilobytes(process.pid))

    started_s = time.perf_counter()
    process = subprocess.Popen(command, process_group=0, **options)
    threading.Thread(target=watch, daemon=True).start()
    try:
        _, status, usage = os.wait4(process.pid, 0)
    except KeyboardInterrupt:
        os.killpg(process.pid, signal.SIGKILL)
        raise
    finally:
        ended.set()
    wall_s = time.perf_counter() - started_s
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return Cost(usage.ru_utime + usage.ru_stime, wall_s, max(usage.ru_maxrss, *together) * 1024e-6)
