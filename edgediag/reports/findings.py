"""What opens a report: the findings, what to do and how soon, and what could not be checked."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, takewhile

from edgediag.diagnosis.findings import Finding
from edgediag.diagnosis.levels import decibels
from edgediag.diagnosis.velocity import mm_s_factor
from edgediag.durations import duration
from edgediag.monitoring.states import State
from edgediag.pipeline import wording
from edgediag.pipeline.analysis import Analysis
from edgediag.pipeline.events import Summary
from edgediag.pipeline.trend import Entry, Trend

_CHECK_SENSOR = "Check the sensor, its mounting and its cable, then measure again."
_KEEP_MEASURING = "Keep measuring at the same point, speed and load, so that a change shows."
_RETRAIN = "Add recordings of this machine to the model's training, or leave the model out."
# For any other reason the verdict's own message ends with the remedy.
_ADVICE = {
    "too_short": "Record 10 s or more without a break.",
    "stopped": "Measure while the machine runs.",
    "intermittent": "Measure again for longer, at a steady speed and load.",
    "sensor_settling": "Let the sensor settle after it is powered or mounted, then measure again.",
    "signal_changed": "Give every snapshot in the same unit.",
    "rate_mismatch": "Check the sample rate that was given against the recorder's.",
    "settling": "Record for long enough to fill three of the model's windows.",
    "unexamined": "Choose the channels that the model takes.",
    "uncertain": _RETRAIN,
    "no_majority": _RETRAIN,
}


@dataclass(frozen=True, kw_only=True)
class Conclusion:
    """`tone` is `ok`, `warning` or `alarm`, or `unknown` where no such word is earned."""

    tone: str
    headline: str
    findings: tuple[Finding, ...] = ()
    """Each brings its own evidence and action."""
    since: dict[tuple[str, str | None], str] = field(default_factory=dict)
    """A sentence for each finding's key."""
    course: tuple[str, ...] = ()
    reasons: tuple[str, ...] = ()
    steps: tuple[str, ...] = ()
    unchecked: tuple[str, ...] = ()


def analysis_conclusion(analysis: Analysis) -> Conclusion:
    """Of one recording. Green needs the speed, the bearing and a zone."""
    conclusion = _of_verdict(analysis.summary, analysis)
    if conclusion.findings:
        course = ("One recording cannot tell since when, or how fast it grows. A trend can.",)
        return replace(conclusion, course=course)
    if conclusion.tone == "ok" and not _has_speed(analysis):
        return replace(
            conclusion, tone="unknown", headline="No fault found, but little was checked"
        )
    if conclusion.tone == "ok" and not _has_bearings(analysis):
        return replace(conclusion, tone="unknown", headline="No fault found in a partial check")
    if conclusion.tone == "ok" and not any(each.zone for each in analysis.figures):
        rotor = (
            "Unbalance, misalignment and looseness can be told from one recording only by a zone."
        )
        return replace(
            conclusion,
            tone="unknown",
            headline="No fault found in the bearings, but the rotor was not judged",
            unchecked=(*conclusion.unchecked, rotor),
        )
    return conclusion


def trend_conclusion(trend: Trend) -> Conclusion:
    """Of the last snapshot with the machine running, since a stop repairs nothing."""
    last, running = trend.snapshots[-1], [each for each in trend.snapshots if each.runs]
    ending = (f"The last snapshot, of {moment(last)}: {last.status.message}",) * (not last.runs)
    check = (_CHECK_SENSOR,) * (last.status.state is State.SENSOR_FAULT)
    if not (running and trend.telling):
        return Conclusion(
            tone="unknown",
            headline="No snapshot shows the machine running",
            reasons=ending,
            steps=(wording.NO_SIGN_OF_HEALTH, *(check or [_ADVICE["stopped"]])),
        )
    latest, own = running[-1], _of_verdict(trend.summary, trend.telling)
    own = replace(
        own,
        since={each.key: _since(each, running) for each in own.findings},
        course=tuple(filter(None, [*_episodes(running), _growth(running)])),
        reasons=(latest.status.message, *own.reasons, *ending),
        steps=tuple(dict.fromkeys([*own.steps, *check])),
    )
    if latest.standing:
        headline = f"{wording.STATE_WORDS[latest.standing]}: {own.findings[0].words}"
        return replace(own, tone=latest.standing, headline=headline)
    if own.findings:
        return replace(own, reasons=own.reasons[1:])
    if check:
        return replace(
            own, tone="unknown", headline="The machine is no longer measured", steps=check
        )
    if latest.status.state is State.LEARNING:
        steps = tuple(dict.fromkeys([wording.NO_SIGN_OF_HEALTH, *own.steps]))
        return replace(own, tone="unknown", headline="Still learning this machine", steps=steps)
    headline = "No change from the machine's baseline"
    return replace(own, headline=headline + ", but a fault could be missed" * (own.tone != "ok"))


def moment(snapshot: Entry) -> str:
    """Its time, or failing that its name."""
    return f"{snapshot.time:%Y-%m-%d %H:%M}" if snapshot.time else snapshot.path.name


def _of_verdict(summary: Summary, analysis: Analysis) -> Conclusion:
    unchecked = tuple(_unchecked(analysis))
    if summary.findings:
        worst = summary.findings[0]
        # A fault that is only suspected may stand behind an `unknown` for another reason.
        other = summary.reason not in (None, "weak_evidence", "disagreement")
        return Conclusion(
            tone=wording.tone(worst),
            headline=f"{'Signs' if worst.confirmed else 'Weak signs'} of {worst.words}",
            findings=summary.findings,
            reasons=(summary.message or "",) * other,
            steps=(_CHECK_SENSOR,) * any(each.sensor_fault for each in analysis.figures),
            unchecked=unchecked,
        )
    if analysis.grounds.classes.is_healthy(summary.verdict):
        return Conclusion(
            tone="ok", headline="No fault found", steps=(_KEEP_MEASURING,), unchecked=unchecked
        )
    why, stop, remedy = (summary.message or "").partition(". ")
    advice = _ADVICE.get(summary.reason or "") or remedy or "Measure again."
    return Conclusion(
        tone="unknown",
        headline="The machine's condition could not be told",
        reasons=(why + stop.strip(),),
        steps=(wording.NO_SIGN_OF_HEALTH, advice),
        unchecked=unchecked,
    )


def _has_bearings(analysis: Analysis) -> bool:
    return bool(analysis.settings.machine.bearings or analysis.settings.machine.sleeves)


def _has_speed(analysis: Analysis) -> bool:
    """Whether one was given that the signal does not refute."""
    return bool(analysis.examination and analysis.examination.symptoms)


def _unchecked(analysis: Analysis) -> Iterator[str]:
    """Each says what to give, and only if it was not given."""
    settings, examination = analysis.settings, analysis.examination
    machine = settings.machine
    if not (examination and examination.spectra):
        return
    yield from examination.notes
    missing = {
        "the shaft's speed": not (machine.rpm or machine.rpm_range or settings.speed_channel),
        "the bearing's designation": not _has_bearings(analysis),
    }
    if wanted := " and ".join(name for name, lacks in missing.items() if lacks):
        yield f"Faint damage is missed without the bearing's own frequencies. Give {wanted}."
    missing = {
        "the signal's unit": all(mm_s_factor(each.unit) is None for each in analysis.figures),
        "the machine's class": not machine.zones,
    }
    if wanted := " and ".join(name for name, lacks in missing.items() if lacks):
        yield f"The velocity was not held against the ISO zones. Give {wanted}."


def _since(finding: Finding, running: Sequence[Entry]) -> str:
    def first(*, sure: bool) -> Entry:
        """Of the unbroken run that ends now."""

        def shows(snapshot: Entry) -> bool:
            alike = (each for each in snapshot.findings if each.fault == finding.fault)
            return any(each.confirmed or not sure for each in alike)

        return [running[-1], *takewhile(shows, reversed(running))][-1]

    suspected, confirmed = first(sure=False), first(sure=True)
    if not finding.confirmed:
        return f"Suspected since {moment(suspected)}."
    if confirmed is running[0]:
        return f"It was already there in the first snapshot, of {moment(confirmed)}."
    earlier = f", and suspected since {moment(suspected)}" * (suspected is not confirmed)
    return f"Confirmed since {moment(confirmed)}{earlier}."


def _episodes(running: Sequence[Entry]) -> Iterator[str]:
    """How the present grade was reached, or how the last one ended."""
    starts = [next(run) for _, run in groupby(running, lambda each: each.standing)]
    now, before = starts[-1], starts[-2] if len(starts) > 1 else None
    if before and before.standing:
        grades = (before.standing, now.standing)
        change = {
            ("warning", "alarm"): "rose to an alarm",
            ("alarm", "warning"): "fell to a warning",
        }
        what = next((words for pair, words in change.items() if pair == grades), "cleared")
        yield f"The {before.standing} that began on {moment(before)} {what} on {moment(now)}."
    elif now.standing:
        yield f"The {now.standing} began on {moment(now)}, and has stood since."


def _growth(running: Sequence[Entry]) -> str:
    """Of the leading axis's RMS, which needs no baseline."""
    running = running[max((at for at, each in enumerate(running) if each.repaired), default=0) :]
    now, timed = running[-1].leading, all(each.time for each in running)
    levels = [
        (each.time.timestamp() if timed and each.time else at, decibels(axis.rms**2))
        for at, each in enumerate(running)
        for axis in each.figures
        if now and axis.rms and wording.is_like(axis, now)
    ]
    return wording.growth(levels, duration if timed else _snapshots)


def _snapshots(count: float) -> str:
    return f"{count:.0f} snapshot{'s' * (count != 1)}"
