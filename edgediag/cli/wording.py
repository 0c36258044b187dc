"""The pipeline's events in words."""

from edgediag.inference.card import UNKNOWN
from edgediag.pipeline.events import Event, GapEvent, StateEvent, Summary, WindowEvent
from edgediag.pipeline.verdict import is_healthy


def label_style(label: str) -> str:
    """The colour of a label. `unknown` never looks like `healthy`."""
    return "yellow" if label == UNKNOWN else "green" if is_healthy(label) else "red"


def with_reason(label: str, reason: str | None) -> str:
    """Such as `unknown (clipped)`."""
    return f"{label} ({reason})" if reason else label


def counted(count: int, noun: str) -> str:
    """Such as `1 gap` or `1,200 windows`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _support(summary: Summary) -> str:
    """How many windows stand behind the verdict."""
    if summary.verdict != UNKNOWN:
        return f"{summary.counts[summary.verdict]:,} of {counted(summary.windows, 'window')}"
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
    return f"{facts} {summary.message or ''}".strip()


def describe(event: Event) -> str:
    """One line for any event."""
    match event:
        case WindowEvent():
            answer = with_reason(event.label, event.reason)
            if event.probabilities:
                answer += f" {event.probabilities[event.label]:.0%}"
            verdict = with_reason(event.verdict, event.verdict_reason)
            return f"{event.t:9.3f} s  {answer:<22}  verdict: {verdict}"
        case GapEvent():
            count = event.lost_samples
            lost = "unknown length" if count is None else counted(count, "sample")
            return f"{event.t:9.3f} s  gap of {lost}" + (f": {event.cause}" if event.cause else "")
        case StateEvent():
            return f"{event.t:9.3f} s  {event.state}: {event.cause}"
        case Summary():
            return f"{event.source}: {with_reason(event.verdict, event.reason)}. {evidence(event)}"
