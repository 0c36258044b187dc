"""The real reader and drivers, against models of the chips that sample in real time."""

import signal
import time
from contextlib import closing, contextmanager

import numpy as np
import pytest

from edgediag.errors import UsageError
from edgediag.signal.frames import Frame, Gap
from edgediag.sources.device import CannotOpenError, DeviceLostError
from edgediag.sources.settings import SourceSettings
from edgediag.sources.spi.device import SpiDevice
from edgediag.sources.spi.names import wiring_of
from support.commands import events
from support.devices import read_until
from support.spi import COUNTER

# The rate of each model, which is off the nominal one, and the data sheet's g a count.
CHIPS = {"iis3dwb": (26427, 0.488e-3), "adxl345": (3125, 3.9e-3), "adxl355": (4020, 0.25e-3)}


@contextmanager
def opened(name):
    with closing(SpiDevice(SourceSettings(spi=name), wiring_of(name))) as device:
        device.open()
        yield device


def seconds_of(device, seconds):
    def enough(items):
        return sum(len(e.samples) / e.rate_hz for e in items if isinstance(e, Frame)) >= seconds

    return read_until(device.read, enough)


def counts_of(frame, chip):
    return np.round(frame.samples / CHIPS[chip][1]).astype(int)


def miscounted(items, chip):
    """For each step from one frame to the next, the samples truly lost less those reported."""
    errors, due, reported = [], None, 0
    for item in items:
        if isinstance(item, Gap):
            reported += item.lost_samples or 0
            continue
        x = counts_of(item, chip)[:, 0]
        assert np.all(np.diff(x) % len(COUNTER) == 1)
        if due is not None:
            half = len(COUNTER) // 2
            errors.append(((x[0] - due - reported + half) % len(COUNTER) - half, reported))
        due, reported = x[-1] + 1, 0
    return errors


@pytest.mark.parametrize("chip", CHIPS)
def test_a_chip_gives_three_axes_in_g_at_its_true_rate(spi_bus, chip):
    spi_bus.wire(chip)
    with opened(chip) as device:
        items = seconds_of(device, 0.5)
    first = next(each for each in items if isinstance(each, Frame))
    x, y, z = counts_of(first, chip).T
    assert (first.channels, first.units) == (("x", "y", "z"), ("g",) * 3)
    assert first.rate_hz == pytest.approx(CHIPS[chip][0], rel=0.005)
    assert (y.tolist(), z.tolist()) == ((-x).tolist(), (x // 2).tolist())
    assert {error for error, reported in miscounted(items, chip) if not reported} == {0}


@pytest.mark.parametrize("chip", CHIPS)
def test_an_overrun_is_a_gap_that_the_clock_counts(spi_bus, chip):
    spi_bus.wire(chip)
    with opened(chip) as device:
        items = seconds_of(device, 0.1)
        device._process.send_signal(signal.SIGSTOP)
        time.sleep(0.3)
        device._process.send_signal(signal.SIGCONT)
        items += seconds_of(device, 0.3)
    rate_hz = CHIPS[chip][0]
    error, reported = max(miscounted(items, chip), key=lambda each: each[1])
    assert reported > 0.25 * rate_hz
    assert abs(error) < 0.02 * rate_hz


def test_a_chip_that_loses_its_supply_is_lost_and_can_be_opened_again(spi_bus):
    spi_bus.wire("iis3dwb")
    with opened("iis3dwb") as device:
        spi_bus.wire(None)
        with pytest.raises(DeviceLostError, match="no such chip"):
            seconds_of(device, 20)
        spi_bus.wire("iis3dwb")
        device.open()
        assert seconds_of(device, 0.1)


def test_what_keeps_a_chip_from_being_read_is_named(spi_bus):
    spi_bus.wire("adxl345", place="0.1")
    for name, cause in [("adxl345", "Turn SPI on"), ("adxl355:0.1", "no such chip")]:
        with pytest.raises(CannotOpenError, match=cause), opened(name):
            pass
    with (
        opened("ADXL345:/dev/spidev0.1"),
        pytest.raises(CannotOpenError, match="another program"),
        opened("adxl345:0.1"),
    ):
        pass


@pytest.mark.parametrize("name", ["mpu6050", "adxl345:1", "adxl345:../x", "mcc172:8", ""])
def test_a_name_of_no_chip_or_place_is_refused(name):
    with pytest.raises(UsageError, match="iis3dwb"):
        SourceSettings(spi=name)


def test_the_commands_know_the_bus(spi_bus, edgediag):
    node = spi_bus.wire("iis3dwb")
    edgediag("record", "--spi", "iis3dwb", "--seconds", 0.2, "-o", "pump.wav")
    (saved,) = events(edgediag("inspect", "pump.wav", "--json").stdout)
    assert (saved["channels"], saved["units"]) == (["x", "y", "z"], ["g"] * 3)
    checks = events(edgediag("doctor", "--json").stdout)
    assert [(e["status"], str(node) in e["finding"]) for e in checks if e["name"] == "spi"] == [
        ("ok", True)
    ]
