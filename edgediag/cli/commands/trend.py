"""`edgediag trend`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from edgediag.cli import options, startup
from edgediag.cli.groups import alarm_options, grouped, machine_options
from edgediag.cli.reporting import prepare_report


@grouped(machine=machine_options, alarms=alarm_options)
def command(
    folder: Annotated[
        Path,
        typer.Argument(metavar="FOLDER", readable=False, help="Snapshots, or folders of them."),
    ],
    machine: dict[str, Any],
    alarms: dict[str, Any],
    rate: options.RateOption = None,
    axes: options.AxesOption = None,
    repaired: Annotated[
        list[str] | None,
        typer.Option(metavar="DATE", help="A repair, such as 2024-03-01. Repeat it for more."),
    ] = None,
    report: options.ReportOption = None,
    force: options.ForceOption = False,
    as_json: options.JsonOption = False,
) -> None:
    """Follow a machine's state through a folder of snapshots, or rank a route of such folders."""
    from edgediag.cli.output import print_note
    from edgediag.cli.progress import progress
    from edgediag.cli.rendering import TrendView
    from edgediag.machine.description import repair_time
    from edgediag.pipeline.route import follow_route, points_in
    from edgediag.pipeline.settings import Settings
    from edgediag.pipeline.trend import follow_trend

    startup.settle()
    settings = Settings.of(**machine, **alarms)
    if report is not None:
        prepare_report(report, force=force)
    reading: dict[str, Any] = {"rate": rate, "axes": axes, "notify": print_note}
    reading["repairs"] = list(map(repair_time, repaired or ()))
    if points := points_in(folder):
        from edgediag.cli.route_view import show_route

        given = {**machine, **alarms, "model": settings.classifier()}
        with progress("snapshots", as_json=as_json) as advance:
            route = follow_route(folder, points, given, on_progress=advance, **reading)
        show_route(route, as_json=as_json)
        if report is not None:
            from edgediag.reports.pages import write_route_report

            write_route_report(folder.resolve().name, route, report)
            print_note(f"Wrote {report}.")
        raise typer.Exit(1 if any(each.error for each in route) else 0)
    view = TrendView(as_json=as_json)
    with progress("snapshots", as_json=as_json) as advance:
        trend = follow_trend(folder, settings, on_state=view.show, on_progress=advance, **reading)
    view.show(trend.summary)
    if report is not None:
        from edgediag.reports.pages import write_trend_report

        write_trend_report(trend, report)
        print_note(f"Wrote {report}.")
