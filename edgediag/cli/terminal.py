"""What a terminal gets: the live view of a stream, and the table of recordings."""

from collections import deque
from collections.abc import Iterable

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.panel import Panel
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from edgediag.cli import wording
from edgediag.cli.output import printable
from edgediag.inference.classes import BUILT_IN, UNKNOWN, Classes
from edgediag.pipeline.events import Change, Event, GapEvent, StateEvent, Summary, WindowEvent
from edgediag.signal.frames import BURST_PAUSE

_WIDTH = 80
# The frame, its padding and the word before the marks.
_STRIP_MARGIN = 13
_BARS = 8
_CHANGES = 7


class LiveView:
    """Takes events cheaply. Drawing happens a few times a second, on rich's thread."""

    def __init__(self, title: str, console: Console, classes: Classes = BUILT_IN) -> None:
        self._classes = classes
        self._title = printable(title)
        self._console = console
        self._latest: WindowEvent | None = None
        self._history: deque[str] = deque(maxlen=_WIDTH)
        self._changes: deque[tuple[float, Text]] = deque(maxlen=_CHANGES)
        self._state: StateEvent | None = None
        self._logged_verdict: str | None = None
        self._windows = self._gaps = 0

    def take(self, event: Change) -> None:
        """Note one event."""
        if isinstance(event, GapEvent):
            self._gaps += 1
            if event.lost_samples is None and event.cause != BURST_PAUSE:
                self._show(_no_signal(event, "gap"))
        elif isinstance(event, StateEvent):
            self._state = event
            if event.state == "offline":
                self._show(_no_signal(event, event.state))
            else:
                self._changes.append((event.t, Text(event.state, wording.state_style(event.state))))
        else:
            self._windows += 1
            self._history.append(event.label)
            self._show(event)

    def _show(self, event: WindowEvent) -> None:
        if self._logged_verdict != event.verdict and event.verdict_reason != "settling":
            self._logged_verdict = event.verdict
            label = _label(event.verdict, event.verdict_reason, self._classes)
            self._changes.append((event.t, label))
        self._latest = event

    def __rich__(self) -> Panel:
        latest = self._latest
        if latest is None:
            body: RenderableType = Text("Waiting for an unbroken window of signal.")
        else:
            verdict, answer = _verdict(latest, self._classes), _answer(latest, self._classes)
            body = Group(verdict, "", answer, "", self._strip(), *self._log())
        if state := self._state:
            body = Group(_state(state), body)
        seconds = latest.t if latest else 0
        counts = f"{wording.counted(self._windows, 'window')}, {wording.counted(self._gaps, 'gap')}"
        return Panel(
            body,
            title=Text(self._title),
            title_align="left",
            subtitle=f"{seconds:.1f} s, {counts}",
            subtitle_align="right",
            width=_WIDTH,
        )

    def _strip(self) -> Text:
        """One mark a window, told apart by shape as well as by colour."""
        room = max(min(self._console.width, _WIDTH) - _STRIP_MARGIN, 1)
        marks = [
            (
                "?" if label == UNKNOWN else "#" if self._classes.is_fault(label) else "_",
                wording.label_style(label, self._classes),
            )
            for label in list(self._history)[-room:]
        ]
        return Text.assemble(("Windows  ", "dim"), *marks)

    def _log(self) -> list[Text]:
        return [
            Text.assemble((f"{'' if number else 'Changes':<9}{t:7.1f} s  ", "dim"), change)
            for number, (t, change) in enumerate(list(self._changes))
        ]


def _no_signal(event: GapEvent | StateEvent, reason: str) -> WindowEvent:
    """What to show in place of a verdict that may have gone stale."""
    message = printable(wording.describe(event).strip())
    return WindowEvent(
        t=event.t, label=UNKNOWN, message=message, verdict=UNKNOWN, verdict_reason=reason
    )


def _label(label: str, reason: str | None, classes: Classes) -> Text:
    style = wording.label_style(label, classes)
    return Text(printable(wording.with_reason(label, reason)), f"bold {style}")


def _state(event: StateEvent) -> Table:
    words = Text(printable(wording.state_words(event)))
    words.stylize(f"bold {wording.state_style(event.state)}", 0, len(event.state))
    table = Table.grid()
    table.add_column(style="dim", width=9)
    table.add_row("State", words)
    return table


def _verdict(event: WindowEvent, classes: Classes) -> Text:
    return Text.assemble(("Verdict  ", "dim"), _label(event.verdict, event.verdict_reason, classes))


def _answer(event: WindowEvent, classes: Classes) -> RenderableType:
    shares = event.probabilities
    # A full bar would look like an answer.
    if shares is None or event.label == UNKNOWN:
        return Text(event.message or "", "yellow")
    likeliest = sorted(shares, key=shares.__getitem__, reverse=True)[:_BARS]
    table = Table.grid(padding=(0, 2))
    for label in filter(likeliest.__contains__, shares):
        style = wording.label_style(label, classes)
        bar = ProgressBar(1, shares[label], 40, complete_style=style, finished_style=style)
        table.add_row(Text(printable(label)), bar, f"{shares[label]:4.0%}")
    return table


def show_live(events: Iterable[Event], title: str, classes: Classes) -> None:
    """Draw the events as they come, and leave the last picture and the summary on the screen."""
    console = Console()
    view = LiveView(title, console, classes)
    live = Live(view, console=console, refresh_per_second=8)
    try:
        for event in events:
            if isinstance(event, Summary):
                live.stop()
                verdict = _label(event.verdict, event.reason, classes)
                facts = printable(wording.evidence(event))
                console.print(Text.assemble("Overall: ", verdict, ". ", facts))
            else:
                view.take(event)
                # Started by the first event, so that a source that fails draws no empty frame.
                live.start(refresh=True)
    finally:
        live.stop()


def show_table(summaries: Iterable[Summary], classes: Classes) -> None:
    """One row a recording."""
    table = Table("File", "Verdict", "Evidence", box=None, pad_edge=False)
    for column in table.columns:
        column.overflow = "fold"
    for summary in summaries:
        table.add_row(
            Text(printable(summary.source)),
            _label(summary.verdict, summary.reason, classes),
            Text(printable(wording.evidence(summary))),
        )
    Console().print(table)
