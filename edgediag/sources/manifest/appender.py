"""Adding rows to a manifest, with its own separator, line endings and columns."""

import csv
import fcntl
import io
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from edgediag.atomic import check_writable, replacing
from edgediag.errors import DataError, UsageError
from edgediag.sources.manifest.sheet import Sheet, as_text

_NEW_HEADER = b"path,label,specimen\n"


class ManifestAppender:
    """Lists recordings under one label. What would stop it is raised now, before any is made."""

    def __init__(self, path: Path, label: str, specimen: str | None, *, first: Path) -> None:
        """`first` is the first recording that will be added."""
        self._path = path
        self._cells = {"label": label.strip()}
        if specimen is not None:
            self._cells["specimen"] = specimen.strip()
        for name, value in self._cells.items():
            if not value or not value.isprintable():
                raise UsageError(f"The {name} {value!r} cannot be used. Give one line of text.")
        check_writable(path)
        if path.exists() and not os.access(path, os.W_OK):
            raise UsageError(f"No permission to write {path}.")
        self._written: tuple[int, int] | None = None
        self._with_row(first)
        if self.contradicts(first):
            raise UsageError(
                f"{path} already lists {first} with another label or specimen. "
                "Remove that row, or record under another name."
            )

    def contradicts(self, recording: Path) -> bool:
        """Whether a row left from a deleted file gives this name another label or specimen."""
        cells = self._listed.get(self._relative(recording), self._cells)
        return any(cells.get(name) != value for name, value in self._cells.items())

    def add(self, recording: Path) -> None:
        """Add one row, whole or not at all."""
        with _locked(self._path.resolve().parent):
            if self._written and self._written == self._stamp():
                # A board that sends bursts adds thousands of rows: the rest need not be read.
                self._append(recording)
            else:
                content = self._with_row(recording)
                with replacing(self._path.resolve()) as scratch:
                    scratch.write_bytes(content)
                    if self._path.exists():
                        shutil.copymode(self._path, scratch)
            self._written = self._stamp()

    def _append(self, recording: Path) -> None:
        size = self._path.stat().st_size
        try:
            with self._path.open("ab") as file:
                file.write(self._row(recording).encode())
        except OSError:
            os.truncate(self._path, size)
            raise

    def _with_row(self, recording: Path) -> bytes:
        """The whole file as it should become, proved by reading it as `train` will."""
        exists = self._path.exists() and self._path.stat().st_size > 0
        sheet = Sheet.read(self._path) if exists else Sheet(self._path, _NEW_HEADER)
        before = [cells for _, cells in sheet.rows()]
        self._listed = {Path(each.get("path", "").replace("\\", "/")): each for each in before}
        # A code page is only ever guessed, so its bytes are kept as they are. UTF-16 becomes UTF-8.
        unicode = sheet.encoding.startswith("utf")
        lines = sheet.lines.copy()
        if not unicode:
            lines = list(io.StringIO(sheet.content.decode(errors="surrogateescape"), newline=""))
        header = lines[sheet.header_line - 1].rstrip("\r\n")
        self._ending = lines[sheet.header_line - 1][len(header) :] or "\n"
        self._separator = sheet.separator
        missing = [name for name in self._cells if name not in sheet.names]
        self._names = sheet.names + missing
        lines[sheet.header_line - 1] = sheet.separator.join([header, *missing]) + self._ending
        if not lines[-1].endswith(("\r", "\n")):
            lines.append(self._ending)
        row = self._row(recording)
        content = "".join([*lines, row]).encode(errors="surrogateescape")
        if unicode and not content.isascii():
            # Without the mark, a spreadsheet would guess the encoding.
            content = "\N{ZERO WIDTH NO-BREAK SPACE}".encode() + content
        after: list[dict[str, str]] = []
        with suppress(DataError):
            after = [_filled(cells) for _, cells in Sheet(self._path, content).rows()]
        if row and after != [*map(_filled, before), self._row_cells(recording)]:
            raise DataError(
                f"The row {row.strip()!r} would not read back from {self._path}. "
                "Close any open double quote in it, and save it as CSV UTF-8."
            )
        return content

    def _row(self, recording: Path) -> str:
        """Nothing, for a recording that is listed already."""
        if self._relative(recording) in self._listed:
            return ""
        cells, text = self._row_cells(recording), io.StringIO()
        writer = csv.writer(text, delimiter=self._separator, lineterminator=self._ending)
        writer.writerow(as_text(cells.get(name, "")) for name in self._names)
        return text.getvalue()

    def _row_cells(self, recording: Path) -> dict[str, str]:
        path = self._relative(recording).as_posix()
        # The prefix keeps a name from passing for a formula or a remark.
        return {"path": path if path[0].isalnum() or path[0] == "." else f"./{path}", **self._cells}

    def _relative(self, recording: Path) -> Path:
        return Path(os.path.relpath(recording.resolve(), self._path.parent.resolve()))

    def _stamp(self) -> tuple[int, int] | None:
        if not self._path.exists():
            return None
        status = self._path.stat()
        return status.st_mtime_ns, status.st_size


def _filled(cells: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in cells.items() if value}


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Keep other recorders out. The lock is on the folder, since the file gets replaced."""
    handle = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(handle, fcntl.LOCK_EX)
        yield
    finally:
        os.close(handle)
