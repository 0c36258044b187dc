"""Recordings on disk: whole, or as frames in constant memory."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edgediag.arrays import Float32Array
from edgediag.errors import DataError, UsageError
from edgediag.signal.frames import Frame, Gap
from edgediag.sources.files.reader import Reader
from edgediag.sources.files.wav import open_wav
from edgediag.sources.rates import check_rate

MODEL_SUFFIXES = frozenset({".onnx", ".pt", ".pth"})


@dataclass(frozen=True, eq=False)
class Recording:
    """A whole recording. `samples` is `[n, channels]`; what the file does not say is None."""

    samples: Float32Array
    rate_hz: float | None
    channels: tuple[str, ...]
    units: tuple[str | None, ...]
    gaps: tuple[tuple[int, Gap], ...] = ()
    """Each break in time, with the row of `samples` that follows it."""
    why_no_rate: str = ""

    def runs(self) -> list[Float32Array]:
        """The stretches of `samples` that hold no gap."""
        return np.split(self.samples, [row for row, _ in self.gaps])


def open_recording(path: str | os.PathLike[str]) -> AbstractContextManager[Reader]:
    """Open a recording with the reader of its format."""
    path = Path(path)
    if not path.exists():
        raise DataError(f"There is no file {path}.")
    if path.is_dir():
        raise DataError(f"{path} is a folder. Name the recordings in it, such as {path}/*.wav.")
    if not os.access(path, os.R_OK):
        raise DataError(f"No permission to read {path}.")
    if path.is_file() and path.stat().st_size == 0:
        raise DataError(f"{path} is empty. Record or copy it again.")
    if path.suffix.lower() in MODEL_SUFFIXES:
        raise DataError(f"{path} is a model, not a recording. Give an exported model with --model.")
    return open_wav(path)


def read(path: str | os.PathLike[str]) -> Recording:
    """Read a whole recording into memory."""
    with open_recording(path) as reader:
        blocks = [np.empty((0, len(reader.channels)), np.float32)]
        gaps, rows = [], 0
        for block in reader.blocks:
            if isinstance(block, Gap):
                gaps.append((rows, block))
            else:
                blocks.append(block)
                rows += len(block)
    return Recording(
        np.concatenate(blocks),
        reader.rate_hz,
        reader.channels,
        reader.units,
        tuple(gaps),
        reader.why_no_rate,
    )


def file_frames(path: str | os.PathLike[str], rate_hz: float | None = None) -> Iterator[Frame | Gap]:
    """A recording as frames and gaps. `rate_hz` takes the place of the file's own rate."""
    with open_recording(path) as reader:
        rate_hz = reader.rate_hz if rate_hz is None else rate_hz
        if rate_hz is None:
            why = f": {reader.why_no_rate}" if reader.why_no_rate else ""
            raise UsageError(f"{path} does not state its sample rate{why}. Give it with --rate HZ.")
        check_rate(rate_hz)
        position = 0
        for block in reader.blocks:
            if isinstance(block, Gap):
                yield block
                position += block.lost_samples or 0
            else:
                yield Frame(block, rate_hz, position, reader.channels, reader.units)
                position += len(block)
