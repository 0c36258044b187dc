"""Cutting one unbroken stretch of signal into a model's windows."""

import math
from collections.abc import Iterator

import numpy as np
from msgspec import Struct

from edgediag.arrays import Float32Array
from edgediag.signal.resampling import Resampler


class Window(Struct, frozen=True, eq=False):
    """The same span of signal twice, both `[n, channels]`: for the model, and as it came."""

    start_s: float
    end_s: float
    samples: Float32Array
    source_samples: Float32Array


class _Tail:
    """The end of a growing signal, addressed by sample number."""

    def __init__(self, channels: int) -> None:
        self._samples = np.empty((0, channels), np.float32)
        self.end = 0

    def extend(self, samples: Float32Array, keep_from: int) -> None:
        self._samples = np.concatenate([self.between(keep_from, self.end), samples])
        self.end += len(samples)

    def between(self, start: int, end: int) -> Float32Array:
        first = self.end - len(self._samples)
        return self._samples[start - first : end - first]


class Windower:
    """Windows of `length` samples at `to_hz`, every `hop` samples. A gap needs a new one."""

    def __init__(
        self, *, from_hz: float, to_hz: float, channels: int, length: int, hop: int, start_s: float
    ) -> None:
        self._resampler = Resampler(from_hz, to_hz, channels)
        self._source = _Tail(channels)
        self._resampled = _Tail(channels)
        self._source_step = from_hz / to_hz
        self._rate_hz = to_hz
        self._length = length
        self._hop = hop
        self._start_s = start_s
        self._next = 0

    def push(self, samples: Float32Array) -> Iterator[Window]:
        """The windows that these `[n, channels]` samples complete."""
        self._source.extend(samples, keep_from=math.floor(self._next * self._source_step))
        return self._cut(self._resampler.push(samples))

    def finish(self) -> Iterator[Window]:
        """The whole windows that the resampler still held."""
        return self._cut(self._resampler.finish())

    def _cut(self, resampled: Float32Array) -> Iterator[Window]:
        self._resampled.extend(resampled, keep_from=self._next)
        while self._next + self._length <= self._resampled.end:
            start, end = self._next, self._next + self._length
            self._next += self._hop
            yield Window(
                start_s=self._start_s + start / self._rate_hz,
                end_s=self._start_s + end / self._rate_hz,
                samples=self._resampled.between(start, end),
                source_samples=self._source.between(
                    math.floor(start * self._source_step), math.ceil(end * self._source_step)
                ),
            )
