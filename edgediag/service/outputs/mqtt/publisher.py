"""What is sent over one connection, and when."""

import time
from collections import deque
from collections.abc import Iterable

from edgediag.service.hub import Hub
from edgediag.service.outputs.mqtt.connection import Connection
from edgediag.service.outputs.mqtt.discovery import BIRTH_TOPIC, discovery_messages
from edgediag.service.outputs.mqtt.topics import OFFLINE, ONLINE, STALLED, Message, Topics
from edgediag.service.outputs.shown import shown_points, unwatched
from edgediag.service.records import Event
from edgediag.service.sections import MqttSection

OUTPUT = "mqtt"
REFUSED_RETRY_S = 30.0
_LOOK_S = 0.25
_EVENTS_AT_ONCE = 100


class Publisher:
    """Adds nothing while the broker owes an answer, so a slow broker costs no memory."""

    def __init__(
        self, connection: Connection, topics: Topics, section: MqttSection, hub: Hub
    ) -> None:
        self._connection, self._topics, self._section, self._hub = connection, topics, section, hub
        self._retained: dict[str, bytes] = {}
        self._events: deque[Event] = deque()
        self._event_topic: str | None = None
        self._look_due = self._figures_due = self._retry_due = 0.0
        self._repeat_all = False
        if section.home_assistant:
            connection.subscribe(BIRTH_TOPIC, self._on_birth)

    @property
    def refusal(self) -> str | None:
        return next(iter(self._connection.refused.values()), None)

    def step(self) -> bool:
        """Do what is due. True if the broker has answered everything that there is to send."""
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
        points = [unwatched(point, "service_stopped") for point in self._hub.overview().points]
        self._retain([(self._topics.status, OFFLINE), *map(self._topics.state, points)])
        while time.monotonic() < started + seconds and not self._connection.settled:
            self._connection.exchange(_LOOK_S)
        if self._connection.settled:
            self._connection.leave()

    def _look(self) -> None:
        now = time.monotonic()
        self._look_due = now + _LOOK_S
        overview = self._hub.overview()
        points = shown_points(overview)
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

    def _on_birth(self, payload: bytes) -> None:
        if payload == ONLINE:
            self._repeat_all = True
            self._figures_due = 0.0
