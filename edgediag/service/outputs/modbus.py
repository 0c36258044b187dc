"""A read-only Modbus TCP server, and its register map.

PLC programs hold the map's numbers: moving one needs a new version. No code gives 0 a good meaning,
since a PLC's memory reads 0 before its first poll.

pymodbus frames and encodes the answers. Its own server is not used: that takes any number of
clients, logs their junk, and handles writes and diagnostics unless each is taken out.
"""

import math
import struct
import time
from socketserver import StreamRequestHandler

from pymodbus.constants import ExcCodes
from pymodbus.framer import FramerSocket
from pymodbus.pdu import DecodePDU, ExceptionResponse, ModbusPDU
from pymodbus.pdu.register_message import ReadHoldingRegistersResponse, ReadInputRegistersResponse

from edgediag.diagnosis.faults import Fault
from edgediag.errors import UsageError
from edgediag.service.config import ModbusSection
from edgediag.service.outputs.listener import Listener
from edgediag.service.records import UNREADABLE, Hub, Overview, PointView

MAP_VERSION = 1
BLOCK = 100
MOST_POINTS = 2**16 // BLOCK - 1
NO_FIGURE = -32768
OTHER_CAUSE = 99

STATE_CODES = {
    "ok": 1,
    "warning": 2,
    "alarm": 3,
    "learning": 4,
    "stopped": 5,
    "sensor_fault": 6,
    "offline": 7,
    "shelved": 8,
}
CAUSE_CODES = {
    "baseline": 1,
    "no_baseline": 2,
    "new_speed": 3,
    "still": 4,
    "shelved": 5,
    "level": 20,
    "impacts": 21,
    "velocity": 22,
    "not_finite": 30,
    "flat": 31,
    "clipped": 32,
    "ramp": 33,
    "sensor_settling": 34,
    "pulses": 35,
    "too_quiet": 36,
    "signal_changed": 37,
    "muffled": 38,
    "repeated": 39,
    "wrapped": 60,
    "lag": 61,
    "stalled": 40,
    "starting": 41,
    "device": 42,
    "silent": 43,
    "gaps": 44,
    "hung": 45,
    "ended": 46,
    "error": 47,
    "unreadable": 48,
    "no_model": 49,
    **{fault.value: fault.code for fault in Fault},
}
_ZONE_CODES = {"A": 1, "B": 2, "C": 3, "D": 4}
_SCALES = {
    "velocity_mm_s": 100,
    "rms": 1000,
    "peak": 100,
    "crest_factor": 100,
    "kurtosis": 100,
    "rpm": 1,
    "rise_db": 10,
}
_LARGEST_FLOAT32 = 3.4e38
_READS = {
    answer.function_code: answer
    for answer in (ReadHoldingRegistersResponse, ReadInputRegistersResponse)
}
_MOST_REGISTERS = 125
_LONGEST_REQUEST = 253
_HEADER = struct.Struct(">HHHB")
# A client that polls without a pause must not take the interpreter from the monitoring.
_PAUSE_S = 0.005


def read_registers(overview: Overview, address: int, count: int) -> list[int] | None:
    """None if any of them lies past the last point."""
    first, last = address // BLOCK, (address + count - 1) // BLOCK
    points = {each.block or at: each for at, each in enumerate(overview.shown_points(), 1)}
    if last > (in_use := max(points, default=0)):
        return None

    def block(number: int) -> bytes:
        if number in points:
            return _point_block(points[number])
        return b"" if number else _service_block(overview, in_use)

    blocks = b"".join(block(n).ljust(2 * BLOCK, b"\0") for n in range(first, last + 1))
    return list(struct.unpack_from(f">{count}H", blocks, 2 * (address % BLOCK)))


def _service_block(overview: Overview, blocks: int) -> bytes:
    return struct.pack(
        ">5H",
        MAP_VERSION,
        0 if overview.stalled else 1 + int(overview.time) % 32767,
        2 if overview.stalled else 1,
        2 if overview.troubles else 1,
        blocks,
    )


def _point_block(point: PointView) -> bytes:
    figures = [getattr(point.leading, name) for name in _SCALES]
    codes = struct.pack(
        ">7H",
        STATE_CODES.get(point.state, 0),
        _cause_code(point.cause),
        _standing_code(point),
        _cause_code(point.standing_cause),
        (1 if point.acknowledged else 2) if point.standing else 0,
        _ZONE_CODES.get(point.leading.zone or "", 0),
        point.unacknowledged,
    )
    return struct.pack(
        ">20s 7h6x 7f12x 2I 4s8x 64s 16x 16s",
        codes,
        *map(_scaled, figures, _SCALES.values()),
        *map(_single, figures),
        point.lost_samples % 2**32,
        point.gaps % 2**32,
        bytes.fromhex(point.model_sha256 or ""),
        point.name.encode(),
        (point.leading.unit or "").encode(),
    )


def _standing_code(point: PointView) -> int:
    if point.standing:
        return STATE_CODES[point.standing]
    is_known = point.cause != UNREADABLE and not point.shelf
    return int(point.state in ("ok", "learning", "stopped") and is_known)


def _cause_code(cause: str | None) -> int:
    return CAUSE_CODES.get(cause, OTHER_CAUSE) if cause else 0


def _scaled(figure: float | None, scale: int) -> int:
    return NO_FIGURE if figure is None else round(_limited(figure * scale, 32767))


def _single(figure: float | None) -> float:
    return math.nan if figure is None else _limited(figure, _LARGEST_FLOAT32)


def _limited(figure: float, limit: float) -> float:
    return max(-limit, min(limit, figure))


class ModbusOutput:
    """Answers reads from construction until `close`."""

    def __init__(self, section: ModbusSection, hub: Hub) -> None:
        if (points := len(hub.overview().points)) > MOST_POINTS:
            raise UsageError(
                f"[modbus] has registers for {MOST_POINTS} points, and the config has {points}. "
                "Divide them between two services."
            )
        handler = type("Handler", (_PollHandler,), {"hub": hub})
        self._listener = Listener("modbus", section.bind, section.port, handler)

    def close(self) -> None:
        self._listener.close()


class _PollHandler(StreamRequestHandler):
    hub: Hub
    server: Listener
    disable_nagle_algorithm = True

    def handle(self) -> None:
        framer = FramerSocket(DecodePDU(is_server=True))
        while len(header := self.rfile.read(_HEADER.size)) == _HEADER.size:
            transaction, protocol, length, unit = _HEADER.unpack(header)
            length -= 1  # It counts the unit id.
            if protocol != 0 or not 1 <= length <= _LONGEST_REQUEST:
                return
            if len(request := self.rfile.read(length)) < length:
                return
            self.server.note_request(self.request)
            answer = self._answer(request)
            answer.transaction_id, answer.dev_id = transaction, unit
            self.wfile.write(framer.buildFrame(answer))
            time.sleep(_PAUSE_S)

    def _answer(self, request: bytes) -> ModbusPDU:
        function = request[0]
        if function not in _READS:
            return ExceptionResponse(function, ExcCodes.ILLEGAL_FUNCTION)
        address, count = int.from_bytes(request[1:3]), int.from_bytes(request[3:5])
        if len(request) != 5 or not 1 <= count <= _MOST_REGISTERS:
            return ExceptionResponse(function, ExcCodes.ILLEGAL_VALUE)
        registers = read_registers(self.hub.overview(), address, count)
        if registers is None:
            return ExceptionResponse(function, ExcCodes.ILLEGAL_ADDRESS)
        return _READS[function](registers=registers)
