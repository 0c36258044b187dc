"""The signal around a warning or an alarm, as WAV files with every axis."""

import errno
import os
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from edgediag.service.storage.folder import FILE_MODE, FOLDER_MODE, hand_over
from edgediag.signal.segments import Segment
from edgediag.sources.files.wav_description import Description
from edgediag.sources.files.wav_writer import WavWriter

FOLDER, SOUND_FOLDER = "waveforms", "sound"
SEGMENTS_BEFORE, SEGMENTS_AFTER = 8, 4
# The last of the disk is left for the alarm itself.
_SPARED_BYTES = 1 << 20
_NAME = re.compile(r"(\d{8,15})-[\w-]*\.wav", re.ASCII)


class Waveform:
    """One unbroken stretch: what led up to an event, and then a few segments as they come.

    Only the storage thread calls its methods.
    """

    def __init__(
        self, state_dir: Path, name: str, past: Sequence[Segment], machine: dict[str, Any]
    ) -> None:
        self.name, self._machine = name, machine
        self._path, self._bytes = state_dir / self.name, waveform_bytes(past[-1])
        past = list(past)[-SEGMENTS_BEFORE:]
        self._past = past[max((at for at, each in enumerate(past) if not each.joined), default=0) :]
        self._writer: WavWriter | None = None

    def start(self) -> None:
        """Write what led up to the event, or raise and leave no file."""
        path, past, self._past = self._path, self._past, []
        if shutil.disk_usage(path.parents[1]).free < self._bytes + _SPARED_BYTES:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        if not path.parent.exists():
            path.parent.mkdir(FOLDER_MODE)
            hand_over(path.parent)
        names, units = zip(*((axis.name, axis.unit) for axis in past[-1].axes), strict=True)
        stated = Description(past[-1].rate_hz, names, units, machine=self._machine)
        self._writer = WavWriter(path, stated, mode=FILE_MODE)
        try:
            hand_over(path)
            for segment in past:
                self._writer.write(segment.samples.T)
        except OSError:
            self.close()
            path.unlink(missing_ok=True)
            raise

    def write_if_absent(self) -> None:
        """All of one that belongs to no event, and so is worth no complaint."""
        with suppress(OSError, ValueError):
            self.start()
            self.close()

    def add(self, segment: Segment) -> None:
        """Append the next segment, or finish the file if that cannot be done."""
        try:
            if self._writer:
                self._writer.write(segment.samples.T)
        except OSError:
            self.close()

    def close(self) -> None:
        """Finish the file with what it has."""
        writer, self._writer = self._writer, None
        if writer:
            # Waiting for a slow card to take megabytes would hold up the next alarm.
            with suppress(OSError):
                writer.close(sync=False)


def waveform_name(sequence: int, label: str) -> str:
    """Of an event's, in the state folder."""
    return f"{FOLDER}/{sequence:08}-{re.sub('[^A-Za-z0-9]+', '-', label).strip('-')}.wav"


def waveform_bytes(segment: Segment) -> int:
    """The size of a whole waveform of such segments."""
    return segment.samples.nbytes * (SEGMENTS_BEFORE + SEGMENTS_AFTER)


def saved_waveforms(state_dir: Path) -> list[tuple[int, Path]]:
    """Our own files with their events' sequence numbers, oldest first."""
    paths = (state_dir / FOLDER).glob("*.wav")
    return sorted((int(name[1]), path) for path in paths if (name := _NAME.fullmatch(path.name)))
