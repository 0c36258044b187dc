"""`edgediag record`."""

from pathlib import Path
from typing import Annotated

import typer

from edgediag.cli.options import (
    AudioOption,
    AxesOption,
    BaudOption,
    FileOption,
    IioOption,
    JsonOption,
    PortOption,
    RateOption,
    SensitivityOption,
    UnitOption,
)


def command(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE.wav", help="The new WAV file.")
    ],
    port: PortOption = None,
    audio: AudioOption = None,
    iio: IioOption = None,
    file: FileOption = None,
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
    baud: BaudOption = None,
    rate: RateOption = None,
    sensitivity: SensitivityOption = None,
    unit: UnitOption = None,
    axes: AxesOption = None,
    as_json: JsonOption = False,
) -> None:
    """Save a sensor's signal as WAV, and list it in a manifest for training."""
    from contextlib import closing

    from edgediag.cli.interrupts import stop_requests
    from edgediag.cli.output import print_json, print_line, print_note
    from edgediag.cli.record_view import describe_saved
    from edgediag.pipeline.recorder import Recorder, manifest_for
    from edgediag.sources.opening import source_frames
    from edgediag.sources.settings import SourceSettings

    settings = SourceSettings(
        port=port,
        audio=audio,
        iio=iio,
        file=file,
        baud=baud,
        rate_hz=rate,
        sensitivity=sensitivity,
        unit=unit,
        axes=axes,
    )
    recorder = Recorder(output, seconds=seconds, channel=channel)
    listing = manifest_for(output, manifest, label, specimen)
    with (
        stop_requests() as stopped,
        closing(source_frames(settings, stopped=stopped, notify=print_note)) as items,
    ):
        for event in recorder.record(items, listing, print_note):
            if as_json:
                print_json(event)
            else:
                print_line(describe_saved(event))
