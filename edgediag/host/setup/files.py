"""The text of a config and of a machine's description, with comments for whoever edits them."""

import re
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import tomlkit
from msgspec.structs import asdict
from tomlkit.items import Table

from edgediag.errors import UsageError
from edgediag.machine.description import description_file
from edgediag.machine.listed import directions
from edgediag.machine.tables import MachineTable
from edgediag.sources.settings import SourceSettings
from edgediag.toml_files import read_toml

_MEANINGS = {
    "name": "as the page and the alarms show it",
    "port": "the board's serial port",
    "audio": "the audio input",
    "iio": "the Linux IIO device",
    "spi": "the chip, and where it is wired",
    "file": "a recording or a named pipe",
    "rate": "samples a second",
    "sensitivity": "the source's numbers for one unit",
    "channel": "the axes to watch",
    "machine": "the machine's description",
    "model": "your own network",
    "rpm": "of the shaft under the sensor",
    "rpm_range": "the lowest and the highest speed",
    "bearing": "its designation",
    "power_kw": "with the class, it chooses the ISO limits",
    "class": "for the ISO vibration zones",
    "vanes": "of the impeller or the fan",
    "teeth": "of each gear on this shaft",
}
_EXAMPLES = {"rpm": 1480, "bearing": "6205", "class": "pump", "vanes": 7, "teeth": 23}
_DESCRIBED = set(asdict(MachineTable()))


def description_path(config: Path, name: str) -> Path:
    """Beside the config, and named for the point."""
    stem = re.sub(r"\W+", "-", name).strip("-") or "machine"
    return config.with_name(f"{stem}{'-machine' * (stem == config.stem)}.toml")


def planned_files(
    config: Path,
    name: str,
    source: SourceSettings,
    options: Mapping[str, Any],
    state_dir: Path | None,
) -> dict[Path, str]:
    """The description, unless the user has one, and then the config with this point in it.

    `options` are keywords of `Settings.of`. A config that exists keeps all else that it holds.
    """
    given = {k: v for k, v in options.items() if v is not None and v is not False and v != []}
    if "model" in given:
        given["model"] = str(Path(given["model"]).absolute())
    files = {}
    if own := "machine" in given and description_file(given["machine"]):
        given["machine"] = str(own.absolute())
    else:
        described = {key: given.pop(key) for key in list(given) if key in _DESCRIBED}
        if zones := given.pop("machine", None):
            described["limits" if "," in zones else "class"] = zones
        path = description_path(config, name)
        files[path], given["machine"] = _description(name, described), path.name
    point = {"name": name, **_source_keys(source), **given}
    return {**files, config: _config(config, point, state_dir)}


def has_point(config: Path, name: str) -> bool:
    """Whether a config exists, and holds a point of that name."""
    points = read_toml(config, "config").get("point", []) if config.exists() else []
    if not (isinstance(points, list) and all(isinstance(each, dict) for each in points)):
        raise UsageError(f"{config} is no config of edgediag's.", setting="output")
    return any(each.get("name") == name for each in points)


def _source_keys(source: SourceSettings) -> dict[str, Any]:
    keys = {"rate" if key == "rate_hz" else key: value for key, value in vars(source).items()}
    if source.file:
        keys["file"] = str(source.file.absolute())
    if source.port and Path(source.port).exists():
        keys["port"] = str(Path(source.port).absolute())
    return {key: value for key, value in keys.items() if value is not None}


def _description(name: str, keys: dict[str, Any]) -> str:
    if "directions" in keys:
        pointing = tomlkit.inline_table()
        pointing.update({axis: str(way) for axis, way in directions(keys["directions"]).items()})
        keys["directions"] = pointing
    heading = "# The machine. docs/machine.md lists every key, and `edgediag inspect` checks it.\n"
    left_out = {key: value for key, value in _EXAMPLES.items() if key not in keys}
    hints = "".join(f"# {line}\n" for line in _table(left_out).as_string().splitlines())
    known = _table({"name": name, **keys}).as_string()
    return heading + known + f"\n# What else you know helps to name a fault:\n{hints}" * bool(hints)


def _config(path: Path, point: dict[str, Any], state_dir: Path | None) -> str:
    replaces = has_point(path, point["name"])
    document = tomlkit.parse(path.read_text("utf-8-sig") if path.exists() else _new_config())
    if state_dir:
        document["state_dir"] = str(state_dir.absolute())
    points = document.setdefault("point", tomlkit.aot())
    if replaces:
        points[[each.get("name") for each in points].index(point["name"])] = _table(point)
    else:
        points.append(_table(point))
    return document.as_string()


def _new_config() -> str:
    page = "[web]\nport = 8080\n" if find_spec("flask") else "# [web]\n# port = 8080\n"
    return (
        "# edgediag's service. docs/service.md lists every key.\n"
        'state_dir = "/var/lib/edgediag" # holds the baselines, the alarms and the history\n\n'
        "# The status page, at http://127.0.0.1:8080. It needs the service extra.\n"
        f"{page}\n"
    )


def _table(keys: Mapping[str, Any]) -> Table:
    table = tomlkit.table()
    for key, value in keys.items():
        item = tomlkit.item(value[0] if isinstance(value, list) and len(value) == 1 else value)
        table.add(key, item.comment(_MEANINGS[key]) if key in _MEANINGS else item)
    return table
