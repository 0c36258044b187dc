"""A `[[point]]` of the config, whose keys are the options of `stream`."""

import re
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from edgediag.diagnosis.baseline import LEARNING_READINGS
from edgediag.diagnosis.facts import MachineFacts
from edgediag.diagnosis.reading import MonitorSettings
from edgediag.diagnosis.speed import variable_speed
from edgediag.service.sections import Section
from edgediag.sources.settings import SourceSettings

Name = Annotated[str, Meta(min_length=1, max_length=100)]
Text = Annotated[str, Meta(min_length=1, max_length=4096)]
_Numbers = Text | tuple[float, ...]
_OPTION = re.compile(r"(?<![\w'\"/-])--([a-z]+(?:-[a-z]+)*)(?: [A-Z]+(?:,[A-Z]+)*\b)?")


class PointSection(Section, frozen=True, kw_only=True):
    """Paths are absolute once the config is loaded."""

    name: Name
    port: Text | None = None
    audio: Text | None = None
    iio: Text | None = None
    file: Path | None = None
    baud: int | None = None
    rate: float | None = None
    sensitivity: float | None = None
    unit: Text | None = None
    axes: int | None = None
    model: Path | None = None
    channel: Text | int | tuple[Text | int, ...] | None = None
    hop: Annotated[int, Meta(ge=1, le=1 << 40)] | None = None
    rpm: float | None = None
    rpm_range: _Numbers | None = None
    speed_channel: Text | int | None = None
    pulses_per_turn: int | None = None
    bearing: Text | int | None = None
    orders: _Numbers | None = None
    geometry: _Numbers | None = None
    machine: _Numbers | None = None
    own_model: bool = False
    learn: int = LEARNING_READINGS
    assume_running: bool = False

    @property
    def channels(self) -> str | None:
        """`channel`, as the pipeline takes it."""
        return _as_option(self.channel)

    def source_settings(self) -> SourceSettings:
        """Which sensor or recording to read."""
        return SourceSettings(
            port=self.port,
            audio=self.audio,
            iio=self.iio,
            file=self.file,
            baud=self.baud,
            rate_hz=self.rate,
            sensitivity=self.sensitivity,
            unit=self.unit,
            axes=self.axes,
        )

    def monitor_settings(self) -> MonitorSettings:
        """What is known about the machine."""
        return MonitorSettings(
            facts=MachineFacts.parse(
                rpm=self.rpm,
                bearing=_as_option(self.bearing),
                orders=_as_option(self.orders),
                geometry=_as_option(self.geometry),
                unit=self.unit,
                machine=_as_option(self.machine),
            ),
            speed=variable_speed(
                _as_option(self.speed_channel), self.pulses_per_turn, _as_option(self.rpm_range)
            ),
            learning_readings=self.learn,
            own_model=self.own_model,
            assume_running=self.assume_running,
        )


def naming_keys(message: str) -> str:
    """A message that was written for the command line, with each option spelled as its key."""

    def key(match: re.Match[str]) -> str:
        name = match[1].replace("-", "_")
        return f"`{name}`" if name in PointSection.__struct_fields__ else match[0]

    # `export` has a --rate too, and that command is meant to be typed as it stands.
    ours, command, rest = message.partition("edgediag export")
    return _OPTION.sub(key, ours) + command + rest


def _as_option(value: object) -> str | None:
    if isinstance(value, tuple):
        return ",".join(map(str, value))
    return None if value is None else str(value)
