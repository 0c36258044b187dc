"""Sets of options that several commands take whole, each arriving as one record."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Annotated, Any

import typer

from edgediag.cli import options

if TYPE_CHECKING:
    from edgediag.diagnosis.reading import MonitorSettings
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


def source_options(
    port: options.PortOption = None,
    audio: options.AudioOption = None,
    iio: options.IioOption = None,
    file: options.FileOption = None,
    baud: options.BaudOption = None,
    rate: options.RateOption = None,
    sensitivity: options.SensitivityOption = None,
    unit: options.UnitOption = None,
    axes: options.AxesOption = None,
) -> "SourceSettings":
    """Which sensor or recording to read."""
    from edgediag.sources.settings import SourceSettings

    return SourceSettings(
        port=port,
        audio=audio,
        iio=iio,
        file=file,
        baud=baud,
        rate_hz=rate,
        sensitivity=sensitivity,
        unit=unit,
        axes=axes,
    )


def monitor_options(
    rpm: options.RpmOption = None,
    rpm_range: Annotated[
        str | None,
        typer.Option(metavar="LOW,HIGH", help="Estimate a varying speed within this range."),
    ] = None,
    speed_channel: Annotated[
        str | None, typer.Option(metavar="C", help="A channel that holds the speed in rpm.")
    ] = None,
    pulses_per_turn: Annotated[
        int | None, typer.Option(metavar="N", help="The speed channel is a tachometer's pulses.")
    ] = None,
    bearing: options.BearingOption = None,
    orders: options.OrdersOption = None,
    geometry: options.GeometryOption = None,
    unit: options.UnitOption = None,
    machine: options.MachineOption = None,
    own_model: options.OwnModelOption = False,
    learn: Annotated[
        int | None,
        typer.Option(metavar="N", help="Seconds, bursts or snapshots to learn from. Default: 20."),
    ] = None,
    assume_running: Annotated[
        bool,
        typer.Option("--assume-running", help="Learn even a signal that looks like sensor noise."),
    ] = False,
) -> "MonitorSettings":
    """What is known about the machine."""
    from edgediag.diagnosis.baseline import LEARNING_READINGS
    from edgediag.diagnosis.facts import MachineFacts
    from edgediag.diagnosis.reading import MonitorSettings
    from edgediag.diagnosis.speed import variable_speed

    return MonitorSettings(
        facts=MachineFacts.parse(
            rpm=rpm, bearing=bearing, orders=orders, geometry=geometry, unit=unit, machine=machine
        ),
        speed=variable_speed(speed_channel, pulses_per_turn, rpm_range),
        learning_readings=LEARNING_READINGS if learn is None else learn,
        own_model=own_model,
        assume_running=assume_running,
    )
