import grp
import os
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from edgediag.host.doctor import check_system
from edgediag.host.sensors import check_audio, check_iio, check_port, check_usb_serial_chips
from edgediag.sources.device import CannotOpenError
from edgediag.sources.iio import IioDevice
from edgediag.sources.settings import SourceSettings
from support.commands import events

NOBODY = 65534


@contextmanager
def as_a_user():
    """Root may open anything, so give that up for a moment."""
    was_root = os.geteuid() == 0
    if was_root:
        os.setresuid(NOBODY, NOBODY, 0)
    try:
        yield
    finally:
        if was_root:
            os.setresuid(0, 0, 0)


def test_every_sensor_is_listed_and_each_fault_has_a_remedy(edgediag, sound_cards, iio_tree):
    sound_cards.add_clocked(np.zeros((100, 2)), 48_000)
    ready = iio_tree.add()
    iio_tree.add("mcp3208", {})
    iio_tree.add("ad7476", **{"trigger/current_trigger": ""})
    checks = events(edgediag("doctor", "--json").stdout, "check")
    names = {"system", "onnxruntime", "kernels", "port", "audio", "iio", "spi"}
    assert {check["name"] for check in checks} == names
    assert "64-bit" in checks[0]["finding"]
    assert "pump_sensor: 2 channels at 48000 Hz" in [check["finding"] for check in checks]
    usable, polled, untriggered = (check for check in checks if check["name"] == "iio")
    assert (usable["status"], ready["buffer0/in_accel_x_en"]) == ("ok", "0")
    assert "no buffer" in polled["finding"]
    assert "iio-trig-hrtimer" in untriggered["remedy"]
    assert all(check["remedy"] for check in checks if check["status"] != "ok")


@pytest.mark.parametrize(
    ("module", "finding"),
    [
        ("import signal; signal.raise_signal(signal.SIGILL)", "crashes (Illegal instruction)"),
        ("raise ImportError('libm is too old')", "libm is too old"),
    ],
)
def test_a_broken_onnxruntime_is_reported_with_the_rest(edgediag, tmp_path, module, finding):
    (tmp_path / "onnxruntime.py").write_text(module)
    report = edgediag("doctor", status=1, env={**os.environ, "PYTHONPATH": str(tmp_path)}).stdout
    assert finding in report
    assert "onnxruntime>=1.27" in report
    assert report.splitlines()[-1].startswith("spi")


def test_a_32_bit_system_fails_even_on_a_64_bit_kernel():
    check = check_system(32, "aarch64")
    assert check.status == "failed"
    assert "64-bit OS" in check.remedy


def test_a_usb_serial_chip_without_a_port_names_its_driver(tmp_path):
    for name, ids, kind, port in [
        ("1-1", "1a86:7523", "icFFisc01ip02", None),
        ("1-2", "1a86:7523", "icFFisc01ip02", "ttyUSB0"),
        ("1-3", "2341:0043", "ic02isc02ip01", None),
        ("1-4", "2341:0043", "ic02isc02ip01", "tty/ttyACM0"),
        ("1-5", "046d:c52b", "ic03isc01ip01", None),
    ]:
        (interface := tmp_path / name / f"{name}:1.0").mkdir(parents=True)
        (interface / (port or "power")).mkdir(parents=True)
        vendor, product = ids.split(":")
        (interface / "modalias").write_text(
            f"usb:v{vendor}p{product}d0264dc00dsc00dp00{kind}in00\n"
        )
        (tmp_path / name / "idVendor").write_text(f"{vendor}\n")
        (tmp_path / name / "idProduct").write_text(f"{product}\n")
    adapter, native = check_usb_serial_chips(tmp_path)
    assert (adapter.status, "(1a86:7523) has no port" in adapter.finding) == ("warning", True)
    assert "modprobe ch341" in adapter.remedy
    assert "modprobe cdc_acm" in native.remedy


def test_the_child_that_imports_onnxruntime_has_its_telemetry_off(edgediag, tmp_path):
    (tmp_path / "onnxruntime.py").write_text(
        "import os; raise ImportError('off=' + os.environ['ORT_DISABLE_TELEMETRY'])"
    )
    environment = {**os.environ, "PYTHONPATH": str(tmp_path)}
    environment.pop("ORT_DISABLE_TELEMETRY", None)
    assert "off=1" in edgediag("doctor", status=1, env=environment).stdout


def test_a_closed_port_or_card_names_the_group_to_join(sound_cards):
    with tempfile.NamedTemporaryFile() as file:
        node = Path(file.name)
        if os.geteuid() == 0:
            os.chown(node, 0, grp.getgrnam("dialout").gr_gid)
        assert check_port(node, "a board").status == "ok"
        node.chmod(0)
        with as_a_user():
            checks = [check_port(node, "a board"), next(check_audio([node]))]
        for check in checks:
            assert (check.status, "no permission" in check.finding) == ("warning", True)
            assert f"usermod -aG {node.group()}" in check.remedy


def test_a_closed_iio_device_points_to_the_udev_rule(iio_tree, monkeypatch):
    iio_tree.add().node.chmod(0)
    # From inside, since pytest's own folders are closed to other users.
    iio_tree.root.chmod(0o755)
    monkeypatch.chdir(iio_tree.root)
    monkeypatch.setenv("EDGEDIAG_IIO_ROOT", ".")
    with as_a_user():
        (check,) = check_iio()
        with pytest.raises(CannotOpenError, match=r"no permission.*udev rule"):
            IioDevice(SourceSettings(iio="adxl355")).open()
    assert "udev rule" in check.remedy
