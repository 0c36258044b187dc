"""Sets of options that several commands take whole, each arriving as one record."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Annotated, Any

import typer

from edgediag.cli import options

if TYPE_CHECKING:
    from edgediag.sources.settings import SourceSettings

_Command = Callable[..., None]


def grouped(**groups: Callable[..., object]) -> Callable[[_Command], _Command]:
    """Show typer each group's options in place of the parameter that takes the group's result."""
    members = {name: inspect.signature(build).parameters for name, build in groups.items()}

    def decorate(command: _Command) -> _Command:
        own = inspect.signature(command).parameters

        @wraps(command)
        def expanded(**given: Any) -> None:
            records = {
                name: build(**{option: given[option] for option in members[name]})
                for name, build in groups.items()
            }
            command(**{name: records[name] if name in records else given[name] for name in own})

        shown = {
            each.name: each.replace(kind=each.KEYWORD_ONLY)
            for name, parameter in own.items()
            for each in (members[name].values() if name in members else [parameter])
        }
        expanded.__dict__["__signature__"] = inspect.Signature(list(shown.values()))
        expanded.__annotations__ = {name: each.annotation for name, each in shown.items()}
        return expanded

    return decorate


def source_keywords(
    port: options.PortOption = None,
    audio: options.AudioOption = None,
    iio: options.IioOption = None,
    spi: options.SpiOption = None,
    file: options.FileOption = None,
    baud: options.BaudOption = None,
    rate: options.RateOption = None,
    sensitivity: options.SensitivityOption = None,
    unit: options.UnitOption = None,
    axes: options.AxesOption = None,
) -> dict[str, Any]:
    """Which sensor or recording to read, as keywords of `SourceSettings`."""
    return {"rate_hz" if name == "rate" else name: value for name, value in locals().items()}


@wraps(source_keywords)
def source_options(**given: Any) -> "SourceSettings":
    """The same options, which must name a source."""
    from edgediag.sources.settings import SourceSettings

    return SourceSettings(**source_keywords(**given))


def machine_options(
    machine: Annotated[
        str | None,
        typer.Option(
            metavar="FILE.toml|CLASS",
            help="The machine's description. Or, for ISO zones: small, medium-rigid, "
            "medium-flexible, large-rigid, large-flexible, pump, critical-pump, fan-rigid, "
            "fan-flexible; rigid or flexible with --power-kw; or three limits in mm/s.",
        ),
    ] = None,
    rpm: Annotated[
        float | None, typer.Option(metavar="R", help="The shaft's speed, as on the nameplate.")
    ] = None,
    rpm_range: Annotated[
        str | None, typer.Option(metavar="LOW,HIGH", help="Find a varying speed within this range.")
    ] = None,
    speed_channel: Annotated[
        str | None, typer.Option(metavar="C", help="A channel that holds the speed in rpm.")
    ] = None,
    pulses_per_turn: Annotated[
        int | None, typer.Option(metavar="N", help="The speed channel is a tachometer's pulses.")
    ] = None,
    bearing: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="A designation, such as 6205, or sleeve. Repeat it for more. NAME@0.5 is on a "
            "shaft at half the speed, and likewise for teeth and vanes.",
        ),
    ] = None,
    orders: Annotated[
        str | None,
        typer.Option(
            metavar="BPFO,BPFI,BSF,FTF",
            help="The bearing's fault frequencies, as multiples of shaft speed.",
        ),
    ] = None,
    geometry: Annotated[
        str | None,
        typer.Option(
            metavar="N,BALL,PITCH[,ANGLE]",
            help="The number of rolling elements, their diameter and the pitch diameter in mm, "
            "and the contact angle in degrees.",
        ),
    ] = None,
    teeth: Annotated[
        list[str] | None, typer.Option(metavar="N", help="A gear's teeth. Repeat it for more.")
    ] = None,
    vanes: Annotated[
        list[str] | None, typer.Option(metavar="N", help="An impeller's or a fan's vanes.")
    ] = None,
    belt: Annotated[
        list[str] | None,
        typer.Option(
            metavar="DRIVER,DRIVEN[,LENGTH]",
            help="The diameters of a belt's pulleys and its length, in mm. Repeat it for more.",
        ),
    ] = None,
    supply_hz: Annotated[
        float | None, typer.Option(metavar="HZ", help="The frequency of the motor's supply.")
    ] = None,
    poles: Annotated[
        int | None, typer.Option(metavar="N", help="The motor's poles, such as 4 for 1480 rpm.")
    ] = None,
    power_kw: Annotated[
        float | None, typer.Option(metavar="KW", help="The rated power. It chooses the ISO class.")
    ] = None,
    directions: Annotated[
        str | None,
        typer.Option(
            metavar="C=WAY,...",
            help="Which way the axes point: horizontal, vertical, radial or axial.",
        ),
    ] = None,
    unit: options.UnitOption = None,
    channel: options.AxesChoiceOption = None,
    model: options.ModelOption = None,
    own_model: Annotated[
        bool,
        typer.Option(
            "--own-model",
            help="The model was trained on this very machine, so it may name a fault on its own.",
        ),
    ] = False,
) -> dict[str, Any]:
    """What is known about the machine and its sensor, as keywords of `Settings.of`."""
    return locals()


def alarm_options(
    learn: Annotated[
        int | None,
        typer.Option(metavar="N", help="Seconds, bursts or snapshots to learn from. Default: 20."),
    ] = None,
    assume_running: Annotated[
        bool,
        typer.Option("--assume-running", help="Learn even a signal that looks like sensor noise."),
    ] = False,
    rise_limits: Annotated[
        str | None,
        typer.Option(metavar="WARNING,ALARM", help="In dB over the baseline. Default: 8,16."),
    ] = None,
    rms_limits: Annotated[
        str | None, typer.Option(metavar="WARNING,ALARM", help="For the RMS, in g.")
    ] = None,
    velocity_limits: Annotated[
        str | None, typer.Option(metavar="WARNING,ALARM", help="In mm/s. Default: zones C and D.")
    ] = None,
) -> dict[str, Any]:
    """How the baseline is learned and what raises an alarm, as keywords of `Settings.of`."""
    return locals()
