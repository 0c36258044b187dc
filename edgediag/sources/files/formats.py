"""Which reader a file needs: by its first bytes, or else by its suffix."""

import pkgutil
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from edgediag.sources.files.reader import Reader

_START_BYTES = 256


class _Format(NamedTuple):
    opener: str
    """Imported on demand, so that no command waits for readers that it does not use."""
    suffixes: tuple[str, ...]
    signature: bytes | None = None


_SOUND = _Format("wav:open_wav", (".wav", ".flac"), rb"(?s)(RIFF|RIFX|RF64)....WAVE|fLaC")
_TABLE = _Format("table:open_table", (".csv", ".tsv", ".txt", ".dat"))
_FORMATS = (
    _SOUND,
    _TABLE,
    _Format("matlab:open_matlab", (".mat",), rb"MATLAB \d\.\d MAT-file"),
    _Format("numpy_arrays:open_numpy", (".npy", ".npz"), rb"\x93NUMPY"),
    _Format("edge_impulse:open_edge_impulse", (".json",), rb'\s*\{\s*"(protected|payload)"'),
    _Format("lvm:open_lvm", (".lvm",), rb"LabVIEW Measurement"),
    _Format("tdms:open_tdms", (".tdms",), rb"(?s)TDSm.\0"),
    _Format("uff:open_uff", (".uff", ".unv", ".uff58"), rb"    -1 *\r?\n +(58b?|151|164)\s"),
)
RECORDING_SUFFIXES = frozenset(suffix for each in _FORMATS for suffix in each.suffixes)


@contextmanager
def open_format(path: Path) -> Iterator[list[Reader]]:
    """Open a file with the reader of its format."""
    opener = pkgutil.resolve_name(f"{__package__}.{_format_of(path).opener}")
    with opener(path) as opened:
        yield [opened] if isinstance(opened, Reader) else opened


def _format_of(path: Path) -> _Format:
    by_suffix = next((each for each in _FORMATS if path.suffix.lower() in each.suffixes), None)
    if not path.is_file():  # A pipe cannot be looked into and then read again.
        return by_suffix or _SOUND
    with path.open("rb") as file:
        start = file.read(_START_BYTES)
    signed = (each for each in _FORMATS if each.signature and re.match(each.signature, start))
    return next(signed, by_suffix or _TABLE)
