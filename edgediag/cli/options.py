"""Options that several commands share, so that they are spelled and explained alike."""

from pathlib import Path
from typing import Annotated

import typer

ModelOption = Annotated[
    Path | None,
    typer.Option("--model", metavar="M.onnx", help="A network of your own, exported."),
]
RateOption = Annotated[
    float | None,
    typer.Option("--rate", metavar="HZ", help="The sample rate. Default: the source's own."),
]
ChannelOption = Annotated[
    str | None,
    typer.Option(
        "--channel",
        metavar="C",
        help="A name or an index from 0; a comma-separated list for a model of several channels. "
        "Default: the first.",
    ),
]
AxesChoiceOption = Annotated[
    str | None,
    typer.Option(
        "--channel",
        metavar="C",
        help="Names or indices from 0, with commas between. Default: every vibration axis.",
    ),
]
HopOption = Annotated[
    int | None,
    typer.Option(
        "--hop",
        metavar="N",
        min=1,
        max=1 << 40,
        help="Samples between windows, at the model's rate. Default: the window.",
    ),
]
HealthyOption = Annotated[
    list[str] | None,
    typer.Option(
        "--healthy",
        metavar="LABEL",
        help="The class that is no fault, several with commas between, or none. "
        "Default: any called healthy, normal, ok, good or baseline.",
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON Lines and nothing else.")]
PortOption = Annotated[
    str | None, typer.Option("--port", metavar="DEV", help="A serial port, or simulated.")
]
AudioOption = Annotated[
    str | None, typer.Option("--audio", metavar="NAME", help="An audio input, by name.")
]
IioOption = Annotated[
    str | None, typer.Option("--iio", metavar="NAME", help="A Linux IIO device, by name.")
]
SpiOption = Annotated[
    str | None,
    typer.Option(
        "--spi",
        metavar="CHIP",
        help="On the board's own header: iis3dwb, adxl345, adxl355 or mcc172.",
    ),
]
FileOption = Annotated[
    Path | None,
    typer.Option(
        "--file",
        metavar="FILE",
        readable=False,
        help="A recording, a FIFO, or - for standard input.",
    ),
]
BaudOption = Annotated[
    int | None,
    typer.Option("--baud", metavar="N", help="The port's baud rate. Default: search for it."),
]
SensitivityOption = Annotated[
    float | None,
    typer.Option(
        "--sensitivity",
        metavar="X",
        help="What the source reports for one unit: counts, or an audio input's share of full "
        "scale. Samples are divided by it.",
    ),
]
UnitOption = Annotated[
    str | None,
    typer.Option(
        "--unit",
        metavar="U",
        help="The samples' unit. Default: the source's own, or g with --sensitivity.",
    ),
]
AxesOption = Annotated[
    int | None,
    typer.Option(
        "--axes",
        metavar="N",
        help="Channels of an audio input, or axes in a line that holds several samples.",
    ),
]
ReportOption = Annotated[
    Path | None, typer.Option(metavar="FILE.html", help="Write a page to forward.")
]
ForceOption = Annotated[
    bool, typer.Option("--force", help="Replace a file even if edgediag could not make it again.")
]
ConfigArgument = Annotated[
    Path, typer.Argument(metavar="CONFIG.toml", readable=False, help="The service's config.")
]
PointArgument = Annotated[str, typer.Argument(metavar="POINT", help="A measuring point's name.")]
NoteOption = Annotated[str | None, typer.Option(metavar="TEXT", help="Kept in the history.")]
ByOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="Who is acting. Default: your login name.")
]
