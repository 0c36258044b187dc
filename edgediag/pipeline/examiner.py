"""When the latest seconds of running are examined, and which."""

from collections import deque

from edgediag.diagnosis.averaging import Averager
from edgediag.diagnosis.examination import Examination, examine, span_s
from edgediag.machine.description import Machine
from edgediag.monitoring.reading import Reading, is_steady

_URGENT_S = 2.0
# Half a segment, since a segment is a second only roughly.
_SLACK_S = 0.5


class Examiner:
    """Examines a stretch as it doubles, then at every half span, and more often if urged."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._stretch: deque[Reading] = deque()
        self._averager = Averager()
        self._unseen_s = 0.0
        self._latest: Examination | None = None

    @property
    def rpm(self) -> float | None:
        """The speed that the latest examination has found, unless the machine has stopped since."""
        return self._latest.rpm if self._latest and self._stretch else None

    def add(self, reading: Reading, *, urgent: bool) -> Examination | None:
        """Take the next reading, and give the latest examination of the running machine."""
        if reading.stopped:
            self.interrupt()
            return self._latest
        stretch, wanted_s = self._stretch, span_s(self._machine, reading.duty.rpm)
        seen_s = self._latest.seconds if self._latest and stretch else 0
        stretch.append(reading)
        while (
            sum(e.measurement.seconds for e in stretch) > wanted_s + _SLACK_S and len(stretch) > 1
        ):
            stretch.popleft()
        self._unseen_s += reading.measurement.seconds
        pause_s = min(seen_s, _URGENT_S if urgent else wanted_s / 2)
        is_due = self._unseen_s + min(_SLACK_S, reading.measurement.seconds / 2) >= pause_s
        return self.finish() if is_due else self._latest

    def interrupt(self) -> None:
        """What comes next does not belong with what came before."""
        self._stretch.clear()
        self._averager = Averager()

    def finish(self) -> Examination | None:
        """An examination that has seen the latest reading."""
        if self._stretch and self._unseen_s:
            measurements = [each.measurement for each in self._stretch]
            self._latest = examine(
                measurements, self._machine, self._averager, steady=is_steady(self._stretch)
            )
            self._unseen_s = 0
        return self._latest
