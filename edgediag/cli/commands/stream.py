"""`edgediag stream`."""

from contextlib import closing
from typing import TYPE_CHECKING, Annotated, Any

import typer

from edgediag.cli import options, startup
from edgediag.cli.groups import alarm_options, grouped, machine_options, source_options

if TYPE_CHECKING:
    from edgediag.sources.settings import SourceSettings


@grouped(source=source_options, machine=machine_options, alarms=alarm_options)
def command(
    source: "SourceSettings",
    machine: dict[str, Any],
    alarms: dict[str, Any],
    hop: options.HopOption = None,
    max_windows: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Stop after this many windows.")
    ] = None,
    as_json: options.JsonOption = False,
) -> None:
    """Watch a sensor or a recording: its verdict and its state. Ctrl-C ends with a summary."""
    from edgediag.cli.interrupts import stop_requests
    from edgediag.cli.output import print_note
    from edgediag.cli.rendering import show_stream
    from edgediag.cli.wording import HOP_UNUSED
    from edgediag.pipeline.monitor import Monitor
    from edgediag.sources.opening import source_frames

    startup.settle()
    monitor = Monitor(**machine, **alarms, hop=hop)
    if hop and not monitor.settings.model:
        print_note(HOP_UNUSED)
    channel = monitor.settings.channel
    with (
        stop_requests() as stopped,
        closing(
            source_frames(source, channel=channel, stopped=stopped, notify=print_note)
        ) as items,
    ):
        events = monitor.follow(items, source.name, max_windows)
        show_stream(events, title=source.name, classes=monitor.classes, as_json=as_json)
