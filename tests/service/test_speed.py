"""The speed from a real pymodbus server and a real Mosquitto."""

import asyncio
import json
import os
import select
import socket
import struct
import threading
import tty
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pymodbus.server import ModbusTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice

from edgediag.errors import UsageError
from edgediag.service import speed
from edgediag.service.config import load_config
from edgediag.service.loading import check_start
from edgediag.service.outputs import mqtt
from edgediag.service.outputs.mqtt import subscriptions
from edgediag.service.speed import FeedError, number_in
from edgediag.service.systemd.unit import read_needs, render_unit
from support.broker import Broker, Subscriber, password_guard
from support.hub import eventually, free_port
from support.requirements import require
from support.service import Plant, write_config

PUMP = {"name": "pump", "port": "a", "learn": 5}
HOLDING = [
    12000,
    2**16 - 1200,
    40000,
    1,
    54464,
    1,
    *struct.unpack(">4H", struct.pack(">2f", 20, 1e9)),
]
DRIVE = 'host = "127.0.0.1"\nregister = 100\n'


@pytest.fixture
def stack(monkeypatch):
    monkeypatch.setattr(speed, "RETRY_S", 0.05)
    monkeypatch.setattr(speed, "LONGEST_RETRY_S", 0.2)
    for module in (mqtt, subscriptions):
        monkeypatch.setattr(module, "FIRST_RETRY_S", 0.1)
        monkeypatch.setattr(module, "LONGEST_RETRY_S", 0.2)
    with ExitStack() as stack:
        yield stack


@contextmanager
def drive(port):
    """Unit 7, with `HOLDING` and one input register from address 100."""

    async def serve():
        bits = [[SimData(0, values=False, datatype=DataType.BITS)] for _ in range(2)]
        words = [[SimData(100, values=v, datatype=DataType.REGISTERS)] for v in (HOLDING, [900])]
        server = ModbusTcpServer(SimDevice(7, (*bits, *words)), address=("127.0.0.1", port))
        await server.serve_forever(background=True)
        return server

    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(serve())
    (thread := threading.Thread(target=loop.run_forever)).start()
    try:
        yield port
    finally:
        asyncio.run_coroutine_threadsafe(server.shutdown(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


def polling(port, keys="register = 100\nscale = 0.1"):
    where = f'host = "127.0.0.1"\nport = {port}\nunit_id = 7\ninterval_s = 0.05'
    return f"[point.modbus_speed]\n{where}\n{keys}\n"


def plant_of(folder, rest, *points):
    return Plant(None, config=load_config(write_config(folder, *(points or [PUMP]), rest=rest)))


def measured_rpm(plant, name="pump"):
    plant.play(1, name=name, rpm=1200)
    return plant.view(name).leading.rpm


def trouble(plant, words):
    def said():
        plant.wait(1)
        return words in plant.troubles().get("speed", "")

    eventually(said)


@pytest.mark.parametrize(
    ("keys", "rpm"),
    [
        ("register = 100\nscale = 0.1", 1200),
        ("register = 101", 1200),
        ('register = 102\ntype = "uint16"\nscale = 0.03', 1200),
        ('register = 103\ntype = "int32"\nscale = 0.01', 1200),
        ('register = 104\ntype = "uint32"\nword_order = "low_first"\nscale = 0.01', 1200),
        ('register = 106\ntype = "float32"\nscale = 60', 1200),
        ('register = 100\ntable = "input"', 900),
    ],
)
def test_a_register_is_read_as_the_config_says(stack, tmp_path, keys, rpm):
    port = stack.enter_context(drive(free_port()))
    with plant_of(tmp_path, polling(port, keys)) as plant:
        assert eventually(plant.service.speeds["pump"].rpm) == pytest.approx(rpm)


def test_a_drive_serves_its_machine_and_is_missed_while_it_is_away(stack, tmp_path):
    (tmp_path / "pump.toml").write_text('name = "Pump 1"\nbearing = 6205')
    free = {"name": "free", "port": "b", "machine": "pump.toml"}
    points = [{"name": "other", "port": "c"}, free, PUMP | {"machine": "pump.toml"}]
    with plant_of(tmp_path, polling(port := free_port()), *points) as plant:
        with drive(port):
            eventually(lambda: measured_rpm(plant) == measured_rpm(plant, "free") == 1200)
            assert measured_rpm(plant, "other") is None
        trouble(plant, "cannot be reached: Connection refused")
        assert plant.troubles()["speed"].endswith("This concerns 'free', 'pump'.")
        assert plant.service.speeds["free"].rpm() is None
        with drive(port):
            eventually(lambda: measured_rpm(plant) == 1200 and not plant.troubles())
        assert plant.events(cause="speed")[-1].kind == "recovered"


@pytest.mark.parametrize(
    ("keys", "words"),
    [("register = 500", "no such register"), ('register = 108\ntype = "float32"', "no speed of")],
)
def test_a_register_that_holds_no_speed_is_a_trouble(stack, tmp_path, keys, words):
    with plant_of(tmp_path, polling(stack.enter_context(drive(free_port())), keys)) as plant:
        trouble(plant, words)
        assert measured_rpm(plant) is None


def test_monitoring_goes_on_while_a_drive_owes_its_answer(stack, tmp_path, monkeypatch):
    monkeypatch.setattr(speed, "_ANSWER_S", 3600)
    mute = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
    with plant_of(tmp_path, polling(mute.getsockname()[1])) as plant, mute.accept()[0] as asked:
        assert asked.recv(100)[6:] == bytes([7, 3, 0, 100, 0, 1])
        plant.play(10)
        assert plant.view().state == "ok"
        assert "has not answered" in plant.troubles()["speed"]


def with_crc(frame):
    """As in section 6.2.2 of Modbus over serial line."""
    crc = 0xFFFF
    for byte in frame:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0xA001 * (crc & 1)
    return frame + struct.pack("<H", crc)


@contextmanager
def serial_line(speeds):
    """Drives on one line, each of which answers for holding register 100 alone."""
    near, far = os.openpty()
    tty.setraw(far)
    ending = threading.Event()

    def answer():
        while not ending.is_set():
            asked = os.read(near, 99) if select.select([near], [], [], 0.05)[0] else b""
            for unit, rpm in speeds.items():
                if asked == with_crc(bytes([unit, 3, 0, 100, 0, 1])):
                    os.write(near, with_crc(struct.pack(">3BH", unit, 3, 2, rpm)))

    (thread := threading.Thread(target=answer)).start()
    try:
        yield os.ttyname(far)
    finally:
        ending.set()
        thread.join()
        os.close(near), os.close(far)


def test_drives_share_a_serial_line_and_a_silent_one_is_missed(stack, tmp_path):
    line = stack.enter_context(serial_line({1: 1200, 2: 900}))
    # A pseudo-terminal takes no parity.
    rest = "".join(
        f'[[point]]\nname = "p{unit}"\nport = "p{unit}"\n[point.modbus_speed]\ndevice = "{line}"\n'
        f'parity = "none"\nregister = 100\nunit_id = {unit}\ninterval_s = 0.05\n'
        for unit in (1, 2, 3)
    )
    with plant_of(tmp_path, rest) as plant:
        eventually(lambda: [plant.service.speeds[e].rpm() for e in ("p1", "p2")] == [1200, 900])
        trouble(plant, "`baud`")
    assert "PrivateNetwork" in render_unit(read_needs(tmp_path / "plant.toml"))


def guarded_plant(tmp_path, broker):
    (tmp_path / "password").write_text("secret")
    keys = f'port = {broker.guarded_port}\nusername = "pi"\npassword_file = "password"'
    return plant_of(
        tmp_path, f'[point.mqtt_speed]\ntopic = "rpm"\n[mqtt]\nhost = "127.0.0.1"\n{keys}'
    )


def test_a_broker_that_allows_one_connection_a_user_serves_both_ways(stack, tmp_path):
    guard = [*password_guard(tmp_path, "pi", "secret"), "use_username_as_clientid true"]
    broker = stack.enter_context(Broker(tmp_path, *guard))
    listener = broker.subscribe()
    with guarded_plant(tmp_path, broker) as plant:
        eventually(lambda: listener.client.publish("rpm", "1200") and measured_rpm(plant) == 1200)
        eventually(lambda: b"online" in [each.payload for each in listener.messages])
        assert (tmp_path / "mosquitto.log").read_text().count("u'pi'") == 1


def test_a_refused_subscription_is_named_and_asked_for_again(stack, tmp_path):
    plugin = next(Path("/usr/lib").glob("*/mosquitto_dynamic_security.so"), None)
    require(plugin, "Mosquitto's dynamic security plugin")
    rights = {"publishClientSend": True, "publishClientReceive": True, "subscribe": False}
    control = [{"acltype": "publishClientSend", "topic": "$CONTROL/#", "allow": True}]
    everyone = {
        "defaultACLAccess": rights,
        "roles": [{"rolename": "admin", "acls": control}],
        "groups": [{"groupname": "all", "roles": [{"rolename": "admin"}]}],
        "anonymousGroup": "all",
    }
    (rules := tmp_path / "rules.json").write_text(json.dumps(everyone))
    guard = ["allow_anonymous true", f"plugin {plugin}", f"plugin_opt_config_file {rules}"]
    broker = stack.enter_context(Broker(tmp_path, *guard))
    rest = '[point.mqtt_speed]\ntopic = "rpm"\n[mqtt]\nhost = "127.0.0.1"\n'
    rest += f"port = {broker.guarded_port}"
    publish = broker.subscribe().client.publish
    with plant_of(tmp_path, rest) as plant:
        trouble(plant, "refused the subscription")
        admin = Subscriber(broker.guarded_port, "unused", "admin")
        stack.callback(admin.close)
        allow = {
            "command": "setDefaultACLAccess",
            "acls": [{"acltype": "subscribe", "allow": True}],
        }
        admin.client.publish("$CONTROL/dynamic-security/v1", json.dumps({"commands": [allow]}))
        eventually(lambda: publish("rpm", "1200") and measured_rpm(plant) == 1200)


@pytest.mark.parametrize(
    ("keys", "stale", "fresh"),
    [("", "600", "1200\n"), ('field = "a.hz"\nscale = 60', '{"a":{"hz":10}}', '{"a":{"hz":20}}')],
)
def test_a_topic_gives_the_speed_while_it_is_fresh(stack, tmp_path, keys, stale, fresh):
    broker = stack.enter_context(Broker(tmp_path))
    publish = broker.subscribe().client.publish
    publish("drive/speed", stale, qos=1, retain=True).wait_for_publish()
    rest = f'[point.mqtt_speed]\ntopic = "drive/speed"\n{keys}\n'

    def heard(payload):
        publish("drive/speed", payload)
        return measured_rpm(plant)

    with plant_of(tmp_path, f'{rest}[mqtt]\nhost = "127.0.0.1"\nport = {broker.port}') as plant:
        told = []
        eventually(lambda: told.append(heard("off")) or "are not" in str(plant.troubles()))
        assert set(told) == {None}
        eventually(lambda: heard(fresh) == 1200)
        trouble(plant, "No speed has come from the topic 'drive/speed' for 5 s. Check that it is")
        broker.stop()
        trouble(plant, "cannot be reached")
        broker.start()
        eventually(lambda: heard(fresh) == 1200 and "speed" not in plant.troubles())


@pytest.mark.parametrize(
    ("payload", "field"),
    [(b" 1.5e3", None), (b'{"a.b": 1500}', "a.b"), (b'{"a": [0, {"b": "1500"}]}', "a.1.b")],
)
def test_a_number_is_found_in_a_message(payload, field):
    assert number_in(payload, field) == 1500


@pytest.mark.parametrize("payload", [b'{"a": true}', b'{"a": null}', b"[" * 60_000, b"{}", b"1"])
def test_other_json_is_no_speed(payload):
    with pytest.raises(FeedError):
        number_in(payload, "a")


@given(st.binary() | st.text('{}[]":,a01e').map(str.encode), st.none() | st.text("a0.", min_size=1))
def test_any_message_is_a_number_or_is_refused(payload, field):
    with suppress(FeedError):
        assert isinstance(number_in(payload, field), float)


@pytest.mark.parametrize(
    ("rest", "words"),
    [
        ('[point.modbus_speed]\nhost = "drive"', "`modbus_speed`: The key `register` is missing"),
        ('[point.modbus_speed]\nhost = "drive:502"\nregister = 1', "`host`: Give a bare"),
        (f"[point.modbus_speed]\n{DRIVE}type = 'real'", "`type`: Choose from.*float32"),
        (f"[point.modbus_speed]\n{DRIVE}scale = nan", "`scale`: Give"),
        (f"[point.modbus_speed]\n{DRIVE}interval_s = 10", "two polls"),
        (f"[point.modbus_speed]\n{DRIVE}unitid = 1", "Did you mean `unit_id`"),
        (f"[point.modbus_speed]\n{DRIVE}bearing = 6205", "Move it above"),
        (f"speed_channel = 1\n[point.modbus_speed]\n{DRIVE}", "only one source"),
        ("[point.modbus_speed]\nregister = 1", "`host`, `device`"),
        ("[point.modbus_speed]\ndevice = 'a'\nregister = 1", "a sensor is read at"),
        ("modbus_speed = 5", "Expected a table"),
        ("[point.mqtt_speed]\ntopic = 'a/#'", "`topic`: Give one topic"),
        ("[point.mqtt_speed]\ntopic = 'a'", "needs a broker"),
        (
            f"machine = 'm.toml'\n[point.modbus_speed]\n{DRIVE}"
            "[[point]]\nname = 'b'\nport = 'b'\nmachine = 'm.toml'\nspeed_channel = 1",
            "different sources of its speed",
        ),
    ],
)
def test_the_check_refuses_a_wrong_feed(tmp_path, rest, words):
    (tmp_path / "m.toml").write_text("bearing = 6205")
    with pytest.raises(UsageError, match=words):
        check_start(load_config(write_config(tmp_path, PUMP, rest=rest)))


def test_the_unit_lets_the_service_reach_a_drive(tmp_path):
    assert "PrivateNetwork" in render_unit(read_needs(write_config(tmp_path, PUMP)))
    unit = render_unit(read_needs(write_config(tmp_path, PUMP, rest=polling(502))))
    assert ("PrivateNetwork" in unit, "AF_INET" in unit, "CAP_NET" in unit) == (False, True, False)
