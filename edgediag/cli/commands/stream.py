"""`edgediag stream`."""

from contextlib import closing
from typing import TYPE_CHECKING, Annotated

import typer

from edgediag.cli import options
from edgediag.cli.groups import grouped, monitor_options, source_options

if TYPE_CHECKING:
    from edgediag.diagnosis.reading import MonitorSettings
    from edgediag.sources.settings import SourceSettings


@grouped(source=source_options, monitoring=monitor_options)
def command(
    source: "SourceSettings",
    monitoring: "MonitorSettings",
    model: options.ModelOption = None,
    channel: options.ChannelOption = None,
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
    from edgediag.inference.classifier import Classifier
    from edgediag.pipeline.loop import follow
    from edgediag.pipeline.watch import Watch
    from edgediag.sources.opening import source_frames

    watch = Watch(
        Classifier(model), monitoring, channel=channel, hop=hop, sensitivity=source.sensitivity
    )
    with (
        stop_requests() as stopped,
        closing(
            source_frames(source, channel=channel, stopped=stopped, notify=print_note)
        ) as items,
    ):
        events = follow(watch, items, source=source.name, max_windows=max_windows)
        show_stream(events, title=source.name, as_json=as_json)
