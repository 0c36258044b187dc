"""States, figures and events, published to an MQTT broker."""

from edgediag.service.outputs.mqtt.output import MqttOutput

__all__ = ["MqttOutput"]
