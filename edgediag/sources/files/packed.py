"""A gzipped file of any format."""

import gzip
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from edgediag.errors import DataError, EdgediagError
from edgediag.sources.files.formats import open_format
from edgediag.sources.files.limits import check_size, reading
from edgediag.sources.files.reader import Reader

_PIECE_BYTES = 1 << 20


@contextmanager
def open_gzip(path: Path, axes: int | None) -> Iterator[list[Reader]]:
    """Unpack it into a temporary file, since most readers must go back and forth."""
    with TemporaryDirectory(prefix="edgediag-") as folder:
        unpacked = Path(folder, path.stem if path.suffix.lower() == ".gz" else path.name)
        with gzip.open(path) as packed, unpacked.open("wb") as file:
            while piece := _next_piece(packed, path):
                if not file.tell() and piece.startswith(b"\x1f\x8b"):
                    raise DataError(f"{path} is packed twice. Unpack it first.")
                file.write(piece)
                check_size(path, file.tell())
        try:
            with open_format(unpacked, axes) as readers:
                yield readers
        except EdgediagError as error:
            raise error.reworded(error.message.replace(str(unpacked), str(path))) from error


def _next_piece(packed: gzip.GzipFile, path: Path) -> bytes:
    with reading(path, "a gzip file"):
        return packed.read(_PIECE_BYTES)
