"""The service's TOML file. docs/service.md lists every key."""

import ipaddress
import math
import os
import re
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import combinations
from pathlib import Path
from typing import Annotated, Any, ClassVar, TypeVar

from msgspec import Meta, field
from msgspec.structs import asdict, replace

from edgediag.errors import EdgediagError, UsageError
from edgediag.inference.classifier import Classifier
from edgediag.machine.description import Machine, description_file
from edgediag.machine.zones import needs_power
from edgediag.pipeline.settings import Settings
from edgediag.sources.settings import SOURCE_KINDS, SourceSettings, is_simulated
from edgediag.sources.spi.names import wiring_of
from edgediag.toml_files import Table, convert_table, read_toml, suggestion

DEFAULT_STATE_DIR = Path("/var/lib/edgediag")
LOOPBACK = "127.0.0.1"
# pyserial takes five file handles a port, and fails on any above 1023.
MAX_POINTS = 128
DEVICE_KEYS = ("baud", "rate", "axes")
"""They set up the device itself, so the points that share one cannot differ in them."""
REGISTER_TYPES = {"int16": ">h", "uint16": ">H", "int32": ">i", "uint32": ">I", "float32": ">f"}
"""Each with its format for `struct`."""
_REGISTER_CHOICES = {
    "table": ("holding", "input"),
    "type": tuple(REGISTER_TYPES),
    "word_order": ("high_first", "low_first"),
    "parity": ("even", "odd", "none"),
}
_LAST_SERIAL_UNIT = 247

_Name = Annotated[str, Meta(min_length=1, max_length=100)]
_Text = Annotated[str, Meta(min_length=1, max_length=4096)]
_Port = Annotated[int, Meta(ge=1, le=65535)]
_Age = Annotated[float, Meta(ge=1, le=3600)]
_Numbers = _Text | tuple[float, ...]
_Several = _Text | int | tuple[_Text | int, ...]
_Table = TypeVar("_Table", bound=Table)


class ModbusSpeedSection(Table, frozen=True, kw_only=True):
    """`[point.modbus_speed]`: the register of a drive or PLC that holds the speed."""

    host: _Text | None = None
    port: _Port = 502
    device: _Text | None = None
    """A serial port, for Modbus RTU in place of TCP."""
    baud: Annotated[int, Meta(ge=300, le=4_000_000)] = 19200
    parity: str = "even"
    stop_bits: Annotated[int, Meta(ge=1, le=2)] = 1
    unit_id: Annotated[int, Meta(ge=0, le=255)] = 1
    table: str = "holding"
    register: Annotated[int, Meta(ge=0, le=65535)]
    type: str = "int16"
    word_order: str = "high_first"
    scale: float = 1
    interval_s: Annotated[float, Meta(ge=0.05, le=60)] = 0.5
    max_age_s: _Age = 5

    @property
    def words(self) -> int:
        """How many registers the value takes."""
        return 1 if self.type.endswith("16") else 2

    def check(self) -> None:
        """Refuse what the types let through."""
        for key, choices in _REGISTER_CHOICES.items():
            if getattr(self, key) not in choices:
                raise UsageError(f"Choose from: {', '.join(choices)}.", setting=key)
        if (self.host is None) == (self.device is None):
            raise UsageError(
                "Give the drive's address for Modbus TCP, or its serial port for Modbus RTU.",
                setting=("host", "device"),
            )
        if self.device and not 1 <= self.unit_id <= _LAST_SERIAL_UNIT:
            raise UsageError(f"On a serial line, give 1 to {_LAST_SERIAL_UNIT}.", setting="unit_id")
        if self.host and not is_host(self.host):
            raise UsageError("Give a bare name or address, such as '10.0.0.5'.", setting="host")
        if self.register + self.words > 1 << 16:
            raise UsageError("The value would end past the last register.", setting="register")
        if self.max_age_s < 2 * self.interval_s:
            raise UsageError(
                "A speed must last for two polls at least.", setting=("max_age_s", "interval_s")
            )


class MqttSpeedSection(Table, frozen=True, kw_only=True):
    """`[point.mqtt_speed]`: the topic, at the broker of `[mqtt]`, that carries the speed."""

    topic: _Text
    field: _Text | None = None
    """None for a plain number."""
    scale: float = 1
    max_age_s: _Age = 5

    def check(self) -> None:
        """Refuse what the types let through."""
        if {*self.topic} & {*"+#"} or not self.topic.isprintable():
            raise UsageError("Give one topic, with no +, # or control character.", setting="topic")


SpeedSection = ModbusSpeedSection | MqttSpeedSection
SPEED_TABLES: dict[str, type[SpeedSection]] = {
    "modbus_speed": ModbusSpeedSection,
    "mqtt_speed": MqttSpeedSection,
}


class PointSection(Table, frozen=True, kw_only=True):
    """A `[[point]]`: its name, its sources, and from `unit` on the keywords of `Settings.of`."""

    name: _Name
    port: _Text | None = None
    audio: _Text | None = None
    iio: _Text | None = None
    spi: _Text | None = None
    file: Path | None = None
    baud: int | None = None
    rate: float | None = None
    axes: int | None = None
    sensitivity: float | None = None
    modbus_speed: ModbusSpeedSection | None = None
    mqtt_speed: MqttSpeedSection | None = None
    unit: _Text | None = None
    channel: _Several | None = None
    model: Path | None = None
    hop: Annotated[int, Meta(ge=1, le=1 << 40)] | None = None
    own_model: bool = False
    machine: _Numbers | None = None
    rpm: float | None = None
    rpm_range: _Numbers | None = None
    speed_channel: _Text | int | None = None
    pulses_per_turn: int | None = None
    bearing: _Several | None = None
    orders: _Numbers | None = None
    geometry: _Numbers | None = None
    teeth: _Several | None = None
    vanes: _Several | None = None
    belt: _Text | tuple[float | _Numbers, ...] | None = None
    supply_hz: float | None = None
    poles: int | None = None
    power_kw: float | None = None
    zones: _Numbers | None = None
    directions: _Text | dict[str, str] | None = None
    learn: int | None = None
    commissioning_hours: float = 24
    assume_running: bool = False
    rise_limits: _Numbers | None = None
    rms_limits: _Numbers | None = None
    velocity_limits: _Numbers | None = None

    @property
    def source(self) -> str:
        """The device or the recording, as the config names it."""
        return str(self.port or self.audio or self.iio or self.spi or self.file)

    @property
    def device(self) -> tuple[str, str]:
        """Equal for the points that share one opening of a source. Each plays its own recording."""
        key = next(each for each in SOURCE_KINDS if getattr(self, each))
        if self.spi:
            return key, wiring_of(self.spi).place
        return key, self.name if self.file else source_identity(self.source)

    @property
    def channels(self) -> tuple[str, ...]:
        """Those that `channel` names, in lower case. Empty for every axis."""
        if self.channel is None:
            return ()
        listed = self.channel if isinstance(self.channel, tuple) else [self.channel]
        return tuple(part.strip().casefold() for each in listed for part in str(each).split(","))

    @property
    def description(self) -> Path | None:
        """The file that describes its machine."""
        return description_file(self.machine) if isinstance(self.machine, str) else None

    @property
    def speed_feed(self) -> SpeedSection | None:
        """Where on the network it has the speed from."""
        return self.modbus_speed or self.mqtt_speed

    def source_settings(self) -> SourceSettings:
        """Which sensor or recording to read."""
        return SourceSettings(
            port=self.port,
            audio=self.audio,
            iio=self.iio,
            spi=self.spi,
            file=self.file,
            baud=self.baud,
            rate_hz=self.rate,
            sensitivity=self.sensitivity,
            unit=self.unit,
            axes=self.axes,
        )

    def settings(
        self, described: Machine | None = None, model: Classifier | None = None
    ) -> Settings:
        """The monitor's, given what `description` and `model` hold. No file is read."""
        own = ("name", *SOURCE_KINDS, *DEVICE_KEYS, "sensitivity", *SPEED_TABLES)
        keywords = {key: value for key, value in asdict(self).items() if key not in own}
        keywords["model"] = model or self.model
        if self.description:
            keywords["machine"] = described
            if described is None and self.zones and needs_power(self.zones):
                # The power may be in the file, which is not read yet.
                keywords["zones"] = None
        return Settings.of(**keywords)


class OutputSection(Table, frozen=True, kw_only=True):
    """An output's table, which says what it needs. Each needs the network."""

    FILE_KEYS: ClassVar[tuple[str, ...]] = ()
    """Those that name a secret or a certificate."""

    @property
    def files(self) -> dict[str, str]:
        """Those that are given, by key."""
        return {key: name for key in self.FILE_KEYS if (name := getattr(self, key))}

    @property
    def secret_variable(self) -> str | None:
        """The variable that holds its password."""
        return None


class ListenerSection(OutputSection, frozen=True, kw_only=True):
    """That of an output which waits on a port. The others reach out, and take every event."""

    bind: str = LOOPBACK
    port: _Port


class MqttSection(OutputSection, frozen=True, kw_only=True):
    """`[mqtt]`."""

    FILE_KEYS = ("ca_file", "cert_file", "key_file", "password_file")

    host: str
    port: _Port | None = None
    """None for 8883 with TLS and 1883 without."""
    tls: bool | None = None
    """None for TLS unless the broker is on this machine."""
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None
    username: str | None = None
    password_file: str | None = None
    password_env: str | None = None
    prefix: str = "edgediag"
    interval_s: Annotated[float, Meta(ge=1, le=3600)] = 10
    home_assistant: bool = False

    @property
    def secret_variable(self) -> str | None:
        return self.password_env


class NotifySection(OutputSection, frozen=True, kw_only=True):
    """`[notify]`."""

    FILE_KEYS = ("urls_file",)

    urls_file: _Text
    link: Annotated[str, Meta(pattern=r"^https?://\S+$")] | None = None
    """Where people reach the status page. By default, where `[web]` listens."""
    outage_minutes: Annotated[float, Meta(ge=0, le=10_080)] = 10


class PrometheusSection(ListenerSection, frozen=True, kw_only=True):
    """`[prometheus]`."""

    port: _Port = 9878


class ModbusSection(ListenerSection, frozen=True, kw_only=True):
    """`[modbus]`."""

    port: _Port = 5020


class WebSection(ListenerSection, frozen=True, kw_only=True):
    """`[web]`."""

    FILE_KEYS = ("password_file",)

    port: _Port = 8080
    password_file: _Text | None = None

    @property
    def address(self) -> str:
        """As a browser takes it."""
        host = socket.gethostname() if self.bind in ("0.0.0.0", "::") else self.bind
        return f"http://{f'[{host}]' if ':' in host else host}:{self.port}"


_OUTPUTS: dict[str, type[OutputSection]] = {
    "prometheus": PrometheusSection,
    "modbus": ModbusSection,
    "web": WebSection,
    "mqtt": MqttSection,
    "notify": NotifySection,
}


class Config(Table, frozen=True, kw_only=True):
    """The whole file. Every path in it is absolute, and an output that is off is None."""

    state_dir: Path = DEFAULT_STATE_DIR
    site: _Name = field(default_factory=socket.gethostname)
    max_storage_mb: Annotated[float, Meta(ge=1, le=1e7)] = 500
    points: tuple[PointSection, ...] = field(default=(), name="point")
    mqtt: MqttSection | None = None
    prometheus: PrometheusSection | None = None
    modbus: ModbusSection | None = None
    web: WebSection | None = None
    notify: NotifySection | None = None

    @property
    def outputs(self) -> dict[str, OutputSection]:
        """Those that are on, by their headings."""
        return {key: section for key in _OUTPUTS if (section := getattr(self, key))}

    @property
    def listeners(self) -> dict[str, ListenerSection]:
        """Those that wait on a port."""
        return {k: each for k, each in self.outputs.items() if isinstance(each, ListenerSection)}

    def point(self, name: str) -> PointSection:
        """The point that a user named."""
        points = {point.name: point for point in self.points}
        if name not in points:
            raise UsageError(f"There is no point {name!r}. {suggestion(name, points)}")
        return points[name]


def load_config(path: Path) -> Config:
    """A checked config. No device, model, description or folder that it names is touched."""
    return config_of(read_toml(path, "config"), path)


def config_of(document: dict[str, Any], path: Path) -> Config:
    """The same, from what a file at `path` holds or is to hold."""
    with within(str(path)):
        return _config(document, path.absolute().parent)


def source_identity(source: str) -> str:
    """The same for any two links to one port, and for any spelling of a device's name."""
    return os.path.realpath(source) if source.startswith("/") else source.casefold()


def is_host(text: str) -> bool:
    """Whether it is an address or a name, with no scheme, user or port."""
    try:
        ipaddress.ip_address(text)
    except ValueError:
        return bool(re.fullmatch(r"[\w-]{1,63}(\.[\w-]{1,63})*\.?", text))
    return True


@contextmanager
def within(place: str) -> Iterator[None]:
    """Put the place in the config before any complaint from the block."""
    try:
        yield
    except EdgediagError as error:
        raise type(error)(f"{place}: {error}") from error


def _config(document: dict[str, Any], folder: Path) -> Config:
    tables = document.pop("point", [])
    sections = {key: document.pop(key) for key in _OUTPUTS if key in document}
    config = convert_table(document, Config, folder)
    if not isinstance(tables, list) or not 1 <= len(tables) <= MAX_POINTS:
        raise UsageError(
            f"Give 1 to {MAX_POINTS} points, each under a line [[point]] with two brackets."
        )
    points = tuple(_point(table, number, folder) for number, table in enumerate(tables, 1))
    _check_distinct(points)
    outputs = {}
    for key, table in sections.items():
        with within(f"[{key}]"):
            section = _section(table, _OUTPUTS[key], folder)
        outputs[key] = replace(section, **{k: str(folder / v) for k, v in section.files.items()})
    listening = next((point for point in points if point.mqtt_speed), None)
    if listening and "mqtt" not in outputs:
        raise UsageError(
            f"point {listening.name!r}: `mqtt_speed` needs a broker. Name it under [mqtt]."
        )
    config = replace(config, points=points, **outputs)
    if config.web and config.notify and not config.notify.link:
        config = replace(config, notify=replace(config.notify, link=config.web.address))
    for (key, one), (other_key, other) in combinations(config.listeners.items(), 2):
        if (one.bind, one.port) == (other.bind, other.port):
            raise UsageError(f"[{key}] and [{other_key}] have the same `port`. Change one of them.")
    return config


def _section(table: object, kind: type[_Table], folder: Path) -> _Table:
    advice = dict.fromkeys(Config.__struct_encode_fields__, "Move it above the first heading.")
    advice["urls"] = "They hold passwords. Keep them in a file, and name that in `urls_file`."
    advice["password"] = "Keep the password in a file, and name that in `password_file`."
    return convert_table(table, kind, folder, advice)


def _point(table: object, number: int, folder: Path) -> PointSection:
    name = table.get("name") if isinstance(table, dict) else None
    with within(f"point {name[:100]!r}" if name and isinstance(name, str) else f"point {number}"):
        keys = table if isinstance(table, dict) else {}
        feeds = {key: _feed(key, keys.pop(key), folder) for key in SPEED_TABLES if key in keys}
        point = replace(_section(table, PointSection, folder), **feeds)
        if len(speeds := (*feeds, *{"speed_channel"} & keys.keys())) > 1:
            raise UsageError("Give only one source of the speed.", setting=speeds)
        if not point.name.strip():
            raise UsageError("It is blank.", setting="name")
        if point.channel == ():
            raise UsageError("The list is empty. Leave it out for every axis.", setting="channel")
        point.source_settings()
        point.settings()
    if point.description:
        whole = folder / os.path.expanduser(point.description)  # noqa: PTH111 (as other paths)
        point = replace(point, machine=str(whole))
    if (drive := point.modbus_speed) and drive.device:
        point = replace(point, modbus_speed=replace(drive, device=str(folder / drive.device)))
    is_path = point.port and not is_simulated(point.port)
    return replace(point, port=str(folder / str(point.port))) if is_path else point


def _feed(key: str, table: object, folder: Path) -> SpeedSection:
    with within(f"`{key}`"):
        advice = dict.fromkeys(PointSection.__struct_fields__, f"Move it above [point.{key}].")
        feed: SpeedSection = convert_table(table, SPEED_TABLES[key], folder, advice)
        if not (feed.scale and math.isfinite(feed.scale)):
            raise UsageError("Give the rpm that a value of 1 stands for.", setting="scale")
        feed.check()
    return feed


def _check_distinct(points: Sequence[PointSection]) -> None:
    devices = {point.name: point.device for point in points}
    for point in points:
        line = point.modbus_speed and point.modbus_speed.device
        if line and ("port", source_identity(line)) in devices.values():
            raise UsageError(
                f"point {point.name!r}: a sensor is read at {line}. Give the drive's own port."
            )
    for one, other in combinations(points, 2):
        both = f"The points {one.name!r} and {other.name!r} have the same"
        if one.name == other.name:
            raise UsageError(f"{both} `name`. Give each its own.")
        if devices[one.name] != devices[other.name]:
            continue
        both += f" `{devices[one.name][0]}`"
        if not (one.channels and other.channels) or set(one.channels) & set(other.channels):
            raise UsageError(f"{both}. Give each its own, or a `channel` of its own.")
        if one.spi and other.spi and wiring_of(one.spi) != wiring_of(other.spi):
            raise UsageError(f"{both} place. Give each chip its own, as in {other.spi}:0.1.")
        for key in DEVICE_KEYS:
            if len({getattr(one, key), getattr(other, key)} - {None}) > 1:
                raise UsageError(f"{both}, so they cannot differ in `{key}`.")
