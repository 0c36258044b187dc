"""Loading what a config names: the models and the outputs."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path

from edgediag.errors import EdgediagError, needs_extra
from edgediag.inference.classifier import Classifier
from edgediag.pipeline.watch import check_model
from edgediag.service.config import Config
from edgediag.service.hub import Hub, Output
from edgediag.service.point_section import naming_keys

_OUTPUTS = {
    "prometheus": ("outputs.prometheus", "PrometheusOutput"),
    "modbus": ("outputs.modbus", "ModbusOutput"),
    "web": ("web", "WebOutput"),
    # Last, so that the broker hears nothing from a service that finds a port taken.
    "mqtt": ("outputs.mqtt", "MqttOutput"),
}


def load_models(config: Config) -> dict[str, Classifier]:
    """Each point's classifier. Points with the same model share one."""
    loaded: dict[Path | None, Classifier] = {}
    models = {}
    for point in config.points:
        path = point.model and point.model.resolve()
        try:
            if path not in loaded:
                loaded[path] = Classifier(path)
            check_model(loaded[path], point.monitor_settings())
        except EdgediagError as error:
            raise type(error)(
                f"point {point.name!r}: `model`: {naming_keys(str(error))}"
            ) from error
        models[point.name] = loaded[path]
    return models


def output_starters(config: Config) -> list[Callable[[Hub], Output]]:
    """One for each configured output. The libraries of the others are not imported."""
    starters: list[Callable[[Hub], Output]] = []
    for key, (module, name) in _OUTPUTS.items():
        if (section := getattr(config, key)) is not None:
            with needs_extra("service"):
                output = getattr(import_module(f"edgediag.service.{module}"), name)
            starters.append(partial(output, section))
    return starters


def check_parts(config: Config) -> None:
    """Raise what a start would, short of opening a sensor, a port or a connection."""
    load_models(config)
    output_starters(config)
    if config.mqtt:
        from edgediag.service.outputs.mqtt.access import read_access
        from edgediag.service.outputs.mqtt.topics import Topics

        read_access(config.mqtt)
        Topics(config.mqtt.prefix, config.site)
