"""The thread that keeps a connection to the broker, and says when it cannot."""

import logging
import threading
import time
from contextlib import closing

from paho.mqtt.enums import MQTTProtocolVersion

from edgediag.service.hub import Hub
from edgediag.service.outputs.mqtt.access import read_access
from edgediag.service.outputs.mqtt.connection import (
    BrokerError,
    Connection,
    DroppedError,
    OldBrokerError,
)
from edgediag.service.outputs.mqtt.publisher import OUTPUT, Publisher
from edgediag.service.outputs.mqtt.topics import Topics
from edgediag.service.sections import MqttSection

FIRST_RETRY_S, LONGEST_RETRY_S = 1.0, 30.0
_STEADY_S = 2 * LONGEST_RETRY_S
_SUSPICIOUS_DROPS = 3
_FINISH_S = 2.0
_log = logging.getLogger(__name__)


class MqttOutput:
    """Publishes from construction until `close`. A broker that is down is no error."""

    def __init__(self, section: MqttSection, hub: Hub) -> None:
        self._section, self._hub = section, hub
        self._access = read_access(section)
        self._topics = Topics(section.prefix, hub.overview().site)
        # Only MQTT 5 tells a refused message from a delivered one.
        self._protocol = MQTTProtocolVersion.MQTTv5
        self._retry_s = FIRST_RETRY_S
        self._drops = 0
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name=OUTPUT, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._stopping.set()
        # A name lookup cannot be interrupted. The thread then ends by itself.
        self._thread.join(_FINISH_S + 1)

    def _run(self) -> None:
        while not self._stopping.is_set():
            trouble = self._attempt()
            if trouble and not self._stopping.is_set():
                self._hub.report(OUTPUT, trouble)
                self._stopping.wait(self._retry_s)
                self._retry_s = min(2 * self._retry_s, LONGEST_RETRY_S)

    def _attempt(self) -> str | None:
        """Use one connection for as long as it lasts, and return what went wrong."""
        try:
            connection = Connection(self._access, self._topics.status, self._protocol)
            with closing(connection):
                if connection.open(self._stopping.is_set):
                    self._publish(Publisher(connection, self._topics, self._section, self._hub))
        except OldBrokerError as error:
            if self._protocol != MQTTProtocolVersion.MQTTv5:
                return str(error)
            self._protocol = MQTTProtocolVersion.MQTTv311
        except DroppedError as error:
            self._drops += 1
            if self._drops < _SUSPICIOUS_DROPS:
                return str(error)
            return (
                f"The {self._access.broker} keeps dropping the connection. Check the network, "
                f"and that no other board has the site {self._topics.site!r}."
            )
        except BrokerError as error:
            self._drops = 0
            return str(error)
        except Exception as error:
            # Whatever answers on that port, alarms depend on this thread trying again.
            _log.debug("MQTT failed", exc_info=True)
            return (
                f"The exchange with the {self._access.broker} failed ({type(error).__name__}). "
                "Check that mqtt.host and mqtt.port lead to an MQTT broker."
            )
        return None

    def _publish(self, publisher: Publisher) -> None:
        opened = time.monotonic()
        while not self._stopping.is_set():
            up_to_date = publisher.step()
            if time.monotonic() - opened > _STEADY_S:
                self._drops = 0
            # Two boards that displace each other would otherwise fill the history with recoveries.
            if up_to_date and self._drops < _SUSPICIOUS_DROPS:
                self._retry_s = FIRST_RETRY_S
                self._hub.report(OUTPUT, publisher.refusal)
        publisher.finish(_FINISH_S)
