"""The ports, audio inputs, IIO and SPI devices that this user can see, and what each lacks."""

import grp
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from serial.tools.list_ports import comports

from edgediag.errors import MissingDependencyError
from edgediag.host.check import Check
from edgediag.sources.audio import list_inputs
from edgediag.sources.iio.scan import TIMESTAMP
from edgediag.sources.iio.setup import TRIGGER_REMEDY, lacks_trigger
from edgediag.sources.iio.sysfs import PERMISSION_REMEDY, IioEntry, list_devices, read_attribute
from edgediag.sources.spi.device import BUILD_REMEDY, PROGRAM
from edgediag.sources.spi.mcc172 import list_addresses
from edgediag.sources.spi.names import list_nodes

_READ_WRITE = os.R_OK | os.W_OK
# The chips of common boards and adapters, by vendor and product, as the kernel's drivers list them.
_USB_SERIAL_DRIVERS = {
    "ch341": ("1a86", "5523 7522 7523"),
    "cp210x": ("10c4", "ea60 ea70"),
    "ftdi_sio": ("0403", "6001 6010 6011 6014 6015"),
    "pl2303": ("067b", "2303 23a3 23c3"),
}


def check_ports() -> Iterator[Check]:
    """Each serial port. None is opened, since that would reset its board."""
    stable = {link.resolve(): link for link in Path("/dev/serial/by-id").glob("*")}
    checks = [
        check_port(stable.get(Path(port.device), Path(port.device)), port.description)
        for port in sorted(comports())
    ]
    yield from checks or [Check("port", "ok", "none found")]


def check_port(device: Path, description: str) -> Check:
    """Whether this user may open a port."""
    finding = str(device) if description == "n/a" else f"{device} ({description})"
    if os.access(device, _READ_WRITE):
        return Check("port", "ok", finding)
    return Check("port", "warning", f"{finding}: no permission", _join_group(device))


def check_usb_serial_chips(bus: Path = Path("/sys/bus/usb/devices")) -> Iterator[Check]:
    """Each USB serial chip that is plugged in, and for which the kernel has made no port."""
    for device in sorted(each.parent for each in bus.glob("*/idVendor")):
        vendor, product = (read_attribute(device / each) for each in ("idVendor", "idProduct"))
        interfaces = list(device.glob(f"{device.name}:*"))
        driver = _serial_driver(vendor, product, interfaces)
        if not driver or any(any(each.glob("tty*")) for each in interfaces):
            continue
        name = read_attribute(device / "product") or "a USB serial chip"
        remedy = (
            f"Run `sudo modprobe {driver}`. If the kernel lacks that driver, as a Jetson's may, "
            "build it or use a board with another chip. If dmesg names brltty, that braille "
            "service has taken the chip: remove it, unless you need it."
        )
        yield Check("port", "warning", f"{name} ({vendor}:{product}) has no port", remedy)


def _serial_driver(vendor: str | None, product: str | None, interfaces: list[Path]) -> str | None:
    for driver, (maker, products) in _USB_SERIAL_DRIVERS.items():
        if vendor == maker and product in products.split():
            return driver
    # A board with native USB says that it is a modem. Protocol ff would be a network adapter.
    kinds = (read_attribute(each / "modalias") or "" for each in interfaces)
    return "cdc_acm" if any("ic02isc02ip0" in kind for kind in kinds) else None


def check_audio(cards: Iterable[Path] | None = None) -> Iterator[Check]:
    """Each audio input, and each capture node in `cards` that is closed to this user."""
    for node in sorted(Path("/dev/snd").glob("pcmC*c") if cards is None else cards):
        if not os.access(node, _READ_WRITE):
            yield Check("audio", "warning", f"{node}: no permission", _join_group(node))
    try:
        inputs = list_inputs()
    except MissingDependencyError as error:
        yield Check("audio", "warning", "no audio input can be read", str(error))
        return
    for each in inputs:
        yield Check("audio", "ok", f"{each.name}: {each.channels} channels at {each.rate_hz:g} Hz")
    if not inputs:
        yield Check("audio", "ok", "no free input found")


def check_iio() -> Iterator[Check]:
    """Each IIO device. None of its settings is changed."""
    yield from list(map(_check_iio_device, list_devices())) or [Check("iio", "ok", "none found")]


def _check_iio_device(entry: IioEntry) -> Check:
    channels = [name for name in entry.channel_names() if name != TIMESTAMP]
    if not channels:
        remedy = (
            "To stream from it, wire its interrupt pin if it has one, or use a microcontroller."
        )
        return Check("iio", "warning", f"{entry}: no buffer", remedy)
    finding = f"{entry}: {', '.join(channels)}"
    if not entry.node.exists():
        remedy = f"In a container, pass it in, as with `docker run --device {entry.node}`."
        return Check("iio", "warning", f"{finding}; there is no {entry.node}", remedy)
    if not (os.access(entry.node, os.R_OK) and os.access(entry.buffer / "enable", os.W_OK)):
        return Check("iio", "warning", f"{finding}; no permission", PERMISSION_REMEDY)
    if lacks_trigger(entry):
        return Check("iio", "warning", f"{finding}; no trigger", TRIGGER_REMEDY)
    return Check("iio", "ok", finding)


def check_spi() -> Iterator[Check]:
    """Each spidev device and MCC 172. Nothing is sent, since anything may be wired there."""
    for node in (nodes := list_nodes()):
        if not os.access(node, _READ_WRITE):
            yield Check("spi", "warning", f"{node}: no permission", _join_group(node))
        elif not PROGRAM.exists():
            yield Check("spi", "warning", f"{node}: the reader was not built", BUILD_REMEDY)
        else:
            yield Check("spi", "ok", f"{node}; `edgediag setup` finds the chip")
    for address in list_addresses():
        yield Check("spi", "ok", f"an MCC 172 at address {address}")
    if not nodes:
        yield Check("spi", "ok", "none found; on a Pi, `sudo raspi-config` turns SPI on")


def _join_group(node: Path) -> str:
    try:
        group = grp.getgrgid(node.stat().st_gid).gr_name
    except (KeyError, OSError):
        group = "root"
    if group == "root":
        return f"Give {node} to one of your groups with a udev rule."
    return f"Run `sudo usermod -aG {group} $USER` and log in again."
