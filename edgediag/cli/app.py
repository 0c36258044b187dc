"""The entry point: finds the commands and turns failures into one message and an exit status.

Importing it is quick, so that a signal finds `main` running in the process's first moments.
"""

import sys
from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Annotated, NoReturn

from edgediag.cli import commands
from edgediag.cli.interrupts import reload_requests
from edgediag.errors import EdgediagError

if TYPE_CHECKING:
    from typer import Typer

_INTERRUPTED = 130


def build_app(only: str | None = None) -> "Typer":
    """The application with every command, or just `only` if that names one."""
    import pkgutil

    import typer

    def print_version(asked: bool) -> None:
        if asked:
            from importlib.metadata import version

            typer.echo(f"edgediag {version('edgediag')}")
            raise typer.Exit

    def root(
        version: Annotated[
            bool, typer.Option("--version", callback=print_version, help="Print the version.")
        ] = False,
    ) -> None:
        """Bearing fault diagnosis at the edge. Start with `edgediag demo`."""

    # Plain help: rendering it with rich would double the time to answer.
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(root)
    names = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    for name in [only] if only in names else names:
        command = import_module(f"{commands.__name__}.{name}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def options_of(app: "Typer", words: Sequence[str]) -> dict[str, str]:
    """The options of the command that `words` call, by their own and their parameters' names."""
    from typer.main import get_command

    command = get_command(app)
    for word in words:
        command = getattr(command, "commands", {}).get(word, command)
    options = {}
    for parameter in command.params:
        option = max(parameter.opts, key=len)
        if parameter.name and option.startswith("-"):
            options[parameter.name] = options[option.lstrip("-").replace("-", "_")] = option
    return options


def _fail(message: str, status: int) -> NoReturn:
    from edgediag.cli.output import print_note

    print_note(message)
    sys.exit(status)


def main() -> None:
    """Run the command line."""
    if sys.argv[1:2] == ["run"]:
        reload_requests()  # Until now, SIGHUP would end the service that it is meant to reload.
    try:
        _run()
    except KeyboardInterrupt:  # Once a command has begun, typer does the same.
        sys.exit(_INTERRUPTED)


def _run() -> None:
    import logging

    from edgediag.cli import startup

    logging.basicConfig(format="edgediag: %(message)s")
    name = sys.argv[1] if len(sys.argv) > 1 else None
    startup.prepare(name)
    app = build_app(only=name)
    try:
        app(prog_name="edgediag")
    except EdgediagError as error:
        from edgediag.cli.output import error_text

        _fail(error_text(error, options_of(app, sys.argv[1:])), error.exit_status)
    except OSError as error:
        cause = error.strerror or str(error)
        _fail(f"{error.filename}: {cause}." if error.filename else f"{cause}.", 1)
