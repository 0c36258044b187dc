"""The outputs' sections of the config. docs/service.md lists every key."""

from typing import Annotated

from msgspec import Meta, Struct

LOOPBACK = "127.0.0.1"
Port = Annotated[int, Meta(ge=1, le=65535)]


class Section(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A table of the config, in which a mistyped key is an error."""


class MqttSection(Section, frozen=True, kw_only=True):
    """`[mqtt]`. Paths are absolute once the config is loaded."""

    host: str
    port: Port | None = None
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


class PrometheusSection(Section, frozen=True, kw_only=True):
    """`[prometheus]`."""

    bind: str = LOOPBACK
    port: Port = 9878


class ModbusSection(Section, frozen=True, kw_only=True):
    """`[modbus]`."""

    bind: str = LOOPBACK
    port: Port = 5020


class WebSection(Section, frozen=True, kw_only=True):
    """`[web]`."""

    bind: str = LOOPBACK
    port: Port = 8080
