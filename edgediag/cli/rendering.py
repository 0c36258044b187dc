"""Showing events as JSON Lines, on a terminal or as plain lines, whichever suits the output."""

import sys
from collections.abc import Iterable

from edgediag.cli.output import print_json, print_line, print_note
from edgediag.cli.wording import describe, describe_snapshot, describe_trend
from edgediag.inference.classes import BUILT_IN, Classes
from edgediag.pipeline.events import Event, StateEvent, Summary, WindowEvent


def show_stream(
    events: Iterable[Event], *, title: str, classes: Classes = BUILT_IN, as_json: bool = False
) -> None:
    """Show every event of one input as it happens. `title` heads the live view."""
    if as_json:
        for event in events:
            print_json(event)
    elif sys.stdout.isatty():
        from edgediag.cli.terminal import show_live

        show_live(events, title, classes)
    else:
        explained = set()
        for event in events:
            print_line(describe(event))
            if isinstance(event, WindowEvent) and event.message and event.reason not in explained:
                explained.add(event.reason)
                print_note(event.message)


class TrendView:
    """Shows each change of state, and the summary. JSON carries every snapshot's state."""

    def __init__(self, *, as_json: bool) -> None:
        self._as_json = as_json
        self._shown: tuple[str, str] | None = None

    def show(self, event: StateEvent | Summary) -> None:
        """Take the next event."""
        if self._as_json:
            print_json(event)
        elif isinstance(event, Summary):
            print_line(describe_trend(event))
        elif self._shown != (event.state, event.cause):
            self._shown = (event.state, event.cause)
            print_line(describe_snapshot(event))


def show_summaries(summaries: Iterable[Summary], classes: Classes, *, as_json: bool) -> None:
    """Show the verdict on each of several inputs."""
    if as_json:
        for summary in summaries:
            print_json(summary)
    elif sys.stdout.isatty():
        from edgediag.cli.terminal import show_table

        show_table(summaries, classes)
    else:
        for summary in summaries:
            print_line(describe(summary))
