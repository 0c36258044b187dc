"""Reaching the broker: where it is, how to be let in, and one connection to it.

No message here may hold the password.
"""

import ipaddress
import os
import re
import ssl
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.reasoncodes import ReasonCode

from edgediag.errors import UsageError
from edgediag.service.config import MqttSection, is_host
from edgediag.service.outputs.mqtt.topics import OFFLINE, Message

_TLS_PORT, _PLAIN_PORT = 8883, 1883
_LONGEST_PASSWORD = 65535
# OpenSSL's X509_V_ERR codes, from x509_vfy.h. The last are those of its strict checks.
_DATES, _NAMES, _NO_KEY_USAGE, _MALFORMED = (9, 10), (62, 64), 92, range(78, 95)
KEEPALIVE_S = 30
ANSWER_S = 30.0
_MOST_IN_FLIGHT = 20


@dataclass(frozen=True)
class Access:
    host: str
    port: int
    tls: ssl.SSLContext | None
    username: str | None
    password: str | None = field(repr=False)

    @property
    def broker(self) -> str:
        return f"broker at {self.host}, port {self.port},"


def read_access(section: MqttSection) -> Access:
    """Check the section and read its files, without using the network."""
    loopback = _is_loopback(section.host)
    certificates = bool(section.ca_file or section.cert_file or section.key_file)
    if certificates and section.tls is False:
        raise UsageError(
            "mqtt.tls is false, so mqtt.ca_file, cert_file and key_file would be ignored. "
            "Remove them, or that line."
        )
    tls = section.tls
    if tls is None:
        tls = certificates or section.port == _TLS_PORT or not loopback
    return Access(
        host=section.host,
        port=section.port or (_TLS_PORT if tls else _PLAIN_PORT),
        tls=_tls_context(section) if tls else None,
        username=section.username,
        password=_password(section),
    )


def certificate_remedy(verify_code: int) -> str:
    """What to do about a broker's certificate that OpenSSL refused with this code."""
    if verify_code in _DATES:
        return "Check this machine's clock. If it is right, renew the certificate."
    if verify_code in _NAMES:
        return "Set mqtt.host to a name in the certificate."
    if verify_code == _NO_KEY_USAGE:
        return (
            "Python 3.13 and later insist on that. Make the CA's certificate again, with the same "
            "key and subject, adding `-addext keyUsage=critical,keyCertSign,cRLSign` to "
            "`openssl req -x509`, and put it in mqtt.ca_file."
        )
    if verify_code in _MALFORMED:
        return (
            "It or its issuer's breaks a rule of RFC 5280, which Python 3.13 and later enforce. "
            "Have it issued again, until `openssl verify -x509_strict` accepts it."
        )
    return "Set mqtt.ca_file to the certificate of the CA that issued it."


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        if not is_host(host):
            # Not quoted, because a URL may hold a password.
            raise UsageError(
                "mqtt.host must be a bare name or address, such as 'broker.local'. "
                "The port and the user have keys of their own."
            ) from None
        return host.lower() == "localhost"


def _tls_context(section: MqttSection) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=section.ca_file)
    except OSError as error:
        raise UsageError(
            f"mqtt.ca_file {section.ca_file} cannot be used: {error.strerror}. "
            "Give a PEM certificate that the service's user may read."
        ) from error
    if section.key_file and not section.cert_file:
        raise UsageError("mqtt.key_file is set without mqtt.cert_file. Give both.")
    if section.cert_file:
        try:
            # Without a password OpenSSL would wait at a prompt for that of a locked key.
            context.load_cert_chain(section.cert_file, section.key_file, password="")
        except OSError as error:
            raise UsageError(
                f"mqtt.cert_file {section.cert_file} and mqtt.key_file "
                f"{section.key_file or '(not set)'} cannot be used: {error.strerror}. Give a PEM "
                "certificate and its key, with no passphrase, that the service's user may read."
            ) from error
    return context


def _password(section: MqttSection) -> str | None:
    if section.password_file and section.password_env:
        raise UsageError("mqtt.password_file and mqtt.password_env are both set. Keep one.")
    if section.password_file:
        key, password = "mqtt.password_file", _first_line(section.password_file)
    elif section.password_env:
        # The name is not quoted, in case the password itself was typed there.
        key, password = "mqtt.password_env", os.environ.get(section.password_env, "")
    else:
        return None
    if not section.username:
        raise UsageError(f"{key} is set without mqtt.username. Give both.")
    if not password:
        raise UsageError(f"What {key} names is empty or not set. Put the password in it.")
    if re.search("[\ud800-\udfff]", password) or len(password.encode()) > _LONGEST_PASSWORD:
        raise UsageError(f"What {key} names is no password. Give one line of UTF-8 text.")
    return password


def _first_line(path: str) -> str:
    try:
        # A decoding error would carry the file's bytes, so bad ones are found afterwards.
        with Path(path).open(encoding="utf-8-sig", errors="surrogateescape") as file:
            return file.readline(_LONGEST_PASSWORD + 1).removesuffix("\n")
    except OSError as error:
        raise UsageError(
            f"mqtt.password_file {path} cannot be read: {error.strerror}. "
            "Give a file that the service's user may read."
        ) from error


class BrokerError(Exception):
    """The connection is of no more use. The message says why, and what to do."""


class DroppedError(BrokerError):
    """The broker had accepted the connection, and then it ended."""


class OldBrokerError(BrokerError):
    """The broker does not speak the version of MQTT that was tried."""


class Connection:
    """`open`, then `publish` and `exchange` until one raises `BrokerError`, then `close`.

    The thread that made it drives it. Each has a new paho client: one that reconnects keeps a queue
    of its own, which would grow during an outage and repeat old states after it.
    """

    def __init__(self, access: Access, will_topic: str, protocol: MQTTProtocolVersion) -> None:
        self.refused: dict[str, str] = {}
        """The topics whose latest message the broker refused, each with the trouble in words."""
        self._access = access
        self._accepted = False
        self._failure: BrokerError | None = None
        self._unanswered: dict[int, str] = {}
        # paho ignores the broker's Receive Maximum, and its own limit is fixed once connected.
        self._most_in_flight = _MOST_IN_FLIGHT
        self._waiting: deque[tuple[Message, int, bool]] = deque()
        self._answered = time.monotonic()
        # With a lasting id the broker ends our dead connection first, so that its will cannot
        # overwrite a later `online`. Every broker takes 23 letters and digits.
        name = "edgediag" + sha256(will_topic.encode()).hexdigest()[:15]
        self._client = Client(
            CallbackAPIVersion.VERSION2, name, protocol=protocol, reconnect_on_failure=False
        )
        self._client.will_set(will_topic, OFFLINE, qos=1, retain=True)
        if access.username:
            self._client.username_pw_set(access.username, access.password)
        if access.tls:
            self._client.tls_set_context(access.tls)
        self._client.on_connect = self._on_connect
        self._client.on_publish = self._on_publish
        self._client.on_subscribe = self._on_subscribe
        self._subscribing: dict[int | None, Callable[[str | None], None]] = {}

    @property
    def settled(self) -> bool:
        """Whether everything published has left, and has been acknowledged where that is due."""
        return not (self._waiting or self._unanswered or self._client.want_write())

    def open(self, stopping: Callable[[], bool]) -> bool:
        """False if `stopping` came first."""
        broker = self._access.broker
        try:
            self._client.connect(self._access.host, self._access.port, KEEPALIVE_S)
        except ssl.SSLCertVerificationError as error:
            raise BrokerError(
                f"The {broker} has a certificate that is not trusted: "
                f"{error.verify_message.rstrip('.')}. {certificate_remedy(error.verify_code)}"
            ) from error
        except (ssl.SSLError, ConnectionResetError) as error:
            raise self._turned_away() from error
        except OSError as error:
            raise BrokerError(
                f"The {broker} cannot be reached: {error.strerror or 'no answer'}. "
                "Check that it runs, and mqtt.host and mqtt.port. Events are kept for it."
            ) from error
        while not self._accepted and not stopping():
            self.exchange(0.1)
        return self._accepted

    def close(self) -> None:
        """Hang up without a goodbye, so that the broker publishes the will."""
        if connection := self._client.socket():
            connection.close()

    def leave(self) -> None:
        self._client.disconnect()

    def subscribe(
        self,
        topic: str,
        heard: Callable[[MQTTMessage], None],
        answered: Callable[[str | None], None] = lambda _: None,
    ) -> None:
        """`answered` gets the broker's refusal in words, or None."""
        self._client.message_callback_add(topic, lambda _, __, message: heard(message))
        self._subscribing[self._client.subscribe(topic)[1]] = answered

    def unsubscribe(self, topic: str) -> None:
        self._client.message_callback_remove(topic)
        self._client.unsubscribe(topic)

    def publish(self, message: Message, *, qos: int, retain: bool = False) -> None:
        """Messages leave in order, as soon as the broker has room for them."""
        self._waiting.append((message, qos, retain))
        self._send_waiting()

    def exchange(self, seconds: float) -> None:
        """Send and receive, waiting at most `seconds` for the broker."""
        ended = self._client.loop(seconds)
        if self._failure:
            raise self._failure
        if ended and not self._accepted:
            raise self._turned_away()
        waiting = self._unanswered or not self._accepted
        if ended or (waiting and time.monotonic() - self._answered > ANSWER_S):
            raise (DroppedError if self._accepted else BrokerError)(
                f"The {self._access.broker} has stopped answering. "
                "Check that it runs, and the network. Events are kept for it."
            )
        self._send_waiting()

    def _send_waiting(self) -> None:
        while self._waiting and len(self._unanswered) < self._most_in_flight:
            message, qos, retain = self._waiting.popleft()
            if not self._unanswered:
                self._answered = time.monotonic()
            sent = self._client.publish(*message, qos=qos, retain=retain)
            if qos:
                self._unanswered[sent.mid] = message[0]

    def _turned_away(self) -> BrokerError:
        remedy = (
            "If it wants a client certificate, check mqtt.cert_file and mqtt.key_file. "
            "If that port has no TLS, change mqtt.port or set mqtt.tls = false."
            if self._access.tls
            else "If that port has TLS, set mqtt.tls = true."
        )
        return BrokerError(f"The {self._access.broker} hung up before the login. {remedy}")

    def _on_connect(
        self, client: Client, userdata: object, flags: object, reason: ReasonCode, limits: object
    ) -> None:
        refused = f"The {self._access.broker} refused the login: {reason}."
        if not reason.is_failure:
            self._accepted = True
            stated = getattr(limits, "ReceiveMaximum", _MOST_IN_FLIGHT)
            self._most_in_flight = min(stated, _MOST_IN_FLIGHT)
        elif reason in ("Retain not supported", "QoS not supported"):
            self._failure = BrokerError(f"{refused} It must allow QoS 1 and retained messages.")
        elif reason == "Unsupported protocol version":
            self._failure = OldBrokerError(f"{refused} It must speak MQTT 5 or 3.1.1.")
        else:
            self._failure = BrokerError(
                f"{refused} Check mqtt.username, the password and the broker's log."
            )

    def _on_subscribe(
        self, client: Client, userdata: object, mid: int, reasons: list[ReasonCode], _: object
    ) -> None:
        refusals = (
            f"The {self._access.broker} refused the subscription: {each}. "
            "Let this user read it, in the broker's access list."
            for each in reasons
            if each.is_failure
        )
        if answered := self._subscribing.pop(mid, None):
            answered(next(refusals, None))

    def _on_publish(
        self, client: Client, userdata: object, mid: int, reason: ReasonCode, _: object
    ) -> None:
        if (topic := self._unanswered.pop(mid, None)) is None:
            return
        self._answered = time.monotonic()
        if not reason.is_failure:
            self.refused.pop(topic, None)
        else:
            self.refused[topic] = (
                f"The {self._access.broker} refused a message to {topic}: {reason}. "
                "Let this user write there, in the broker's access list."
            )
