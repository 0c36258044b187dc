"""A fetched dataset's folder: its recordings, their manifest, and a note of where they are from."""

import csv
import json
import os
import shutil
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from edgediag.arrays import Float32Array
from edgediag.errors import DataError
from edgediag.sources.files import Recording
from edgediag.sources.files.wav_description import Description
from edgediag.sources.files.wav_writer import WavWriter
from edgediag.sources.manifest.sheet import as_text

MANIFEST = "manifest.csv"
ABOUT = "edgediag-dataset.json"
_VERSION = 1
_COLUMNS = ("path", "label", "specimen", "rpm", "unit", "rate", "channel")
# As in training, which refuses a manifest's rate that is further from the file's own.
_RATE_TOLERANCE = 0.01


@dataclass(frozen=True)
class Part:
    """One of the authors' files, under its official name, and what they say of it."""

    name: str
    label: str
    specimen: str
    rate_hz: int
    rpm: float | None = None
    unit: str = ""
    other_suffixes: tuple[str, ...] = ()
    """Of the other formats in which it is published."""

    @property
    def stem(self) -> str:
        """The name without its suffix."""
        return Path(self.name).stem

    def has_rate_of(self, recording: Recording) -> bool:
        """False if the file states a rate other than the authors'."""
        own = recording.rate_hz
        return own is None or abs(own - self.rate_hz) <= _RATE_TOLERANCE * own


def is_whole(folder: Path) -> bool:
    """Whether a fetch made this folder. It gets its name only when all of it has been written."""
    return (folder / ABOUT).is_file() and (folder / MANIFEST).is_file()


class Folder:
    """A new folder being filled. Files under `disposable` are moved into it, and others copied."""

    def __init__(self, path: Path, disposable: Path) -> None:
        path.mkdir()
        self._path = path
        self._disposable = disposable
        self._rows: list[tuple[object, ...]] = []

    def keep(self, part: Part, source: Path, recording: Recording, channel: str) -> None:
        """List a file as it is. `recording` is what has been read from it."""
        if not part.has_rate_of(recording):
            raise DataError(
                f"{source} is sampled at {recording.rate_hz:.8g} Hz, but the authors' {part.name} "
                f"at {part.rate_hz} Hz. Get the original file."
            )
        suffix = source.suffix.lower()
        name = part.stem + suffix if suffix in part.other_suffixes else part.name
        if source.is_relative_to(self._disposable):
            source.rename(self._path / name)
        else:
            shutil.copyfile(source, self._path / name)
        self._list(part, name, channel)

    def write(
        self,
        part: Part,
        number: int,
        samples: Float32Array,
        channels: Sequence[str],
        *,
        used: str,
        note: str = "",
    ) -> None:
        """List one unbroken record from a file that cannot be listed as it is."""
        name = f"{part.stem}_{number:03}.wav"
        units = (part.unit or None,) * len(channels)
        writer = WavWriter(self._path / name, Description(part.rate_hz, (*channels,), units, note))
        with closing(writer):
            writer.write(samples)
        self._list(part, name, used)

    def finish(self, about: Mapping[str, object]) -> None:
        """Write the manifest and the note, and see everything onto the disk."""
        with (self._path / MANIFEST).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows([_COLUMNS, *self._rows])
        note = json.dumps({"version": _VERSION, **about}, indent=2)
        (self._path / ABOUT).write_text(note + "\n", "utf-8")
        for path in self._path.iterdir():
            with path.open("rb") as written:
                os.fsync(written.fileno())

    def _list(self, part: Part, name: str, channel: str) -> None:
        rpm = f"{part.rpm:g}" if part.rpm else ""
        self._rows.append(
            (name, part.label, part.specimen, rpm, part.unit, part.rate_hz, as_text(channel))
        )
