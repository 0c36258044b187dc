"""Writing a float WAV file that any program can read at any moment, even after a kill."""

import os
import struct
from pathlib import Path

import numpy as np

from edgediag.arrays import Float32Array
from edgediag.errors import UsageError
from edgediag.sources.files.wav_description import Description

MAX_BYTES = (1 << 32) - 1
"""A WAV header counts bytes in 32 bits."""
_IEEE_FLOAT = 3
_VALUE_BYTES = 4


def check_wav_name(path: Path) -> None:
    """Refuse a name that would hide what the file holds."""
    if path.suffix.lower() != ".wav":
        raise UsageError(f"{path} would hold a WAV recording. Give a name that ends in .wav.")


class WavWriter:
    """A new file: one that exists raises `FileExistsError`. Use it with `contextlib.closing`.

    libsndfile finishes the header only on closing. Here it is rewritten after every block.
    """

    def __init__(
        self, path: Path, description: Description, *, max_bytes: int = MAX_BYTES, mode: int = 0o666
    ) -> None:
        self.path = path
        self.description = description
        self.samples = 0
        self._comment = description.to_comment().encode() + b"\0"
        self._row_bytes = _VALUE_BYTES * len(description.channels)
        self._data_start = len(self._header())
        self._most_samples = (max_bytes - self._data_start) // self._row_bytes
        self._file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)

    @property
    def room(self) -> int:
        """How many more samples the file can hold."""
        return self._most_samples - self.samples

    def write(self, samples: Float32Array) -> None:
        """Append `[n, channels]` samples. On an `OSError`, the earlier ones stay readable."""
        rows = np.asarray(samples, "<f4").reshape(len(samples), len(self.description.channels))
        if len(rows) > self.room:
            raise UsageError(f"{self.path} would pass the 4 GB that a WAV file can hold.")
        data, end = memoryview(rows.tobytes()), self._data_start + self.samples * self._row_bytes
        try:
            while data:
                written = os.pwrite(self._file, data, end + rows.nbytes - len(data))
                data = data[written:]
        except OSError as error:
            os.ftruncate(self._file, end)
            raise OSError(error.errno, error.strerror, str(self.path)) from error
        self.samples += len(rows)
        os.pwrite(self._file, self._header(), 0)

    def close(self, *, sync: bool = True) -> None:
        """Finish the file, with `sync` on the disk itself. One without samples is removed."""
        try:
            if not self.samples:
                self.path.unlink()
            elif sync:
                os.fsync(self._file)
        finally:
            os.close(self._file)

    def _header(self) -> bytes:
        rate_hz, row = round(self.description.rate_hz), self._row_bytes
        channels, data_bytes = row // _VALUE_BYTES, self.samples * row
        layout = (_IEEE_FLOAT, channels, rate_hz, min(rate_hz * row, MAX_BYTES), row, 32, 0)
        chunks = (
            b"WAVE"
            + _chunk(b"fmt ", struct.pack("<HHIIHHH", *layout))
            + _chunk(b"fact", struct.pack("<I", self.samples))
            + _chunk(b"LIST", b"INFO" + _chunk(b"ICMT", self._comment))
            + struct.pack("<4sI", b"data", data_bytes)
        )
        return struct.pack("<4sI", b"RIFF", len(chunks) + data_bytes) + chunks


def _chunk(name: bytes, content: bytes) -> bytes:
    padded = content + b"\0" * (len(content) % 2)
    return struct.pack("<4sI", name, len(padded)) + padded
