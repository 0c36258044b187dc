"""From findings to the one verdict. Whatever gives a verdict, `decide` has made it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from edgediag.diagnosis.examination import Examination
from edgediag.diagnosis.findings import Confidence, Finding
from edgediag.inference.classes import BUILT_IN, HEALTHY, UNKNOWN, Classes
from edgediag.inference.voting import Verdict, unknown
from edgediag.signal.quality import REMEDIES, SensorFault

STANDING_STILL = unknown("stopped", "The machine stands still, so nothing can be told of it.")
_NO_HEALTHY_CLASS = "The model has no healthy class, so it finds no fault and raises no alarm."


@dataclass(frozen=True, slots=True)
class Votes:
    """What the user's network says of each axis that it was given."""

    by_channel: Mapping[str, Verdict]
    """A vote on several axes together has the name `""`."""
    leads: bool
    """Whether it is believed alone: it knows this machine, or no bearing is given."""
    classes: Classes = BUILT_IN

    def of(self, channel: str) -> Verdict | None:
        """The vote that speaks for an axis."""
        return self.by_channel.get(channel) or self.by_channel.get("")

    def findings(self) -> tuple[Finding, ...]:
        """Its faults."""
        return tuple(
            Finding(
                fault=vote.label,
                channel=channel or None,
                confidence=Confidence.CONFIRMED if self.leads else Confidence.SUSPECTED,
                evidence=(vote.message or f"The model says {vote.label}.",),
                from_model=True,
            )
            for channel, vote in self.by_channel.items()
            if self.classes.is_fault(vote.label)
        )

    def worst(self) -> Verdict:
        """The vote of the axis that gives most concern."""
        concern = self.classes.concern
        channel, vote = max(self.by_channel.items(), key=lambda each: concern(each[1].label))
        if vote.label in self.classes.neutral:
            return Verdict(vote.label, message=_NO_HEALTHY_CLASS)
        if len(self.by_channel) > 1 and vote.message and concern(vote.label):
            return Verdict(vote.label, vote.reason, f"{channel}: {vote.message}")
        return vote


@dataclass(frozen=True, eq=False, kw_only=True)
class Grounds:
    """All that a verdict rests on, be it of a window, a reading or a whole input."""

    findings: tuple[Finding, ...] = ()
    """The most serious first."""
    examination: Examination | None = None
    sensor_faults: Mapping[str, SensorFault | None] = field(default_factory=dict)
    """For every axis."""
    votes: Votes | None = None
    absence: Verdict | None = None
    """Why the running machine is not measured at all."""
    passed: Finding | None = None
    """One that lasted for a while, and then went."""
    unexamined: tuple[str, ...] = ()
    """Axes that nothing has looked at."""
    notes: tuple[str, ...] = ()
    """Sentences on what was left out."""

    @property
    def classes(self) -> Classes:
        """What the verdict's label means."""
        return self.votes.classes if self.votes else BUILT_IN


def decide(grounds: Grounds) -> Verdict:
    """The most serious confirmed fault. `healthy` needs every axis examined, and no finding."""
    findings, votes, several = grounds.findings, grounds.votes, len(grounds.sensor_faults) > 1
    vote, leads = (votes.worst(), votes.leads) if votes else (None, False)
    if grounds.absence:
        return grounds.absence
    confirmed = sorted((e for e in findings if e.confirmed), key=lambda each: not each.named)
    # The model's present answer goes before its earlier one, and before a mere level.
    built_in = confirmed and confirmed[0].named and not confirmed[0].from_model
    if vote and leads and grounds.classes.is_fault(vote.label) and not built_in:
        return vote
    if confirmed:
        return Verdict(confirmed[0].fault, message=_headline(confirmed[0], several))
    for channel, fault in grounds.sensor_faults.items():
        if fault:
            return unknown(fault, f"{channel}: " * several + REMEDIES[fault])
    if findings:
        reason = "disagreement" if findings[0].from_model else "weak_evidence"
        return unknown(reason, _headline(findings[0], several))
    verdict = vote if vote and leads else _without_findings(grounds, vote)
    if verdict.label != UNKNOWN and grounds.unexamined:
        names = ", ".join(grounds.unexamined)
        return unknown("unexamined", f"The model has no room for {names}. Choose its channels.")
    if verdict.label != UNKNOWN and grounds.passed:
        message = f"Signs of {grounds.passed.words} came and went. Measure again."
        return unknown("intermittent", message)
    return verdict


def _without_findings(grounds: Grounds, vote: Verdict | None) -> Verdict:
    if (examination := grounds.examination) is None:
        return unknown("too_short", "There is too little signal to examine.")
    if examination.obstacle:
        return examination.obstacle
    if vote and vote.label == UNKNOWN:
        return vote
    if vote and grounds.classes.is_fault(vote.label):
        return unknown("disagreement", f"Only the model says {vote.label}.")
    return Verdict(
        HEALTHY, message=" ".join(["No fault was found.", *grounds.notes, *examination.notes])
    )


def _headline(finding: Finding, several_axes: bool) -> str:
    start = "The signs are those of" if finding.confirmed else "There are weak signs of"
    part = f" ({finding.part})" if finding.part not in (None, "bearing", "shaft") else ""
    axis = f", clearest on {finding.channel}" if several_axes and finding.channel else ""
    return f"{start} {finding.words}{part}{axis}."
