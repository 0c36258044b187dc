"""`edgediag service`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from edgediag.cli.options import ConfigArgument

command = typer.Typer(help="Run a config under systemd, from every boot.", no_args_is_help=True)


@command.command("unit")
def print_unit(config: ConfigArgument) -> None:
    """Print the unit that `install` would write."""
    from edgediag.service.systemd.unit import read_needs, render_unit

    # systemd reads UTF-8, whatever the locale.
    sys.stdout.buffer.write(render_unit(read_needs(config)).encode())


@command.command("reload")
def reload_config(
    state_dir: Annotated[
        Path | None,
        typer.Argument(readable=False, help="The service's. Default: /var/lib/edgediag."),
    ] = None,
) -> None:
    """Have the running service take up its changed config and models, and say how that went."""
    from edgediag.cli.output import print_line
    from edgediag.service.config import DEFAULT_STATE_DIR
    from edgediag.service.control import reload

    print_line(reload(state_dir or DEFAULT_STATE_DIR))


@command.command("install")
def install_unit(
    config: ConfigArgument,
    root: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Install into this system image, and start nothing."),
    ] = None,
) -> None:
    """Add the service's user and unit, and start it. Repeat it after an upgrade."""
    from edgediag.cli.output import print_line, print_note
    from edgediag.service.systemd.install import install

    for path in install(config, root or Path("/"), start=root is None):
        print_note(f"The service needs {path}, which is not there yet.")
    if root is None:
        print_line("The service is running. To follow it, run: journalctl -u edgediag -f")
    else:
        print_line(f"The service is installed in {root}, and starts when that system boots.")


@command.command()
def notify(path: ConfigArgument) -> None:
    """Send a test message to every address of [notify]."""
    from edgediag.cli.output import print_line
    from edgediag.errors import UsageError, needs_extra
    from edgediag.service.config import load_config

    if not (section := (config := load_config(path)).notify):
        raise UsageError(f"{path} has no [notify]. Add it, with `urls_file`.")
    with needs_extra("service"):
        from edgediag.service.outputs.notify import TEST, read_addresses

    sent = {each: each.send([TEST], config.site, section.link) for each in read_addresses(section)}
    for address, arrived in sent.items():
        print_line(f"{'Sent to' if arrived else 'Could not send to'} {address.words}.")
    raise typer.Exit(0 if all(sent.values()) else 1)
