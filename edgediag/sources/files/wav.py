"""WAV and FLAC in every sample format, through libsndfile. Integers are scaled to ±1."""

import io
import math
import re
import struct
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import soundfile

from edgediag.arrays import Float32Array
from edgediag.errors import DataError
from edgediag.signal.frames import numbered_channels
from edgediag.sources.files.limits import reading
from edgediag.sources.files.pipe import Pipe
from edgediag.sources.files.reader import BLOCK_VALUES, PIPE_PROBE_ROWS, Reader
from edgediag.sources.files.wav_description import Description

_MOST_CHUNKS = 1000
_MOST_PADDING_BYTES = 1024
_MOST_HEADER_BYTES = 1 << 20
# What arecord, sox and ffmpeg write for a length that they do not know is at least this.
_ENDLESS_BYTES = 0x7FFF_0000


@contextmanager
def open_wav(path: Path) -> Iterator[Reader]:
    """Open a WAV or FLAC file for reading in blocks."""
    with ExitStack() as stack:
        # As bytes, so that a name in any encoding reaches the library unchanged.
        source: bytes | _Finished = bytes(path)
        if lengths := _unwritten_lengths(path):
            source = stack.enter_context(_Finished(path, lengths))
        try:
            sound = stack.enter_context(soundfile.SoundFile(source))
        except (soundfile.LibsndfileError, TypeError) as error:  # TypeError: a name ending in .raw
            raise DataError(
                f"{path} is not a WAV or FLAC file, or its header is damaged. "
                "Save or copy it again."
            ) from error
        stated = _description(sound, path)
        yield Reader(stated.rate_hz, stated.channels, stated.units, _blocks(sound, path))


def description_of(path: Path) -> Description:
    """What the header of a WAV file says."""
    with reading(path, "a WAV file"), soundfile.SoundFile(bytes(path)) as sound:
        return _description(sound, path)


def piped_wav(pipe: Pipe) -> Reader:
    """A WAV stream as it comes. libsndfile would wait for whole blocks, and end at 2 GB."""
    stream = io.BufferedReader(pipe)
    header, name, length, row_bytes = stream.read(12), b"", 0, 0
    try:
        while name != b"data":
            name, length = struct.unpack("<4sI", heading := stream.read(8))
            size = 0 if name == b"data" else length + length % 2
            if len(header) + size > _MOST_HEADER_BYTES:
                raise ValueError
            header += heading + (body := stream.read(size))
            row_bytes = struct.unpack_from("<H", body, 12)[0] if name == b"fmt " else row_bytes
        with soundfile.SoundFile(io.BytesIO(header)) as sound:
            stated, subtype = _description(sound, Path(pipe.name)), sound.subtype
        if not (row_bytes and soundfile.check_format("RAW", subtype, "LITTLE")):
            raise ValueError
    except (struct.error, ValueError, soundfile.LibsndfileError) as error:
        raise DataError(
            f"The WAV header in {pipe.name} is damaged, or its samples are compressed."
        ) from error

    def blocks() -> Iterator[Float32Array]:
        left, held = length if 0 < length < _ENDLESS_BYTES else math.inf, b""
        while left and (data := stream.read1(int(min(left, BLOCK_VALUES)))):
            left, held = left - len(data), held + data
            if end := len(held) // row_bytes * row_bytes:
                rows, held = io.BytesIO(held[:end]), held[end:]
                channels = len(stated.channels)
                with soundfile.SoundFile(rows, "r", 1, channels, subtype, "LITTLE", "RAW") as raw:
                    yield raw.read(dtype="float32", always_2d=True)

    return Reader(
        stated.rate_hz, stated.channels, stated.units, blocks(), probe_rows=PIPE_PROBE_ROWS
    )


def _unwritten_lengths(path: Path) -> dict[int, bytes]:
    """By offset, the lengths that a recorder would have written last, if it stopped too soon."""
    size = path.stat().st_size
    with path.open("rb") as file:
        kind, data, stated = file.read(12)[:4], 0, 0
        for _ in range(_MOST_CHUNKS * (kind in (b"RIFF", b"RF64"))):
            if len(header := file.read(8)) < 8:
                return {}
            name, length = struct.unpack("<4sI", header)
            if name == b"ds64":
                stated = int.from_bytes(file.peek(16)[8:16], "little")
            if name == b"data":
                data, stated = file.tell(), stated if kind == b"RF64" else length
                break
            file.seek(length + length % 2, io.SEEK_CUR)
        left = size - data - stated
        if not data or left <= (_MOST_PADDING_BYTES if stated else 0):
            return {}
        file.seek(data + stated)
        after = re.match(rb"(?s)\0?(?:ID3[\2-\4]|[\w ]{4}(....))", file.read(9))
    if after and int.from_bytes(after[1] or b"", "little") < left:
        return {}  # Tags, not samples.
    if kind == b"RF64":
        return {20: struct.pack("<QQ", size - 8, size - data)}
    return {at - 4: struct.pack("<I", min(size - at, 0xFFFF_FFFF)) for at in (8, data)}


class _Finished(io.FileIO):
    """A file as it would read with some bytes replaced."""

    def __init__(self, path: Path, replaced: dict[int, bytes]) -> None:
        super().__init__(path)
        self._replaced = {
            at + n: byte for at, new in replaced.items() for n, byte in enumerate(new)
        }

    def readinto(self, buffer: Any) -> int:
        start, count = self.tell(), super().readinto(buffer) or 0
        for at, byte in self._replaced.items():
            if 0 <= at - start < count:
                memoryview(buffer)[at - start] = byte
        return count


def _description(sound: soundfile.SoundFile, path: Path) -> Description:
    try:
        stored = Description.from_comment(sound.comment)
    except DataError as error:
        raise error.reworded(f"Cannot read {path}: {error.message}") from error
    count = sound.channels
    plain = Description(float(sound.samplerate), numbered_channels(count), (None,) * count)
    # An editor keeps the comment when it resamples, drops channels or scales to integers.
    if stored is None or not len(stored.channels) == len(stored.units) == count:
        return plain
    return Description(
        stored.rate_hz if abs(stored.rate_hz - plain.rate_hz) <= 0.5 else plain.rate_hz,
        stored.channels,
        stored.units if sound.subtype in ("FLOAT", "DOUBLE") else plain.units,
        machine=stored.machine,
    )


def _blocks(sound: soundfile.SoundFile, path: Path) -> Iterator[Float32Array]:
    try:
        while len(block := sound.read(BLOCK_VALUES // sound.channels, "float32", always_2d=True)):
            yield block
    except soundfile.LibsndfileError as error:
        raise DataError(f"{path} is damaged ({error.error_string}). Copy it again.") from error
