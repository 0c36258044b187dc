"""Finding the sensors that are wired to this board."""

import re
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import NamedTuple

from edgediag.errors import EdgediagError
from edgediag.sources.audio import list_inputs
from edgediag.sources.iio.scan import TIMESTAMP
from edgediag.sources.iio.sysfs import list_devices
from edgediag.sources.serial.port import usb_ports
from edgediag.sources.settings import SourceSettings
from edgediag.sources.spi.device import SpiDevice
from edgediag.sources.spi.mcc172 import list_addresses
from edgediag.sources.spi.names import CHIPS, MCC_172, Wiring, list_places


class Candidate(NamedTuple):
    """A source's key in a config, and its value."""

    kind: str
    name: str


def find_sensors() -> list[Candidate]:
    """Sound cards count only if there is nothing else, since most are no accelerometer."""
    return list(_wired()) or list(_sound_cards())


def _wired() -> Iterator[Candidate]:
    hats = [Wiring(MCC_172, str(address)) for address in list_addresses()]
    # A HAT takes the bus for itself.
    for wiring in hats or filter(None, map(_chip_at, list_places())):
        yield Candidate("spi", str(wiring))
    for port in usb_ports():
        yield Candidate("port", str(port))
    for entry in list_devices():
        if set(entry.channel_names()) - {TIMESTAMP}:
            yield Candidate("iio", entry.name)


def _chip_at(place: str) -> Wiring | None:
    """A driver writes nothing to a chip until that has given its identity."""
    for wiring in (Wiring(chip, place) for chip in CHIPS):
        settings = SourceSettings(spi=str(wiring))
        with suppress(EdgediagError), closing(SpiDevice(settings, wiring)) as device:
            device.open()
            return wiring
    return None


def _sound_cards() -> Iterator[Candidate]:
    with suppress(EdgediagError):
        for each in list_inputs():
            # The card's number changes from one boot to the next.
            if card := re.fullmatch(r"(.+?)\s*\(hw:\d+,\d+\)", each.name):
                yield Candidate("audio", card[1])
