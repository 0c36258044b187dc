import os

import pytest

from edgediag.errors import UsageError
from edgediag.spreading.capacity import CORES_VARIABLE, Load, cores

MB = 1 << 20
LONG = Load(seconds=1e6, bytes_a_worker=100 * MB)


@pytest.fixture
def host(tmp_path, monkeypatch):
    """Writes the files of a machine with 64 cores."""
    monkeypatch.delenv(CORES_VARIABLE, raising=False)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64))

    def write(free_mb=100_000, cgroup="0::/", **files):
        files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
        files["proc/meminfo"] = f"MemFree: 1 kB\nMemAvailable:   {1024 * free_mb} kB\n"
        files["proc/self/cgroup"] = cgroup
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(str(text))
        return tmp_path

    return write


@pytest.mark.parametrize(("free_mb", "workers"), [(100_000, 64), (2000, 10), (300, 1), (0, 1)])
def test_workers_take_half_of_the_free_memory_at_most(host, free_mb, workers):
    assert LONG.workers(host(free_mb)) == workers


@pytest.mark.parametrize(
    ("cgroup", "files", "workers"),
    [
        ("0::/a/b", {"a/b/cpu.max": "max 100000", "a/b/memory.max": "max"}, 64),
        ("0::/a/b", {"a/b/cpu.max": "max 100000", "a/cpu.max": "250000 100000"}, 3),
        ("0::/", {"memory.max": 1000 * MB, "memory.stat": f"anon {200 * MB}\nfile {700 * MB}"}, 4),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100}, 64),
        ("1:cpu,a:/x", {"cpu,a/cpu.cfs_quota_us": 200, "cpu,a/cpu.cfs_period_us": 100}, 2),
        ("4:memory:/x", {"memory/x/memory.limit_in_bytes": 600 * MB}, 3),
    ],
)
def test_a_containers_limits_hold(host, cgroup, files, workers):
    assert LONG.workers(host(cgroup=cgroup, **files)) == workers


def test_a_few_small_files_get_no_workers_and_large_ones_need_room(host, tmp_path):
    def files(count, size):
        with (tmp_path / "a.mat").open("wb") as file:
            file.truncate(size)
        return Load.of_files([tmp_path / "a.mat"] * count + [tmp_path / "missing"])

    assert files(5, 200_000).workers(host()) == 1
    assert files(60, 500_000).workers(host(300)) == 2
    assert files(60, 30 * MB).workers(host(300)) == 1
    assert files(60, 30 * MB).workers(host()) == 64


def test_the_user_may_name_the_cores(host, monkeypatch):
    monkeypatch.setenv(CORES_VARIABLE, "3")
    assert LONG.workers(host()) == 3
    for wrong in ("0", "-1", "all"):
        monkeypatch.setenv(CORES_VARIABLE, wrong)
        with pytest.raises(UsageError, match=CORES_VARIABLE):
            cores()
