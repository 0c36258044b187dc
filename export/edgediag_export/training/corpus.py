"""Recordings made ready to train on: checked, brought to one rate and cut into windows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from edgediag.errors import DataError, UsageError
from edgediag.inference.card import MAX_CHANNELS
from edgediag.inference.classes import UNKNOWN
from edgediag.signal.rates import check_rate
from edgediag.sources.settings import SIMULATED
from edgediag_export.datasets.labels import healthy_classes, name_key
from edgediag_export.datasets.recordings import LabelledRecording, distinct
from edgediag_export.datasets.windows import CutRecording, count_skipped, cut

MAX_CLASSES = 1000
# A measured rate a shade under the nominal one still fills the band that training keeps.
RATE_TOLERANCE = 1.01


@dataclass(frozen=True, eq=False)
class Corpus:
    """Everything that a network may learn from or be scored on."""

    recordings: list[CutRecording]
    labels: tuple[str, ...]
    rate_hz: float
    window: int
    channels: int
    channel_names: tuple[str, ...]
    repeats: int
    """How many recordings were dropped as copies of another."""
    healthy: tuple[str, ...] = ()
    unit: str | None = None
    """The first that a recording states. The others were converted to it where they could be."""
    other_unit: LabelledRecording | None = None
    """One that could not."""

    def check_unit(self) -> None:
        """Raise DataError unless the recordings' levels can be compared."""
        if self.other_unit:
            self.other_unit.in_unit(self.unit)

    @property
    def skipped(self) -> dict[str, int]:
        """What could not be used, by reason."""
        return count_skipped(self.recordings)

    @property
    def windows_by_label(self) -> dict[str, int]:
        """The usable windows of each class."""
        counts = dict.fromkeys(self.labels, 0)
        for recording in self.recordings:
            counts[self.labels[recording.label]] += len(recording.numbers)
        return counts

    def describe(self) -> str:
        """One phrase for the model card, naming no file."""
        specimens = {recording.specimen for recording in self.recordings}
        of_specimens = "" if None in specimens else f" of {len(specimens)} specimens"
        seconds = sum(self.windows_by_label.values()) * self.window / self.rate_hz
        simulated = all(each.name.startswith(f"{SIMULATED} ") for each in self.recordings)
        kind = "simulated recordings" if simulated else "recordings"
        return f"{len(self.recordings)} {kind}{of_specimens}, {seconds:.1f} s in all"


def prepare(
    recordings: Iterable[LabelledRecording],
    *,
    window: int = 1024,
    rate_hz: float | None = None,
    known: Sequence[str] = (),
    healthy: Sequence[str] | None = None,
) -> Corpus:
    """Cut recordings at `rate_hz`, which by default is the lowest of their rates.

    The `known` classes come first, whether or not any recording has them. `healthy` names
    those that are no fault, by default any with a name such as `healthy` or `normal`.
    """
    if rate_hz is not None:
        check_rate(rate_hz)
    listed = list(recordings)
    unique = list(distinct(listed))
    spelling = {name_key(label): label for label in known}
    unit = next((each.unit for each in unique if each.unit), None)
    unique = [
        replace(each.converted(unit), label=spelling.get(name_key(each.label), each.label))
        for each in unique
    ]
    labels = _labels(unique, known, healthy)
    slowest = min(unique, key=lambda recording: recording.rate_hz)
    rate_hz = float(rate_hz or slowest.rate_hz)
    if rate_hz > slowest.rate_hz * RATE_TOLERANCE:
        raise UsageError(
            f"Cannot train at {rate_hz:.8g} Hz: {slowest.name} is sampled at "
            f"{slowest.rate_hz:.8g} Hz, and the network would know it by its empty top band. "
            f"Give {slowest.rate_hz:.8g} Hz or less, or leave out the slower recordings.",
            setting="rate",
        )
    return Corpus(
        [cut(each, labels.index(each.label), rate_hz, window) for each in unique],
        labels,
        rate_hz,
        window,
        channels=_channels(unique),
        channel_names=unique[0].channel_names,
        repeats=len(listed) - len(unique),
        healthy=healthy_classes(labels, healthy),
        unit=unit,
        other_unit=next((each for each in unique if each.unit != unit), None),
    )


def _labels(
    recordings: list[LabelledRecording], known: Sequence[str], healthy: Sequence[str] | None
) -> tuple[str, ...]:
    if not recordings:
        raise DataError("There are no recordings to train on.")
    labels = (*known, *sorted({recording.label for recording in recordings} - {*known}))
    for recording in recordings:
        if name_key(recording.label) == UNKNOWN:
            raise DataError(
                f"{recording.name} is labelled {recording.label!r}, the word that edgediag keeps "
                "for a signal that it cannot classify. Rename the class or leave it out."
            )
    if len(labels) < 2 and healthy_classes(labels, healthy):
        raise DataError(
            f"All the recordings are {labels[0]}, and a network needs faults to learn from too. "
            "To be told when this machine changes you need no network: `edgediag trend FOLDER` "
            "learns a baseline from recordings, and `edgediag stream` from a sensor."
        )
    if len(labels) < 2:
        raise DataError(
            f"The recordings have only one class ({', '.join(labels)}), and training needs at "
            "least two. Add recordings with another label."
        )
    if len(labels) > MAX_CLASSES:
        raise DataError(
            f"The recordings have {len(labels)} classes, and the limit is {MAX_CLASSES}. Check "
            "that the labels name conditions rather than files."
        )
    return labels


def _channels(recordings: list[LabelledRecording]) -> int:
    channels = int(recordings[0].samples.shape[1])
    if channels > MAX_CHANNELS:
        raise UsageError(f"A model cannot take {channels} channels. Name at most {MAX_CHANNELS}.")
    for recording in recordings:
        if recording.samples.shape[1] != channels:
            raise DataError(
                f"{recordings[0].name} gives {channels} channels but {recording.name} gives "
                f"{recording.samples.shape[1]}. Name as many for every recording."
            )
    return channels
