"""`setup` on simulated sensors: what it must name, what it must pass, and what it writes."""

import os
import pty
import tomllib

import numpy as np
import pytest
import soundfile
from scipy.signal import butter, sosfilt

from edgediag.host.setup.search import find_sensors
from edgediag.host.setup.trial import try_sensor
from edgediag.machine.description import Machine
from edgediag.pipeline.settings import Settings
from edgediag.service.config import load_config
from edgediag.signal.simulator import Condition, simulate
from edgediag.sources.binary.encoder import BinaryEncoder
from edgediag.sources.binary.packet import SampleFormat
from edgediag.sources.settings import SourceSettings
from support.commands import events

RATE_HZ = 12000
GRAVITY = np.array([0.6, 0, 0.8], np.float32)
SOUND = simulate(Condition(1800), seconds=4, rate_hz=RATE_HZ, axes=3)
SOFT = sosfilt(butter(2, 600, fs=RATE_HZ, output="sos"), SOUND, axis=0)
NOISE = np.random.default_rng(0).normal(0, 0.005, SOUND.shape)
TOLD = ("--unit", "g", "--rpm", 1800, "--seconds", 4)


@pytest.fixture
def amiss(tmp_path):
    """The checks that a signal does not pass."""

    def run(samples, rate_hz=RATE_HZ, sensitivity=None, unit="g", **told):
        soundfile.write(path := tmp_path / "trial.wav", samples, rate_hz, "FLOAT")
        source = SourceSettings(file=path, unit=unit, sensitivity=sensitivity)
        trial = try_sensor(source, Settings.of(**{"rpm": 1800} | told), 4, print)
        return {each.name: each for each in trial.checks() if each.status != "ok"}

    return run


@pytest.fixture
def sound(tmp_path):
    soundfile.write(tmp_path / "sound.wav", SOUND + GRAVITY, RATE_HZ, "FLOAT")
    return "--file", "sound.wav"


def statuses(checks):
    return {name: each.status for name, each in checks.items()}


@pytest.mark.parametrize(
    "told", [{}, {"rpm": 1750}, {"rpm": None, "rpm_range": "900,2000"}, {"sensitivity": 256}]
)
def test_a_good_installation_passes_every_check(amiss, told):
    assert not amiss((SOUND + GRAVITY + NOISE) * told.get("sensitivity", 1), **told)


@pytest.mark.parametrize("rpm", [900, 1200, 1480, 2400, 2950, 3600])
def test_a_wrong_speed_fails_and_the_true_one_is_named(amiss, rpm):
    checks = amiss(SOUND + GRAVITY, rpm=rpm)
    assert statuses(checks) == {"speed": "failed"}
    assert "1800" in checks["speed"].finding


@pytest.mark.parametrize(
    ("gain", "told", "remedy"),
    [
        (9.81, {}, "m/s2"),
        (1000, {}, "mg"),
        (1, {"unit": "m/s2"}, "like g"),
        (1, {"unit": "mg"}, "like g"),
        (256, {"sensitivity": 128}, "256"),
        (256, {"sensitivity": 1024}, "256"),
    ],
)
def test_a_wrong_unit_fails_and_the_right_one_is_named(amiss, gain, told, remedy):
    checks = amiss(gain * (SOUND + GRAVITY), **told)
    assert statuses(checks) == {"unit": "failed"}
    assert remedy in checks["unit"].remedy


@pytest.mark.parametrize("samples", [SOUND, SOUND[:, 0] + 0.4])
def test_a_sensor_that_does_not_show_gravity_does_not_fail(amiss, samples):
    assert statuses(amiss(samples)) == {"unit": "warning"}


@pytest.mark.parametrize(("rail", "status"), [(0.84, "failed"), (0.86, "warning")])
def test_clipping_is_named(amiss, rail, status):
    assert statuses(amiss(np.minimum(SOUND + GRAVITY, rail))) == {"clipping": status}


@pytest.mark.parametrize("noise", [0, 1])
def test_a_soft_mounting_is_named(amiss, noise):
    assert statuses(amiss(SOFT + GRAVITY + noise * NOISE)) == {"mounting": "warning"}


def test_a_dead_sensor_a_still_machine_and_a_slow_rate_are_named(amiss):
    assert statuses(amiss(0 * SOUND + GRAVITY)) == {"signal": "failed"}
    assert statuses(amiss(NOISE + GRAVITY)) == {"signal": "warning"}
    assert amiss(SOUND[::24] + GRAVITY, 500)["rate"].status == "failed"


def test_a_board_on_a_port_ends_in_a_config_that_the_service_takes(edgediag, board, tmp_path):
    board.send(
        BinaryEncoder(SampleFormat(RATE_HZ, tuple("xyz"), 1, "g", "<f4")).encode(
            np.tile(SOUND + GRAVITY, (2, 1))
        ),
        2,
    )
    name = 'Pump "7" # \\ ../ü'
    nameplate = ("--bearing", 6205, "--machine", "pump", "--directions", "x=axial", "--vanes", 7)
    done = edgediag("setup", "--port", board.link, "--name", name, *TOLD, *nameplate, "--json")
    assert {each["status"] for each in events(done.stdout, "check")} == {"ok"}
    edgediag("run", "edgediag.toml", "--check")
    (point,) = load_config(tmp_path / "edgediag.toml").points
    machine = Machine.load(point.description)
    assert (point.name, point.port, point.description.parent) == (name, str(board.link), tmp_path)
    assert (machine.rpm, machine.directions) == (1800, {"x": "axial"})
    assert (len(machine.bearings), len(machine.impellers), bool(machine.zones)) == (1, 1, True)


def test_a_failed_check_writes_nothing_unless_forced(in_process, sound, tmp_path):
    in_process("setup", *sound, "--unit", "mg", status=1)
    assert not list(tmp_path.glob("*.toml"))
    in_process("setup", *sound, "--unit", "mg", "--force")
    assert load_config(tmp_path / "edgediag.toml").points[0].unit == "mg"


def test_a_config_gains_a_point_and_loses_nothing(in_process, sound, tmp_path):
    config = tmp_path / "edgediag.toml"
    config.write_text(before := '# Ours\n[[point]]\nname = "fan"\nport = "a"\n[modbus]\nport = 9\n')
    in_process("setup", *sound, *TOLD, "--name", "fan", status=2)
    assert config.read_text() == before
    in_process("setup", *sound, *TOLD, "--name", "pump", "--state-dir", "state")
    loaded = load_config(config)
    assert [each.name for each in loaded.points] == ["fan", "pump"]
    assert (loaded.modbus.port, loaded.state_dir) == (9, tmp_path / "state")
    assert "# Ours" in config.read_text()


def test_at_a_terminal_it_asks_for_the_nameplate(edgediag, sound, tmp_path):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"fan\nfast\n1500,2000\n6205\n\npump\n")
    edgediag("setup", *sound, "--unit", "g", stdin=terminal)
    os.close(keyboard), os.close(terminal)
    described = tomllib.loads((tmp_path / "fan.toml").read_text())
    assert described == {
        "name": "fan",
        "rpm_range": "1500,2000",
        "bearing": "6205",
        "class": "pump",
    }


def test_sensors_are_found(spi_bus, iio_tree, in_process, monkeypatch, tmp_path):
    monkeypatch.setattr("edgediag.host.setup.search.usb_ports", list)
    monkeypatch.setattr("edgediag.host.setup.search.list_inputs", list)
    spi_bus.wire(None)
    in_process("setup", status=1)
    spi_bus.wire("iis3dwb", 1365 + SOUND[:, 0] / 0.488e-3, place="0.1")
    in_process("setup", "--seconds", 1, "--force")
    assert load_config(tmp_path / "edgediag.toml").points[0].spi == "iis3dwb:0.1"
    iio_tree.add()
    assert find_sensors() == [("spi", "iis3dwb:0.1"), ("iio", "adxl355")]
    assert "--iio adxl355" in in_process("setup", status=2).stderr
