"""`edgediag reset`."""

from typing import Annotated

import typer

from edgediag.cli import options
from edgediag.cli.acting import act


def command(
    path: options.ConfigArgument,
    point: options.PointArgument,
    relearn: Annotated[
        bool,
        typer.Option("--relearn", help="Forget the baseline too: for another sensor or machine."),
    ] = False,
    found: Annotated[
        str | None,
        typer.Option(
            metavar="LABEL",
            help="What the repair found, such as outer_race or healthy. It labels the waveforms.",
        ),
    ] = None,
    note: options.NoteOption = None,
    by: options.ByOption = None,
) -> None:
    """End a point's alarms after a repair, and check the machine against its baseline."""
    act(path, "reset", point, by, note, relearn=relearn, found=found)
