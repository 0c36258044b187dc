"""How many workers this process has the cores, the memory and the work for."""

import math
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from edgediag.errors import UsageError

CORES_VARIABLE = "EDGEDIAG_CORES"
# A worker must be started, and then has to warm its caches and copy the pages that it changes.
_LEAST_WORK_S = 0.1
_SHARE_OF_FREE_MEMORY = 0.5

# Those of the quickest work on a file, which is a network's.
_FILE_S, _FILE_BYTES_A_SECOND = 0.002, 25e6
_READER_BYTES, _BYTES_A_FILE_BYTE = 64e6, 4


@dataclass(frozen=True)
class Load:
    """Roughly what some jobs take: the time of them all, and the memory of the largest."""

    seconds: float
    bytes_a_worker: float

    @classmethod
    def of_files(cls, paths: Iterable[Path]) -> "Load":
        """That of reading and judging recordings. Some formats must be read whole."""
        sizes = list(map(_size, paths))
        return cls(
            len(sizes) * _FILE_S + sum(sizes) / _FILE_BYTES_A_SECOND,
            _READER_BYTES + _BYTES_A_FILE_BYTE * max(sizes, default=0),
        )

    def workers(self, root: Path = Path("/")) -> int:
        """One at least. `root` holds `proc` and `sys`."""
        by_memory = _SHARE_OF_FREE_MEMORY * _free_bytes(root) / self.bytes_a_worker
        return max(int(min(cores(root), self.seconds / _LEAST_WORK_S, by_memory)), 1)


def cores(root: Path = Path("/")) -> int:
    """As many as the user asks for, or else as the affinity and a container's quota allow."""
    if asked := os.environ.get(CORES_VARIABLE):
        if not asked.isdecimal() or not int(asked):
            raise UsageError(f"{CORES_VARIABLE} is {asked!r}. Give a whole number from 1.")
        return int(asked)
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 1
    for group in _groups(root, "cpu"):
        quota = _numbers(group, "cpu.max") or _numbers(
            group, "cpu.cfs_quota_us", "cpu.cfs_period_us"
        )
        if len(quota) == 2 and quota[0] > 0:
            count = min(count, math.ceil(quota[0] / quota[1]))
    return count


def keep_numpy_to_one_thread() -> None:
    """Call this before numpy is imported, or every worker may start a thread for every core."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def _free_bytes(root: Path) -> int:
    """What the machine has available, or less under a container's or a unit's limit."""
    found = re.search(r"MemAvailable: *(\d+)", _text(root / "proc/meminfo"))
    free = 1024 * int(found[1]) if found else 0
    for group in _groups(root, "memory"):
        for limit in _numbers(group, "memory.max", "memory.limit_in_bytes"):
            # The group's usage would count cached files, which give way when memory is needed.
            held = re.findall(r"^(?:anon|total_rss) (\d+)", _text(group / "memory.stat"), re.M)
            free = min(free, limit - sum(map(int, held)))
    return free


def _groups(root: Path, controller: str) -> Iterator[Path]:
    """The folders of this process's control group and of those above it, of either version."""
    for line in _text(root / "proc/self/cgroup").splitlines():
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = Path(name.lstrip("/"))
            yield from (root / "sys/fs/cgroup" / controllers / e for e in (own, *own.parents))


def _numbers(folder: Path, *names: str) -> list[int]:
    return [int(each) for name in names for each in re.findall(r"-?\d+", _text(folder / name))]


def _text(path: Path) -> str:
    with suppress(OSError):
        return path.read_text(errors="replace")
    return ""


def _size(path: Path) -> int:
    """Whoever opens a file says what is wrong with it."""
    with suppress(OSError, ValueError):
        return path.stat().st_size
    return 0
