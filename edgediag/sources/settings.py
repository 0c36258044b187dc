"""Which source to read, and what it cannot say about itself."""

import math
from dataclasses import dataclass
from pathlib import Path

from edgediag.errors import UsageError
from edgediag.signal.rates import check_rate
from edgediag.sources.spi.names import wiring_of

MAX_AXES = 64
SOURCE_KINDS = ("port", "audio", "iio", "spi", "file")
SIMULATED = "simulated"


def is_simulated(port: str) -> bool:
    """Whether it is `simulated` or `simulated:FAULT`, and no real port has that name."""
    return port.partition(":")[0] == SIMULATED and not Path(port).is_symlink()


def check_axes(axes: int | None, most: int = 1024) -> None:
    """Refuse a number of axes that no source has."""
    if axes is not None and not 1 <= axes <= most:
        raise UsageError(f"{axes} axes cannot be used. Give 1 to {most}.", setting="axes")


@dataclass(frozen=True, kw_only=True)
class SourceSettings:
    """One of `port`, `audio`, `iio`, `spi` and `file`, from the command line or a config."""

    port: str | None = None
    audio: str | None = None
    iio: str | None = None
    spi: str | None = None
    file: Path | None = None
    baud: int | None = None
    """None to search for it."""
    rate_hz: float | None = None
    """None to take it from the source, or to measure it."""
    sensitivity: float | None = None
    """The source's numbers for one `unit`. Every source's samples are divided by it."""
    unit: str | None = None
    """Takes the place of the source's own unit."""
    axes: int | None = None
    """Channels to capture from an audio input, or interleaved in a line of many samples."""

    def __post_init__(self) -> None:
        if sum(getattr(self, each) is not None for each in SOURCE_KINDS) != 1:
            raise UsageError("Give one source, and only one.", setting=SOURCE_KINDS)
        if self.file is not None:
            object.__setattr__(self, "file", Path(self.file))
        if self.spi is not None:
            wiring_of(self.spi)
        if self.rate_hz is not None:
            check_rate(self.rate_hz)
        if self.baud is not None and not 0 < self.baud < 1 << 31:
            raise UsageError(
                f"A baud rate of {self.baud} cannot be used. Try 115200.", setting="baud"
            )
        check_axes(self.axes, MAX_AXES)
        if self.sensitivity is not None and not 0 < self.sensitivity < math.inf:
            raise UsageError(
                f"A sensitivity of {self.sensitivity:g} cannot be used. Give the number that the "
                "source reports for one unit, such as 256 for a sensor with 256 counts a g.",
                setting="sensitivity",
            )

    @property
    def name(self) -> str:
        """The source as the user named it."""
        return str(self.port or self.audio or self.iio or self.spi or self.file or "")

    @property
    def stated_unit(self) -> str | None:
        """The unit that the user gave. A sensitivity is per g unless they say otherwise."""
        return self.unit or ("g" if self.sensitivity else None)
