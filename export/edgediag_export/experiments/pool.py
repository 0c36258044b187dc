"""Every window that an experiment may draw, with the specimen and the rig that it came from."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edgediag.arrays import Float32Array
from edgediag.errors import DataError, UsageError
from edgediag_export.datasets.bandwidth import band_limit
from edgediag_export.datasets.labels import name_key, one_spelling
from edgediag_export.datasets.recordings import LabelledRecording, distinct, load_recordings
from edgediag_export.datasets.windows import LabelledWindows, gather
from edgediag_export.training.corpus import prepare

MIN_WINDOWS = 3
"""Of a class: one each to train, validate and test."""
UNNAMED = -1


@dataclass(frozen=True, eq=False)
class Pool:
    """`specimens` and `rigs` give a number for each window. A specimen may be `UNNAMED`."""

    windows: LabelledWindows
    labels: tuple[str, ...]
    specimens: NDArray[np.int64]
    rigs: NDArray[np.int64]
    rate_hz: float

    @cached_property
    def digest(self) -> str:
        """Names the content, wherever the files lie."""
        digest = hashlib.sha256(repr((self.labels, self.windows.samples.shape)).encode())
        for array in (self.windows.samples, self.windows.labels, self.specimens, self.rigs):
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()


def load_pool(
    data: Sequence[Path],
    window: int,
    *,
    specimens_as_classes: bool = False,
    classes: Sequence[str] = (),
    channel: str | None = None,
) -> Pool:
    """The windows of each rig's `DATA` at the lowest of their rates, of `classes` or of all."""
    rig_of = dict(_recordings(data, channel, classes, specimens_as_classes))
    spelling = one_spelling(each.label for each in rig_of)
    rig_of = {replace(each, label=spelling[each.label]): rig for each, rig in rig_of.items()}
    unique = list(distinct(rig_of))
    corpus = prepare(unique, window=window)
    for label, count in corpus.windows_by_label.items():
        if count < MIN_WINDOWS:
            raise DataError(
                f"The class {label} has {count} usable windows of {window} samples, and needs "
                f"{MIN_WINDOWS} just to train, validate and test. Give longer recordings."
            )
    cuts = corpus.recordings
    if any(each.rate_hz != corpus.rate_hz for each in unique):
        # Or the resampler's roll-off would tell which recordings it has touched.
        cuts = [replace(each, windows=_band_limited(each.windows)) for each in cuts]
    numbers: dict[tuple[int, str], int] = {}
    specimens = [
        numbers.setdefault((rig_of[each], each.specimen), len(numbers))
        if each.specimen
        else UNNAMED
        for each in unique
    ]
    counts = [len(each.windows) for each in cuts]
    rigs = np.repeat([rig_of[each] for each in unique], counts)
    return Pool(gather(cuts), corpus.labels, np.repeat(specimens, counts), rigs, corpus.rate_hz)


def _recordings(
    data: Sequence[Path], channel: str | None, classes: Sequence[str], specimens_as_classes: bool
) -> Iterator[tuple[LabelledRecording, int]]:
    wanted = {name_key(name): name for name in classes}
    found = {}
    for rig, path in enumerate(data):
        for recording in load_recordings(path, channel=channel):
            found[name_key(recording.label)] = recording.label
            if wanted and name_key(recording.label) not in wanted:
                continue
            if not specimens_as_classes:
                yield recording, rig
            elif recording.specimen:
                of_rig = f" of rig {rig + 1}" if len(data) > 1 else ""
                yield replace(recording, label=recording.specimen + of_rig), rig
            else:
                raise DataError(
                    f"{recording.name} names no specimen, so specimens cannot be the classes. "
                    "Give it in a manifest's column named specimen."
                )
    for key in sorted(wanted.keys() - found.keys()):
        raise UsageError(
            f"No recording is labelled {wanted[key]!r}. Choose from {', '.join(found.values())}."
        )


def _band_limited(windows: Float32Array) -> Float32Array:
    if not len(windows):
        return windows
    return np.stack(np.split(band_limit(np.concatenate(list(windows), -1)), len(windows), -1))
