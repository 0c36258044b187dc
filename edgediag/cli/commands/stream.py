"""`edgediag stream`."""

from collections.abc import Iterable
from itertools import takewhile
from pathlib import Path
from typing import Annotated

import typer

from edgediag.cli.options import ChannelOption, HopOption, JsonOption, ModelOption, RateOption
from edgediag.errors import UsageError


def command(
    port: Annotated[
        str | None,
        typer.Option(metavar="DEV", help="A serial port that prints one sample a line."),
    ] = None,
    file: Annotated[
        Path | None, typer.Option("--file", metavar="FILE", readable=False, help="A WAV recording.")
    ] = None,
    model: ModelOption = None,
    baud: Annotated[int, typer.Option(metavar="N", min=1, help="The port's baud rate.")] = 115200,
    rate: RateOption = None,
    channel: ChannelOption = None,
    hop: HopOption = None,
    max_windows: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Stop after this many windows.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Classify a serial stream or a recording, window by window."""
    from edgediag.cli.interrupts import stop_requests
    from edgediag.cli.output import print_note
    from edgediag.cli.rendering import show_stream
    from edgediag.inference.classifier import Classifier
    from edgediag.pipeline.loop import run
    from edgediag.signal.frames import Frame, Gap
    from edgediag.sources.files import file_frames
    from edgediag.sources.serial_port import serial_frames

    if (port is None) == (file is None):
        raise UsageError("Give one source: --port DEV or --file FILE.")
    source = str(file) if port is None else port
    items: Iterable[Frame | Gap]
    with stop_requests() as stopped:
        if port is None:
            items = takewhile(lambda _: not stopped(), file_frames(source, rate))
        elif rate is None:
            raise UsageError("Lines of numbers carry no sample rate. Give it with --rate HZ.")
        else:
            items = serial_frames(port, baud=baud, rate_hz=rate, stopped=stopped, notify=print_note)
        events = run(
            items,
            Classifier(model),
            source=source,
            channel=channel,
            hop=hop,
            max_windows=max_windows,
        )
        show_stream(events, title=source, as_json=as_json)
