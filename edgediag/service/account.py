"""The service's user, and what the kernel lets it do."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from edgediag.errors import EdgediagError
from edgediag.service.unit import USER


def run_tool(*command: str | Path) -> None:
    """Run one of the system's own programs, and pass on what it says if it fails."""
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        said = " ".join(done.stderr.split())
        raise EdgediagError(f"`{' '.join(map(str, command))}` failed: {said}")


@dataclass(frozen=True)
class Account:
    """The user as the system under `root` knows it. Paths are as seen from inside that system."""

    root: Path
    uid: int
    gid: int
    groups: tuple[int, ...]

    @classmethod
    def create(cls, root: Path, groups: tuple[str, ...]) -> Self:
        """Add the user, who cannot log in, and the groups, unless they exist."""
        (root / "etc").mkdir(exist_ok=True)
        lines = [f'u {USER} - "edgediag bearing monitor"', *(f"g {name} -" for name in groups)]
        run_tool("systemd-sysusers", f"--root={root}", "--inline", *lines)
        users, known = _table(root / "etc/passwd"), _table(root / "etc/group")
        joined = [row for name, row in known.items() if name in groups or USER in row[3].split(",")]
        gids = tuple(int(row[2]) for row in joined)
        return cls(root, int(users[USER][2]), int(known[USER][2]), gids)

    def outside(self, path: Path) -> Path:
        """Where this process finds `path`."""
        return self.root / path.relative_to("/")

    def closed_folder(self, path: Path) -> Path | None:
        """The first folder on the way to `path` that the user may not enter."""
        target = Path(os.path.realpath(self.outside(path)))
        way = list(reversed(path.parents))
        if target.is_relative_to(self.root):
            way += reversed(("/" / target.relative_to(self.root)).parents)
        present = (each for each in way if self.outside(each).exists())
        return next(
            (each for each in present if self._find(each, "-maxdepth 0 ! -executable")), None
        )

    def unreadable(self, path: Path) -> bool:
        """Whether `path`, or anything in it, is closed to the user."""
        return self._find(path, "! -type l ( ! -readable -o -type d ! -executable )")

    def unwritable(self, path: Path) -> bool:
        """Whether the user cannot change `path`, or something in it."""
        return self._find(path, "-name lost+found -prune -o ! -type l ! -writable")

    def _find(self, path: Path, tests: str) -> bool:
        """Search as the user, so that access lists count as well as modes."""
        # A relative path, since the folders above an image's root will not be in the way.
        search = ["find", "-H", f".{path}", *tests.split(), "-print", "-quit"]
        done = subprocess.run(
            search,
            cwd=self.root,
            user=self.uid,
            group=self.gid,
            extra_groups=self.groups,
            env={"PATH": os.defpath},
            capture_output=True,
            check=False,
        )
        return bool(done.stdout or done.returncode)


def _table(path: Path) -> dict[str, list[str]]:
    rows = (line.split(":") for line in path.read_text(errors="replace").splitlines())
    return {row[0]: row for row in rows if len(row) >= 4}
