"""A machine's speed, and the feeds that bring it from a drive's register or an MQTT topic."""

import logging
import math
import os
import socket
import struct
import threading
from collections import defaultdict
from contextlib import closing
from typing import Any

import msgspec
import serial

from edgediag.backoff import Backoff
from edgediag.errors import needs_extra
from edgediag.machine.description import MAX_RPM
from edgediag.service.clock import Clock
from edgediag.service.config import (
    REGISTER_TYPES,
    ModbusSpeedSection,
    MqttSpeedSection,
    SpeedSection,
    source_identity,
)

SPEED_LASTS_S = 3.0
RETRY_S, LONGEST_RETRY_S = 0.5, 10.0
_ANSWER_S = 2.0
# Shorter, since the other drives on the line wait meanwhile.
_SERIAL_ANSWER_S = 0.5
_LONGEST_PAYLOAD = 1 << 16
# Exception codes, from section 7 of the Modbus application protocol.
_REFUSALS = {
    1: "It does not have that kind of register. Check `table`.",
    2: "It has no such register. Check `register`, which counts from 0, and `table`.",
    10: "The gateway has no path to that unit. Check `unit_id`.",
    11: "The unit behind the gateway does not answer. Check `unit_id`.",
}
_LINES: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
_log = logging.getLogger(__name__)


class MachineSpeed:
    """What one source of a machine's speed tells all its points. Any thread may `tell` it."""

    def __init__(self, clock: Clock) -> None:
        self._steady = clock.steady
        self._told = 0.0, -math.inf

    def tell(self, rpm: float, lasts_s: float = SPEED_LASTS_S) -> None:
        """Give the present speed, which is believed for `lasts_s`."""
        self._told = rpm, self._steady() + lasts_s

    def rpm(self) -> float | None:
        """None once it is out of date."""
        rpm, until_s = self._told
        return rpm if self._steady() <= until_s else None


class FeedError(Exception):
    """No speed came. The message says why, and what to do."""


class Feed:
    """Keeps `speed` fresh between `start` and `close`."""

    _silence = "It has not answered yet."

    def __init__(self, section: SpeedSection, origin: str, clock: Clock) -> None:
        self.speed = MachineSpeed(clock)
        self._scale, self._max_age_s = section.scale, section.max_age_s
        self._origin, self._steady = origin, clock.steady
        self._reason, self._due_s = self._silence, math.inf
        self._stopping = threading.Event()

    def start(self) -> None:
        """Begin to listen."""
        self._due_s = self._steady() + self._max_age_s

    def close(self) -> None:
        """Any thread of its own ends by itself, so that nobody waits for a network."""
        self._stopping.set()

    def trouble(self) -> str | None:
        """Why there is no speed, once one is overdue."""
        if self.speed.rpm() is not None or self._steady() <= self._due_s:
            return None
        return f"No speed has come from {self._origin} for {self._max_age_s:g} s. {self._reason}"

    def _take(self, value: float) -> None:
        # A drive that runs in reverse gives a negative speed.
        rpm = abs(value * self._scale)
        if rpm <= MAX_RPM:
            self.speed.tell(rpm, self._max_age_s)
            self._reason = self._silence
        else:
            self._reason = (
                f"Its value is no speed of up to {MAX_RPM:,.0f} rpm. Check how it is to be read, "
                "and `scale`."
            )


class RegisterFeed(Feed):
    """Polls over Modbus TCP or RTU from a thread of its own, and never writes."""

    def __init__(self, section: ModbusSpeedSection, clock: Clock) -> None:
        with needs_extra("service"):
            from pymodbus.client import ModbusSerialClient, ModbusTcpClient

        # It would repeat in the journal, at every attempt, what the trouble says once.
        logging.getLogger("pymodbus").setLevel(logging.CRITICAL)
        place = section.device or f"{section.host}, port {section.port},"
        super().__init__(section, f"register {section.register} at {place}", clock)
        self._section, self._backoff = section, Backoff(RETRY_S, LONGEST_RETRY_S)
        self._client: Any = (
            ModbusTcpClient(section.host, port=section.port, timeout=_ANSWER_S, retries=0)
            if section.host
            else ModbusSerialClient(
                place, baudrate=section.baud, timeout=_SERIAL_ANSWER_S, retries=0
            )
        )

    def start(self) -> None:
        super().start()
        threading.Thread(target=self._run, name="speed", daemon=True).start()

    def _run(self) -> None:
        while not self._stopping.is_set():
            try:
                self._follow_line() if self._section.device else self._follow_host()
            except FeedError as error:
                self._reason = str(error)
            except Exception as error:  # Whatever answers there, the feed tries again.
                _log.debug("The speed feed failed", exc_info=True)
                self._reason = f"The exchange failed ({type(error).__name__}). Check the address."
            self._stopping.wait(self._backoff.next_s())

    def _follow_host(self) -> None:
        section, client = self._section, self._client
        try:
            # pymodbus's own `connect` does not say why it failed.
            client.socket = socket.create_connection((section.host, section.port), _ANSWER_S)
        except OSError as error:
            raise FeedError(
                f"It cannot be reached: {error.strerror or 'no answer'}. Check `host` and `port`."
            ) from error
        with closing(client):
            while not self._stopping.is_set():
                self._poll("the network")
                self._stopping.wait(section.interval_s)

    def _follow_line(self) -> None:
        """Several drives may hang on one line, so each has the port only for its question."""
        section, client = self._section, self._client
        assert section.device
        while not self._stopping.is_set():
            with _LINES[source_identity(section.device)], closing(client):
                try:
                    client.socket = serial.Serial(
                        section.device,
                        section.baud,
                        parity=section.parity[0].upper(),
                        stopbits=section.stop_bits,
                        timeout=_SERIAL_ANSWER_S,
                        exclusive=True,
                    )
                except OSError as error:
                    why = os.strerror(error.errno) if error.errno else "it is no serial port"
                    raise FeedError(f"It cannot be opened: {why}. Check `device`.") from error
                self._poll("the wires, `baud`, `parity`")
            self._stopping.wait(section.interval_s)

    def _poll(self, link: str) -> None:
        from pymodbus import ModbusException

        section, client = self._section, self._client
        holding = section.table == "holding"
        read = client.read_holding_registers if holding else client.read_input_registers
        try:
            answer = read(section.register, count=section.words, device_id=section.unit_id)
        except (ModbusException, OSError) as error:
            raise FeedError(f"It does not answer. Check {link}, and `unit_id`.") from error
        self._backoff.reset()
        if answer.isError():
            code = answer.exception_code
            self._reason = _REFUSALS.get(code, f"It answers with the Modbus exception {code}.")
            return
        words = answer.registers[:: -1 if section.word_order == "low_first" else 1]
        packed = struct.pack(f">{section.words}H", *words)
        self._take(struct.unpack(REGISTER_TYPES[section.type], packed)[0])


class TopicFeed(Feed):
    """A `Subscription`. A broker may let a user have only one connection."""

    _silence = "Check that it is published that often, and that the broker lets this user read it."

    def __init__(self, section: MqttSpeedSection, clock: Clock) -> None:
        super().__init__(section, f"the topic {section.topic!r}", clock)
        self.topic, self._field = section.topic, section.field

    def hear(self, payload: bytes) -> None:
        try:
            self._take(number_in(payload, self._field))
        except FeedError as error:
            self._reason = str(error)

    def explain(self, trouble: str | None) -> None:
        self._reason = trouble or self._silence


def number_in(payload: bytes, field: str | None) -> float:
    """The payload as a number, or else its JSON `field`, where dots lead into objects and lists."""
    if len(payload) > _LONGEST_PAYLOAD:
        raise FeedError(f"Its messages are longer than {_LONGEST_PAYLOAD:,} bytes.")
    try:
        value = payload.decode() if field is None else _member(msgspec.json.decode(payload), field)
        if isinstance(value, bool):
            raise TypeError
        return float(value)
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError) as error:
        raise FeedError(
            "Its messages are not plain numbers. If they are JSON, give `field`."
            if field is None
            else f"Its messages are not JSON with a number at {field!r}. Check `field`."
        ) from error


def _member(value: Any, path: str) -> Any:
    if isinstance(value, dict) and path in value:
        return value[path]
    key, dot, rest = path.partition(".")
    inner = value[int(key) if isinstance(value, list) else key]
    return _member(inner, rest) if dot else inner


def make_feed(section: SpeedSection, clock: Clock) -> Feed:
    """One that is not started."""
    if isinstance(section, ModbusSpeedSection):
        return RegisterFeed(section, clock)
    return TopicFeed(section, clock)
