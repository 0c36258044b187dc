"""`edgediag doctor`."""

import typer

from edgediag.cli.options import JsonOption


def command(as_json: JsonOption = False) -> None:
    """Check this machine, and say what to do about anything amiss."""
    from edgediag.cli.output import print_facts, print_json
    from edgediag.host.doctor import run_checks

    checks = list(run_checks())
    if as_json:
        for check in checks:
            print_json(check)
    else:
        print_facts(
            {each.name: f"{each.status}: {each.finding}\n{each.remedy or ''}" for each in checks}
        )
    raise typer.Exit(1 if any(check.status == "failed" for check in checks) else 0)
