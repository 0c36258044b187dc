"""Labelled windows, cut and checked exactly as the runtime would."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edgediag.arrays import Float32Array
from edgediag.errors import DataError
from edgediag.signal.quality import SensorFault, find_fault
from edgediag.signal.windowing import Window, Windower
from edgediag.spreading.capacity import Load
from edgediag.spreading.spread import OnProgress, spread
from edgediag_export.datasets.labels import name_key
from edgediag_export.datasets.recordings import LabelledRecording, Signature, recording_loaders

TOO_SHORT = "too_short"
"""Counts whole recordings, where every other reason for skipping counts windows."""


@dataclass(frozen=True, eq=False)
class LabelledWindows:
    """`[n, channels, window]` samples, with the class index of each window."""

    samples: Float32Array
    labels: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.labels)

    def balanced(self, limit: int, *, repeat: bool = False) -> "LabelledWindows":
        """At most `limit` windows spread evenly over the classes and within each.

        With `repeat`, a class that has too few gives its windows more than once.
        """
        classes = sorted(
            (np.flatnonzero(self.labels == each) for each in set(self.labels)), key=len
        )
        chosen: list[int] = []
        for done, rows in enumerate(classes):
            share = max(1, (limit - len(chosen)) // (len(classes) - done))
            count = share if repeat else min(share, len(rows))
            chosen += rows[np.arange(count) * len(rows) // count].tolist()
        return LabelledWindows(self.samples[sorted(chosen)], self.labels[sorted(chosen)])


@dataclass(frozen=True, eq=False)
class CutRecording:
    """A recording's usable windows. `numbers` gives their places among all of its windows."""

    windows: Float32Array
    numbers: list[int]
    label: int
    specimen: str | None
    skipped: Counter[str]
    name: str = ""
    faults: dict[int, SensorFault] = field(default_factory=dict)
    """Why each window that was skipped is of no use, by its number."""


@dataclass(frozen=True, eq=False)
class WindowedData:
    """All the usable windows of `DATA`, their class names, and what was skipped, by reason."""

    windows: LabelledWindows
    labels: tuple[str, ...]
    skipped: dict[str, int] = field(default_factory=dict)
    channel_names: tuple[str, ...] = ()
    recordings: Sequence[CutRecording] = ()
    """Whose windows those are, in their order."""


@dataclass(frozen=True, eq=False)
class _Loaded:
    signature: Signature
    channel_names: tuple[str, ...]
    cut: CutRecording | DataError
    """What is wrong with a recording matters only if it is no copy of an earlier one."""


def cut(recording: LabelledRecording, label: int, rate_hz: float, window: int) -> CutRecording:
    """Resample, cut without overlap, and drop the windows that the runtime would not classify."""
    channels = recording.samples.shape[1]
    kept, faults = {}, {}
    for number, piece in _numbered_windows(recording, rate_hz, window):
        if fault := find_fault(piece.source_samples) or find_fault(piece.samples):
            faults[number] = fault
        else:
            kept[number] = piece.samples.T
    skipped = Counter(each.value for each in faults.values())
    if not kept and not skipped:
        skipped[TOO_SHORT] = 1
    windows = np.array(list(kept.values()), np.float32).reshape(-1, channels, window)
    return CutRecording(
        windows, list(kept), label, recording.specimen, skipped, recording.name, faults
    )


def _numbered_windows(
    recording: LabelledRecording, rate_hz: float, window: int
) -> Iterator[tuple[int, Window]]:
    number = 0
    for run in np.split(recording.samples, recording.breaks):
        windower = Windower(
            from_hz=recording.rate_hz,
            to_hz=rate_hz,
            channels=run.shape[1],
            length=window,
            hop=window,
            start_s=0,
        )
        pieces = [*windower.push(run), *windower.finish()]
        yield from enumerate(pieces, number)
        # Training joins windows whose numbers follow each other, so a gap takes up a number.
        number += len(pieces) + 1


def gather(recordings: Sequence[CutRecording]) -> LabelledWindows:
    """The windows of all the recordings, in order."""
    return LabelledWindows(
        np.concatenate([each.windows for each in recordings]),
        np.concatenate([np.full(len(each.windows), each.label, np.int64) for each in recordings]),
    )


def joined(parts: Sequence[LabelledWindows]) -> LabelledWindows:
    """The windows of all the parts, in order."""
    return LabelledWindows(
        np.concatenate([each.samples for each in parts]),
        np.concatenate([each.labels for each in parts]),
    )


def count_skipped(recordings: Iterable[CutRecording]) -> dict[str, int]:
    """What the recordings lost, by reason."""
    return dict(sum((each.skipped for each in recordings), Counter[str]()))


def load_windows(
    data: Path,
    *,
    rate_hz: float,
    window: int,
    channels: int = 1,
    channel: str | None = None,
    labels: Sequence[str] | None = None,
    min_rate_hz: float = 0,
    unit: str | None = None,
    on_progress: OnProgress | None = None,
) -> WindowedData:
    """The windows that a model of this rate, window and channel count would be given from `DATA`.

    With a model's `labels`, the class indices are the model's and any other label is refused.
    """
    names = list(labels or ())
    indices = {name_key(name): index for index, name in enumerate(names)}

    def load_and_cut(job: tuple[Path, Callable[[], LabelledRecording]], _: object) -> _Loaded:
        recording = job[1]()
        loaded = partial(_Loaded, Signature.of(recording), recording.channel_names)
        try:
            if recording.rate_hz < min_rate_hz:
                raise DataError(
                    f"{recording.name} is sampled at {recording.rate_hz:.8g} Hz, and this model "
                    f"needs at least {min_rate_hz:.8g} Hz. Leave it out, or train a model at its "
                    "rate."
                )
            if labels is not None and name_key(recording.label) not in indices:
                raise DataError(
                    f"{recording.name} is labelled {recording.label!r}, which the model does not "
                    f"know. Leave it out, or use one of: {', '.join(labels)}."
                )
            return loaded(cut(recording.in_unit(unit), 0, rate_hz, window))
        except DataError as error:
            return loaded(error)

    recordings = []
    channel_names: tuple[str, ...] = ()
    seen: dict[bytes, Signature] = {}
    jobs = list(recording_loaders(data, channel, channels))
    load = Load.of_files(path for path, _ in jobs)
    with spread(
        load_and_cut, jobs, load, name=lambda job: str(job[0]), on_progress=on_progress
    ) as results:
        for each in filter(lambda each: each.signature.is_new(seen), results):
            if isinstance(each.cut, DataError):
                raise each.cut
            if (key := name_key(each.signature.label)) not in indices:
                indices[key] = len(names)
                names.append(each.signature.label)
            recordings.append(replace(each.cut, label=indices[key]))
            channel_names = channel_names or each.channel_names
    windows, skipped = gather(recordings), count_skipped(recordings)
    if not len(windows):
        raise DataError(
            f"{data} gives no usable window of {window} samples at {rate_hz:.8g} Hz: "
            f"{describe_skipped(skipped)}. Give longer or cleaner recordings."
        )
    return WindowedData(windows, tuple(names), skipped, channel_names, recordings)


def describe_skipped(skipped: dict[str, int]) -> str:
    """Such as `3 clipped windows, 1 recording shorter than a window`."""
    parts = []
    for reason, count in sorted(skipped.items()):
        plural = "" if count == 1 else "s"
        if reason == TOO_SHORT:
            parts.append(f"{count} recording{plural} shorter than a window")
        else:
            parts.append(
                f"{count} {reason.replace('not_finite', 'NaN or infinite')} window{plural}"
            )
    return ", ".join(parts)
