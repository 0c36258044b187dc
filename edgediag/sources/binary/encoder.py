"""The board's side of the binary protocol, for the virtual board and for tests."""

import random

import numpy as np
from numpy.typing import ArrayLike

from edgediag.errors import UsageError
from edgediag.sources.binary.packet import (
    AFTER_PAUSE,
    BURST_MODE,
    COUNTER_MODULUS,
    MAGIC,
    MAX_SAMPLE_BYTES,
    OVERFLOW_MODULUS,
    POSITION,
    VERSION,
    SampleFormat,
    seal,
)


class BinaryEncoder:
    """One board from one boot. A new encoder is a board that has restarted."""

    def __init__(
        self,
        sample_format: SampleFormat,
        *,
        bursts: bool = False,
        packet_samples: int | None = None,
        boot_id: int | None = None,
    ) -> None:
        """`packet_samples` defaults to as many as fit in a packet."""
        row_bytes = np.dtype(sample_format.encoding).itemsize * len(sample_format.channels)
        most = MAX_SAMPLE_BYTES // row_bytes
        self._packet_samples = most if packet_samples is None else packet_samples
        if not 1 <= self._packet_samples <= most:
            raise UsageError(f"A packet holds 1 to {most} such samples, not {packet_samples}.")
        self._format = sample_format
        self._format_bytes = sample_format.to_bytes()
        self._boot_id = random.getrandbits(32) if boot_id is None else boot_id
        self._flags = BURST_MODE if bursts else 0
        self._counter = self._overflows = 0
        self._overflowed = False

    def encode(self, samples: ArrayLike) -> bytes:
        """The bytes for `[n, channels]` samples in the format's unit. Nothing is held back.

        Integer encodings round and clip as a converter does; `<f4` at scale 1 is exact.
        """
        return b"".join(self.packets(samples))

    def packets(self, samples: ArrayLike) -> list[bytes]:
        """The same bytes as `encode` gives, packet by packet."""
        dtype = np.dtype(self._format.encoding)
        rows = np.asarray(samples, np.float64).reshape(-1, len(self._format.channels))
        numbers = rows / self._format.scale
        if dtype.kind == "i":
            numbers = numbers.round().clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
        numbers, step = numbers.astype(dtype), self._packet_samples
        parts = (numbers[start : start + step] for start in range(0, len(numbers), step))
        return [self._packet(part.tobytes(), len(part)) for part in parts]

    def pause(self) -> None:
        """End a burst: the next sample does not follow the last, and none was lost."""
        self._flags |= AFTER_PAUSE

    def skip(self, count: int) -> None:
        """Account for samples that were taken and could not be sent."""
        self._counter = (self._counter + count) % COUNTER_MODULUS

    def overflow(self) -> None:
        """Account for a loss of unknown size, as when a sensor's FIFO overruns."""
        self._overflowed = True

    def _packet(self, payload: bytes, count: int) -> bytes:
        self._overflows = (self._overflows + self._overflowed) % OVERFLOW_MODULUS
        self._overflowed = False
        high, low = divmod(self._counter, 1 << 32)
        start = POSITION.pack(
            MAGIC, VERSION, self._flags, self._boot_id, self._overflows, low, high
        )
        self._flags &= ~AFTER_PAUSE
        self.skip(count)
        return seal(start + self._format_bytes + payload)
