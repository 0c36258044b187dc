"""Writing a file so that it is either whole or untouched."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from edgediag.errors import UsageError


def check_writable(path: Path) -> None:
    """Refuse a destination now rather than after minutes of work."""
    if path.is_dir():
        raise UsageError(f"{path} is a folder. Give the name of a file to write.")
    if not path.parent.is_dir():
        raise UsageError(f"Cannot write {path}: there is no folder {path.parent}.")
    if path.exists() and not path.is_file():
        raise UsageError(f"{path} is not an ordinary file. Give the name of a file to write.")
    if not os.access(path.parent, os.W_OK):
        raise UsageError(f"Cannot write {path}: no permission to write in {path.parent}.")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` once the block has succeeded."""
    check_writable(path)
    scratch = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
