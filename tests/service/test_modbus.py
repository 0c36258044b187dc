import math
import socket
import struct
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pymodbus.client import ModbusTcpClient

from edgediag.diagnosis.faults import Fault
from edgediag.diagnosis.findings import Limit
from edgediag.errors import EdgediagError
from edgediag.monitoring.alarms import Act, shelf_for
from edgediag.monitoring.states import Cause, State
from edgediag.service.config import ModbusSection
from edgediag.service.outputs.listener import MOST_CLIENTS
from edgediag.service.outputs.modbus import (
    CAUSE_CODES,
    OTHER_CAUSE,
    STATE_CODES,
    ModbusOutput,
    read_registers,
)
from edgediag.service.records import LAG, NO_MODEL, UNREADABLE
from edgediag.signal.quality import SensorFault
from edgediag.sources.device import OutageCause
from support.hub import MemoryHub, eventually, free_port, point

FIGURES = {
    "velocity_mm_s": 4.5,
    "rms": 0.25,
    "peak": 1.5,
    "crest_factor": 6.0,
    "kurtosis": 3.25,
    "rpm": 1480.0,
    "rise_db": -2.5,
}
READ_VERSION = b"\x03\x00\x00\x00\x01"


@pytest.fixture
def hub():
    return MemoryHub(
        point("pümp", "ok", "baseline", unit="g", zone="B", lost_samples=65538, gaps=3, **FIGURES),
        point("fan", "offline", "unplugged", standing="alarm", standing_cause="outer_race"),
    )


@pytest.fixture
def port(hub):
    port = free_port()
    with closing(ModbusOutput(ModbusSection(port=port), hub)):
        yield port


@pytest.fixture
def plc(port):
    with ModbusTcpClient("127.0.0.1", port=port, timeout=30, retries=0) as client:
        yield client


def read(plc, address, count, kind="UINT16"):
    registers = plc.read_input_registers(address, count=count).registers
    return plc.convert_from_registers(registers, plc.DATATYPE[kind])


def frame(request, transaction=7):
    return struct.pack(">HHHB", transaction, 0, len(request) + 1, 1) + request


def connect(port):
    return socket.create_connection(("127.0.0.1", port), timeout=30)


def test_the_map(plc):
    version, _, running, trouble, points = read(plc, 0, 5)
    assert (version, running, trouble, points) == (1, 1, 1, 2)
    assert read(plc, 100, 6) == [1, 1, 1, 0, 0, 2]
    assert read(plc, 110, 7, "INT16") == [450, 250, 150, 600, 325, 1480, -25]
    assert read(plc, 120, 14, "FLOAT32") == list(FIGURES.values())
    assert read(plc, 140, 4, "UINT32") == [65538, 3]
    assert read(plc, 150, 32, "STRING") == "pümp"
    assert read(plc, 190, 8, "STRING") == "g"
    assert read(plc, 200, 6) == [7, 99, 3, 11, 2, 0]
    assert read(plc, 210, 7, "INT16") == [-32768] * 7
    assert all(map(math.isnan, read(plc, 220, 14, "FLOAT32")))


@pytest.mark.parametrize("unit", [0, 1, 247, 255])
def test_both_tables_answer_at_any_unit_id_and_across_blocks(plc, unit):
    holding = plc.read_holding_registers(90, count=125, device_id=unit).registers
    assert holding == plc.read_input_registers(90, count=125, device_id=unit).registers
    assert (holding[10], holding[110]) == (1, 7)


def test_a_stall_stops_the_heartbeat_and_leaves_only_the_alarms(hub, plc):
    first = read(plc, 1, 1)
    eventually(lambda: read(plc, 1, 1) not in (first, 0))
    hub.stalled = True
    hub.report("disk", "The disk is full.")
    assert read(plc, 1, 3) == [0, 2, 2]
    assert read(plc, 100, 6) == [0, 40, 0, 0, 0, 0]
    assert read(plc, 110, 1, "INT16") == -32768
    assert read(plc, 202, 2) == [3, 11]


def test_writes_are_refused(plc):
    answers = [
        plc.write_register(202, 1),
        plc.write_registers(202, [1, 1]),
        plc.write_coil(0, True),
        plc.write_coils(0, [True]),
        plc.mask_write_register(address=202, and_mask=0, or_mask=1),
        plc.readwrite_registers(read_address=0, read_count=1, write_address=202, values=[1]),
    ]
    assert [answer.exception_code for answer in answers] == [1] * 6
    assert read(plc, 202, 1) == 3


def test_every_other_function_and_every_bad_read_gets_its_exception(port):
    cases = [(bytes([code, 0, 0, 0, 1]), 1) for code in range(130) if code not in (3, 4)]
    cases += [(struct.pack(">BHH", 4, address, 2), 2) for address in (299, 300, 65535)]
    cases += [(struct.pack(">BHH", 3, 0, count), 3) for count in (0, 126)] + [(b"\x03\x00", 3)]
    with connect(port) as client, client.makefile("rb") as answers:
        client.sendall(b"".join(frame(request, n) for n, (request, _) in enumerate(cases)))
        for n, (request, code) in enumerate(cases):
            assert answers.read(9) == frame(bytes([request[0] | 0x80, code]), n)


def test_idle_slow_and_junk_clients_do_not_displace_a_plc(port, plc, capfd):
    assert read(plc, 0, 1) == 1
    with ExitStack() as stack:
        clients = [stack.enter_context(connect(port)) for _ in range(2 * MOST_CLIENTS)]
        slow, junk = clients[-2:]
        slow.sendall(frame(READ_VERSION)[:9])
        junk.sendall(b"GET / HTTP/1.1\r\n\r\n")
        with suppress(ConnectionResetError):
            assert junk.recv(1) == b""
        assert clients[0].recv(1) == b""
        assert read(plc, 0, 1) == 1
        slow.sendall(frame(READ_VERSION)[9:])
        assert slow.recv(99) == frame(b"\x03\x02\x00\x01")
    assert capfd.readouterr().err == ""


def test_closing_hangs_up_and_frees_the_port(hub):
    section = ModbusSection(port=free_port())
    for _ in range(2):
        with closing(ModbusOutput(section, hub)) as output, connect(section.port) as client:
            with pytest.raises(EdgediagError, match=r"another modbus\.port"):
                ModbusOutput(section, hub)
            client.sendall(frame(READ_VERSION))
            assert client.recv(99)
            output.close()
            assert client.recv(99) == b""


@settings(derandomize=True, deadline=None)
@given(st.none() | st.floats(allow_nan=False, allow_infinity=False))
def test_no_figure_wraps_around(velocity):
    overview = MemoryHub(point(velocity_mm_s=velocity)).overview()
    (scaled,) = struct.unpack(">h", struct.pack(">H", *read_registers(overview, 110, 1)))
    (single,) = struct.unpack(">f", struct.pack(">2H", *read_registers(overview, 120, 2)))
    if velocity is None:
        assert scaled == -32768
        assert math.isnan(single)
    elif abs(velocity) < 327.67:
        assert scaled / 100 == pytest.approx(velocity, abs=0.0051)
        assert single == pytest.approx(velocity)
    else:
        assert scaled == math.copysign(32767, velocity)
        assert single * velocity > 0


def test_every_fault_and_cause_has_a_code_of_its_own():
    causes = {*Fault, *Limit, *SensorFault, *Cause, *OutageCause}
    causes |= {"stalled", UNREADABLE, NO_MODEL, LAG}
    assert set(CAUSE_CODES) == causes
    assert len({*CAUSE_CODES.values(), 0, OTHER_CAUSE}) == len(causes) + 2


def test_a_shelved_point_does_not_say_that_no_alarm_stands_even_while_it_is_stopped():
    shelved = point(state="stopped", cause="still", shelf=shelf_for(1, Act(time=0)))
    assert read_registers(MemoryHub(shelved).overview(), 100, 3) == [5, 4, 0]


def test_a_point_that_has_lost_its_memory_does_not_say_that_no_alarm_stands():
    overview = MemoryHub(point(state="learning", cause=UNREADABLE)).overview()
    assert read_registers(overview, 100, 3) == [4, 48, 0]


def test_every_state_has_a_code_and_the_manual_lists_all_codes():
    manual = (Path(__file__).parents[2] / "docs" / "outputs.md").read_text()
    assert set(STATE_CODES) == set(State)
    for name, code in (STATE_CODES | CAUSE_CODES).items():
        assert f" {code} `{name}`" in manual
