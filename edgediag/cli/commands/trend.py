"""`edgediag trend`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from edgediag.cli import options
from edgediag.cli.groups import alarm_options, grouped, machine_options
from edgediag.cli.reporting import prepare_report


@grouped(machine=machine_options, alarms=alarm_options)
def command(
    folder: Annotated[
        Path, typer.Argument(metavar="FOLDER", readable=False, help="Snapshots of one sensor.")
    ],
    machine: dict[str, Any],
    alarms: dict[str, Any],
    rate: options.RateOption = None,
    axes: options.AxesOption = None,
    report: options.ReportOption = None,
    force: options.ForceOption = False,
    as_json: options.JsonOption = False,
) -> None:
    """Follow a machine's state through a folder of snapshots, by the times in their names."""
    from edgediag.cli.output import print_note
    from edgediag.cli.rendering import TrendView
    from edgediag.pipeline.settings import Settings
    from edgediag.pipeline.trend import follow_trend

    settings = Settings.of(**machine, **alarms)
    if report is not None:
        prepare_report(report, force=force)
    view = TrendView(as_json=as_json)
    trend = follow_trend(
        folder, settings, rate=rate, axes=axes, on_state=view.show, notify=print_note
    )
    view.show(trend.summary)
    if report is not None:
        from edgediag.reports.pages import write_trend_report

        write_trend_report(trend, report)
        print_note(f"Wrote {report}.")
