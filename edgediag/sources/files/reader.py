"""What the reader of each file format provides."""

from collections.abc import Iterator
from dataclasses import dataclass

from edgediag.arrays import Float32Array
from edgediag.signal.frames import Gap

BLOCK_VALUES = 1 << 16
"""About how many numbers a block holds, over all its channels."""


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
