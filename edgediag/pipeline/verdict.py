"""Smoothing the labels of windows into a verdict, in constant memory."""

import math
from collections import Counter, deque

from edgediag.diagnosis.verdict import Verdict, is_fault, is_healthy
from edgediag.inference.card import UNKNOWN

HORIZON_S = 1.0
MAJORITY = 0.6
# A missed fault costs more than a second look.
HEALTHY_MAJORITY = 0.8
_MIN_HORIZON_WINDOWS = 5
_SETTLING_WINDOWS = 3
_SETTLING = Verdict(UNKNOWN, "settling", "Waiting for more windows.")
_NO_MAJORITY = Verdict(UNKNOWN, "no_majority", "The windows do not agree on one class.")
_GAPS = Verdict(UNKNOWN, "gaps", "Gaps broke up most of the signal. Check the link.")


class Smoother:
    """Votes over the last second for the live verdict, and over everything for the summary."""

    def __init__(self, hop_s: float) -> None:
        self._horizon = max(math.ceil(HORIZON_S / hop_s), _MIN_HORIZON_WINDOWS)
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
        live = _decide(self._recent_votes)
        if len(self._recent) < _SETTLING_WINDOWS and live.label != UNKNOWN:
            live = _SETTLING
        if live.label != UNKNOWN:
            self._latest_class = live.label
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
        verdict = _decide(self._votes + Counter({_GAPS: windows_lost}))
        if self._first_sustained_s is None:
            return verdict
        if not (is_healthy(verdict.label) or verdict == _NO_MAJORITY):
            return verdict
        seen = f"confirmed at {self._first_sustained_s:.1f} s"
        if self._sustained == {self._latest_class}:
            return Verdict(self._latest_class, message=f"The fault was {seen} and has not cleared.")
        if len(self._sustained) != 1 and verdict == _NO_MAJORITY:
            return verdict
        names = ", ".join(sorted(self._sustained)) or "of no one class"
        return Verdict(UNKNOWN, "intermittent", f"A fault ({names}), {seen}, did not hold steady.")


def _decide(votes: Counter[Verdict]) -> Verdict:
    ranked = votes.most_common()
    classes = [(vote, count) for vote, count in ranked if vote.label != UNKNOWN]
    usable = sum(count for _, count in classes)
    if 2 * usable <= votes.total():
        return next(vote for vote, _ in ranked if vote.label == UNKNOWN)
    leader, count = classes[0]
    needed = HEALTHY_MAJORITY if is_healthy(leader.label) else MAJORITY
    return leader if count / usable >= needed else _NO_MAJORITY
