"""Writing a file so that it is either whole or untouched, and never over one that is precious."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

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


def check_replaceable(
    path: Path, *, force: bool, can_be_made_again: Callable[[Path], bool] = lambda _: False
) -> None:
    """Also refuse a destination whose content would be lost for good, unless `force` is set."""
    check_writable(path)
    if path.exists() and path.stat().st_size and not (force or can_be_made_again(path)):
        raise UsageError(
            f"{path} exists, and edgediag could not make it again. Give another name, or force "
            "it to be replaced.",
            setting="force",
        )


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` once the block has succeeded.

    Who may read the file stays as it was. The scratch file's folder is private meanwhile.
    """
    check_writable(path)
    with TemporaryDirectory(prefix=".edgediag-", dir=path.parent) as folder:
        scratch = Path(folder, path.name)
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        if path.exists():
            earlier = path.stat()
            for owner, group in ((-1, earlier.st_gid), (earlier.st_uid, -1)):
                with suppress(OSError):
                    os.chown(scratch, owner, group)
            # A FAT memory stick has no modes.
            with suppress(PermissionError):
                shutil.copymode(path, scratch)
        scratch.replace(path)


def check_folder(folder: Path) -> None:
    """As `check_writable`, for a folder of files that may have to be made."""
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is a file. Give the name of a folder to write in.")
    holder = folder if folder.exists() else folder.parent
    if not holder.is_dir():
        raise UsageError(f"Cannot write {folder}: there is no folder {holder}.")
    if not os.access(holder, os.W_OK):
        raise UsageError(f"Cannot write {folder}: no permission to write in {holder}.")


@contextmanager
def replacing_files(folder: Path) -> Iterator[Path]:
    """Yield a scratch folder, whose files move into `folder` once the block has succeeded."""
    check_folder(folder)
    holder = folder if folder.exists() else folder.parent
    with TemporaryDirectory(prefix=".edgediag-", dir=holder) as scratch:
        yield Path(scratch)
        folder.mkdir(exist_ok=True)
        for each in Path(scratch).iterdir():
            each.replace(folder / each.name)
