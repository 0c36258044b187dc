"""What the device would say of each labelled recording, and so of each specimen."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from edgediag.inference.classes import UNKNOWN
from edgediag.inference.voting import Smoother, Verdict, unknown
from edgediag.signal.quality import REMEDIES
from edgediag_export.datasets.windows import TOO_SHORT, CutRecording
from edgediag_export.training.evaluation import Answers


@dataclass(frozen=True)
class RecordingVerdict:
    """The summary that `classify` would give, beside the true `label`."""

    path: str
    specimen: str | None
    label: str
    verdict: str
    reason: str | None
    windows: dict[str, int]
    """By their answer, commonest first."""

    @property
    def outcome(self) -> str:
        """`right`, `wrong` or `unknown`."""
        return {self.label: "right", UNKNOWN: UNKNOWN}.get(self.verdict, "wrong")


@dataclass(frozen=True)
class SpecimenVerdicts:
    """One bearing in one condition: how many of its recordings and windows got each answer."""

    specimen: str
    label: str
    recordings: dict[str, int]
    windows: dict[str, int]


def by_recording(
    recordings: Sequence[CutRecording], answers: Answers, window_s: float
) -> list[RecordingVerdict]:
    """The runtime's vote on each recording's windows, with those of a sensor fault among them."""
    verdicts, found = iter(answers.verdicts), []
    for each in recordings:
        votes = dict(zip(each.numbers, islice(verdicts, len(each.numbers)), strict=True))
        votes |= {number: unknown(fault, REMEDIES[fault]) for number, fault in each.faults.items()}
        smoother = Smoother(window_s, answers.classes)
        for number in sorted(votes):
            smoother.add(votes[number], number * window_s)
        overall = smoother.overall() if votes else Verdict(UNKNOWN, TOO_SHORT)
        label = answers.labels[each.label]
        found.append(
            RecordingVerdict(
                each.name, each.specimen, label, overall.label, overall.reason, smoother.counts()
            )
        )
    return found


def by_specimen(recordings: Sequence[RecordingVerdict]) -> list[SpecimenVerdicts]:
    """The totals of the recordings that name their specimen."""
    groups = defaultdict(list)
    for each in recordings:
        if each.specimen:
            groups[each.specimen, each.label].append(each)
    return [
        SpecimenVerdicts(
            specimen,
            label,
            dict(Counter(each.verdict for each in group).most_common()),
            dict(sum((Counter(each.windows) for each in group), Counter[str]()).most_common()),
        )
        for (specimen, label), group in groups.items()
    ]
