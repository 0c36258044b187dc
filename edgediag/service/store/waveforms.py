"""The signal around a warning or an alarm, as WAV files."""

import errno
import os
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from edgediag.diagnosis.reading import Reading
from edgediag.service.store.folder import FILE_MODE, FOLDER_MODE, hand_over
from edgediag.sources.files.wav_description import Description
from edgediag.sources.files.wav_writer import WavWriter

FOLDER = "waveforms"
READINGS_BEFORE, READINGS_AFTER = 8, 4
# The last of the disk is left for the alarm itself.
_SPARED_BYTES = 1 << 20
_NAME = re.compile(r"(\d{8,15})-[\w-]*\.wav", re.ASCII)


class Clip:
    """One unbroken stretch. What led up to the alarm is written at once, the rest as it comes."""

    def __init__(self, state_dir: Path, sequence: int, label: str, past: Sequence[Reading]) -> None:
        past = past[-READINGS_BEFORE:]
        start = max((index for index, each in enumerate(past) if not each.joined), default=0)
        last = past[-1]
        needed = last.samples.nbytes * (READINGS_BEFORE + READINGS_AFTER) + _SPARED_BYTES
        if shutil.disk_usage(state_dir).free < needed:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        self.name = f"{FOLDER}/{sequence:08}-{re.sub('[^A-Za-z0-9]+', '-', label).strip('-')}.wav"
        path = state_dir / self.name
        if not path.parent.exists():
            path.parent.mkdir(FOLDER_MODE)
            hand_over(path.parent)
        description = Description(last.rate_hz, ("ch0",), (last.unit,))
        self._writer: WavWriter | None = WavWriter(path, description, mode=FILE_MODE)
        self._wanted = READINGS_AFTER
        try:
            hand_over(path)
            for reading in past[start:]:
                self._writer.write(reading.samples)
        except OSError:
            self.close()
            path.unlink(missing_ok=True)
            raise

    def add(self, reading: Reading) -> bool:
        """Append the next reading. False once the file is finished."""
        wanted, self._wanted = self._wanted, 0
        if self._writer and reading.joined:
            with suppress(OSError):
                self._writer.write(reading.samples)
                self._wanted = wanted - 1
        if not self._wanted:
            self.close()
        return bool(self._wanted)

    def close(self) -> None:
        """Finish the file with what it has."""
        writer, self._writer = self._writer, None
        if writer:
            # Waiting for a slow card to take a megabyte would hold up every point.
            with suppress(OSError):
                writer.close(sync=False)


def saved_waveforms(state_dir: Path) -> list[tuple[int, Path]]:
    """Our own files with their events' sequence numbers, oldest first."""
    paths = (state_dir / FOLDER).glob("*.wav")
    return sorted((int(name[1]), path) for path in paths if (name := _NAME.fullmatch(path.name)))
