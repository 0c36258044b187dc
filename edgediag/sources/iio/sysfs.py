"""Finding IIO devices and their attributes under /sys."""

import re
from dataclasses import dataclass
from pathlib import Path

from edgediag.sources.device import CannotOpenError, system_root

PERMISSION_REMEDY = "Run as root, or add the udev rule in docs/sensors.md."


def read_attribute(path: Path) -> str | None:
    """An attribute's text. None if it is absent, or if the driver will not give it."""
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return None


def write_attribute(path: Path, value: object) -> None:
    """Set an attribute. The driver's refusal is an `OSError`."""
    with path.open("wb", buffering=0) as attribute:
        attribute.write(f"{value}\n".encode())


@dataclass(frozen=True)
class IioEntry:
    """A device's folder. Its number depends on the order in which drivers were loaded."""

    folder: Path
    name: str
    label: str | None

    def __str__(self) -> str:
        return f"{self.name} ({', '.join(filter(None, [self.label, self.folder.name]))})"

    @property
    def node(self) -> Path:
        """Where its samples are read."""
        return system_root() / "dev" / self.folder.name

    @property
    def buffer(self) -> Path:
        """The folder of `enable` and `length`."""
        combined = self.folder / "buffer0"
        return combined if combined.is_dir() else self.folder / "buffer"

    @property
    def elements(self) -> Path:
        """The folder of each channel's `_en`, `_index` and `_type`."""
        combined = self.folder / "buffer0"
        return combined if any(combined.glob("in_*_en")) else self.folder / "scan_elements"

    def channel_names(self) -> list[str]:
        """What the buffer can hold, such as `accel_x`. Empty for a device without a buffer."""
        paths = self.elements.glob("in_*_en")
        return sorted(path.name.removeprefix("in_").removesuffix("_en") for path in paths)

    def attribute(self, channel: str, name: str) -> Path | None:
        """A channel's own attribute or else one that it shares, the narrowest first."""
        plain = re.sub(r"\d+", "", channel)
        owners = (channel, channel.split("_")[0], plain, plain.split("_")[0])
        names = (*(f"in_{owner}_{name}" for owner in owners), f"in_{name}", name)
        return next((self.folder / each for each in names if (self.folder / each).exists()), None)


def list_devices() -> list[IioEntry]:
    """Every IIO device, with a buffer or without."""
    return [
        IioEntry(each, read_attribute(each / "name") or each.name, read_attribute(each / "label"))
        for each in sorted(_bus().glob("iio:device*"))
    ]


def list_triggers() -> dict[str, Path]:
    """Each trigger's folder, by the trigger's name."""
    folders = sorted(_bus().glob("trigger*"))
    return {name: each for each in folders if (name := read_attribute(each / "name"))}


def find_device(name: str) -> IioEntry:
    """The one device with this name, label or number or, failing that, with this in its name."""
    devices, wanted = list_devices(), Path(name).name.casefold()
    matches = [
        each
        for each in devices
        if wanted in (each.name.casefold(), (each.label or each.name).casefold(), each.folder.name)
    ] or [each for each in devices if wanted and wanted in each.name.casefold()]
    if len(matches) == 1:
        return matches[0]
    listed = ", ".join(map(str, matches or devices)) or "none"
    if matches:
        raise CannotOpenError(f"Several IIO devices match {name!r}. Name one of: {listed}.")
    raise CannotOpenError(
        f"No IIO device is named {name!r}. Devices: {listed}. The kernel may lack its driver, as a "
        "stock Raspberry Pi's does for most accelerometers, or the device tree may not name it: "
        "see docs/sensors.md. If the driver ran and found no chip, dmesg says so."
    )


def _bus() -> Path:
    return system_root() / "sys/bus/iio/devices"
