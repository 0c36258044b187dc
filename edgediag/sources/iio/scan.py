"""The bytes of an IIO buffer: one scan a sample, holding a field for each enabled channel."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from edgediag.arrays import Float32Array
from edgediag.errors import SourceError

TIMESTAMP = "timestamp"
# The kernel writes the sign in capitals where the bits fill their word, as in le:S16/16>>0.
_TYPE = re.compile(r"([bl]e):([suf])(\d+)/(8|16|32|64)(?:x(\d+))?(?:>>(\d+))?", re.IGNORECASE)


@dataclass(frozen=True)
class ScanType:
    """How one channel is stored, from a string such as `le:s12/16>>4`."""

    byte_order: str
    kind: str
    bits: int
    word_bytes: int
    repeat: int
    shift: int

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read a `_type` attribute."""
        if match := _TYPE.fullmatch(text):
            order, kind, bits, storage, repeat, shift = match.groups("0")
            fits = 0 < int(bits) <= int(storage) - int(shift)
            if fits and (kind.lower() != "f" or int(bits) == int(storage) > 8):
                mark = ">" if order.lower() == "be" else "<"
                size = int(storage) // 8
                return cls(mark, kind.lower(), int(bits), size, int(repeat) or 1, int(shift))
        raise SourceError(
            f"The driver stores a channel as {text!r}, which edgediag cannot read. "
            "Report this as a bug, naming the device."
        )

    @property
    def size(self) -> int:
        """The bytes that the field takes, which is also its alignment."""
        return self.word_bytes * self.repeat

    def numbers(self, field: NDArray[np.uint8]) -> NDArray[Any]:
        """`[n, repeat]` numbers from `[n, size]` bytes."""
        field = np.ascontiguousarray(field)
        if self.kind == "f":
            return field.view(f"{self.byte_order}f{self.word_bytes}")
        words = field.view(f"{self.byte_order}u{self.word_bytes}").astype(np.uint64)
        # Going to the top of the word and back drops the unused bits and extends the sign.
        top = words << np.uint64(64 - self.bits - self.shift)
        if self.kind == "s":
            return top.view(np.int64) >> (64 - self.bits)
        return top >> np.uint64(64 - self.bits)


@dataclass(frozen=True)
class Channel:
    """An enabled channel. Its value in `unit` is (number + `offset`) times `scale`."""

    name: str
    index: int
    type: ScanType
    scale: float = 1.0
    offset: float = 0.0
    unit: str | None = None


class ScanDecoder:
    """Turns bytes, however they are split, into samples and their timestamps."""

    def __init__(self, channels: Iterable[Channel]) -> None:
        self._fields: list[tuple[Channel, slice]] = []
        self._partial = b""
        end = 0
        for channel in sorted(channels, key=lambda each: each.index):
            start = _aligned(end, channel.type.size)
            end = start + channel.type.size
            self._fields.append((channel, slice(start, end)))
        self.scan_bytes = _aligned(end, max(each.type.size for each, _ in self._fields))
        columns = [
            (each.name if each.type.repeat == 1 else f"{each.name}_{number}", each.unit)
            for each, _ in self._fields
            for number in range(each.type.repeat)
            if each.name != TIMESTAMP
        ]
        self.names = tuple(name for name, _ in columns)
        self.units = tuple(unit for _, unit in columns)

    def feed(self, data: bytes) -> tuple[Float32Array, NDArray[np.int64]]:
        """The whole scans so far as `[n, channels]`, and their nanoseconds, or zeros."""
        data = self._partial + data
        whole = len(data) - len(data) % self.scan_bytes
        self._partial = data[whole:]
        scans = np.frombuffer(data, np.uint8, whole).reshape(-1, self.scan_bytes)
        columns, times_ns = [], np.zeros(len(scans), np.int64)
        for channel, place in self._fields:
            numbers = channel.type.numbers(scans[:, place])
            if channel.name == TIMESTAMP:
                times_ns = numbers[:, 0].astype(np.int64)
            else:
                columns.append((numbers.astype(np.float64) + channel.offset) * channel.scale)
        return np.hstack(columns).astype(np.float32), times_ns


def _aligned(position: int, size: int) -> int:
    # The kernel's own mask. It differs from rounding up where a repeat is no power of two.
    return (position + size - 1) & ~(size - 1)
