"""The pipeline's events in words."""

from pathlib import Path

from edgediag.diagnosis.findings import Finding
from edgediag.inference.classes import UNKNOWN, Classes
from edgediag.inference.familiar import Level
from edgediag.pipeline.events import Event, GapEvent, StateEvent, Summary, WindowEvent

HOP_UNUSED = "--hop applies only to a --model. Without one, each second is a window."
NO_HEALTHY_CLASS = (
    "No class is healthy, so the model will name classes but never raise an alarm. If one is, "
    "name it with --healthy LABEL."
)


def label_style(label: str, classes: Classes) -> str:
    """The colour of a label. `unknown` never looks like `healthy`."""
    if classes.is_fault(label):
        return "red"
    return "yellow" if label == UNKNOWN else "green" if classes.is_healthy(label) else "cyan"


def state_style(state: str) -> str:
    """The colour of a state. Only `ok` is green."""
    styles = {"ok": "green", "learning": "cyan", "stopped": "blue", "alarm": "red"}
    return styles.get(state, "yellow")


def state_words(event: StateEvent) -> str:
    """The state, its cause in words, and any alarm that a stop or a fault would hide."""
    hidden = f" The {event.standing} stands." if event.standing not in (None, event.state) else ""
    return f"{event.state}: {event.message or event.cause}{hidden}"


def with_reason(label: str, reason: str | None) -> str:
    """Such as `unknown (clipped)`."""
    return f"{label} ({reason})" if reason else label


def describe_finding(finding: Finding) -> str:
    """Such as `outer_race (6205) on z: confirmed, early`."""
    part = f" ({finding.part})" if finding.part else ""
    axis = f" on {finding.channel}" if finding.channel else ""
    grading = ", ".join(filter(None, (finding.confidence, finding.severity)))
    return f"{finding.fault}{part}{axis}: {grading}"


def describe_level(level: Level) -> str:
    """Such as `RMS 0.02 to 1.4 g`."""
    lowest, highest = min(map(min, level.lowest_rms)), max(map(max, level.highest_rms))
    return f"RMS {lowest:.3g} to {highest:.3g} {level.unit or '(no unit)'}"


def counted(count: int, noun: str) -> str:
    """Such as `1 gap` or `1,200 windows`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _support(summary: Summary) -> str:
    """How many windows stand behind the verdict."""
    if summary.verdict != UNKNOWN:
        agreeing = summary.counts.get(summary.verdict, 0)
        return f"{agreeing:,} of {counted(summary.windows, 'window')}"
    if len(summary.counts) < 2:
        return counted(summary.windows, "window")
    return ", ".join(f"{count:,} {label}" for label, count in summary.counts.items())


def _signal(summary: Summary) -> str:
    text = f"{summary.seconds:.1f} s of {', '.join(summary.channels)} at {summary.rate_hz:.8g} Hz"
    if summary.gaps:
        text += f", {counted(summary.gaps, 'gap')}"
    if summary.uncounted_gaps:
        text += f" ({summary.uncounted_gaps:,} of unknown length)"
    if summary.lost_samples:
        text += f", {counted(summary.lost_samples, 'sample')} lost"
    return text


def evidence(summary: Summary) -> str:
    """The sentences that follow a verdict."""
    facts = f"{_support(summary)}; {_signal(summary)}." if summary.rate_hz else ""
    return " ".join(filter(None, (facts, summary.message, _last_state(summary))))


def _last_state(summary: Summary) -> str:
    if not summary.state:
        return ""
    cause = summary.cause if summary.state in ("warning", "alarm", "sensor_fault") else None
    return f"State: {with_reason(summary.state, cause or None)}."


def describe_snapshot(event: StateEvent) -> str:
    """One line for a change of state in a trend."""
    return f"{Path(event.path or '').name}  {state_words(event)}"


def describe_trend(summary: Summary) -> str:
    """The last line of a trend."""
    states = ", ".join(f"{count:,} {state}" for state, count in summary.counts.items())
    snapshots = counted(sum(summary.counts.values()), "snapshot")
    sentences = (
        f"{summary.source}: {with_reason(summary.verdict, summary.reason)}.",
        f"{snapshots} of {', '.join(summary.channels)}: {states}.",
        summary.message,
        _last_state(summary),
    )
    return " ".join(filter(None, sentences))


def describe(event: Event) -> str:
    """One line for any event."""
    match event:
        case WindowEvent():
            answer = with_reason(event.label, event.reason)
            if event.probabilities and event.label in event.probabilities:
                answer += f" {event.probabilities[event.label]:.0%}"
            verdict = with_reason(event.verdict, event.verdict_reason)
            return f"{event.t:9.3f} s  {answer:<22}  verdict: {verdict}"
        case GapEvent():
            count = event.lost_samples
            lost = "unknown length" if count is None else counted(count, "sample")
            return f"{event.t:9.3f} s  gap of {lost}" + (f": {event.cause}" if event.cause else "")
        case StateEvent():
            return f"{event.t:9.3f} s  {state_words(event)}"
        case Summary():
            return f"{event.source}: {with_reason(event.verdict, event.reason)}. {evidence(event)}"
