"""The evaluation zones of ISO 20816: A is as new, B fit to run, C for a while, D damaging."""

import math
from bisect import bisect_left
from dataclasses import dataclass

from edgediag.errors import UsageError


@dataclass(frozen=True)
class MachineClass:
    """The velocities at which one zone gives way to the next."""

    name: str
    limits_mm_s: tuple[float, ...]
    """A to B, B to C and C to D."""

    def __post_init__(self) -> None:
        limits = self.limits_mm_s
        if len(limits) != 3 or not 0 < limits[0] < limits[1] < limits[2] < math.inf:
            raise UsageError(
                f"The zone limits {','.join(f'{each:g}' for each in limits)} cannot be used. "
                "Give three rising velocities in mm/s, such as 1.4,2.8,4.5."
            )

    def zone(self, velocity_mm_s: float) -> str:
        """A, B, C or D."""
        return "ABCD"[bisect_left(self.limits_mm_s, velocity_mm_s)]


# ISO 20816-3: medium is 15 to 300 kW and large is above; the second word is the support.
MACHINE_CLASSES = {
    each.name: each
    for each in (
        MachineClass("medium-rigid", (1.4, 2.8, 4.5)),
        MachineClass("medium-flexible", (2.3, 4.5, 7.1)),
        MachineClass("large-rigid", (2.3, 4.5, 7.1)),
        MachineClass("large-flexible", (3.5, 7.1, 11.0)),
    )
}
ZONE_MEANINGS = {
    "A": "as on a new machine",
    "B": "fit to run without limit",
    "C": "fit to run only until it can be put right",
    "D": "severe enough to do damage",
}
