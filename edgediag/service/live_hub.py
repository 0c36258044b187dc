"""The `Hub` of a running service, and the troubles that are reported to it."""

import math
import threading
import time
from collections.abc import Sequence

from edgediag.service.clock import Ration
from edgediag.service.figures import TREND_ROW_S, thinned
from edgediag.service.journal import Journal, tidy
from edgediag.service.records import Event, Overview, PointView, TrendRow

STALLED_S = 10.0
_MOST_TREND_ROWS = 200_000


class LiveHub:
    """The working loop calls `publish` and `announce_troubles`. The rest is for any thread."""

    def __init__(self, site: str, journal: Journal) -> None:
        self._site, self._journal, self._ledger = site, journal, journal.ledger
        self._lock = threading.Lock()
        self._troubles: dict[str, str] = {}
        self._unseen: dict[str, str] = {}
        self._announced: dict[str, str | None] = {}
        self._rations: dict[str, Ration] = {}
        self.publish(())

    def publish(self, points: tuple[PointView, ...]) -> None:
        """Show the points as they are now."""
        self._latest = (points, self._journal.clock.wall(), time.monotonic())

    def announce_troubles(self) -> None:
        """Make events of what has been reported, within a ration for each subject."""
        with self._lock:
            troubles, passing, self._unseen = dict(self._troubles), self._unseen, {}
        for subject, trouble in passing.items():
            self._announce(subject, trouble)
        for subject in [*self._announced, *troubles]:
            self._announce(subject, troubles.get(subject))

    def overview(self) -> Overview:
        points, wall, published_s = self._latest
        with self._lock:
            troubles = dict(self._troubles)
        stalled = time.monotonic() - published_s > STALLED_S
        return Overview(
            site=self._site, time=wall, points=points, troubles=troubles, stalled=stalled
        )

    def recent_events(self, limit: int) -> Sequence[Event]:
        return self._ledger.recent_events(limit)

    def trend(self, point: str, seconds: float, most_rows: int) -> Sequence[TrendRow]:
        if not (seconds > 0 and most_rows > 0):
            return []
        rows = self._ledger.trend(point, math.ceil(min(seconds / TREND_ROW_S, _MOST_TREND_ROWS)))
        # Counting rows survives a jump of the clock, and this leaves out a long time switched off.
        return thinned([row for row in rows if row.time > rows[-1].time - seconds], most_rows)

    def undelivered(self, output: str, limit: int) -> Sequence[Event]:
        return self._ledger.undelivered(output, limit)

    def confirm(self, output: str, sequence: int) -> None:
        self._ledger.confirm(output, sequence)

    def report(self, subject: str, trouble: str | None) -> None:
        with self._lock:
            if trouble is None:
                self._troubles.pop(subject, None)
            else:
                self._troubles[subject] = self._unseen[subject] = tidy(trouble)

    def _announce(self, subject: str, trouble: str | None) -> None:
        if trouble == self._announced.get(subject):
            return
        if subject not in self._rations:
            self._rations[subject] = Ration(self._journal.clock, 10, 600)
        if self._rations[subject].take():
            self._announced[subject] = trouble
            kind = "trouble" if trouble else "recovered"
            self._journal.announce(
                kind, trouble or f"The {subject} trouble is over.", cause=subject
            )
