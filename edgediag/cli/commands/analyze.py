"""`edgediag analyze`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from edgediag.cli import options, startup
from edgediag.cli.groups import grouped, machine_options
from edgediag.cli.reporting import prepare_report


@grouped(machine=machine_options)
def command(
    file: Annotated[Path, typer.Argument(metavar="FILE", readable=False, help="A recording.")],
    machine: dict[str, Any],
    rate: options.RateOption = None,
    axes: options.AxesOption = None,
    report: options.ReportOption = None,
    force: options.ForceOption = False,
    as_json: options.JsonOption = False,
) -> None:
    """Diagnose one recording on all its axes, and give the reasons."""
    from edgediag.cli.analysis_view import show_analysis
    from edgediag.cli.output import print_note
    from edgediag.pipeline.analysis import analyze
    from edgediag.pipeline.settings import Settings

    startup.settle()
    settings = Settings.of(**machine)
    if report is not None:
        prepare_report(report, file, force=force)
    analysis = analyze(file, settings, rate=rate, axes=axes)
    show_analysis(analysis, as_json=as_json)
    if report is not None:
        from edgediag.reports.pages import write_analysis_report

        write_analysis_report(analysis, report)
        print_note(f"Wrote {report}.")
