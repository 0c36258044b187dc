"""`edgediag record`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from edgediag.cli.groups import grouped, source_options
from edgediag.cli.options import JsonOption

if TYPE_CHECKING:
    from edgediag.sources.settings import SourceSettings


@grouped(settings=source_options)
def command(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE.wav", help="The new WAV file.")
    ],
    settings: "SourceSettings",
    seconds: Annotated[
        float | None, typer.Option(metavar="S", help="Signal to save. Default: until Ctrl-C.")
    ] = None,
    label: Annotated[
        str | None, typer.Option(metavar="L", help="List the files under this class.")
    ] = None,
    specimen: Annotated[str | None, typer.Option(metavar="ID", help="The bearing.")] = None,
    manifest: Annotated[
        Path | None,
        typer.Option(metavar="M.csv", help="Default: manifest.csv beside the recording."),
    ] = None,
    channel: Annotated[
        str | None,
        typer.Option(metavar="C", help="Names or indices, comma-separated. Default: all."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Save a sensor's signal as WAV, and list it in a manifest for training."""
    from contextlib import closing

    from edgediag.cli.interrupts import stop_requests
    from edgediag.cli.output import print_json, print_line, print_note
    from edgediag.cli.record_view import describe_saved
    from edgediag.pipeline.recorder import Recorder, manifest_for
    from edgediag.sources.opening import source_frames

    recorder = Recorder(output, seconds=seconds, channel=channel)
    listing = manifest_for(output, manifest, label, specimen)
    with (
        stop_requests() as stopped,
        closing(
            source_frames(settings, channel=channel, stopped=stopped, notify=print_note)
        ) as items,
    ):
        for event in recorder.record(items, listing, print_note):
            if as_json:
                print_json(event)
            else:
                print_line(describe_saved(event))
