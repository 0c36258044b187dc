"""`edgediag classify`."""

from pathlib import Path
from typing import Annotated

import typer

from edgediag.cli.options import ChannelOption, HopOption, JsonOption, ModelOption, RateOption
from edgediag.errors import EdgediagError


def command(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", readable=False, help="Recordings.")
    ],
    model: ModelOption = None,
    rate: RateOption = None,
    channel: ChannelOption = None,
    hop: HopOption = None,
    as_json: JsonOption = False,
) -> None:
    """Give a verdict on each recording."""
    from edgediag.cli.output import print_note
    from edgediag.cli.rendering import show_summaries
    from edgediag.inference.classifier import Classifier
    from edgediag.pipeline.batch import run_files
    from edgediag.sources.rates import check_rate

    status = 0

    def report(path: Path, error: EdgediagError) -> None:
        nonlocal status
        status = max(status, error.exit_status)
        print_note(str(error) if str(path) in str(error) else f"{path}: {error}")

    if rate is not None:
        check_rate(rate)
    classifier = Classifier(model)
    events = run_files(files, classifier, on_error=report, rate_hz=rate, channel=channel, hop=hop)
    show_summaries(events, as_json=as_json)
    raise typer.Exit(status)
