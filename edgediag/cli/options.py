"""Options that several commands share, so that they are spelled and explained alike."""

from pathlib import Path
from typing import Annotated

import typer

ModelOption = Annotated[
    Path | None,
    typer.Option("--model", metavar="M.onnx", help="An exported model. Default: the built-in one."),
]
RateOption = Annotated[
    float | None,
    typer.Option("--rate", metavar="HZ", help="The sample rate. It overrides a file's own."),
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
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON Lines and nothing else.")]
