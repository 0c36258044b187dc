"""An IIO buffer as a live device."""

import errno
import fcntl
import math
import os
import select
import stat
import time
from contextlib import suppress

from edgediag.errors import SourceError, UsageError
from edgediag.signal.frames import Frame, Gap
from edgediag.sources.device import READ_TIMEOUT_S, CannotOpenError, DeviceLostError
from edgediag.sources.iio.scan import TIMESTAMP, ScanDecoder
from edgediag.sources.iio.setup import (
    TRIGGER_REMEDY,
    attach_trigger,
    enable_channels,
    half_fifo,
    lacks_trigger,
    set_rate,
)
from edgediag.sources.iio.sysfs import (
    PERMISSION_REMEDY,
    IioEntry,
    find_device,
    write_attribute,
)
from edgediag.sources.iio.timing import Run, Timekeeper
from edgediag.sources.settings import SourceSettings

OVERFLOW = "the kernel's buffer overflowed"
# The kernel needs the buffer in one piece of memory. This is 0.6 s of an IMU at 26.7 kHz.
_BUFFER_BYTES = 1 << 18
_WAKE_S = 0.02
_BUSY = "another program is using it. Stop that program, such as iio-sensor-proxy."
_OPEN_REMEDIES: dict[int | None, str] = {
    errno.EACCES: f"no permission. {PERMISSION_REMEDY}",
    errno.EROFS: "/sys is read-only here. In a container, mount it writable.",
    errno.EBUSY: _BUSY,
    errno.EAGAIN: _BUSY,
}


class IioDevice:
    """Scaled samples from the kernel's buffer, which the device's own clock or a timer fills."""

    def __init__(self, settings: SourceSettings, channel: str | None = None) -> None:
        self._parts = [each.strip().casefold() for each in (channel or "").split(",")]
        self._settings = settings
        self._identity = settings.name
        self._node: int | None = None
        self.can_wait = False
        """True where a pipe stands in for the kernel."""

    def open(self) -> None:
        """Find the device by its name, and start its buffer."""
        entry = self._entry = find_device(self._identity)
        if not set(entry.channel_names()) - {TIMESTAMP}:
            raise SourceError(
                f"{entry} has no buffer, and polling cannot sample evenly. Wire its interrupt pin "
                "if it has one, or read it with a microcontroller on a serial port.",
                setting=("iio", "port"),
            )
        try:
            self._claim(entry)
            self._start(entry)
        except OSError as error:
            self.close()
            if isinstance(error, SourceError):
                raise
            remedy = _OPEN_REMEDIES.get(error.errno, f"{error.strerror}. See dmesg.")
            raise CannotOpenError(f"Cannot use {error.filename or entry.node}: {remedy}") from error
        except UsageError:
            self.close()
            raise
        # A number may belong to another device after this one is unplugged.
        with suppress(CannotOpenError):
            self._identity = find_device(entry.label or entry.name).label or entry.name

    def read(self) -> list[Frame | Gap]:
        """What the buffer holds, with a gap wherever samples are missing."""
        data = self._read_bytes()
        samples, times_ns = self._decoder.feed(data or b"")
        # A full buffer turns new scans away, so the loss follows what it held.
        overflowed = len(samples) >= self._length and not self._timekeeper.counts_losses
        ended = overflowed or data is None
        timed = self._timekeeper.feed(samples, times_ns, time.monotonic(), ended=ended)
        if data is None and not timed:
            raise DeviceLostError(f"The IIO device {self._entry.name} is gone.")
        if overflowed:
            timed.append(Gap(None, OVERFLOW))
        return [self._numbered(item) for item in timed]

    def close(self) -> None:
        """Leave the buffer disabled, and let go of the device."""
        node, self._node = self._node, None
        if node is not None:
            with suppress(OSError):
                write_attribute(self._entry.buffer / "enable", 0)
            os.close(node)

    def _claim(self, entry: IioEntry) -> None:
        """Open the node before any setting is touched, so as not to disturb another reader."""
        node = os.open(entry.node, os.O_RDONLY | os.O_NONBLOCK)
        try:
            fcntl.flock(node, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            os.close(node)
            raise
        self._node = node
        self.can_wait = not stat.S_ISCHR(os.fstat(node).st_mode)

    def _start(self, entry: IioEntry) -> None:
        # A reader that was killed leaves the buffer running, and its settings locked.
        write_attribute(entry.buffer / "enable", 0)
        inputs = {f"voltage{each}": int(each) for each in self._parts if each.isdecimal()}
        channels = enable_channels(entry, self._settings.axes, [*self._parts, *inputs])
        self._decoder = ScanDecoder(channels)
        # A converter's only channel is numbered as its input is.
        names = self._decoder.names
        self._first_channel = inputs.get(names[0], 0) if len(names) == 1 else 0
        trigger = attach_trigger(entry)
        first = next(each.name for each in channels if each.name != TIMESTAMP)
        rate_hz = set_rate(entry, first, trigger, self._settings.rate_hz)
        stamped = any(each.name == TIMESTAMP for each in channels)
        self._timekeeper = Timekeeper(rate_hz, stamped=stamped, may_be_early=self.can_wait)
        self._position = 0
        # A power of two, since the kernel would round up to one.
        self._length = 2 ** math.floor(math.log2(_BUFFER_BYTES / self._decoder.scan_bytes))
        write_attribute(entry.buffer / "length", self._length)
        batch = min(math.ceil(_WAKE_S * (rate_hz or 1)), self._length // 4)
        self._nap_s, self._read_s = min(_WAKE_S, batch / rate_hz) if rate_hz else 0, 0.0
        wishes = {
            entry.buffer / "watermark": min(batch, half_fifo(entry, len(self._decoder.names))),
            # The default clock jumps when the time is set, which would look like a loss.
            entry.folder / "current_timestamp_clock": "monotonic",
        }
        for path, value in wishes.items():
            if path.exists():
                with suppress(OSError):
                    write_attribute(path, value)
        try:
            write_attribute(entry.buffer / "enable", 1)
        except OSError as error:
            if lacks_trigger(entry):
                raise CannotOpenError(f"{entry} needs a trigger. {TRIGGER_REMEDY}") from error
            raise

    def _read_bytes(self) -> bytes | None:
        """None once the device is gone."""
        assert self._node is not None
        # The watermark suits the sensor's FIFO, and would wake us hundreds of times a second.
        time.sleep(max(self._read_s + self._nap_s - time.monotonic(), 0))
        waiting = select.poll()
        waiting.register(self._node, select.POLLIN)
        ready = waiting.poll(1000 * READ_TIMEOUT_S)
        self._read_s = time.monotonic()
        try:
            data = os.read(self._node, self._length * self._decoder.scan_bytes)
        except BlockingIOError:
            data, ready = b"", []
        except OSError:
            return None
        return data if data or (not ready and self._entry.folder.exists()) else None

    def _numbered(self, item: Run | Gap) -> Frame | Gap:
        if isinstance(item, Gap):
            self._position += item.lost_samples or 0
            return item
        first, self._position = self._position, self._position + len(item.samples)
        names, units = self._decoder.names, self._decoder.units
        return Frame(
            item.samples, item.rate_hz, first, names, units, item.doubt, self._first_channel
        )
