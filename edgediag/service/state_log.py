"""From one point's snapshots to its events, its saved waveforms and the saving of its memory."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

from edgediag.diagnosis.findings import Finding, soonest_s
from edgediag.errors import EdgediagError
from edgediag.monitoring.alarms import standing_findings
from edgediag.monitoring.states import State, Status
from edgediag.pipeline.snapshot import Snapshot
from edgediag.service.clock import RateLimit
from edgediag.service.event_log import EventLog
from edgediag.service.memories import Memories
from edgediag.service.storage.labelled import sound_name
from edgediag.service.storage.waveforms import (
    SEGMENTS_AFTER,
    SEGMENTS_BEFORE,
    Waveform,
    waveform_bytes,
    waveform_name,
)
from edgediag.signal.segments import Segment

_HOUR_S = 3600
_WAVEFORM_BYTES = 2e6
"""A larger waveform counts for several, so that the card wears no faster under a faster sensor."""
_GRADES = (None, State.WARNING, State.ALARM)


class StateLog:
    """Whatever changes the warning or alarm is an event at once.

    Any other change is rate-limited, so that a loose cable cannot flood the log.
    """

    def __init__(self, name: str, first: Snapshot, memories: Memories, log: EventLog) -> None:
        self._name, self._memories, self._log = name, memories, log
        self.machine: dict[str, Any] = {}
        """What a waveform is to say of its machine, but for the speed."""
        self._before = first
        self._has_sound, self._told_within_s = False, math.inf
        self._has_shown_alarm = True
        self._logged: Status | None = None
        self._pending: tuple[Status, Snapshot, float] | None = None
        self._unlisted = 0
        self._limit = RateLimit(log.clock, 20, _HOUR_S / 12)
        self._waveform_limits = {each: RateLimit(log.clock, 3, 12 * _HOUR_S) for each in _GRADES}
        self._waveforms: dict[Waveform, int] = {}

    def take(self, snapshot: Snapshot, status: Status, t: float) -> None:
        """`status` is the snapshot's as the service shows it, at `t` seconds of signal."""
        before, self._before = self._before, snapshot
        if _kept(snapshot) != _kept(before):
            self._memories.save(self._name)
        is_sound = status.state is State.OK and not (snapshot.findings or snapshot.alarms)
        if is_sound and not self._has_sound and len(snapshot.waveform) >= SEGMENTS_BEFORE:
            self._has_sound = True
            self._log.store.submit(self._waveform(sound_name(self._name), snapshot).write_if_absent)
        named, was_named = _named(snapshot), _named(before)
        if snapshot.shelf and named != was_named:
            self._log_suppressed(snapshot, t)
        grade, was = (_GRADES.index(each.standing_state) for each in (snapshot, before))
        new_fault = bool(grade and named - was_named)
        # That it has latched, or that the time to act has halved, is news too.
        pressing = sum(e.latched for e in snapshot.alarms) > sum(e.latched for e in before.alarms)
        within_s = soonest_s(snapshot.findings)
        if not grade:
            self._told_within_s = math.inf
        elif within_s is not None and within_s < self._told_within_s / 2:
            pressing, self._told_within_s = True, within_s
        told = self._pending[0] if self._pending else self._logged
        if told is None or (told.state, told.cause) != (status.state, status.cause):
            self._unlisted += bool(self._pending)
        elif not (grade != was or new_fault or pressing):
            return
        self._pending = status, snapshot, t
        if grade != was or new_fault or pressing:
            self._has_shown_alarm = False
            unrecorded = grade > was or (new_fault and not self._waveforms)
            self._log_change("state", self._start_waveform(snapshot) if unrecorded else None)
        elif status.state == snapshot.standing_state and not self._has_shown_alarm:
            self._log_change("state")
        else:
            self.log_pending()

    def log_pending(self) -> None:
        """Make an event of the latest change, if it is news and the limit allows."""
        if not self._pending:
            return
        (status, snapshot, _), logged = self._pending, self._logged
        if logged and (logged.state, logged.cause) == (status.state, status.cause):
            self._pending = None
        elif self._limit.take():
            stood = logged and logged.state is status.state
            back = status.state == snapshot.standing_state and not stood
            self._log_change("resumed" if back else "state")

    def save_waveform(self, by: str | None, note: str | None) -> None:
        """Of the last seconds and the next, because someone has asked."""
        snapshot = self._before
        if not (snapshot.reading and snapshot.waveform):
            raise EdgediagError("No signal is coming, so there is no waveform to save.")
        waveform = self._next_waveform(self._name, snapshot)
        self._log.add("waveform", "", point=self._name, waveform=waveform, by=by, note=note)

    def extend_waveforms(self, segment: Segment | None) -> None:
        """Give the next segment to those that are being saved, or with None finish them."""
        submit = self._log.store.submit
        for waveform, wanted in list(self._waveforms.items()):
            if goes_on := segment and segment.joined:
                submit(partial(waveform.add, segment))
            self._waveforms[waveform] = wanted - 1
            if not goes_on or wanted == 1:
                submit(waveform.close)
                del self._waveforms[waveform]

    def _log_change(self, kind: str, waveform: Waveform | None = None) -> None:
        assert self._pending
        (status, snapshot, t), message = self._pending, self._pending[0].message
        returned = [each.finding for each in snapshot.alarms if not each.standing]
        if returned and status.state is State.OK:
            message += f" Back to normal, and not acknowledged: {_words(returned)}."
        if self._unlisted:
            message += f" The state keeps changing: {self._unlisted:,} changes are not listed."
        self._pending, self._unlisted, self._logged = None, 0, status
        self._has_shown_alarm |= status.state == snapshot.standing_state
        self._log.add(
            kind,
            message.strip(),
            point=self._name,
            state=status.state if kind == "state" else None,
            cause=status.cause,
            standing=snapshot.standing_state,
            findings=snapshot.findings,
            waveform=waveform,
            t=t,
        )

    def _log_suppressed(self, snapshot: Snapshot, t: float) -> None:
        findings = standing_findings(snapshot.alarms)
        self._log.add(
            "suppressed",
            f"It shows {_words(findings)}." if findings else "It has returned to normal.",
            point=self._name,
            cause=findings[0].code if findings else "",
            findings=findings,
            t=t,
        )

    def _start_waveform(self, snapshot: Snapshot) -> Waveform | None:
        past = snapshot.waveform
        limit = self._waveform_limits[snapshot.standing_state]
        if not (past and limit.take(max(waveform_bytes(past[-1]) / _WAVEFORM_BYTES, 1))):
            return None
        return self._next_waveform(f"{self._name} {snapshot.standing_state}", snapshot)

    def _next_waveform(self, label: str, snapshot: Snapshot) -> Waveform:
        waveform = self._waveform(waveform_name(self._log.store.sequence + 1, label), snapshot)
        self._waveforms[waveform] = SEGMENTS_AFTER
        return waveform

    def _waveform(self, name: str, snapshot: Snapshot) -> Waveform:
        machine = self.machine
        if rpm := snapshot.leading and snapshot.leading.rpm:
            machine = {key: each for key, each in machine.items() if key != "rpm_range"} | {
                "rpm": rpm
            }
        return Waveform(self._log.store.folder, name, snapshot.waveform, machine)


def _words(findings: Sequence[Finding]) -> str:
    return " and ".join(dict.fromkeys(each.words for each in findings))


def _named(snapshot: Snapshot) -> set[str]:
    """The faults that stand. One whose part becomes known is still the same."""
    return {each.fault for each in standing_findings(snapshot.alarms)}


def _kept(snapshot: Snapshot) -> object:
    """What must be on the disk before it is shown."""
    rows = [
        (each.finding.key, each.finding.severity, each.standing, each.latched, each.acknowledged)
        for each in snapshot.alarms
    ]
    return rows, snapshot.shelf, snapshot.learned_levels
