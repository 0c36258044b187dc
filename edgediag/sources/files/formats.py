"""Which reader a file needs: by its first bytes, or else by its suffix."""

import pkgutil
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from edgediag.errors import DataError
from edgediag.sources.files.pipe import Pipe, is_pipe, packets_reader
from edgediag.sources.files.reader import Reader

_START_BYTES = 256


class _Format(NamedTuple):
    opener: str
    """Imported on demand, so that no command waits for readers that it does not use."""
    suffixes: tuple[str, ...]
    signature: bytes | None = None
    is_table: bool = False
    """Whether its rows may hold several samples, so that its opener takes the number of axes."""


_SOUND = _Format("wav:open_wav", (".wav", ".flac"), rb"(?s)(RIFF|RIFX|RF64)....WAVE|fLaC")
_TABLE = _Format("table:open_table", (".csv", ".tsv", ".txt", ".dat"), is_table=True)
_FORMATS = (
    _SOUND,
    _TABLE,
    _Format("matlab:open_matlab", (".mat",), rb"MATLAB \d\.\d MAT-file"),
    _Format("numpy_arrays:open_numpy", (".npy", ".npz"), rb"\x93NUMPY"),
    _Format("json_records:open_json", (".json", ".jsonl", ".ndjson"), rb'\s*\[?\s*\{\s*"', True),
    _Format("hdf5:open_hdf5", (".h5", ".hdf5"), rb"\x89HDF\r\n"),
    _Format("workbook:open_workbook", (".xlsx",), is_table=True),
    _Format("packed:open_gzip", (".gz",), rb"\x1f\x8b\x08", is_table=True),
    _Format("lvm:open_lvm", (".lvm",), rb"LabVIEW Measurement"),
    _Format("tdms:open_tdms", (".tdms",), rb"(?s)TDSm.\0"),
    _Format("uff:open_uff", (".uff", ".unv", ".uff58"), rb"    -1 *\r?\n +(58b?|151|164)\s"),
)
RECORDING_SUFFIXES = frozenset(suffix for each in _FORMATS for suffix in each.suffixes)


@contextmanager
def open_format(path: Path, axes: int | None = None) -> Iterator[list[Reader]]:
    """Open a file with the reader of its format."""
    if is_pipe(path):
        with Pipe(path) as pipe:
            yield [pipe_reader(pipe, axes)]
        return
    with path.open("rb") as file:
        start = file.read(_START_BYTES)
    by_suffix = next((each for each in _FORMATS if path.suffix.lower() in each.suffixes), _TABLE)
    kind = _signed(start) or by_suffix
    with _resolve(kind.opener)(path, *[axes] * kind.is_table) as opened:
        yield [opened] if isinstance(opened, Reader) else opened


def pipe_reader(pipe: Pipe, axes: int | None = None) -> Reader:
    """That of WAV, the binary protocol or text, whichever comes through."""
    if not (start := pipe.start(_START_BYTES)):
        raise DataError(f"Nothing came through {pipe.name}. Check the program that writes to it.")
    signed = _signed(start)
    if signed is _SOUND and start.startswith((b"RIFF", b"RF64")):
        reader: Reader = _resolve("wav:piped_wav")(pipe)
        return reader
    # JSON lines are read as they are from a port.
    if signed and ".jsonl" not in signed.suffixes:
        raise DataError(
            f"Only WAV, text and the binary protocol can come through {pipe.name}. Save this as a "
            "file, and name that."
        )
    return packets_reader(pipe) or _resolve("table:piped_table")(pipe, axes)


def _signed(start: bytes) -> _Format | None:
    return next((e for e in _FORMATS if e.signature and re.match(e.signature, start)), None)


def _resolve(name: str) -> Any:
    return pkgutil.resolve_name(f"{__package__}.{name}")
