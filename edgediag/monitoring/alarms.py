"""The table of alarms, and the one rule that moves every row of it.

A row is one fault of one part. It keeps evidence for each severity, in seconds of running:

    A second with the finding adds one. A comparable second without it takes a tenth away.
    Four seconds raise it, and a minute without the finding returns it to normal.
    Ten minutes latch damage to a bearing or a gear, which only a reset then ends.

A second counts for nothing if the row cannot be judged in it, or is only just under its limit.
A row that has been raised stays listed until it is acknowledged. The words are ISA-18.2's.
"""

from collections.abc import Callable, Sequence

from msgspec import Struct, structs

from edgediag.diagnosis.faults import Fault
from edgediag.diagnosis.findings import (
    SENSOR_FAULT,
    SEVERITIES,
    Finding,
    Severity,
    is_same_fault,
    ranked,
    severity_rank,
)
from edgediag.errors import UsageError
from edgediag.monitoring.states import State

RAISING_S, RETURNING_S, LATCHING_S = 4, 60, 600
FADING = 0.1
UNSURE_RAISING_S = 12
"""For a flaw that the scorer is less than sure of, since one examination serves for 4 s."""
SNAPSHOT_S = 240
"""What a snapshot counts for: one raises a row or returns it, and it takes three to latch it."""
MOST_SHELVED_HOURS = 168
NOT_NOW = "It does not show at present."
# A faint flaw misses a few seconds, as before the first whole examination after a start.
_TELLING_ABSENCE_S = 10
_SURE_PROBABILITY = 0.98
_LATCHING_FAULTS = tuple(each for each in Fault if each.latches)


class Evidence(Struct, frozen=True, omit_defaults=True):
    """That something is so."""

    raising_s: float = 0
    returning_s: float = 0
    """While it is raised, how long it has still to stay away."""
    lasting_s: float = 0
    latched: bool = False

    @property
    def stands(self) -> bool:
        """Whether it is raised or latched."""
        return self.latched or self.returning_s > 0

    def seen(self, seconds: float, *, sure: bool = True, latches: bool = False) -> "Evidence":
        """After some seconds with it."""
        raising_s = self.raising_s + seconds * (1 if sure else RAISING_S / UNSURE_RAISING_S)
        lasting_s = min(self.lasting_s + seconds * latches, LATCHING_S)
        latched = self.latched or lasting_s >= LATCHING_S
        if self.returning_s or round(raising_s, 6) >= RAISING_S:
            return Evidence(0, RETURNING_S, lasting_s, latched)
        return Evidence(raising_s, 0, lasting_s, latched)

    def missed(self, seconds: float) -> "Evidence":
        """After some comparable seconds without it."""
        return Evidence(
            max(self.raising_s - FADING * seconds, 0),
            max(self.returning_s - seconds, 0),
            max(self.lasting_s - FADING * seconds, 0),
            self.latched,
        )


class Act(Struct, frozen=True, kw_only=True):
    """Who did something, when, and what they had to say."""

    time: float
    by: str | None = None
    note: str | None = None


class Shelf(Struct, frozen=True, kw_only=True):
    """A time in which nothing is announced, latched or learned."""

    until: float
    act: Act

    def holds(self, now: float) -> bool:
        """A clock that is set back ends it, since it could else last for years."""
        return self.act.time - RETURNING_S <= now < self.until


def check_shelf_hours(hours: float) -> float:
    """The hours, if a point may be shelved for so long."""
    if not 0 <= hours <= MOST_SHELVED_HOURS:
        raise UsageError(
            f"A point cannot be shelved for {hours:g} hours. Give up to {MOST_SHELVED_HOURS}, or 0 "
            "to take it off the shelf.",
            setting="hours",
        )
    return hours


def shelf_for(hours: float, act: Act) -> Shelf:
    """One of 0 hours has run out at once."""
    return Shelf(until=act.time + 3600 * check_shelf_hours(hours), act=act)


class Row(Struct, frozen=True, kw_only=True):
    """One key."""

    finding: Finding
    """The latest that was as severe as the row."""
    present: Finding | None = None
    """What the latest reading that could judge it showed."""
    evidence: tuple[Evidence, ...] = (Evidence(),) * len(SEVERITIES)
    """For each severity or above."""
    announced: int = -1
    """The rank of the severity that people have been told of."""
    acknowledged: bool = True
    acknowledgement: Act | None = None
    raised: float | None = None
    returned: float | None = None

    @property
    def rank(self) -> int:
        """That of the worst severity that stands, or -1."""
        return max((at for at, each in enumerate(self.evidence) if each.stands), default=-1)

    def moved(
        self, seen: Finding | None, nearly: Finding | None, seconds: float, *, may_latch: bool
    ) -> "Row":
        """After some seconds in which it could be judged."""
        shown, near = (severity_rank(e.severity) if e else -1 for e in (seen, nearly))
        sure = not seen or seen.probability is None or seen.probability >= _SURE_PROBABILITY
        latches = may_latch and self.finding.fault in _LATCHING_FAULTS
        evidence = tuple(
            each.seen(seconds, sure=sure, latches=latches)
            if at <= shown
            else each.missed(seconds * (at > near or not each.stands))
            for at, each in enumerate(self.evidence)
        )
        row = structs.replace(self, evidence=evidence, present=seen)
        # Once a row is listed, only what stands may change its words.
        if seen and shown >= row.rank and (row.rank >= 0 or row.acknowledged):
            return structs.replace(row, finding=seen)
        return row

    def told(self, now: float, *, quiet: bool) -> "Row":
        """With its rise or its return dated, and unless `quiet` a rise to be acknowledged."""
        row, rank = self, self.rank
        if rank >= 0:
            finding = structs.replace(row.finding, severity=SEVERITIES[rank])
            raised = now if row.raised is None or row.returned is not None else row.raised
            row = structs.replace(row, finding=finding, raised=raised, returned=None)
        elif row.raised is not None and row.returned is None:
            row = structs.replace(row, returned=now)
        if rank > row.announced and not quiet:
            return structs.replace(row, announced=rank, acknowledged=False, acknowledgement=None)
        return structs.replace(row, announced=min(rank, row.announced))


class Alarm(Struct, frozen=True, kw_only=True):
    """A listed row, as the outputs show it. Times are in seconds since 1970."""

    finding: Finding
    """At the row's severity, with the evidence that last bore that out."""
    present: Finding | None
    """What the latest comparable reading showed of it."""
    absent_s: float
    """How long it has not shown at its severity, up to a minute."""
    standing: bool
    """False once it has returned to normal."""
    latched: bool
    acknowledged: bool
    acknowledgement: Act | None
    raised: float | None
    returned: float | None

    @property
    def shown(self) -> Finding:
        """The finding, with its present evidence beside its worst."""
        worst, present = self.finding, self.present
        if self.absent_s < _TELLING_ABSENCE_S:
            return worst
        now = f"At present it looks {present.severity or 'less severe'}." if present else NOT_NOW
        return structs.replace(worst, evidence=(now, "Before:", *worst.evidence))


def standing_findings(alarms: Sequence[Alarm]) -> tuple[Finding, ...]:
    """Those of the machine, and not of its sensor, the most serious first."""
    return ranked(e.shown for e in alarms if e.standing and e.finding.fault != SENSOR_FAULT)


class Standing(Struct, frozen=True, kw_only=True):
    """A point's warning or alarm."""

    state: State
    cause: str
    since: float
    """When it reached this state."""
    raised: float
    """When it first rose, to either."""


class Alarms(Struct, kw_only=True):
    """The table. It is plain data, and outlasts a stop, an outage and a restart."""

    rows: tuple[Row, ...] = ()
    standing: Standing | None = None
    """The worst that stands on the machine, unless the point is shelved."""
    shelf: Shelf | None = None

    def move(
        self,
        findings: Sequence[Finding],
        could_show: Callable[[Finding], bool],
        seconds: float,
        now: float,
        *,
        nearly: Sequence[Finding] = (),
        trusts_model: bool = False,
    ) -> None:
        """Count one reading. `nearly` are its findings under slightly lower limits.

        Only a model that is trusted can latch a row.
        """
        seen, near = ({e.key: e for e in each if e.confirmed} for each in (findings, nearly))
        rows = {each.finding.key: each for each in self.rows}
        rows |= {key: Row(finding=each) for key, each in seen.items() if key not in rows}
        shelved = self.is_shelved(now)
        for key, row in rows.items():
            if (finding := seen.get(key)) or could_show(row.finding):
                trusted = trusts_model or not (finding and finding.from_model)
                may_latch = trusted and not shelved
                rows[key] = row.moved(finding, near.get(key), seconds, may_latch=may_latch)
        self.rows = tuple(rows.values())
        self.announce(now)

    def stands_above(self, findings: Sequence[Finding]) -> bool:
        """Whether a row is worse than these findings. Only then does what nearly shows count."""
        shown = {each.key: severity_rank(each.severity) for each in findings if each.confirmed}
        return any(row.rank > shown.get(row.finding.key, -1) for row in self.rows)

    def announce(self, now: float) -> None:
        """Bring up to date what people are told, as when a shelf has run out."""
        shelved = self.is_shelved(now)
        if self.shelf and not shelved:
            # What came and went under the shelf is not announced in its last minute.
            self.rows = tuple(
                e
                for e in self.rows
                if e.present or e.announced >= 0 or not e.acknowledged or e.evidence[0].latched
            )
            self.shelf = None
        rows = (e.told(now, quiet=shelved or not self._is_news(e)) for e in self.rows)
        self.rows = tuple(e for e in rows if not e.acknowledged or e.evidence[0] != Evidence())
        findings, was = () if shelved else self.findings(), self.standing
        self.standing = None
        if findings:
            state = State.ALARM if findings[0].severity is Severity.SEVERE else State.WARNING
            self.standing = Standing(
                state=state,
                cause=findings[0].code,
                since=was.since if was and was.state is state else now,
                raised=was.raised if was else now,
            )

    def acknowledge(self, act: Act) -> None:
        """Mark every listed row as seen. Those that have returned to normal leave the list."""
        self.rows = tuple(
            row
            if row.acknowledged
            else structs.replace(row, acknowledged=True, acknowledgement=act)
            for row in self.rows
        )
        self.announce(act.time)

    def is_shelved(self, now: float) -> bool:
        """Whether a shelf holds."""
        return bool(self.shelf and self.shelf.holds(now))

    def listed(self) -> tuple[Alarm, ...]:
        """The rows that stand, and those that wait to be acknowledged."""
        return tuple(
            Alarm(
                finding=row.finding,
                present=row.present,
                absent_s=RETURNING_S - row.evidence[max(row.rank, 0)].returning_s,
                standing=row.rank >= 0,
                latched=row.evidence[0].latched,
                acknowledged=row.acknowledged,
                acknowledgement=row.acknowledgement,
                raised=row.raised,
                returned=row.returned,
            )
            for row in self.rows
            if row.rank >= 0 or not row.acknowledged
        )

    def findings(self) -> tuple[Finding, ...]:
        """What stands on the machine, the most serious first."""
        return standing_findings(self.listed())

    def _is_news(self, row: Row) -> bool:
        """Not if it is a known fault under another name, or the vibration that a fault explains."""
        own = row.finding
        return not any(
            (other.announced >= row.rank and is_same_fault(own, other.finding))
            or (other.rank >= row.rank and other.finding.named and not own.named)
            for other in self.rows
            if other.finding.fault != SENSOR_FAULT
        )

    @property
    def is_gathering(self) -> bool:
        """Whether something shows that has yet to raise its row."""
        return any(row.present and row.rank < 0 for row in self.rows)
