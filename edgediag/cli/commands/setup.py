"""`edgediag setup`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from edgediag.cli import options
from edgediag.cli.groups import grouped, machine_options, source_keywords
from edgediag.errors import EdgediagError, UsageError


@grouped(source=source_keywords, machine=machine_options)
def command(
    source: dict[str, Any],
    machine: dict[str, Any],
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="The measuring point's name.")
    ] = None,
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="FILE", help="The config. One that exists gains a point."
        ),
    ] = Path("edgediag.toml"),
    state_dir: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="For the history. Default: /var/lib/edgediag."),
    ] = None,
    seconds: Annotated[
        float, typer.Option(metavar="S", min=1, max=60, help="Signal to check.")
    ] = 6,
    force: Annotated[
        bool,
        typer.Option("--force", help="Write even if a check fails, and over a point of this name."),
    ] = False,
    as_json: options.JsonOption = False,
) -> None:
    """Find a sensor, check it on its running machine, and write the service's config."""
    import shlex
    import sys

    from edgediag.cli.output import print_checks, print_json, print_line, print_note
    from edgediag.cli.questions import ask_name, ask_nameplate, choose_sensor
    from edgediag.host.setup.files import planned_files
    from edgediag.host.setup.trial import try_sensor
    from edgediag.pipeline.settings import Settings

    asks = bool(sys.stdin and sys.stdin.isatty()) and not as_json
    sensor = choose_sensor(source, asks=asks)
    if name is None:
        name = ask_name() if asks else "machine"
    machine = ask_nameplate(machine) if asks else machine
    settings = Settings.of(**machine)
    files = planned_files(output, name, sensor, machine, state_dir)
    _check_files(files, output, name, force=force)

    print_note(f"Recording {seconds:g} s. The machine should be running.")
    trial = try_sensor(sensor, settings, seconds, print_note)
    print_checks(checks := list(trial.checks()), as_json=as_json)
    if not force and any(each.status == "failed" for each in checks):
        raise EdgediagError("Nothing was written. Put right what failed, or give --force.")
    _write(files)
    if as_json:
        print_json({"type": "setup", "point": name, "files": [str(each) for each in files]})
        return
    if findings := trial.analysis.findings:
        print_line(f"The machine already shows a fault: {findings[0].fault}.")
    config = shlex.quote(str(output))
    print_line(f"Wrote {' and '.join(map(str, files))}.")
    print_line(f"To watch it now:  edgediag run {config}")
    print_line(f"At every boot:    sudo {shlex.quote(sys.argv[0])} service install {config}")


def _check_files(files: dict[Path, str], config: Path, name: str, *, force: bool) -> None:
    """Refuse now what would be lost, or what the service would refuse."""
    import tomllib

    from edgediag.atomic import check_writable
    from edgediag.host.setup.files import has_point
    from edgediag.service.config import config_of

    for path in files:
        check_writable(path)
    taken = [path for path in files if path != config and path.exists()]
    if not force and (taken or has_point(config, name)):
        what = f"{taken[0]} exists" if taken else f"{config} has a point {name!r}"
        raise UsageError(f"{what}. Give another name, or replace it.", setting=("name", "force"))
    config_of(tomllib.loads(files[config]), config)


def _write(files: dict[Path, str]) -> None:
    from contextlib import ExitStack

    from edgediag.atomic import replacing

    with ExitStack() as whole:
        for path, text in reversed(files.items()):
            whole.enter_context(replacing(path)).write_text(text, "utf-8")
