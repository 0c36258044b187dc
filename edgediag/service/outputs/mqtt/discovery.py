"""Home Assistant's discovery messages: a device for each point.

Home Assistant runs templates, so these are constants. Names and units go in plain fields only.
"""

from collections.abc import Iterator, Mapping
from hashlib import sha256

import msgspec

from edgediag.service.outputs.mqtt.topics import Message, Topics
from edgediag.service.records import STATES, PointView

BIRTH_TOPIC = "homeassistant/status"

# A template that yields `None` makes its entity unknown.
_STATE = {
    "name": "State",
    "device_class": "enum",
    "options": STATES,
    "value_template": "{{ None if value_json.state == 'unknown' else value_json.state }}",
}
_CAUSE = {"name": "Cause", "value_template": "{{ value_json.cause[:255] or None }}"}
_PROBLEM = {
    "name": "Warning or alarm",
    "device_class": "problem",
    "value_template": (
        "{{ 'ON' if value_json.standing "
        "else 'OFF' if value_json.state in ('ok', 'stopped') else None }}"
    ),
}
_FIGURES = {
    "velocity_mm_s": {"name": "Velocity", "device_class": "speed", "unit_of_measurement": "mm/s"},
    "rise_db": {"name": "Rise over baseline", "unit_of_measurement": "dB"},
    "rpm": {"name": "Shaft speed", "unit_of_measurement": "rpm"},
    "rms": {"name": "RMS"},
    "crest_factor": {"name": "Crest factor"},
    "kurtosis": {"name": "Kurtosis"},
}


def discovery_messages(topics: Topics, point: PointView) -> Iterator[Message]:
    """A figure is announced once it is known, so that no entity stays empty for good."""
    # An id takes only letters, digits, _ and -, and two names must not share one.
    device = "edgediag_" + sha256(topics.of(point.name, "state").encode()).hexdigest()[:16]

    def entity(component: str, key: str, leaf: str, fields: Mapping[str, object]) -> Message:
        config = {
            "unique_id": f"{device}_{key}",
            "state_topic": topics.of(point.name, leaf),
            "availability_topic": topics.status,
            "availability_template": "{{ 'online' if value == 'online' else 'offline' }}",
            "device": {
                "identifiers": [device],
                "name": f"{topics.site} {point.name}",
                "model": "Measuring point",
                "manufacturer": "edgediag",
            },
            "origin": {"name": "edgediag"},
            **fields,
        }
        return f"homeassistant/{component}/{device}_{key}/config", msgspec.json.encode(config)

    yield entity("sensor", "state", "state", _STATE)
    yield entity("sensor", "cause", "state", _CAUSE)
    yield entity("binary_sensor", "problem", "state", _PROBLEM)
    for name, fields in _FIGURES.items():
        if getattr(point, name) is None:
            continue
        figure = fields | {
            "state_class": "measurement",
            "value_template": "{{ value_json." + name + " }}",
        }
        if name == "rms" and point.unit:
            figure["unit_of_measurement"] = point.unit
        yield entity("sensor", name, "figures", figure)
