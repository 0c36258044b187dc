"""The sizes and SHA-256 sums of the official files."""

import hashlib
from functools import cache
from pathlib import Path
from typing import NamedTuple


class Checksum(NamedTuple):
    """`size` is in bytes, and None where it is not known."""

    sha256: str
    size: int | None

    def matches(self, path: Path) -> bool:
        """Whether there is such a file at `path`."""
        if not path.is_file() or self.size not in (None, path.stat().st_size):
            return False
        return sha256_of(path) == self.sha256


def sha256_of(path: Path) -> str:
    """In hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@cache
def checksums() -> dict[str, Checksum]:
    """By file name. No two datasets use one name for different files."""
    lines = Path(__file__).with_suffix(".txt").read_text("utf-8").splitlines()
    rows = (line.split() for line in lines if line and not line.startswith("#"))
    return {
        name: Checksum(sha256, None if size == "-" else int(size)) for name, size, sha256 in rows
    }


def official(name: str) -> Checksum:
    """The checksum of a download."""
    return checksums()[name]
