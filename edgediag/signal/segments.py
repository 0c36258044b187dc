"""Cutting frames into segments: unbroken seconds of a point's axes, with their unit and speed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from edgediag.arrays import Float32Array, Float64Array
from edgediag.signal.frames import Frame
from edgediag.signal.spectra import fast_length
from edgediag.signal.tachometer import SpeedChannel
from edgediag.signal.units import symbol_of

MIN_SAMPLES = 64
_MAX_SAMPLES = 1 << 21
_NEAR_A_SECOND = 0.97
_SHORTEST_REST = 0.25


@dataclass(frozen=True, slots=True)
class Axis:
    """One direction of a sensor, and how its numbers came about."""

    name: str
    unit: str | None = None
    source_unit: str | None = None
    """What the source itself calls its numbers."""
    sensitivity: float | None = None
    """What those were divided by."""


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Segment:
    """A second of a stream, or all of a shorter burst, or what was left before a gap."""

    samples: Float32Array
    """`[axes, n]`."""
    rate_hz: float
    axes: tuple[Axis, ...]
    start_s: float = 0.0
    turns: Float64Array | None = None
    """The shaft's angle from the start to the end, at even times, where a speed signal gives it."""
    joined: bool = False
    """Whether it follows the segment before without a break."""
    rate_doubt: str = ""

    @property
    def seconds(self) -> float:
        """Its duration."""
        return int(self.samples.shape[1]) / self.rate_hz

    @property
    def end_s(self) -> float:
        """In seconds of signal."""
        return self.start_s + self.seconds


class Segmenter:
    """Cuts one unbroken run of frames that are like `first`. A gap needs a new one.

    `columns` are the vibration axes, and `speed` reads the speed from another column.
    """

    def __init__(
        self, first: Frame, columns: Sequence[int], names: Sequence[str], speed: SpeedChannel | None
    ) -> None:
        self._first, self._columns, self._speed = first, list(columns), speed
        self.axes = tuple(_axis(first, *each) for each in zip(columns, names, strict=True))
        second = min(max(round(first.rate_hz), MIN_SAMPLES), _MAX_SAMPLES)
        quick = fast_length(second)
        self._length = quick if quick >= _NEAR_A_SECOND * second else second
        self._parts: list[Float32Array] = []
        self._held = 0
        self._next_sample = first.first_sample
        self._joined = False

    @property
    def seconds(self) -> float:
        """The duration of a whole segment."""
        return self._length / self._first.rate_hz

    def split(self, frame: Frame) -> Iterator[Frame]:
        """The frame in parts that end where segments do. `add` each before taking the next."""
        while len(frame.samples) > (room := self._length - self._held):
            yield replace(frame, samples=frame.samples[:room])
            rest = frame.samples[room:]
            frame = replace(frame, samples=rest, first_sample=frame.first_sample + room)
        yield frame

    def add(self, part: Frame) -> Segment | None:
        """The segment that this part completes, if it does."""
        columns = self._columns + ([self._speed.column] if self._speed else [])
        self._parts.append(part.samples.T[columns])
        self._held += len(part.samples)
        self._next_sample = part.next_sample
        return self._cut(self._held) if self._held >= self._length else None

    def finish(self) -> Segment | None:
        """What is left, if it is enough to measure."""
        fewest = max(MIN_SAMPLES, _SHORTEST_REST * self._length * self._joined)
        return self._cut(fast_length(self._held)) if self._held >= fewest else None

    def _cut(self, length: int) -> Segment:
        first, count = self._first, len(self.axes)
        rows = np.concatenate(self._parts, axis=1, dtype=np.float32)[:, :length]
        turns = None
        if self._speed:
            # A sensitivity is the accelerometer's, though the source applied it to every channel.
            turns = self._speed.turns(rows[count] * (first.sensitivity or 1), first.rate_hz)
        segment = Segment(
            samples=np.ascontiguousarray(rows[:count]),
            rate_hz=first.rate_hz,
            axes=self.axes,
            start_s=(self._next_sample - self._held) / first.rate_hz,
            turns=turns,
            joined=self._joined,
            rate_doubt=first.rate_doubt,
        )
        self._parts, self._held, self._joined = [], 0, True
        return segment


def _axis(frame: Frame, column: int, name: str) -> Axis:
    def unit(units: tuple[str | None, ...]) -> str | None:
        return symbol_of(units[column]) or units[column] if units else None

    own = frame.units if frame.source_units is None else frame.source_units
    return Axis(name, unit(frame.units), unit(own), frame.sensitivity)
