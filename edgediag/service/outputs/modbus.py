"""A read-only Modbus TCP server.

pymodbus frames and encodes the answers. Its own server is not used: that takes any number of
clients, logs their junk, and handles writes and diagnostics unless each is taken out.
"""

import struct
import time
from socketserver import StreamRequestHandler

from pymodbus.constants import ExcCodes
from pymodbus.framer import FramerSocket
from pymodbus.pdu import DecodePDU, ExceptionResponse, ModbusPDU
from pymodbus.pdu.register_message import ReadHoldingRegistersResponse, ReadInputRegistersResponse

from edgediag.errors import UsageError
from edgediag.service.hub import Hub
from edgediag.service.outputs.listener import Listener
from edgediag.service.outputs.registers import MOST_POINTS, read_registers
from edgediag.service.sections import ModbusSection

_READS = {
    answer.function_code: answer
    for answer in (ReadHoldingRegistersResponse, ReadInputRegistersResponse)
}
_MOST_REGISTERS = 125
_LONGEST_REQUEST = 253
_HEADER = struct.Struct(">HHHB")
# A client that polls without a pause must not take the interpreter from the monitoring.
_PAUSE_S = 0.005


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
