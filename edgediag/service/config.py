"""Reading the service's TOML file. docs/service.md lists every key."""

import os
import re
import socket
import tomllib
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, field
from msgspec.structs import replace

from edgediag.errors import UsageError
from edgediag.service.point_section import Name, PointSection, naming_keys
from edgediag.service.sections import (
    ModbusSection,
    MqttSection,
    PrometheusSection,
    Section,
    WebSection,
)

DEFAULT_STATE_DIR = Path("/var/lib/edgediag")
MAX_CONFIG_BYTES = 1 << 20
# pyserial takes five file handles a port, and fails on any above 1023.
MAX_POINTS = 128
_OUTPUTS: dict[str, type[Section]] = {
    "mqtt": MqttSection,
    "prometheus": PrometheusSection,
    "modbus": ModbusSection,
    "web": WebSection,
}
_MQTT_FILES = ("ca_file", "cert_file", "key_file", "password_file")
_TYPE_WORDS = {
    "str": "text in quotes",
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "array": "a list",
    "object": "a table",
}
# Which key is at fault where the message of a check does not say.
_CHECKED_ALONE = ("rate", "baud", "axes", "sensitivity", "unit", "rpm", "machine", "learn")
_BEARING_KEYS = ("bearing", "orders", "geometry")
_Table = TypeVar("_Table", bound=Section)


class Config(Section, frozen=True, kw_only=True):
    """The whole file. Paths are absolute, and an output that is off is None."""

    state_dir: Path = DEFAULT_STATE_DIR
    site: Name = field(default_factory=socket.gethostname)
    max_storage_mb: Annotated[float, Meta(ge=1, le=1e7)] = 500
    points: tuple[PointSection, ...] = field(default=(), name="point")
    mqtt: MqttSection | None = None
    prometheus: PrometheusSection | None = None
    modbus: ModbusSection | None = None
    web: WebSection | None = None

    def point(self, name: str) -> PointSection:
        """The point that a user named."""
        points = {point.name: point for point in self.points}
        if name not in points:
            raise UsageError(f"There is no point {name!r}. {_suggestion(name, points)}")
        return points[name]


def load_config(path: Path) -> Config:
    """A checked config. No device, model or folder that it names is touched."""
    document = _read(path)
    try:
        return _config(document, path.absolute().parent)
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from error


def _read(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_CONFIG_BYTES + 1)
    except OSError as error:
        raise UsageError(f"Cannot read the config {path}: {error.strerror}.") from error
    if len(content) > MAX_CONFIG_BYTES:
        raise UsageError(f"{path} is larger than 1 MB, the limit for a config.")
    try:
        return tomllib.loads(content.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not valid TOML: {error}.") from error


def _config(document: dict[str, Any], folder: Path) -> Config:
    tables = document.pop("point", [])
    sections = {key: document.pop(key) for key in _OUTPUTS if key in document}
    config = _convert(document, Config, "", folder)
    if not isinstance(tables, list) or not 1 <= len(tables) <= MAX_POINTS:
        raise UsageError(
            f"Give 1 to {MAX_POINTS} points, each under a line [[point]] with two brackets."
        )
    points = tuple(_point(table, number, folder) for number, table in enumerate(tables, 1))
    _check_distinct(points)
    outputs = {
        key: _convert(table, _OUTPUTS[key], f"[{key}]: ", folder) for key, table in sections.items()
    }
    if mqtt := outputs.get("mqtt"):
        files = {key: getattr(mqtt, key) for key in _MQTT_FILES}
        outputs["mqtt"] = replace(mqtt, **{k: str(folder / v) for k, v in files.items() if v})
    _check_ports(outputs)
    return replace(config, points=points, **outputs)


def _check_ports(outputs: dict[str, Any]) -> None:
    taken: dict[tuple[str, int], str] = {}
    for key, section in outputs.items():
        if key != "mqtt" and (other := taken.setdefault((section.bind, section.port), key)) != key:
            raise UsageError(f"[{other}] and [{key}] have the same `port`. Change one of them.")


def _convert(table: object, kind: type[_Table], where: str, folder: Path) -> _Table:
    def path(_: type, value: object) -> Path:
        if not isinstance(value, str) or not value:
            raise TypeError("Expected a path in quotes")
        return folder / os.path.expanduser(value)  # noqa: PTH111 (an unknown user is no error)

    if not isinstance(table, dict):
        raise UsageError(f"{where}Expected a table of keys, under a heading in brackets.")
    keys = kind.__struct_encode_fields__
    for key, value in table.items():
        if key not in keys:
            misplaced = where and key in Config.__struct_encode_fields__
            advice = "Move it above the first heading." if misplaced else _suggestion(key, keys)
            if key == "password":
                advice = "Keep the password in a file, and name that in `password_file`."
            raise UsageError(f"{where}There is no key `{key}`. {advice}")
        if isinstance(value, str) and "\0" in value:
            raise UsageError(f"{where}`{key}` holds a NUL character. Remove it.")
    try:
        return msgspec.convert(table, kind, dec_hook=path)
    except msgspec.ValidationError as error:
        raise UsageError(where + _in_words(str(error))) from error


def _in_words(complaint: str) -> str:
    """msgspec's complaint, in the terms of TOML. Values are left out, as one may be a password."""
    if missing := re.search(r"missing required field (`\w+`)", complaint):
        return f"The key {missing[1]} is missing."
    problem, _, key = complaint.partition(" - at `$.")

    def words(types: re.Match[str]) -> str:
        names = (name for name in types[1].split(" | ") if name != "null")
        return " or ".join(_TYPE_WORDS.get(name, name) for name in names)

    return f"`{key.rstrip('`')}` cannot be used. {re.sub('`(.*?)`', words, problem)}."


def _suggestion(given: str, known: Iterable[str]) -> str:
    if close := get_close_matches(given.casefold(), known, n=1):
        return f"Did you mean `{close[0]}`?"
    return f"Choose from: {', '.join(known)}."


def _point(table: object, number: int, folder: Path) -> PointSection:
    name = table.get("name") if isinstance(table, dict) else None
    where = f"point {name[:100]!r}: " if name and isinstance(name, str) else f"point {number}: "
    point = _convert(table, PointSection, where, folder)
    if not point.name.strip():
        raise UsageError(f"{where}`name` is blank.")
    for key in (*_CHECKED_ALONE, *_BEARING_KEYS):
        alone: dict[str, Any] = {"rpm": 1500} if key in _BEARING_KEYS else {}
        alone[key] = getattr(point, key)
        _check(PointSection(name="-", port="-", **alone), f"{where}`{key}`: ")
    _check(point, where)
    return replace(point, port=str(folder / point.port)) if point.port else point


def _check(point: PointSection, where: str) -> None:
    try:
        point.source_settings()
        point.monitor_settings()
    except UsageError as error:
        raise UsageError(where + naming_keys(str(error))) from error


def _check_distinct(points: Iterable[PointSection]) -> None:
    owners: dict[tuple[str, str], str] = {}
    for point in points:
        claims = {
            "name": point.name,
            "port": point.port and os.path.realpath(point.port),
            "audio": point.audio and point.audio.casefold(),
            "iio": point.iio,
        }
        for key, value in claims.items():
            if value is None:
                continue
            if (key, value) in owners:
                raise UsageError(
                    f"The points {owners[key, value]!r} and {point.name!r} have the same `{key}`. "
                    "Give each its own."
                )
            owners[key, value] = point.name
