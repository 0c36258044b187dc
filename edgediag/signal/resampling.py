"""Changing the sample rate, with the same result however the signal is split into blocks."""

import math

import numpy as np
import soxr

from edgediag.arrays import Float32Array

# soxr's filter reaches about 100 samples of the lower rate to either side.
_FILTER_REACH = 128


class Resampler:
    """Resamples one unbroken stretch of `[n, channels]` blocks.

    soxr takes the signal to be zero beyond its ends, so gravity or an ADC's mid-scale would
    become a step there, and the ringing would look like an impact. The first and last values are
    held instead. A NaN would spread over thousands of samples, so it is bridged on the way in
    and put back, at its own time only, on the way out.
    """

    def __init__(self, from_hz: float, to_hz: float, channels: int) -> None:
        self._ratio = to_hz / from_hz
        self._stream = None if from_hz == to_hz else soxr.ResampleStream(from_hz, to_hz, channels)
        self._offset = np.full(channels, np.nan, np.float32)
        self._held = np.zeros((1, channels), np.float32)
        self._holes = [np.empty(0, np.int64)] * channels
        self._taken = 0
        self._given = 0

    def push(self, samples: Float32Array) -> Float32Array:
        """The output that these samples complete. It lags the input until `finish`."""
        if self._stream is None or not len(samples):
            return samples
        if np.isnan(self._offset).any():
            first = samples[np.isfinite(samples).argmax(axis=0), np.arange(samples.shape[1])]
            unset = np.isnan(self._offset) & np.isfinite(first)
            self._offset[unset] = first[unset]
        # Channel by channel, since numpy is slow along rows of a few values.
        with np.errstate(over="ignore"):
            centred = np.subtract(samples, self._offset, order="F", dtype=np.float32)
        if not np.isfinite(centred).all():
            centred = self._bridge(centred)
        self._held = centred[-1:].copy()
        self._taken += len(samples)
        return self._restore(self._stream.resample_chunk(np.ascontiguousarray(centred)))

    def finish(self) -> Float32Array:
        """The rest of the output, which makes its duration that of the input."""
        if self._stream is None:
            return self._held[:0]
        padding = self._held.repeat(math.ceil(_FILTER_REACH / min(self._ratio, 1)), axis=0)
        rest = self._stream.resample_chunk(padding, last=True)
        return self._restore(rest[: round(self._taken * self._ratio) - self._given])

    def _bridge(self, centred: Float32Array) -> Float32Array:
        finite = np.isfinite(centred)
        self._holes = [
            np.concatenate([holes, self._taken + np.flatnonzero(~column)])
            for holes, column in zip(self._holes, finite.T, strict=True)
        ]
        rows = np.where(finite, np.arange(1, len(centred) + 1)[:, None], 0)
        latest_finite = np.maximum.accumulate(rows, axis=0)
        return np.take_along_axis(np.concatenate([self._held, centred]), latest_finite, axis=0)

    def _restore(self, centred: Float32Array) -> Float32Array:
        with np.errstate(over="ignore"):
            output: Float32Array = np.add(centred, self._offset, order="F")
        for channel, holes in enumerate(self._holes):
            if len(holes):
                edges = np.arange(self._given, self._given + len(output) + 1) / self._ratio
                before_start = holes.searchsorted(np.floor(edges))
                before_end = holes.searchsorted(edges[1:])
                output[before_end > before_start[:-1], channel] = np.nan
                self._holes[channel] = holes[before_start[-1] :]
        self._given += len(output)
        return output


def resample(samples: Float32Array, from_hz: float, to_hz: float) -> Float32Array:
    """A whole `[n]` or `[n, channels]` signal, exactly as the pipeline would resample it."""
    samples = np.asarray(samples, np.float32)
    columns = samples[:, None] if samples.ndim == 1 else samples
    resampler = Resampler(from_hz, to_hz, columns.shape[1])
    output = np.concatenate([resampler.push(columns), resampler.finish()])
    return output[:, 0] if samples.ndim == 1 else output
