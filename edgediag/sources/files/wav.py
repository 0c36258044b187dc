"""WAV and FLAC in every sample format, through libsndfile. Integers are scaled to ±1."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import soundfile

from edgediag.arrays import Float32Array
from edgediag.errors import DataError
from edgediag.signal.frames import numbered_channels
from edgediag.sources.files.reader import BLOCK_VALUES, Reader
from edgediag.sources.files.wav_description import Description


@contextmanager
def open_wav(path: Path) -> Iterator[Reader]:
    """Open a WAV or FLAC file for reading in blocks."""
    try:
        # As bytes, so that a name in any encoding reaches the library unchanged.
        sound = soundfile.SoundFile(bytes(path))
    except (soundfile.LibsndfileError, TypeError) as error:  # TypeError: a name ending in .raw
        raise DataError(
            f"{path} is not a WAV or FLAC file, or its header is damaged. Save or copy it again."
        ) from error
    with sound:
        stated = _description(sound, path)
        yield Reader(stated.rate_hz, stated.channels, stated.units, _blocks(sound, path))


def _description(sound: soundfile.SoundFile, path: Path) -> Description:
    try:
        stored = Description.from_comment(sound.comment)
    except DataError as error:
        raise DataError(f"Cannot read {path}: {error}") from error
    count = sound.channels
    plain = Description(float(sound.samplerate), numbered_channels(count), (None,) * count)
    # An editor keeps the comment when it resamples, drops channels or scales to integers.
    if stored is None or not len(stored.channels) == len(stored.units) == count:
        return plain
    return Description(
        stored.rate_hz if abs(stored.rate_hz - plain.rate_hz) <= 0.5 else plain.rate_hz,
        stored.channels,
        stored.units if sound.subtype in ("FLOAT", "DOUBLE") else plain.units,
    )


def _blocks(sound: soundfile.SoundFile, path: Path) -> Iterator[Float32Array]:
    try:
        while len(block := sound.read(BLOCK_VALUES // sound.channels, "float32", always_2d=True)):
            yield block
    except soundfile.LibsndfileError as error:
        raise DataError(f"{path} is damaged ({error.error_string}). Copy it again.") from error
