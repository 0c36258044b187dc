"""Windows side by side in threads, for work that leaves Python while it runs."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from edgediag.arrays import Float32Array
from edgediag.spreading.capacity import cores

Result = TypeVar("Result")


def in_shares(work: Callable[[Float32Array], Result], windows: Float32Array) -> list[Result]:
    """What `work` gives for each core's share of the windows, in their order."""
    with ThreadPoolExecutor(count := cores()) as pool:
        return list(pool.map(work, np.array_split(windows, count)))
