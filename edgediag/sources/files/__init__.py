"""Recordings on disk: whole, or as frames in constant memory."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from edgediag.arrays import Float32Array
from edgediag.errors import DataError, UsageError
from edgediag.signal.frames import Frame, Gap
from edgediag.signal.rates import check_rate
from edgediag.signal.repeats import exact_repeats
from edgediag.signal.roles import Role, roles_of, vibration_axes
from edgediag.sources.channels import named_channels
from edgediag.sources.files.formats import RECORDING_SUFFIXES, open_format
from edgediag.sources.files.pipe import is_pipe
from edgediag.sources.files.reader import PROBE_ROWS, Reader, first_stretch
from edgediag.sources.settings import check_axes

__all__ = [
    "MODEL_SUFFIXES",
    "RECORDING_SUFFIXES",
    "Recording",
    "file_frames",
    "frames_of",
    "open_readers",
    "open_recording",
    "read",
]

MODEL_SUFFIXES = frozenset({".onnx", ".pt", ".pth"})
_CHOICES_SHOWN = 12
_log = logging.getLogger(__name__)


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
    first_channel: int = 0
    """The index of `channels[0]`, in a file whose channels differ in rate or length."""

    @property
    def roles(self) -> tuple[Role, ...]:
        """What each channel holds."""
        return roles_of(self.channels, self.units, self.samples[:PROBE_ROWS])

    def runs(self) -> list[Float32Array]:
        """The stretches of `samples` that hold no gap."""
        return np.split(self.samples, [row for row, _ in self.gaps])

    def frames(self, rate_hz: float | None = None) -> Iterator[Frame | Gap]:
        """As `file_frames` gives them."""
        blocks: list[Float32Array | Gap] = [*self.runs()]
        for number, (_, gap) in enumerate(self.gaps):
            blocks.insert(2 * number + 1, gap)
        reader = Reader(
            self.rate_hz,
            self.channels,
            self.units,
            iter(blocks),
            self.why_no_rate,
            self.first_channel,
        )
        return frames_of(reader, rate_hz, "The recording")


def open_readers(
    path: str | os.PathLike[str], axes: int | None = None
) -> AbstractContextManager[Sequence[Reader]]:
    """Open a file, with one reader for each set of channels that share a rate and a length.

    `axes` is for a table whose lines each hold several samples, and do not say of how many axes.
    """
    path = Path(path)
    check_axes(axes)
    if is_pipe(path):
        return open_format(path, axes)
    if not path.exists():
        raise DataError(f"There is no file {path}.")
    if path.is_dir():
        raise DataError(f"{path} is a folder. Name the recordings in it, such as {path}/*.wav.")
    if not os.access(path, os.R_OK):
        raise DataError(f"No permission to read {path}.")
    if path.stat().st_size == 0:
        raise DataError(f"{path} is empty. Record or copy it again.")
    if path.suffix.lower() in MODEL_SUFFIXES:
        raise DataError(
            f"{path} is a model, not a recording. Give it as the model.", setting="model"
        )
    return open_format(path, axes)


@contextmanager
def open_recording(
    path: str | os.PathLike[str], channel: str | None = None, axes: int | None = None
) -> Iterator[Reader]:
    """Open a recording. `channel` is needed only where not all share a rate and a length."""
    with open_readers(path, axes) as readers:
        yield readers[0] if len(readers) == 1 else _reader_of(channel, readers, path)


def _reader_of(channel: str | None, readers: Sequence[Reader], path: object) -> Reader:
    names = [name for reader in readers for name in reader.channels]
    if channel is None:
        choices = [f"{index} ({name})" for index, name in enumerate(names[:_CHOICES_SHOWN])]
        more = ", and more that `edgediag inspect` lists" if len(names) > len(choices) else ""
        raise UsageError(
            f"{path} holds signals of different lengths or rates. Choose one: "
            f"{', '.join(choices)}{more}.",
            setting="channel",
        )
    try:
        indices = named_channels(channel, names)
    except UsageError as error:
        raise error.reworded(f"{path}: {error.message}") from error
    owners = [reader for reader in readers for _ in reader.channels]
    if len({owners[index] for index in indices}) > 1:
        raise UsageError(
            f"The channels {channel} of {path} differ in length or rate, so they cannot be used "
            "together. `edgediag inspect` shows which can."
        )
    return owners[indices[0]]


def read(
    path: str | os.PathLike[str], channel: str | None = None, axes: int | None = None
) -> Recording:
    """Read a whole recording: every channel that has the rate and the length of `channel`."""
    with open_recording(path, channel, axes) as reader:
        samples, gaps = reader.whole()
    return Recording(
        samples,
        reader.rate_hz,
        reader.channels,
        reader.units,
        gaps,
        reader.why_no_rate,
        reader.first_channel,
    )


def file_frames(
    path: str | os.PathLike[str],
    rate_hz: float | None = None,
    channel: str | None = None,
    axes: int | None = None,
) -> Iterator[Frame | Gap]:
    """A recording as frames and gaps. `rate_hz` takes the place of the file's own rate."""
    with open_recording(path, channel, axes) as reader:
        yield from frames_of(reader, rate_hz, path)


def frames_of(reader: Reader, rate_hz: float | None, path: object) -> Iterator[Frame | Gap]:
    """An open recording's. `path` names it in messages."""
    rate_hz = reader.rate_hz if rate_hz is None else rate_hz
    if rate_hz is None:
        why = f": {reader.why_no_rate}" if reader.why_no_rate else ""
        raise UsageError(
            f"{path} does not state its sample rate{why}. Give it in Hz.", setting="rate"
        )
    check_rate(rate_hz)
    start, blocks = first_stretch(reader.blocks, len(reader.channels), reader.probe_rows)
    roles, position = roles_of(reader.channels, reader.units, start), 0
    if (times := exact_repeats(start[:, vibration_axes(roles)])) > 1 and rate_hz >= times:
        rate_hz, blocks = rate_hz / times, _every(times, blocks)
        _log.warning(
            f"{path} repeats each value {times} times, as when a sensor is polled too fast. It is "
            f"read as {rate_hz:.8g} Hz."
        )
    del start
    for block in blocks:
        if isinstance(block, Gap):
            yield block
            position += block.lost_samples or 0
        else:
            yield Frame(
                block,
                rate_hz,
                position,
                reader.channels,
                reader.units,
                first_channel=reader.first_channel,
                roles=roles,
            )
            position += len(block)


def _every(times: int, blocks: Iterator[Float32Array | Gap]) -> Iterator[Float32Array | Gap]:
    skip = 0
    for block in blocks:
        if isinstance(block, Gap):
            yield replace(block, lost_samples=block.lost_samples and block.lost_samples // times)
            continue
        if len(block) > skip:
            yield block[skip::times]
        skip = (skip - len(block)) % times
