"""A verdict or a state in plain words, with what to do about it."""

from dataclasses import dataclass
from typing import Literal

from edgediag.diagnosis.evidence import FAULT_WORDS
from edgediag.diagnosis.verdict import is_fault, is_healthy
from edgediag.diagnosis.zones import ZONE_MEANINGS
from edgediag.pipeline.analysis import Analysis
from edgediag.pipeline.history import TrendPoint

_RUNNING_STATES = ("learning", "ok", "warning", "alarm")
_CHECK_SENSOR = "Check the sensor, its mounting and its cable, then measure again."
_GIVE_FACTS = (
    "Run this again with the shaft's speed (--rpm) and the bearing (--bearing or --orders), so "
    "that the envelope can be checked for each fault."
)
_REPAIR = "Plan to replace the bearing, and inspect the old one to find why it failed."
_LUBRICATE = "Check the bearing's lubrication and temperature."
_KEEP_MEASURING = "Keep measuring at the same point, speed and load, so that a change shows."
_ZONE_STEPS = {
    "C": "Find the cause of the vibration, and put it right at the next opportunity.",
    "D": "Have the machine looked at now, and consider stopping it.",
}


@dataclass(frozen=True)
class Finding:
    """What stands at the top of a page."""

    tone: Literal["good", "unknown", "warning", "bad"]
    headline: str
    reasons: tuple[str, ...]
    steps: tuple[str, ...]


def is_running(point: TrendPoint) -> bool:
    """Whether a snapshot says anything about the bearing."""
    return point.state in _RUNNING_STATES


def analysis_finding(analysis: Analysis) -> Finding:
    """Of one recording. High velocity is never shown as good, whatever the bearing's state."""
    label, zone, reasons = analysis.verdict.label, analysis.velocity.zone, analysis.reasons
    steps = [_ZONE_STEPS[zone]] if zone in _ZONE_STEPS else []
    shaking = f". Vibration is in zone {zone}: {ZONE_MEANINGS[zone]}" if zone and steps else ""
    if analysis.velocity.sensor_fault:
        steps.append(_CHECK_SENSOR)
    elif analysis.evidence is None:
        steps.append(_GIVE_FACTS)
    if is_fault(label):
        if label in FAULT_WORDS:
            headline = f"Signs of damage to the bearing's {FAULT_WORDS[label]}"
            steps += [_LUBRICATE, _REPAIR]
        else:
            headline = f"The model finds the condition “{label}”"
            steps.append("Have the machine inspected for it.")
        steps.append("Measure again within days: one recording cannot tell how fast this grows.")
        return Finding("bad", headline + shaking, reasons, tuple(steps))
    tone: Literal["good", "unknown", "warning", "bad"]
    if is_healthy(label):
        tone, headline = "good", "No bearing fault was found"
        steps.append(_KEEP_MEASURING)
    else:
        tone, headline = "unknown", "The bearing's condition could not be told"
        steps.append(
            "Do not take this as a sign of health. Record 10 s or more with the machine running "
            "at a steady speed and the sensor fixed on the bearing's housing."
        )
    if shaking:
        tone = "bad" if zone == "D" else "warning"
    return Finding(tone, headline + shaking, reasons, tuple(steps))


def trend_finding(points: tuple[TrendPoint, ...]) -> Finding:
    """Of the last snapshot with the machine running, since a stop repairs nothing."""
    running = [point for point in points if is_running(point)]
    reasons, steps = [], []
    unseen = bool(points) and points[-1].state in ("sensor_fault", "unreadable")
    if points and not is_running(last := points[-1]):
        now = "could not be used" if unseen else "shows the machine stopped"
        reasons.append(f"The last snapshot, {last.path.name}, {now}.")
        if unseen:
            reasons.append(last.message)
            steps.append(_CHECK_SENSOR)
    if not running:
        steps.append("Record snapshots while the machine runs.")
        return Finding("unknown", "No snapshot shows the machine running", (*reasons,), (*steps,))
    latest = running[-1]
    if latest.state in ("warning", "alarm"):
        return _raised(running, reasons, steps)
    if latest.state == "learning":
        reasons.append("There are too few snapshots at this speed to know the normal levels.")
        steps.append("Keep recording. Do not take this as a sign of health.")
        return Finding("unknown", "Still learning this machine", (*reasons,), (*steps,))
    reasons.insert(0, f"In {latest.path.name} the machine runs within its own baseline.")
    if raised := sum(point.state in ("warning", "alarm") for point in running):
        reasons.append(f"Earlier snapshots under a warning or an alarm, since cleared: {raised}.")
    if unseen:
        return Finding("unknown", "The machine is no longer measured", (*reasons,), (*steps,))
    return Finding("good", "No change from the machine's baseline", (*reasons,), (_KEEP_MEASURING,))


def _raised(running: list[TrendPoint], reasons: list[str], steps: list[str]) -> Finding:
    latest = first = running[-1]
    for point in reversed(running):
        if point.state not in ("warning", "alarm"):
            break
        first = point
    alarm = latest.state == "alarm"
    if latest.cause in FAULT_WORDS:
        what, remedy = f"signs of damage to the bearing's {FAULT_WORDS[latest.cause]}", _REPAIR
    else:
        what = "the vibration is not normal for this machine"
        remedy = "Look for the cause: the bearing, a loose part, or a change of load or speed."
    began = f"The first {first.state} came with {first.path.name}, and has not cleared since."
    urgency = (
        "Have the machine inspected now, or before it starts again."
        if alarm
        else "Measure more often, to see how fast it grows."
    )
    return Finding(
        "bad" if alarm else "warning",
        f"{latest.state.capitalize()}: {what}",
        (latest.message, began, *reasons),
        (urgency, _LUBRICATE, remedy, *steps),
    )
