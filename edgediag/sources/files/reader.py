"""What the reader of each file format provides."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from edgediag.arrays import Float32Array
from edgediag.signal.frames import Gap

BLOCK_VALUES = 1 << 16
"""About how many numbers a block holds, over all its channels."""
PROBE_ROWS = 1 << 18
"""How many rows settle the rate and what the columns are."""
PIPE_PROBE_ROWS = 1 << 13
"""Fewer, since nothing of a live signal is seen until they have come."""
_PROBE_VALUES = 1 << 21
_Item = TypeVar("_Item")


@dataclass(frozen=True, eq=False)
class Reader:
    """An open recording: what its header says, and its samples as `[n, channels]` blocks."""

    rate_hz: float | None
    channels: tuple[str, ...]
    units: tuple[str | None, ...]
    blocks: Iterator[Float32Array | Gap]
    """A `Gap` stands between two blocks that do not follow each other in time."""
    why_no_rate: str = ""
    """Where there is more to say than that the file states none: a clause such as
    "its times do not rise", which follows the file's name and a colon."""
    first_channel: int = 0
    """The index of `channels[0]`, in a file whose channels differ in rate or length."""
    probe_rows: int = PROBE_ROWS
    left_out: tuple[str, ...] = ()
    """The columns of a table that hold numbers and are no channel, each with the reason."""

    def whole(
        self, check_size: Callable[[int], None] = lambda _: None
    ) -> tuple[Float32Array, tuple[tuple[int, Gap], ...]]:
        """All samples, and each gap with the row after it. `check_size` gets the bytes so far."""
        blocks = [np.empty((0, len(self.channels)), np.float32)]
        gaps, rows = [], 0
        for block in self.blocks:
            if isinstance(block, Gap):
                gaps.append((rows, block))
            else:
                blocks.append(block)
                rows += len(block)
                check_size(rows * block.itemsize * len(self.channels))
        return np.concatenate(blocks), tuple(gaps)


def first_stretch(
    items: Iterator[_Item], width: int, rows: int = PROBE_ROWS
) -> tuple[NDArray[Any], Iterator[_Item]]:
    """The first rows of the blocks among some items, and all the items again."""
    taken: list[Any] = []
    blocks, count = [np.empty((0, width), np.float32)], 0
    most_rows = min(rows, _PROBE_VALUES // width)
    for item in items:
        if isinstance(item, np.ndarray):
            blocks.append(item[: most_rows - count])
            # A block's place in the stretch stands for it, so that it is not held twice.
            whole = count + len(item) <= most_rows
            taken.append(slice(count, count + len(item)) if whole else item)
            if (count := count + len(item)) >= most_rows:
                break
        else:
            taken.append(item)
    stretch = np.concatenate(blocks)
    return stretch, chain(_again(taken, stretch), items)


def _again(taken: list[Any], stretch: NDArray[Any]) -> Iterator[Any]:
    """As blocks of their own, so that each is let go as it is passed on."""
    taken = [stretch[each].copy() if isinstance(each, slice) else each for each in reversed(taken)]
    del stretch
    while taken:
        yield taken.pop()
