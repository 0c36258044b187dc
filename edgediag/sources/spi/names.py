"""What `--spi` names: a chip, and where it is wired."""

import re
from pathlib import Path
from typing import NamedTuple

from edgediag.errors import UsageError
from edgediag.sources.device import system_root

CHIPS = ("iis3dwb", "adxl345", "adxl355")
MCC_172 = "mcc172"


class Wiring(NamedTuple):
    """`place` is a bus and its chip select, such as `0.1`, or an MCC 172's address."""

    chip: str
    place: str

    def __str__(self) -> str:
        return f"{self.chip}:{self.place}"

    @property
    def node(self) -> Path:
        """A chip's device."""
        return system_root() / f"dev/spidev{self.place}"


def wiring_of(name: str) -> Wiring:
    """From `CHIP` or `CHIP:PLACE`."""
    chip, colon, place = name.casefold().partition(":")
    is_hat = chip == MCC_172
    place = place.removeprefix("/dev/spidev") if colon else "0" if is_hat else "0.0"
    if chip not in (*CHIPS, MCC_172) or not re.fullmatch("[0-7]" if is_hat else r"\d+\.\d+", place):
        raise UsageError(
            f"{name!r} cannot be read. Give {', '.join(CHIPS)} or {MCC_172}. For another place "
            f"than the first, add it, as in {CHIPS[0]}:0.1 for /dev/spidev0.1 or {MCC_172}:1.",
            setting="spi",
        )
    return Wiring(chip, place)


def list_nodes() -> list[Path]:
    """Every spidev device."""
    return sorted(system_root().glob("dev/spidev*.*"))


def list_places() -> list[str]:
    """The bus and chip select of each."""
    return [node.name.removeprefix("spidev") for node in list_nodes()]
