"""Labelled recordings in memory, each signal once."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from edgediag.arrays import Float32Array
from edgediag.errors import DataError, UsageError
from edgediag.signal.rates import MAX_RATE_HZ, MIN_RATE_HZ
from edgediag.signal.units import conversion
from edgediag.sources.channels import resolve_channels
from edgediag.sources.files import Recording, read
from edgediag.sources.settings import SIMULATED
from edgediag_export.datasets.listing import list_entries
from edgediag_export.datasets.manifest import Entry
from edgediag_export.datasets.simulated import simulated_recordings

# A rate that was measured from a file's times is seldom quite the nominal one.
_RATE_TOLERANCE = 0.01


@dataclass(frozen=True, eq=False)
class LabelledRecording:
    """`[n, channels]` samples of one class. `name` is for messages.

    It may be given any array of numbers, and one of a single channel may be `[n]`.
    """

    samples: Float32Array
    rate_hz: float
    label: str
    specimen: str | None = None
    name: str = "a recording"
    channel_names: tuple[str, ...] = ()
    breaks: tuple[int, ...] = ()
    """The rows of `samples` that follow a gap."""
    unit: str | None = None

    def __post_init__(self) -> None:
        samples = np.asarray(self.samples)
        if samples.ndim not in (1, 2) or samples.dtype.kind not in "fiu":
            raise DataError(
                f"The samples of {self.name} are {samples.dtype} of shape {samples.shape}. Give "
                "real numbers, as [samples] or [samples, channels]."
            )
        columns = samples[:, None] if samples.ndim == 1 else samples
        object.__setattr__(self, "samples", columns.astype(np.float32, copy=False))

    def converted(self, unit: str | None) -> "LabelledRecording":
        """In that unit if its own can be converted, and else as it is."""
        if factor := conversion(self.unit, unit):
            samples = self.samples if factor == 1 else self.samples * factor
            return replace(self, samples=samples, unit=unit)
        return self

    def in_unit(self, unit: str | None) -> "LabelledRecording":
        """For a model that reads the level in `unit`. With none, numbers are taken as they are."""
        if unit and not conversion(self.unit, unit):
            raise DataError(
                f"{self.name} {f'is in {self.unit}' if self.unit else 'states no unit'}, so its "
                f"level cannot be compared with those in {unit}. Give it in a manifest's column "
                "named unit, or leave the recording out."
            )
        return self.converted(unit)


def load_recordings(
    data: Path,
    *,
    channel: str | None = None,
    channels: int | None = None,
    rate_hz: float | None = None,
) -> Iterator[LabelledRecording]:
    """The recordings of `DATA`, one at a time.

    `channel` takes the place of a manifest's column. `channels` is how many a model needs, and by
    default as many as are named. `rate_hz` is for files whose rate nothing states.
    """
    return (load() for _, load in recording_loaders(data, channel, channels, rate_hz))


def recording_loaders(
    data: Path, channel: str | None, channels: int | None, rate_hz: float | None = None
) -> Iterator[tuple[Path, Callable[[], LabelledRecording]]]:
    """For each of `load_recordings`, its path and the function that loads it."""

    def load(entry: Entry) -> LabelledRecording:
        chosen = channel or entry.channel
        recording = read(entry.path, chosen)
        if not (recording.rate_hz or entry.rate_hz):
            recording = replace(recording, rate_hz=rate_hz)
        return _labelled(entry, recording, chosen, channels)

    if str(data) == SIMULATED and not data.exists():
        for name, label, recording in simulated_recordings():
            entry = Entry(Path(name), label)
            # A model of one channel will be run on every axis.
            for axis in [channel] if channel or (channels or 1) > 1 else recording.channels:
                yield entry.path, partial(_labelled, entry, recording, axis, channels)
    else:
        yield from ((entry.path, partial(load, entry)) for entry in list_entries(data))


@dataclass(frozen=True)
class Signature:
    """What tells a recording from its copies, without its samples."""

    digest: bytes
    label: str
    name: str

    @classmethod
    def of(cls, recording: LabelledRecording) -> "Signature":
        """By a hash of the samples."""
        digest = hashlib.sha256(np.ascontiguousarray(recording.samples).tobytes()).digest()
        return cls(digest, recording.label, recording.name)

    def is_new(self, seen: dict[bytes, "Signature"]) -> bool:
        """Whether no copy was `seen`, as it now is. One under another label is an error."""
        first = seen.setdefault(self.digest, self)
        if first.label != self.label:
            raise DataError(
                f"{first.name} ({first.label}) and {self.name} ({self.label}) hold the same "
                "samples under different labels. Remove the wrong one."
            )
        return first is self


def distinct(recordings: Iterable[LabelledRecording]) -> Iterator[LabelledRecording]:
    """Drop repeats, under whatever name: a copy in the test data would be scored from memory."""
    seen: dict[bytes, Signature] = {}
    return (each for each in recordings if Signature.of(each).is_new(seen))


def _labelled(
    entry: Entry, recording: Recording, channel: str | None, count: int | None
) -> LabelledRecording:
    rate_hz = _rate_hz(entry, recording)
    if count is None:
        count = 1 if channel is None or channel in recording.channels else channel.count(",") + 1
    try:
        columns = resolve_channels(channel, recording, count)
    except (UsageError, DataError) as error:
        raise error.reworded(f"{entry.path}: {error.message}") from error
    units = {recording.units[index] or entry.unit for index in columns}
    return LabelledRecording(
        recording.samples[:, list(columns)],
        rate_hz,
        entry.label,
        entry.specimen,
        name=str(entry.path),
        channel_names=tuple(recording.channels[index] for index in columns),
        breaks=tuple(row for row, _ in recording.gaps),
        unit=units.pop() if len(units) == 1 else None,
    )


def _rate_hz(entry: Entry, recording: Recording) -> float:
    listed, own = entry.rate_hz, recording.rate_hz
    if listed and own and abs(listed - own) > _RATE_TOLERANCE * own:
        raise DataError(
            f"The manifest gives {entry.path} a rate of {listed:.8g} Hz, but the file itself says "
            f"{own:.8g} Hz. Empty that cell, or save the file again with the right rate."
        )
    rate_hz = listed or own
    if rate_hz is None:
        why = f": {recording.why_no_rate}" if recording.why_no_rate else ""
        raise DataError(
            f"{entry.path} does not state its rate{why}. Give it in a manifest's column named "
            "rate, or as the rate to train at."
        )
    if not MIN_RATE_HZ <= rate_hz <= MAX_RATE_HZ:
        raise DataError(
            f"{entry.path} is sampled at {rate_hz:g} Hz, as no vibration is. Leave it out."
        )
    return rate_hz
