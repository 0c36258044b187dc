"""Preparing a disabled IIO buffer: its channels, range, trigger, rate and watermark."""

import errno
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from edgediag.errors import SourceError, UsageError
from edgediag.sources.device import CannotOpenError
from edgediag.sources.iio.scan import TIMESTAMP, Channel, ScanType
from edgediag.sources.iio.sysfs import (
    IioEntry,
    list_devices,
    list_triggers,
    read_attribute,
    write_attribute,
)

TRIGGER_REMEDY = (
    "Wire its interrupt pin, or make a timer: sudo modprobe iio-trig-hrtimer && "
    "sudo mkdir /sys/kernel/config/iio/triggers/hrtimer/edgediag"
)
# What the kernel's scales lead to, best sensor of vibration first, as our unit and a factor.
_UNITS = {"accel": ("m/s2", 1.0), "voltage": ("V", 1e-3)}
_RATE = "sampling_frequency"
_TRIGGER = "trigger/current_trigger"
# A little under 16 g, since drivers round their scales.
_LEAST_RANGE_M_S2 = 150
# The ADXL345's and the FXLS8962's, whose drivers do not state it.
_SMALLEST_FIFO = 32


def enable_channels(entry: IioEntry, most: int | None, chosen: Sequence[str] = ()) -> list[Channel]:
    """Enable the timestamp, and the accelerations or else the voltages or else everything.

    A converter that samples one input at a time gets the first of `chosen`, or keeps the one that
    was enabled before, or else gets its first against ground.
    """
    names = entry.channel_names()
    switches = {name: entry.elements / f"in_{name}_en" for name in names}
    signals = [name for name in names if name != TIMESTAMP]
    kinds = ([name for name in signals if name.startswith(kind)] for kind in _UNITS)
    wanted = next(filter(None, kinds), signals)
    wanted.sort(
        key=lambda name: (
            name not in chosen,
            read_attribute(switches[name]) != "1",
            "-" in name,
            _index(entry, name),
        )
    )
    for switch in switches.values():
        write_attribute(switch, 0)
    for name in [*wanted[:most], *{TIMESTAMP} & {*names}]:
        try:
            write_attribute(switches[name], 1)
        except OSError as error:
            if error.errno != errno.EINVAL:
                raise
    enabled = [name for name in names if read_attribute(switches[name]) == "1"]
    if not {*enabled} - {TIMESTAMP}:
        raise SourceError(f"The driver of {entry} lets no channel be enabled. See dmesg.")
    for name in enabled:
        if name.startswith("accel"):
            _widen_range(entry, name)
    return [_channel(entry, name) for name in enabled]


def attach_trigger(entry: IioEntry) -> Path | None:
    """The folder of the device's trigger. If it has none: its own, or else a free timer."""
    current = read_attribute(entry.folder / _TRIGGER)
    if current is None:
        return None
    if current.startswith("sysfstrig"):
        raise CannotOpenError(
            f"{entry} is triggered by a program ({current}), so its samples would be uneven. "
            f"Clear {entry.folder / _TRIGGER}. {TRIGGER_REMEDY}"
        )
    triggers = list_triggers()
    if not current:
        current = _free_trigger(entry, triggers)
        if current:
            write_attribute(entry.folder / _TRIGGER, current)
    return triggers.get(current)


def lacks_trigger(entry: IioEntry) -> bool:
    """Whether the device takes a trigger, and none is set or free."""
    return read_attribute(entry.folder / _TRIGGER) == "" and not _free_trigger(
        entry, list_triggers()
    )


def set_rate(
    entry: IioEntry, channel: str, trigger: Path | None, rate_hz: float | None
) -> float | None:
    """Set the rate if one is given, and return the one that the kernel then states, if any."""
    own = entry.attribute(channel, _RATE)
    timer = trigger / _RATE if trigger and (trigger / _RATE).exists() else None
    # A timer starts at 100 Hz, and would skip or repeat the samples of a sensor with a clock.
    wanted = {own: rate_hz, timer: rate_hz or _number(own)}
    for path, value in wanted.items():
        if path is None or not value or _is_close(_number(path), value):
            continue
        # A refusal, and a driver that picks the nearest rate, both show when it is read back.
        with suppress(OSError):
            write_attribute(path, f"{value:.6f}".rstrip("0").rstrip("."))
        if not _is_close(_number(path), value):
            offered = read_attribute(path.with_name(f"{path.name}_available")) or read_attribute(
                entry.folder / f"{_RATE}_available"
            )
            raise UsageError(
                f"{entry} cannot be set to {value:g} Hz: {path} stays at {read_attribute(path)}. "
                + (f"Give one of: {offered}." if offered else "Give that rate."),
                setting="rate",
            )
    return _number(timer) or _number(own) or rate_hz


def half_fifo(entry: IioEntry, channels: int) -> int:
    """The highest safe watermark, in scans.

    A driver cuts a higher one down to the whole of the sensor's FIFO, which then overruns
    whenever the interrupt is a sample late.
    """
    stated = int(_number(entry.buffer / "hwfifo_watermark_max") or _SMALLEST_FIFO)
    # Drivers of large FIFOs, such as the ADXL372's, state words and not scans.
    scans = min(stated, max(stated // channels, _SMALLEST_FIFO))
    return max(scans // 2, 1)


def _widen_range(entry: IioEntry, name: str) -> None:
    """Drivers start at 2 g, where gravity and a running machine clip. Take 16 g, or the most."""
    path, offered = (entry.attribute(name, each) for each in ("scale", "scale_available"))
    if path is None or offered is None:
        return
    least = _LEAST_RANGE_M_S2 / 2 ** (_scan_type(entry, name).bits - 1)
    # A refusal leaves a scale that is still read back, and clipping is reported where it occurs.
    with suppress(OSError, ValueError, IndexError):
        scales = sorted((read_attribute(offered) or "").split(), key=float)
        scale = next((each for each in scales if float(each) >= least), scales[-1])
        if (_number(path) or 0) < float(scale):
            write_attribute(path, scale)


def _free_trigger(entry: IioEntry, triggers: dict[str, Path]) -> str:
    number = entry.folder.name.removeprefix("iio:device")
    taken = {read_attribute(each.folder / _TRIGGER) for each in list_devices()}
    own = re.compile(rf"{re.escape(entry.name)}-(dev{number}|trigger)")
    owned = [name for name in triggers if own.fullmatch(name)]
    timers = [name for name, folder in triggers.items() if (folder / _RATE).exists()]
    return next((name for name in owned + timers if name not in taken), "")


def _index(entry: IioEntry, name: str) -> int:
    return int((entry.elements / f"in_{name}_index").read_text())


def _scan_type(entry: IioEntry, name: str) -> ScanType:
    return ScanType.parse((entry.elements / f"in_{name}_type").read_text().strip())


def _channel(entry: IioEntry, name: str) -> Channel:
    scan_type = _scan_type(entry, name)
    scale, offset = (_number(entry.attribute(name, each)) for each in ("scale", "offset"))
    # Without a scale the numbers are counts, which have no unit.
    known = (unit for kind, unit in _UNITS.items() if scale and name.startswith(kind))
    unit, factor = next(known, (None, 1.0))
    return Channel(name, _index(entry, name), scan_type, (scale or 1) * factor, offset or 0, unit)


def _number(path: Path | None) -> float | None:
    try:
        return float((path and read_attribute(path)) or "")
    except ValueError:
        return None


def _is_close(stated: float | None, wanted: float) -> bool:
    return math.isclose(stated or 0, wanted, rel_tol=0.01)
