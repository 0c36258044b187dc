"""What a card says of its model's training data: averages and limits, and no samples."""

import math
from typing import Annotated

from msgspec import Meta, Struct

NOISE_STEP_DB = 5
SNRS_DB = (math.inf, *range(25, -11, -NOISE_STEP_DB))
"""Each familiar spectrum is also accepted under this much white noise."""

_Rms = tuple[Annotated[float, Meta(gt=0)], ...]


class Neighbourhood(Struct, frozen=True, kw_only=True):
    """Where the training windows of a class lay, or those of several that had too few."""

    classes: tuple[int, ...]
    """Indices into the model's labels."""
    spectra_db: tuple[tuple[float, ...], ...]
    """Typical band levels, channel after channel."""
    radii_db: tuple[float, ...]
    """For each of `SNRS_DB`, how far a window may lie from the nearest spectrum, as an RMS."""
    patterns_db: tuple[tuple[float, ...], ...] = ()
    """Typical levels in fine bands, channel after channel. Formats 1 and 2 have none."""
    least_likeness: tuple[float, ...] = ()
    """For each of `SNRS_DB`, the least correlation of a window's peaks with a pattern's."""


class Familiar(Struct, frozen=True, kw_only=True):
    """What the training windows had in common."""

    filled_share: Annotated[float, Meta(gt=0, le=1)]
    """The share of the spectrum that even the slowest usable source fills."""
    min_floor_db: float
    """A window with less than this between its lines is a tone."""
    refuses_noise: bool
    """False if white noise is itself a part of the training data."""
    by_class: tuple[Neighbourhood, ...] = ()
    spectra_db: tuple[tuple[float, ...], ...] = ()
    """With `radii_db`, the one neighbourhood that format 1 had for all of its classes."""
    radii_db: tuple[float, ...] = ()

    def neighbourhoods(self, classes: int) -> tuple[Neighbourhood, ...]:
        """Those of either format. With none, any machine is familiar."""
        if not self.spectra_db:
            return self.by_class
        shared = Neighbourhood(
            classes=tuple(range(classes)), spectra_db=self.spectra_db, radii_db=self.radii_db
        )
        return (shared, *self.by_class)


class Level(Struct, frozen=True, kw_only=True):
    """For a model that sees the strength of each window. Every RMS has a value for each channel."""

    unit: str | None
    """None if the recordings stated none."""
    typical_rms: _Rms
    exponent: Annotated[float, Meta(gt=0, le=1)] = 1.0
    """The network is given a window at this power of its RMS over the typical one."""
    lowest_rms: tuple[_Rms, ...]
    highest_rms: tuple[_Rms, ...]
    """For each class, the range of its training windows."""
