"""`edgediag doctor`."""

import typer

from edgediag.cli.options import JsonOption


def command(as_json: JsonOption = False) -> None:
    """Check this machine, and say what to do about anything amiss."""
    from edgediag.cli.output import print_checks
    from edgediag.host.doctor import run_checks

    print_checks(checks := list(run_checks()), as_json=as_json)
    raise typer.Exit(1 if any(check.status == "failed" for check in checks) else 0)
