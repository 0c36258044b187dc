"""WAV in every sample format, through libsndfile. Integers are scaled to ±1."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import soundfile

from edgediag.arrays import Float32Array
from edgediag.errors import DataError
from edgediag.signal.frames import numbered_channels
from edgediag.sources.files.reader import BLOCK_VALUES, Reader


@contextmanager
def open_wav(path: Path) -> Iterator[Reader]:
    """Open a WAV file for reading in blocks."""
    try:
        # As bytes, so that a name in any encoding reaches the library unchanged.
        sound = soundfile.SoundFile(bytes(path))
    except (soundfile.LibsndfileError, TypeError) as error:  # TypeError: a headerless .raw
        raise DataError(
            f"{path} is not a WAV file, or its header is damaged. Save the recording as WAV."
        ) from error
    with sound:
        yield Reader(
            rate_hz=float(sound.samplerate),
            channels=numbered_channels(sound.channels),
            units=(None,) * sound.channels,
            blocks=_blocks(sound, path),
        )


def _blocks(sound: soundfile.SoundFile, path: Path) -> Iterator[Float32Array]:
    try:
        while len(block := sound.read(BLOCK_VALUES // sound.channels, "float32", always_2d=True)):
            yield block
    except soundfile.LibsndfileError as error:
        raise DataError(f"{path} is damaged ({error.error_string}). Copy it again.") from error
