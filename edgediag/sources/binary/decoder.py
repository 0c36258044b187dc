"""Decoding the binary protocol from bytes that arrive in any pieces."""

import math
from collections.abc import Iterator

import numpy as np

from edgediag.arrays import Float32Array
from edgediag.errors import DataError
from edgediag.signal.frames import Frame, Gap
from edgediag.sources.binary.packet import (
    AFTER_PAUSE,
    BURST_MODE,
    COUNTER_MODULUS,
    DELIMITER,
    FIXED_HEADER_BYTES,
    MAX_WIRE_BYTES,
    POSITION,
    VERSION,
    SampleFormat,
    unseal,
)

PAUSE = Gap(0, "a pause between bursts")
RESTART = Gap(None, "the board restarted")
OVERFLOW = Gap(None, "the sensor's buffer overflowed")
NEW_FORMAT = Gap(0, "the board changed its sample format")
DAMAGED_END = Gap(None, "the last packets were damaged")


class BinaryDecoder:
    """Turns bytes into frames and gaps, the same ones however the bytes are split.

    Each intact packet is one frame, read under its own header. The stream starts at the first
    such packet; what came before it is no gap. A gap's count is exact or None: a restart or an
    overflow is a gap without a count, followed by a second for what can be counted.

    Damaged bytes never raise. An intact packet that this version cannot read raises `DataError`,
    since only a change of firmware can help.
    """

    def __init__(self) -> None:
        self._partial = b""
        self._format_bytes = b""
        self._boot_id = self._overflows = self._counter = self._position = 0
        self._damage_pending = False
        self.packets = 0
        """Intact packets so far. One is proof of both the protocol and the baud rate."""
        self.damaged_packets = 0
        """Runs of bytes after the first packet that were not packets."""
        self.format: SampleFormat | None = None
        """That of the latest packet."""
        self.bursts = False
        """Whether the board pauses, so that fewer samples arrive in a second than its rate."""

    def feed(self, data: bytes) -> Iterator[Frame | Gap]:
        """The frames and gaps that these bytes complete."""
        *pieces, partial = (self._partial + data).split(DELIMITER)
        # One byte past the limit is enough to refuse it when its delimiter comes.
        self._partial = partial[: MAX_WIRE_BYTES + 1]
        for piece in filter(None, pieces):
            if body := unseal(piece):
                yield from self._read(body)
            elif self.packets:
                self.damaged_packets += 1
                self._damage_pending = True

    def finish(self) -> Iterator[Gap]:
        """Report damage that no later packet can measure. An unfinished packet is just the end."""
        damaged = self._damage_pending or (self.packets and len(self._partial) > MAX_WIRE_BYTES)
        self._partial, self._damage_pending = b"", False
        if damaged:
            yield DAMAGED_END

    def _read(self, body: bytes) -> Iterator[Frame | Gap]:
        _, version, flags, boot_id, overflows, low, high = POSITION.unpack_from(body)
        if version != VERSION:
            raise DataError(
                f"The board speaks version {version} of the binary protocol, and this edgediag "
                f"reads version {VERSION}. Use the firmware_bridge that came with it."
            )
        counter = high << 32 | low
        samples_at = FIXED_HEADER_BYTES + body[FIXED_HEADER_BYTES - 1]
        format_bytes = body[POSITION.size : samples_at]
        previous = current = self.format
        try:
            if current is None or format_bytes != self._format_bytes:
                current = SampleFormat.from_bytes(format_bytes)
            samples = _samples(body[samples_at:], current)
        except DataError as error:
            raise DataError(f"The board's packets are invalid. {error} Fix its firmware.") from None

        gaps: list[Gap] = []
        if previous is not None:
            gaps = self._losses(boot_id, overflows, counter)
            if not gaps and format_bytes != self._format_bytes:
                gaps = [NEW_FORMAT]
            elif not gaps and flags & AFTER_PAUSE:
                gaps = [PAUSE]
            if current.rate_hz != previous.rate_hz:
                # Time is position over rate, and must not run backwards.
                self._position = math.ceil(self._position * current.rate_hz / previous.rate_hz)
        first = self._position + sum(gap.lost_samples or 0 for gap in gaps)

        self._position, self._counter = first + len(samples), counter + len(samples)
        self._boot_id, self._overflows = boot_id, overflows
        self.format, self._format_bytes = current, format_bytes
        self.bursts = bool(flags & BURST_MODE)
        self.packets += 1
        self._damage_pending = False
        yield from gaps
        units = (current.unit,) * len(current.channels) if current.unit else ()
        yield Frame(samples, current.rate_hz, first, current.channels, units)

    def _losses(self, boot_id: int, overflows: int, counter: int) -> list[Gap]:
        """Compare running totals, so that no loss is known only from a packet that was lost."""
        lost = (counter - self._counter) % COUNTER_MODULUS
        gaps = []
        # A counter that went backwards gives away a board whose boot id did not change.
        if boot_id != self._boot_id or lost >= COUNTER_MODULUS // 2:
            gaps.append(RESTART)
            lost = counter
        elif overflows != self._overflows:
            gaps.append(OVERFLOW)
        if lost:
            gaps.append(Gap(lost, "packets were lost"))
        return gaps


def _samples(payload: bytes, sample_format: SampleFormat) -> Float32Array:
    dtype, channels = np.dtype(sample_format.encoding), len(sample_format.channels)
    if not payload or len(payload) % (dtype.itemsize * channels):
        raise DataError(f"{len(payload)} bytes are not whole samples of {channels} channels.")
    numbers = np.frombuffer(payload, dtype).reshape(-1, channels)
    # Infinities and NaNs pass through, for the signal checks to report.
    with np.errstate(all="ignore"):
        samples: Float32Array = np.multiply(numbers, sample_format.scale, dtype=np.float32)
    return samples
