"""Keeping one connection subscribed to the topics that the service wants to hear."""

import math
import time
from collections import defaultdict
from functools import partial

from paho.mqtt.client import MQTTMessage

from edgediag.backoff import Backoff
from edgediag.service.outputs.mqtt.connection import Connection
from edgediag.service.records import Hub, Subscription

FIRST_RETRY_S, LONGEST_RETRY_S = 1.0, 30.0


class Subscriptions:
    """Follows a reload, and asks again for what the broker has refused."""

    def __init__(self, connection: Connection, hub: Hub) -> None:
        self._connection, self._hub = connection, hub
        self._due_s: dict[str, float] = {}
        self._backoffs = defaultdict[str, Backoff](lambda: Backoff(FIRST_RETRY_S, LONGEST_RETRY_S))

    def keep_up(self) -> None:
        """Do what is due."""
        wanted = {each.topic for each in self._hub.subscriptions}
        for topic in self._due_s.keys() - wanted:
            del self._due_s[topic]
            self._connection.unsubscribe(topic)
        for topic in wanted:
            if time.monotonic() >= self._due_s.get(topic, 0):
                self._due_s[topic] = math.inf
                self._connection.subscribe(topic, self._hear, partial(self._answered, topic))

    def _of(self, topic: str) -> list[Subscription]:
        return [each for each in self._hub.subscriptions if each.topic == topic]

    def _hear(self, message: MQTTMessage) -> None:
        # The flag is set only on what the broker had stored, which may be of any age.
        for each in () if message.retain else self._of(message.topic):
            each.hear(bytes(message.payload))

    def _answered(self, topic: str, refusal: str | None) -> None:
        if refusal:
            self._due_s[topic] = time.monotonic() + self._backoffs[topic].next_s()
        for each in self._of(topic):
            each.explain(refusal)
