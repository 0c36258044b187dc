"""Loading what a config names: machines' descriptions, models, speed feeds and outputs."""

import hashlib
import socket
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any

from msgspec.structs import asdict, replace

from edgediag.errors import EdgediagError, ModelError, UsageError, needs_extra
from edgediag.inference.classifier import MAX_MODEL_BYTES, Classifier
from edgediag.machine.description import Machine
from edgediag.pipeline.settings import MACHINE_SETTINGS, Settings
from edgediag.service.clock import Clock
from edgediag.service.config import Config, ListenerSection, PointSection, within
from edgediag.service.event_log import tidy
from edgediag.service.records import Hub, Output
from edgediag.service.speed import Feed, make_feed
from edgediag.service.storage.database import Database
from edgediag.service.storage.folder import check_folder
from edgediag.service.storage.ledger import LedgerFiles
from edgediag.service.storage.recovery import recover

_OUTPUTS = {
    "prometheus": ("outputs.prometheus", "PrometheusOutput"),
    "modbus": ("outputs.modbus", "ModbusOutput"),
    "web": ("web", "WebOutput"),
    "mqtt": ("outputs.mqtt", "MqttOutput"),
    "notify": ("outputs.notify", "NotifyOutput"),
}


@dataclass(frozen=True)
class Model:
    """A user's network, with the name and the SHA-256 of its file."""

    name: str
    sha256: str
    classifier: Classifier


@dataclass(frozen=True, kw_only=True)
class PointSetup:
    """What a point is to run with."""

    section: PointSection
    settings: Settings
    feed: Feed | None
    model: Model | None
    model_error: EdgediagError | None
    """Why `model` is an earlier one, or none, in place of the one in the config."""

    @property
    def told(self) -> dict[str, Any]:
        """All that was said of its machine, as a saved waveform carries it."""
        machine, keys = self.settings.machine, asdict(self.section)
        told = {key: keys[key] for key in MACHINE_SETTINGS - {"name"} if keys[key] is not None}
        if self.section.description:
            described = {key: each for key, each in machine.document.items() if key != "repaired"}
            return {"name": machine.name, "description": described, **told}
        return {"zones": keys["machine"], **told} if keys["machine"] else told

    def measures_like(self, other: "PointSetup") -> bool:
        """Whether a monitor of the one also serves the other."""
        machines = vars(self.settings.machine), vars(other.settings.machine)
        return (self.section, self.model, machines[0]) == (other.section, other.model, machines[1])


@dataclass(frozen=True)
class OutputSetup:
    """An output that is not started. One that runs has to start again if `identity` changes."""

    identity: Hashable
    start: Callable[[Hub], Output]
    listens: bool
    takers: Sequence[str] = ()
    """The names under which it confirms events, which are kept until then."""


@dataclass(frozen=True, kw_only=True)
class Setup:
    """A config with all that it names. Nothing in it has been started."""

    config: Config
    points: dict[str, PointSetup]
    feeds: dict[Hashable, Feed]
    outputs: dict[str, OutputSetup]

    @property
    def takers(self) -> list[str]:
        """Those of every output."""
        return [name for each in self.outputs.values() for name in each.takers]

    def model_trouble(self) -> str | None:
        """Which models cannot be used, and what their points do instead."""
        troubles = (
            f"{each.model_error} "
            + (f"It keeps {each.model.name} as it was." if each.model else "It has no model.")
            for each in self.points.values()
            if each.model_error
        )
        return " ".join(troubles) or None

    def require_models(self) -> None:
        """Raise the first reason why a model cannot be used."""
        for each in self.points.values():
            if each.model_error:
                raise each.model_error


def load_setup(
    config: Config, clock: Clock, running: Setup | None = None, axes: Mapping[str, int] = {}
) -> Setup:
    """Only a bad model raises nothing. What has not changed since `running` is taken from it.

    `axes` is how many each running point is measuring.
    """
    earlier = running.points if running else {}
    models = _Models([each.model for each in earlier.values() if each.model])
    machines = _load_machines(config)
    feeds: dict[Hashable, Feed] = {}
    points = {}
    for section in config.points:
        feed = None
        if speed := _speed_giver(section, config).speed_feed:
            feed = feeds.get(speed) or (running.feeds.get(speed) if running else None)
            feed = feeds[speed] = feed or make_feed(speed, clock)
        was, channels = earlier.get(section.name), len(section.channels)
        if was and (was.section.source, was.section.axes, was.section.channels) == (
            section.source,
            section.axes,
            (),
        ):
            channels = channels or axes.get(section.name, 0)
        model, error = models.of(section, channels, was.model if was else None)
        usable = section if model else replace(section, model=None, own_model=False)
        classifier = model.classifier if model else None
        with within(f"point {section.name!r}"):
            settings = usable.settings(machines.get(section.name), classifier)
        points[section.name] = PointSetup(
            section=section, settings=settings, feed=feed, model=model, model_error=error
        )
    return Setup(config=config, points=points, feeds=feeds, outputs=_load_outputs(config))


def check_start(config: Config) -> None:
    """Raise for a bad model, and what a start would but for what depends on the user or a port."""
    load_setup(config, Clock()).require_models()
    check_folder(config.state_dir)
    # A later version is refused, if this user can read the files at all.
    with suppress(OSError):
        recover(LedgerFiles(config.state_dir), Database(config.state_dir))
    check_listeners(config)


def check_listeners(config: Config) -> None:
    """Raise what starting them would, unless a port is taken."""
    for key, section in config.listeners.items():
        _check_address(key, section.bind)


class _Models:
    """Points whose files are alike share one session, also across a reload.

    It must be in no reference cycle: the collector cannot see how much memory a session holds, and
    so would leave hundreds of them lying.
    """

    def __init__(self, loaded: list[Model]) -> None:
        self._sessions = {each.sha256: each.classifier for each in loaded}
        self._read_from: dict[Path, Model] = {}

    def of(
        self, point: PointSection, channels: int, before: Model | None
    ) -> tuple[Model | None, EdgediagError | None]:
        """Its model or, with the reason, the one that it had. `channels` is 0 if unknown."""
        if point.model is None:
            return None, None
        try:
            with within(f"point {point.name!r}"):
                with within("`model`"):
                    model = self._read_from.get(point.model) or self._read(point.model)
                    self._read_from[point.model] = model
                if not _fits(model, channels):
                    raise UsageError(
                        f"The model takes {model.classifier.card.channels} channels, and not "
                        f"{channels}.",
                        setting=("model", "channel"),
                    )
        except EdgediagError as error:
            # Its traceback would keep the file's bytes, and through `running` every earlier setup.
            bare = error.reworded(error.message)
            return before if before and _fits(before, channels) else None, bare
        return model, None

    def _read(self, path: Path) -> Model:
        try:
            sha256 = _sha256(path)
            classifier = self._sessions.get(sha256) or Classifier(path)
            if not sha256 or _sha256(path) != sha256:
                raise ModelError(f"{path} changed while it was read. Let the copy finish.")
        except OSError as error:
            raise ModelError(
                f"Cannot read {path}: {error.strerror}. Let the service's user read it."
            ) from error
        return Model(tidy(path.name), sha256, self._sessions.setdefault(sha256, classifier))


def _fits(model: Model, channels: int) -> bool:
    return not 0 < channels < model.classifier.card.channels


def _sha256(path: Path) -> str:
    """Empty for what is no file of a size that could be used."""
    if not path.is_file() or path.stat().st_size > MAX_MODEL_BYTES:
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _load_machines(config: Config) -> dict[str, Machine]:
    """By the name of each point that has a description."""
    load, machines = cache(Machine.load), {}
    described_in: dict[str, Path] = {}
    for point in config.points:
        if not point.description:
            continue
        with within(f"point {point.name!r}"), within("`machine`"):
            machine = machines[point.name] = load(point.description)
            path = point.description.resolve()
            if (other := described_in.setdefault(machine.name, path)) != path:
                raise UsageError(
                    f"{other} and {path} both describe a machine named {machine.name!r}. Use one "
                    "file for one machine, or give each a `name` of its own."
                )
    return machines


def _speed_giver(point: PointSection, config: Config) -> PointSection:
    """The point of the same machine that has a speed feed, or else the point itself."""
    if not point.description:
        return point
    fed = (each for each in config.points if each.speed_feed and each.description)
    giver = next((each for each in fed if point.description.samefile(each.description or "")), None)
    if giver is None:
        return point
    if point.speed_channel is not None or point.speed_feed not in (None, giver.speed_feed):
        raise UsageError(
            f"The points {giver.name!r} and {point.name!r} are on one machine, and have different "
            "sources of its speed. Keep one, which then serves both."
        )
    return giver


def _load_outputs(config: Config) -> dict[str, OutputSetup]:
    """The libraries of those that are not configured are not imported."""
    outputs = {}
    for key, section in config.outputs.items():
        module, name = _OUTPUTS[key]
        with needs_extra("service"):
            output = getattr(import_module(f"edgediag.service.{module}"), name)
            takers = output.check(section, config.site) if section.FILE_KEYS else ()
        listens = isinstance(section, ListenerSection)
        # With the files' contents, so that a reload takes up a new password or certificate.
        hashes = (_sha256(Path(each)) for each in section.files.values())
        identity = section, listens or config.site, *hashes
        outputs[key] = OutputSetup(identity, partial(output, section), listens, takers)
    return outputs


def _check_address(key: str, bind: str) -> None:
    try:
        family, kind, _, _, address = socket.getaddrinfo(bind, 0, type=socket.SOCK_STREAM)[0]
        with socket.socket(family, kind) as probe:
            probe.bind(address)
    except (OSError, UnicodeError) as error:
        raise EdgediagError(
            f"[{key}] cannot listen on {bind!r}. Set {key}.bind to an address of this machine."
        ) from error
