"""From a network's windows to a verdict: each window's answer, and the vote over many."""

import math
from collections import Counter, deque
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from edgediag.inference.card import Card
from edgediag.inference.classes import BUILT_IN, UNKNOWN, Classes
from edgediag.inference.classifier import Classifier
from edgediag.inference.novelty import Novelty
from edgediag.signal.frames import Frame
from edgediag.signal.quality import REMEDIES, find_fault
from edgediag.signal.units import conversion
from edgediag.signal.windowing import Window


class Verdict(Struct, frozen=True):
    """A class, or `unknown` with a reason for scripts and a message for people."""

    label: str
    reason: str | None = None
    message: str | None = None


def unknown(reason: str, message: str) -> Verdict:
    """No class, for this reason."""
    return Verdict(UNKNOWN, str(reason), message)


NOVELTY_MESSAGES = {
    Novelty.TONE: "The signal is a pure tone or hum, without a machine's broad vibration. "
    "Check the sensor's cable and grounding, and that the machine is running.",
    Novelty.NOISE: "The signal cannot be told from white noise. "
    "Check that the machine is running and that the sensor is firmly mounted.",
    Novelty.LEVEL: "The signal is much weaker or stronger than the training data of the class that "
    "the model chose. Check the sensor's unit and gain.",
    Novelty.UNFAMILIAR: "The signal's spectrum is unlike any that this model was trained on. "
    "Train it on recordings of this machine, at this speed and with this sensor.",
    Novelty.UNLIKE_CLASS: "The signal is unlike the training data of the class that the model "
    "chose. It may be a fault that was not recorded on this machine: check with "
    "`edgediag analyze`, and train on it.",
}
_UNCERTAIN = unknown("uncertain", "The model is not sure enough of any one class.")
_UNCERTAIN_FAULT = unknown(
    "uncertain",
    "The model suspects damage, but cannot tell of which part. Give the speed and the bearing to "
    "`edgediag analyze` to settle it.",
)
_OUT_OF_RANGE = unknown(
    "out_of_range", "The model gave no answer for these values. Check their scale."
)


def rate_refusal(frame: Frame, card: Card) -> Verdict | None:
    """Why a model cannot be used at this frame's sample rate, if it cannot."""
    if frame.rate_doubt:
        return unknown("rate_mismatch", frame.rate_doubt)
    if frame.rate_hz >= card.min_rate_hz:
        return None
    return unknown(
        "rate_too_low",
        f"The signal is sampled at {frame.rate_hz:.8g} Hz, and this model needs at least "
        f"{card.min_rate_hz:.8g} Hz. Sample faster, or train a model at this rate.",
    )


def unit_refusal(units: Sequence[str | None], card: Card) -> Verdict | None:
    """Why a model that sees the level cannot be used on channels in these units, if it cannot."""
    wanted = card.level and card.level.unit
    for unit in units:
        if wanted and not conversion(unit, wanted):
            return unknown(
                "unit_mismatch",
                f"This model reads the level in {wanted}, and the signal "
                f"{f'is in {unit}' if unit else 'states no unit'}. Give the sensor's unit.",
            )
    return None


Answer = tuple[Verdict, dict[str, float] | None]
"""A window's, with its class probabilities if the data was usable."""


def judge_each(windows: Sequence[Window], classifier: Classifier) -> list[Answer]:
    """The answer on each window. Several at once take less time than one by one."""
    faults, card = [find_fault(each.source_samples) for each in windows], classifier.card
    answers: list[Answer] = [
        (unknown(fault, REMEDIES[fault]) if fault else _OUT_OF_RANGE, None) for fault in faults
    ]
    if not (usable := [at for at, fault in enumerate(faults) if not fault]):
        return answers
    samples = np.array([windows[at].samples.T for at in usable])
    rows = classifier.predict(samples).tolist()
    finite = [row for row, values in enumerate(rows) if math.isfinite(sum(values))]
    given = [rows[row].index(max(rows[row])) for row in finite]
    for row, novelty in zip(finite, classifier.novelties(samples[finite], given), strict=True):
        verdict = verdict_of(rows[row], novelty, card.labels, card.healthy, card.min_confidence)
        rounded = (round(value, 6) for value in rows[row])
        answers[usable[row]] = verdict, dict(zip(card.labels, rounded, strict=True))
    return answers


def verdict_of(
    values: list[float],
    novelty: Novelty | None,
    labels: tuple[str, ...],
    healthy: tuple[str, ...] | None,
    min_confidence: float,
) -> Verdict:
    """The class of the highest of a usable window's probabilities, unless there is doubt."""
    if novelty:
        return unknown(novelty.value, NOVELTY_MESSAGES[novelty])
    if max(values) >= min_confidence:
        return Verdict(labels[values.index(max(values))])
    sound = [values[labels.index(each)] for each in Classes.of(labels, healthy).healthy]
    return _UNCERTAIN_FAULT if sound and 1 - sum(sound) >= min_confidence else _UNCERTAIN


HORIZON_S = 1.0
MAJORITY = 0.6
# A missed fault costs more than a second look.
HEALTHY_MAJORITY = 0.8
_MIN_HORIZON_WINDOWS = 5
_SETTLING_WINDOWS = 3
_SETTLING = unknown("settling", "Waiting for more windows.")
_NO_MAJORITY = unknown("no_majority", "The windows do not agree on one class.")
_GAPS = unknown("gaps", "Gaps broke up most of the signal. Check the link.")


def votes_kept(hop_s: float) -> int:
    """How many windows the live verdict is of."""
    return max(math.ceil(HORIZON_S / hop_s), _MIN_HORIZON_WINDOWS)


class Smoother:
    """Votes over the last second for the live verdict, and over everything for the summary."""

    def __init__(self, hop_s: float, classes: Classes = BUILT_IN) -> None:
        self._classes = classes
        self._horizon = votes_kept(hop_s)
        self._recent: deque[Verdict] = deque()
        self._recent_votes: Counter[Verdict] = Counter()
        self._votes: Counter[Verdict] = Counter()
        self._latest_class = UNKNOWN
        self._sustained: set[str] = set()
        self._first_sustained_s: float | None = None

    def add(self, vote: Verdict, t: float) -> Verdict:
        """Count one window and return the live verdict."""
        self._votes[vote] += 1
        self._recent.append(vote)
        self._recent_votes[vote] += 1
        if len(self._recent) > self._horizon:
            self._recent_votes[self._recent.popleft()] -= 1
        live = self._decide(self._recent_votes)
        if len(self._recent) < _SETTLING_WINDOWS and live.label != UNKNOWN:
            live = _SETTLING
        if live.label != UNKNOWN:
            self._latest_class = live.label
        is_fault = self._classes.is_fault
        faulty = sum(count for each, count in self._recent_votes.items() if is_fault(each.label))
        if faulty >= MAJORITY * self._horizon:
            if self._first_sustained_s is None:
                self._first_sustained_s = t
            if is_fault(live.label):
                self._sustained.add(live.label)
        return live

    def forget_recent(self) -> None:
        """Start the live verdict afresh, since the machine may have changed unseen."""
        self._recent.clear()
        self._recent_votes.clear()

    def counts(self) -> dict[str, int]:
        """Windows by label, commonest first."""
        labels: Counter[str] = Counter()
        for vote, count in self._votes.items():
            labels[vote.label] += count
        return dict(labels.most_common())

    def overall(self, windows_lost: int = 0) -> Verdict:
        """The verdict on all the windows, and on those that gaps prevented."""
        verdict = self._decide(self._votes + Counter({_GAPS: windows_lost}))
        if self._first_sustained_s is None:
            return verdict
        if not (self._classes.is_healthy(verdict.label) or verdict == _NO_MAJORITY):
            return verdict
        seen = f"confirmed at {self._first_sustained_s:.1f} s"
        if self._sustained == {self._latest_class}:
            return Verdict(self._latest_class, message=f"The fault was {seen} and has not cleared.")
        if len(self._sustained) != 1 and verdict == _NO_MAJORITY:
            return verdict
        names = ", ".join(sorted(self._sustained)) or "of no one class"
        return unknown("intermittent", f"A fault ({names}), {seen}, did not hold steady.")

    def _decide(self, votes: Counter[Verdict]) -> Verdict:
        ranked = votes.most_common()
        classes = [(vote, count) for vote, count in ranked if vote.label != UNKNOWN]
        usable = sum(count for _, count in classes)
        if 2 * usable <= votes.total():
            return next(vote for vote, _ in ranked if vote.label == UNKNOWN)
        leader, count = classes[0]
        needed = HEALTHY_MAJORITY if self._classes.is_healthy(leader.label) else MAJORITY
        return leader if count / usable >= needed else _NO_MAJORITY
