"""The unit, as systemd's own parser reads it. tests/system starts it under systemd."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from edgediag.errors import UsageError
from edgediag.service.systemd.unit import Needs, read_needs, render_unit
from support.broker import Broker
from support.hub import eventually, free_port
from support.requirements import require_program

PLAIN = Needs(
    python=Path("/usr/bin/env"),
    software=(Path("/opt/edgediag"),),
    config=Path("/etc/edgediag/edgediag.toml"),
    files={},
    state_dir=Path("/var/lib/edgediag"),
    iio=False,
    spi=False,
    gpio=False,
    network=False,
    listens_on=(),
    password_env=None,
)
WIDEST = replace(
    PLAIN,
    config=Path("/home/pi/pumps.toml"),
    state_dir=Path("/var/tmp/state"),
    iio=True,
    spi=True,
    gpio=True,
    network=True,
    listens_on=(502,),
    password_env="MQTT_PASSWORD",
)


def analyze(*arguments, **variables):
    program = require_program("systemd-analyze", "systemd")
    environment = {**os.environ, "LC_ALL": "C.UTF-8", **variables}
    done = subprocess.run([program, *arguments], capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def saved(unit, folder):
    path = folder / "edgediag.service"
    path.write_text(unit)
    return path


def parsed(unit, folder):
    """What systemd makes of a unit, as the `Name: value` lines of its debug dump."""
    dump = analyze("verify", saved(unit, folder), SYSTEMD_LOG_LEVEL="debug").stdout
    return [line.lstrip("\t") for line in dump.splitlines()]


def value(lines, name):
    return next((each.partition(": ")[2] for each in lines if each.startswith(f"{name}: ")), None)


def command_of(lines):
    """The dump quotes as a shell does, and shows `$$` before systemd halves it."""
    words = re.findall(r'"((?:[^"\\]|\\.)*)"|([^ ]+)', value(lines, "Command Line"))
    return [(bare or re.sub(r"\\(.)", r"\1", quoted)) for quoted, bare in words]


@pytest.mark.parametrize("needs", [PLAIN, WIDEST], ids=["plain", "widest"])
def test_systemd_accepts_the_unit_and_rates_it_3_or_lower(needs, tmp_path):
    path = saved(render_unit(needs), tmp_path)
    # A line that systemd ignores is only a warning.
    assert "edgediag" not in analyze("verify", path).stderr
    rating = analyze("security", "--offline=true", path).stdout
    assert float(re.search(r"exposure level for \S+ ([\d.]+)", rating)[1]) <= 3


def test_it_is_watched_and_restarted_for_ever_as_its_own_user(tmp_path):
    unit = render_unit(PLAIN)
    lines = parsed(unit, tmp_path)
    assert [value(lines, name) for name in ("Type", "Restart", "User", "WatchdogSec")] == [
        "notify",
        "always",
        "edgediag",
        "1min",
    ]
    assert "StartLimitIntervalSec=0" in unit.partition("[Service]")[0].splitlines()
    assert value(lines, "StateDirectory") == "edgediag"


def test_no_list_of_devices_can_shut_out_one_that_is_plugged_in_later(tmp_path):
    lines = parsed(render_unit(PLAIN), tmp_path)
    assert value(lines, "SupplementaryGroups") == "dialout audio"
    assert (value(lines, "DevicePolicy"), value(lines, "PrivateDevices")) == ("auto", "no")
    assert value(lines, "DeviceAllow") is None
    assert value(lines, "ProcSubset") == "all"


@pytest.mark.parametrize(
    ("name", "plain", "widest"),
    [
        ("PrivateNetwork", "yes", "no"),
        ("ProtectHome", "yes", "read-only"),
        ("ProtectKernelTunables", "yes", "no"),
        ("PrivateTmp", "yes", "no"),
        ("SupplementaryGroups", "dialout audio", "dialout audio plugdev spi gpio"),
        ("RestrictRealtime", "yes", "no"),
        ("AmbientCapabilities", None, "cap_net_bind_service"),
        ("EnvironmentFile", None, "/etc/edgediag/environment"),
        ("ReadWritePaths", None, "/var/tmp/state /tmp /var/tmp"),
    ],
)
def test_a_protection_is_lifted_only_where_it_is_in_the_way(name, plain, widest, tmp_path):
    assert value(parsed(render_unit(PLAIN), tmp_path), name) == plain
    assert value(parsed(render_unit(WIDEST), tmp_path), name) == widest


def test_the_needs_follow_the_config(tmp_path):
    config = tmp_path / "pumps.toml"
    config.write_text('[[point]]\nname = "a"\nport = "/dev/ttyACM0"\n')
    needs = read_needs(config)
    assert (needs.iio, needs.network, needs.files) == (False, False, {})
    (tmp_path / "link.onnx").symlink_to("/home/pi/pump.onnx")
    config.write_text(
        'state_dir = "a/../state"\n[[point]]\nname = "a"\niio = "adxl355"\nmodel = "link.onnx"\n'
        '[modbus]\nport = 502\n[mqtt]\nhost = "localhost"\nusername = "a"\npassword_env = "WORD"\n'
    )
    needs = read_needs(config)
    assert (needs.iio, needs.network, needs.listens_on) == (True, True, (502,))
    assert (needs.password_env, needs.state_dir) == ("WORD", tmp_path / "state")
    assert replace(PLAIN, files=needs.files).reaches_into("/home")
    config.write_text('[[point]]\nname = "a"\nport = "a"\nmachine = "machines/pump.toml"\n')
    assert read_needs(config).files == {"machine of point 'a'": tmp_path / "machines/pump.toml"}


@settings(max_examples=15)
@given(st.text(" \"'%$\\;#:{}*=nhé<+", min_size=1, max_size=12))
@example("a b \"c\" 'd' %h ${HOME} $X \\n ; \\")
def test_a_path_stays_text(tmp_path_factory, name):
    config, state = Path("/etc", name), Path("/srv", name)
    unit = render_unit(replace(PLAIN, config=config, state_dir=state))
    lines = parsed(unit, tmp_path_factory.mktemp("unit"))
    assert command_of(lines)[-2:] == ["run", str(config).replace("$", "$$")]
    assert value(lines, "ReadWritePaths") == str(state)
    assert f"RequiresMountsFor: {state} (origin-file)" in lines


def test_an_interpreter_may_have_a_space_or_a_percent_in_its_path(tmp_path):
    python = tmp_path / "100%h of it"
    python.symlink_to(sys.executable)
    lines = parsed(render_unit(replace(PLAIN, python=python)), tmp_path)
    assert command_of(lines)[0] == str(python)


@pytest.mark.parametrize(
    ("field", "path"),
    [
        ("state_dir", "/srv/a\nUser=root"),
        ("config", "/etc/a\rb"),
        ("config", os.fsdecode(b"/etc/\xff")),
        ("python", "/opt/it's/python"),
        ("python", "/opt/$HOME/python"),
    ],
)
def test_a_path_that_systemd_cannot_take_is_refused_by_name(field, path):
    with pytest.raises(UsageError) as refusal:
        render_unit(replace(PLAIN, **{field: Path(path)}))
    assert path in str(refusal.value) or repr(path) in str(refusal.value)


def system_calls(*groups):
    """The calls in systemd's groups, and in the groups that they hold."""
    listing = analyze("syscall-filter", *groups).stdout
    names = set(re.findall(r"^ +([@\w-]+)$", listing, re.MULTILINE))
    nested = {name for name in names if name.startswith("@")}
    return names - nested | (system_calls(*nested) if nested else set())


@pytest.mark.parametrize("networked", [False, True], ids=["alone", "networked"])
def test_the_service_does_nothing_that_its_unit_forbids(
    networked, edgediag, tmp_path, sound_cards, iio_tree, board
):
    """The unit's own command, traced while it has every kind of sensor open."""
    card = sound_cards.add_clocked(np.random.default_rng(0).normal(0, 0.1, (8000, 1)), 8000)
    iio_tree.add()
    sources = {"port": str(board.link), "audio": card, "iio": "adxl355"}
    text = 'state_dir = "state"\n' + "".join(
        f'[[point]]\nname = "{key} %h \\"$A\\""\n{key} = {json.dumps(name)}\n'
        for key, name in sources.items()
    )
    trace, config = tmp_path / "trace", tmp_path / "my pumps.toml"
    with Broker(tmp_path) as broker, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        if networked:
            text += f'[mqtt]\nhost = "localhost"\nport = {broker.port}\n'
            text += "".join(
                f"[{k}]\nport = {free_port()}\n" for k in ("web", "modbus", "prometheus")
            )
        config.write_text(text)
        unit = edgediag("service", "unit", config.name).stdout
        assert "%h" not in unit
        systemd.bind(str(tmp_path / "notify"))
        systemd.settimeout(120)
        strace = [require_program("strace", "strace"), "--follow-forks", "--output", trace]
        service = subprocess.Popen(
            [*strace, *command_of(parsed(unit, tmp_path))],
            cwd="/",
            env={**os.environ, "NOTIFY_SOCKET": systemd.getsockname()},
            start_new_session=True,
        )
        try:
            while b"READY=1" not in systemd.recv(4096):
                pass
            opened = (f"{card}.raw", "/dev/iio:device", board.link.name)
            eventually(lambda: all(each in trace.read_text() for each in opened))
        finally:
            os.killpg(service.pid, signal.SIGTERM)
            status = service.wait(60)
    assert status == 0

    log = trace.read_text()
    used = set(re.findall(r"^\d+ +(\w+)\(", log, re.MULTILINE))
    allow, deny = re.findall(r"^SystemCallFilter=~?(.*)", unit, re.MULTILINE)
    forbidden = used - (system_calls(*allow.split()) - system_calls(*deny.split()))
    assert "execve" in used
    # SQLite sets the owner of its files only when it runs as root.
    assert forbidden <= {"fchown"}
    families = re.search(r"^RestrictAddressFamilies=(.*)", unit, re.MULTILINE)[1].split()
    assert set(re.findall(r"socket(?:pair)?\((\w+)", log)) <= set(families)
    written = re.findall(r'openat\(AT_FDCWD, "([^"]+)", O_(?:WRONLY|RDWR)', log)
    allowed = (f"{tmp_path}/state/", str(board.link), str(iio_tree.root), "/dev/", "/tmp/tmp")
    assert [each for each in written if not each.startswith(allowed) and ".pyc" not in each] == []
