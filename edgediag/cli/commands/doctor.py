"""`edgediag doctor`."""

from collections import defaultdict

import typer

from edgediag.cli.options import JsonOption


def command(as_json: JsonOption = False) -> None:
    """Check this machine, and say what to do about anything amiss."""
    from edgediag.cli.output import print_facts, print_json, printable
    from edgediag.host.doctor import run_checks

    checks = list(run_checks())
    if as_json:
        for check in checks:
            print_json(check)
    else:
        facts: dict[str, str] = defaultdict(str)
        for check in checks:
            facts[check.name] += f"{check.status}: {printable(check.finding)}\n"
            facts[check.name] += f"  {check.remedy}\n" if check.remedy else ""
        print_facts(facts)
    raise typer.Exit(1 if any(check.status == "failed" for check in checks) else 0)
