"""Giving every buffer a place in the arena, where those never needed together overlap."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(eq=False)
class Buffer:
    """Bytes that are needed from one moment to another, both included."""

    size: int
    first: int
    last: int
    place: int = 0

    def needed_until(self, moment: int) -> None:
        self.last = max(self.last, moment)


def words(size: int) -> int:
    """A size in bytes, rounded up to whole words."""
    return size + -size % 4


def place_all(buffers: Iterable[Buffer]) -> int:
    """Place the largest first, each as low as it fits. Returns the bytes that they all take."""
    placed: list[Buffer] = []
    for buffer in sorted(buffers, key=lambda each: -each.size):
        buffer.place = 0
        others = (
            each for each in placed if each.first <= buffer.last and buffer.first <= each.last
        )
        for other in sorted(others, key=lambda each: each.place):
            if buffer.place + buffer.size <= other.place:
                break
            buffer.place = max(buffer.place, other.place + words(other.size))
        placed.append(buffer)
    return max((each.place + words(each.size) for each in placed), default=0)
