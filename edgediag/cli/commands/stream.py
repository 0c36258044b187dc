"""`edgediag stream`."""

from contextlib import closing
from typing import Annotated

import typer

from edgediag.cli import options


def command(
    port: options.PortOption = None,
    audio: options.AudioOption = None,
    iio: options.IioOption = None,
    file: options.FileOption = None,
    model: options.ModelOption = None,
    baud: options.BaudOption = None,
    rate: options.RateOption = None,
    sensitivity: options.SensitivityOption = None,
    unit: options.UnitOption = None,
    axes: options.AxesOption = None,
    channel: options.ChannelOption = None,
    hop: options.HopOption = None,
    max_windows: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Stop after this many windows.")
    ] = None,
    as_json: options.JsonOption = False,
) -> None:
    """Classify a sensor or a recording, window by window. Ctrl-C ends with a summary."""
    from edgediag.cli.interrupts import stop_requests
    from edgediag.cli.output import print_note
    from edgediag.cli.rendering import show_stream
    from edgediag.inference.classifier import Classifier
    from edgediag.pipeline.loop import run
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
    with (
        stop_requests() as stopped,
        closing(source_frames(settings, stopped=stopped, notify=print_note)) as items,
    ):
        events = run(
            items,
            Classifier(model),
            source=settings.name,
            channel=channel,
            hop=hop,
            max_windows=max_windows,
        )
        show_stream(events, title=settings.name, as_json=as_json)
