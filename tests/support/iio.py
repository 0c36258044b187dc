"""An IIO directory tree whose devices are FIFOs, for this process or a child.

Take the fixture `iio_tree`, `add` a device, give its `name` to `--iio`, and `play` its `scans`.
"""

import os
import shutil
import threading
import time
from contextlib import suppress

import numpy as np
import pytest

from edgediag.sources.device import ROOT_VARIABLE

ACCELEROMETER = {f"accel_{axis}": "le:s16/16>>0" for axis in "xyz"}
STAMPED = {**ACCELEROMETER, "timestamp": "le:s64/64>>0"}


def scans(counts, times_ns=None):
    """The bytes of an `ACCELEROMETER` for `[n, 3]` counts or, with times, of a `STAMPED` one."""
    if times_ns is None:
        return np.asarray(counts, "<i2").tobytes()
    rows = np.zeros(len(counts), np.dtype([("xyz", "<i2", 3), ("time", "<i8")], align=True))
    rows["xyz"], rows["time"] = counts, times_ns
    return rows.tobytes()


def _write(folder, attributes):
    for name, value in attributes.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{value}\n")


class FakeDevice:
    """A device's folder and its FIFO. Like the kernel, it sends only while it is enabled."""

    def __init__(self, root, number, name, channels, combined, attributes):
        self.name = name
        self.folder = root / f"sys/bus/iio/devices/iio:device{number}"
        self.node = root / f"dev/iio:device{number}"
        self.buffer = "buffer0" if combined else "buffer"
        elements = "buffer0" if combined else "scan_elements"
        files = {"name": name}
        for index, (channel, scan_type) in enumerate(channels.items()):
            facts = {"en": 0, "index": 2 * index, "type": scan_type}
            files |= {f"{elements}/in_{channel}_{key}": value for key, value in facts.items()}
            files |= {f"{self.buffer}/{key}": 0 for key in ("enable", "length", "watermark")}
        os.mkfifo(self.node)
        self._fifo = os.open(self.node, os.O_RDWR | os.O_NONBLOCK)
        self._unplugged = threading.Event()
        self._player = None
        # Whole or absent, as a reader that is waiting for it would find a real one.
        _write(root / "arriving", files | attributes)
        (root / "arriving").rename(self.folder)

    def __getitem__(self, attribute):
        return (self.folder / attribute).read_text().strip()

    def play(self, data, bytes_per_s=None):
        """Send the bytes from a thread, at the given pace or as fast as they are read."""
        self.wait()
        self._player = threading.Thread(target=self._play, args=(data, bytes_per_s), daemon=True)
        self._player.start()

    def wait(self):
        """Until everything has been sent."""
        if self._player:
            self._player.join()

    def unplug(self):
        if not self._unplugged.is_set():
            self._unplugged.set()
            self.wait()
            shutil.rmtree(self.folder)
            self.node.unlink(missing_ok=True)
            os.close(self._fifo)

    def _play(self, data, bytes_per_s):
        while self[f"{self.buffer}/enable"] != "1" and not self._unplugged.wait(0.005):
            pass
        start, sent = time.monotonic(), 0
        while sent < len(data) and not self._unplugged.wait(0.002):
            due = int((time.monotonic() - start) * bytes_per_s) if bytes_per_s else len(data)
            with suppress(BlockingIOError):
                sent += os.write(self._fifo, memoryview(data)[sent:due])


class IioTree:
    def __init__(self, root):
        self.root = root
        self.devices = []
        (root / "dev").mkdir()
        (root / "sys/bus/iio/devices").mkdir(parents=True)

    def add(self, name="adxl355", channels=STAMPED, *, combined=True, rate_hz=4000, **attributes):
        """A device under the next number. `channels` maps names to types, in scan order."""
        if rate_hz:
            attributes = {"sampling_frequency": rate_hz, **attributes}
        device = FakeDevice(self.root, len(self.devices), name, channels, combined, attributes)
        self.devices.append(device)
        return device

    def add_trigger(self, name, **attributes):
        bus = self.root / "sys/bus/iio/devices"
        folder = bus / f"trigger{len(list(bus.glob('trigger*')))}"
        _write(folder, {"name": name, **attributes})
        return folder


@pytest.fixture
def iio_tree(tmp_path_factory, monkeypatch):
    tree = IioTree(tmp_path_factory.mktemp("iio"))
    monkeypatch.setenv(ROOT_VARIABLE, str(tree.root))
    yield tree
    for device in tree.devices:
        device.unplug()
