"""States, figures and events, published to an MQTT broker from a thread of their own."""

import logging
import threading
import time
from collections import deque
from collections.abc import Iterable
from contextlib import closing

from paho.mqtt.client import MQTTMessage
from paho.mqtt.enums import MQTTProtocolVersion

from edgediag.backoff import Backoff
from edgediag.service.config import MqttSection
from edgediag.service.outputs.mqtt.connection import (
    BrokerError,
    Connection,
    DroppedError,
    OldBrokerError,
    read_access,
)
from edgediag.service.outputs.mqtt.subscriptions import Subscriptions
from edgediag.service.outputs.mqtt.topics import (
    BIRTH_TOPIC,
    OFFLINE,
    ONLINE,
    STALLED,
    Message,
    Topics,
    discovery_messages,
)
from edgediag.service.records import Event, Hub, PointView

FIRST_RETRY_S, LONGEST_RETRY_S = 1.0, 30.0
_STEADY_S = 2 * LONGEST_RETRY_S
_SUSPICIOUS_DROPS = 3
_FINISH_S = 2.0
_log = logging.getLogger(__name__)
OUTPUT = "mqtt"
REFUSED_RETRY_S = 30.0
_LOOK_S = 0.25
_EVENTS_AT_ONCE = 100


class MqttOutput:
    """Publishes from construction until `close`. A broker that is down is no error."""

    def __init__(self, section: MqttSection, hub: Hub) -> None:
        self._section, self._hub = section, hub
        self._access = read_access(section)
        self._topics = Topics(section.prefix, hub.overview().site)
        # Only MQTT 5 tells a refused message from a delivered one.
        self._protocol = MQTTProtocolVersion.MQTTv5
        self._backoff = Backoff(FIRST_RETRY_S, LONGEST_RETRY_S)
        self._drops = 0
        self._seen: dict[str, PointView] = {}
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name=OUTPUT, daemon=True)
        self._thread.start()

    @staticmethod
    def check(section: MqttSection, site: str) -> list[str]:
        """Raise what a start would, and give the name under which it takes events."""
        read_access(section)
        Topics(section.prefix, site)
        return [OUTPUT]

    def close(self) -> None:
        self._stopping.set()
        # A name lookup cannot be interrupted. The thread then ends by itself.
        self._thread.join(_FINISH_S + 1)

    def _run(self) -> None:
        while not self._stopping.is_set():
            trouble = self._attempt()
            if trouble and not self._stopping.is_set():
                self._hub.report(OUTPUT, trouble)
                for each in self._hub.subscriptions:
                    each.explain(trouble)
                self._stopping.wait(self._backoff.next_s())

    def _attempt(self) -> str | None:
        """Use one connection for as long as it lasts, and return what went wrong."""
        try:
            connection = Connection(self._access, self._topics.status, self._protocol)
            with closing(connection):
                if connection.open(self._stopping.is_set):
                    self._publish(
                        Publisher(connection, self._topics, self._section, self._hub, self._seen)
                    )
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

    def _publish(self, publisher: "Publisher") -> None:
        opened = time.monotonic()
        while not self._stopping.is_set():
            up_to_date = publisher.step()
            if time.monotonic() - opened > _STEADY_S:
                self._drops = 0
            # Two boards that displace each other would otherwise fill the history with recoveries.
            if up_to_date and self._drops < _SUSPICIOUS_DROPS:
                self._backoff.reset()
                self._hub.report(OUTPUT, publisher.refusal)
        publisher.finish(_FINISH_S)


class Publisher:
    """Adds nothing while the broker owes an answer, so a slow broker costs no memory."""

    def __init__(
        self,
        connection: Connection,
        topics: Topics,
        section: MqttSection,
        hub: Hub,
        seen: dict[str, PointView],
    ) -> None:
        """`seen` outlasts the connection, and holds every point that has had a retained state."""
        self._seen = seen
        self._connection, self._topics, self._section, self._hub = connection, topics, section, hub
        self._retained: dict[str, bytes] = {}
        self._events: deque[Event] = deque()
        self._event_topic: str | None = None
        self._look_due = self._figures_due = self._retry_due = 0.0
        self._repeat_all = False
        self._subscriptions = Subscriptions(connection, hub)
        if section.home_assistant:
            connection.subscribe(BIRTH_TOPIC, self._on_birth)

    @property
    def refusal(self) -> str | None:
        return next(iter(self._connection.refused.values()), None)

    def step(self) -> bool:
        """Do what is due. True if the broker has answered everything that there is to send."""
        self._subscriptions.keep_up()
        if self._connection.settled:
            if retry := time.monotonic() >= self._retry_due:
                self._retry_due = time.monotonic() + REFUSED_RETRY_S
            self._repeat_retained(retry)
            if time.monotonic() >= self._look_due:
                self._look()
            self._send_next_event(retry)
        if self._connection.settled:
            self._connection.exchange(max(0.0, self._look_due - time.monotonic()))
            return True
        self._connection.exchange(_LOOK_S)
        sent = self._event_topic
        if sent and self._connection.settled and sent not in self._connection.refused:
            self._hub.confirm(OUTPUT, self._events.popleft().sequence)
            self._event_topic = None
        return False

    def finish(self, seconds: float) -> None:
        """Send the last events, and leave no retained `ok` behind."""
        started = time.monotonic()
        self._look_due = 0.0
        while time.monotonic() < started + seconds / 2 and not self.step():
            pass
        points = [point.unwatched("service_stopped") for point in self._hub.overview().points]
        self._retain([(self._topics.status, OFFLINE), *map(self._topics.state, points)])
        while time.monotonic() < started + seconds and not self._connection.settled:
            self._connection.exchange(_LOOK_S)
        if self._connection.settled:
            self._connection.leave()

    def _look(self) -> None:
        now = time.monotonic()
        self._look_due = now + _LOOK_S
        overview = self._hub.overview()
        points = overview.shown_points()
        self._seen |= (present := {point.name: point for point in points})
        removed = [each.unwatched("removed") for n, each in self._seen.items() if n not in present]
        self._retain(map(self._topics.state, removed))
        # The status comes last, so that `online` never vouches for an older run's states.
        status = (self._topics.status, STALLED if overview.stalled else ONLINE)
        self._retain([*map(self._topics.state, points), self._topics.service(overview), status])
        if now < self._figures_due:
            return
        self._figures_due = now + self._section.interval_s
        for point in points:
            if self._section.home_assistant:
                self._retain(discovery_messages(self._topics, point))
            self._connection.publish(self._topics.figures(point), qos=0)

    def _send_next_event(self, retry: bool) -> None:
        """One at a time, so that none overtakes another that the broker refuses."""
        if not self._events:
            self._events.extend(self._hub.undelivered(OUTPUT, _EVENTS_AT_ONCE))
        if self._events and (retry or not self._event_topic):
            message = self._topics.event(self._events[0])
            self._event_topic = message[0]
            self._connection.publish(message, qos=1)

    def _repeat_retained(self, retry: bool) -> None:
        if not (retry or self._repeat_all):
            return
        for topic, payload in self._retained.items():
            if self._repeat_all or topic in self._connection.refused:
                self._connection.publish((topic, payload), qos=1, retain=True)
        self._repeat_all = False

    def _retain(self, messages: Iterable[Message]) -> None:
        for topic, payload in messages:
            if self._retained.get(topic) != payload:
                self._retained[topic] = payload
                self._connection.publish((topic, payload), qos=1, retain=True)

    def _on_birth(self, message: MQTTMessage) -> None:
        if message.payload == ONLINE:
            self._repeat_all = True
            self._figures_due = 0.0
