"""Saving a source as WAV files, one for each unbroken stretch."""

import os
from collections.abc import Callable, Generator, Iterable
from dataclasses import replace
from itertools import count
from pathlib import Path

from msgspec import Struct

from edgediag.atomic import check_writable
from edgediag.errors import DataError, UsageError
from edgediag.inference.classes import UNKNOWN
from edgediag.pipeline.events import GapEvent
from edgediag.signal.frames import Frame, Gap
from edgediag.sources.channels import named_channels
from edgediag.sources.files.wav_description import Description
from edgediag.sources.files.wav_writer import MAX_BYTES, WavWriter, check_wav_name
from edgediag.sources.manifest.appender import ManifestAppender


class SavedFile(Struct, frozen=True, kw_only=True, tag="file"):
    """A finished file. `t` is where it starts in the signal."""

    path: str
    t: float
    samples: int
    rate_hz: float
    channels: tuple[str, ...]
    units: tuple[str | None, ...]


class Recorded(Struct, frozen=True, kw_only=True, tag="recorded"):
    """The whole recording, after its last file."""

    files: int = 0
    seconds: float = 0.0
    gaps: int = 0
    lost_samples: int = 0
    uncounted_gaps: int = 0


def manifest_for(
    output: Path, manifest: Path | None, label: str | None, specimen: str | None
) -> ManifestAppender | None:
    """Where the files will be listed, if anywhere. By default it is beside them."""
    if label is None:
        if manifest is not None or specimen is not None:
            raise UsageError("A row of a manifest needs a label. Give one.", setting="label")
        return None
    if label.strip().casefold() == UNKNOWN:
        raise UsageError(f"The label {label!r} is reserved. Name the machine's condition.")
    manifest = manifest or output.with_name("manifest.csv")
    if manifest.resolve() == output.resolve():
        raise UsageError(f"{manifest} cannot be both the recording and the manifest.")
    return ManifestAppender(manifest, label, specimen, first=output)


class Recorder:
    """Writes `pump.wav`, and after each break `pump-002.wav` and so on. It overwrites nothing."""

    def __init__(
        self,
        path: Path,
        *,
        seconds: float | None = None,
        channel: str | None = None,
        max_file_bytes: int = MAX_BYTES,
    ) -> None:
        check_writable(path)
        check_wav_name(path)
        if os.path.lexists(path):
            raise UsageError(f"{path} exists. Give another name, or delete it first.")
        if seconds is not None and not 0 < seconds < 1e9:
            raise UsageError(f"Cannot record {seconds:g} seconds. Give a positive number.")
        self._path, self._seconds, self._channel = path, seconds, channel
        self._max_file_bytes = max_file_bytes
        self._numbers = count(1)
        self._writer: WavWriter | None = None
        self._start_s = self._end_s = self._saved_s = 0.0
        self._files = 0

    def record(
        self,
        items: Iterable[Frame | Gap],
        manifest: ManifestAppender | None = None,
        notify: Callable[[str], None] = lambda _: None,
    ) -> Generator[SavedFile | GapEvent | Recorded, None, None]:
        """Each file as it is finished and each gap, then the totals."""
        gaps = lost = uncounted = 0
        doubted = False
        try:
            for item in items:
                if isinstance(item, Frame) and not item.rate_doubt:
                    if not (self._files or self._writer or self._seconds):
                        notify(f"Recording to {self._path}. Ctrl-C ends it.")
                    doubted = False
                    if (yield from self._save(self._chosen(item), manifest)):
                        break
                    continue
                yield from self._finish()
                if isinstance(item, Frame):
                    # A file with the wrong rate would teach a model the wrong frequencies.
                    if not self._files:
                        raise DataError(f"Nothing was recorded. {item.rate_doubt}")
                    if not doubted:
                        notify(item.rate_doubt)
                    lost, gaps, doubted = lost + len(item.samples), gaps + (not doubted), True
                    continue
                gaps, lost = gaps + 1, lost + (item.lost_samples or 0)
                uncounted += item.lost_samples is None
                yield GapEvent(t=self._end_s, lost_samples=item.lost_samples, cause=item.cause)
            yield from self._finish(last=True)
        finally:
            if self._writer:
                self._writer.close()
        if not self._files:
            raise DataError(f"No samples came, so {self._path} was not written.")
        yield Recorded(
            files=self._files,
            seconds=round(self._saved_s, 6),
            gaps=gaps,
            lost_samples=lost,
            uncounted_gaps=uncounted,
        )

    def _chosen(self, frame: Frame) -> Frame:
        spec = self._channel
        if spec is None:
            return frame
        columns = named_channels(spec, frame.channels, frame.first_channel)
        return replace(
            frame,
            samples=frame.samples[:, list(columns)],
            channels=tuple(frame.channels[each] for each in columns),
            units=tuple(frame.units[each] for each in columns if frame.units),
        )

    def _save(
        self, frame: Frame, manifest: ManifestAppender | None
    ) -> Generator[SavedFile, None, bool]:
        """Write a frame, and return whether the recording is now long enough."""
        description, samples, rate_hz = Description.of(frame), frame.samples, frame.rate_hz
        if self._writer and self._writer.description != description:
            yield from self._finish()
        wanted = len(samples) + 1
        if self._seconds is not None:
            wanted = max(1, round((self._seconds - self._saved_s) * rate_hz))
        samples, position = samples[:wanted], frame.first_sample
        while len(samples):
            if self._writer is None:
                self._writer = self._create(description, manifest)
                self._start_s = position / rate_hz
            writer = self._writer
            part, samples = samples[: writer.room], samples[writer.room :]
            writer.write(part)
            # Listed from its first samples on, so that a killed recording is listed too.
            if manifest and writer.samples == len(part):
                manifest.add(writer.path)
            position += len(part)
            self._end_s = position / rate_hz
            self._saved_s += len(part) / rate_hz
            if not writer.room:
                yield from self._finish()
        return wanted <= len(frame.samples)

    def _create(self, description: Description, manifest: ManifestAppender | None) -> WavWriter:
        while True:
            number = next(self._numbers)
            path = self._path.with_stem(self._path.stem + (f"-{number:03}" if number > 1 else ""))
            if not (os.path.lexists(path) or (manifest and manifest.contradicts(path))):
                return WavWriter(path, description, max_bytes=self._max_file_bytes)

    def _finish(self, *, last: bool = False) -> Generator[SavedFile, None, None]:
        writer, self._writer = self._writer, None
        if writer is None:
            return
        stated = writer.description
        # Waiting for an SD card between stretches would itself cause the next gap.
        writer.close(sync=last)
        self._files += 1
        yield SavedFile(
            path=str(writer.path),
            t=self._start_s,
            samples=writer.samples,
            rate_hz=stated.rate_hz,
            channels=stated.channels,
            units=stated.units,
        )
