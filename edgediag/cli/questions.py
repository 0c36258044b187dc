"""What `setup` asks at a terminal, where the options have not said it."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import typer

from edgediag.cli.output import print_note, printable
from edgediag.errors import SourceError, UsageError
from edgediag.host.setup.search import find_sensors
from edgediag.machine.description import description_file
from edgediag.pipeline.settings import Settings
from edgediag.sources.serial.port import stable_name
from edgediag.sources.settings import SOURCE_KINDS, SourceSettings

# Each question, under the settings that answer it. The first of them takes the answer.
_NAMEPLATE = {
    ("rpm", "rpm_range", "speed_channel"): "Speed in rpm, or LOW,HIGH on a drive",
    ("bearing", "orders", "geometry"): "Bearing under the sensor, such as 6205",
    ("power_kw",): "Rated power in kW",
    ("machine",): "Kind: pump, fan-rigid or fan-flexible, or for others rigid or flexible",
}


def choose_sensor(source: dict[str, Any], *, asks: bool) -> SourceSettings:
    """The one that the options name, or else one that is found."""
    if all(source[each] is None for each in SOURCE_KINDS):
        found = find_sensors()
        listed = [f"--{kind} {name}" for kind, name in found]
        if not found:
            raise SourceError(
                "No sensor was found. `edgediag doctor` says what is missing. To try without "
                "one, give --port simulated."
            )
        if len(found) > 1 and not asks:
            raise UsageError(f"Several sensors were found. Give one of: {'; '.join(listed)}.")
        number = 0 if len(found) == 1 else _ask_which(listed)
        print_note(f"Using {listed[number]}.")
        source = {**source, found[number].kind: found[number].name}
    sensor = SourceSettings(**source)
    if sensor.file == Path("-"):
        raise UsageError("A service has no standard input. Give a named pipe.", setting="file")
    return replace(sensor, port=str(stable_name(Path(sensor.port)))) if sensor.port else sensor


def ask_name() -> str:
    """The measuring point's."""
    return str(typer.prompt("Name of this measuring point", default="machine"))


def ask_nameplate(machine: dict[str, Any]) -> dict[str, Any]:
    """The keywords of `Settings.of`, with the answers. A bad one is asked for again."""
    if machine["machine"] and description_file(machine["machine"]):
        return machine
    for keys, question in _NAMEPLATE.items():
        while not any(machine[key] for key in keys):
            answer = typer.prompt(f"{question} (Enter skips)", default="", show_default=False)
            if not answer.strip():
                break
            try:
                answered = {**machine, **_keywords(keys[0], answer.strip())}
                Settings.of(**answered)
                machine = answered
            except ValueError as error:
                print_note(getattr(error, "message", "Give a number."))
    return machine


def _keywords(key: str, answer: str) -> dict[str, Any]:
    if key == "rpm" and "," in answer:
        return {"rpm_range": answer}
    return {key: float(answer) if key in ("rpm", "power_kw") else answer}


def _ask_which(listed: list[str]) -> int:
    for number, each in enumerate(listed, 1):
        typer.echo(printable(f"{number}: {each}"))
    while not 1 <= (number := int(typer.prompt("Which sensor", type=int))) <= len(listed):
        print_note(f"Give 1 to {len(listed)}.")
    return number - 1
