"""From settings to frames: the one way in which commands and the service open a source."""

import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from edgediag.signal.frames import Frame, Gap
from edgediag.signal.units import symbol_of
from edgediag.sources.capture import Capture
from edgediag.sources.device import READ_TIMEOUT_S, Device, DeviceEndedError, Notify, OutageCause
from edgediag.sources.files import file_frames
from edgediag.sources.files.pipe import is_pipe
from edgediag.sources.pipe import PipeDevice
from edgediag.sources.settings import SourceSettings, is_simulated
from edgediag.sources.spi.names import MCC_172, wiring_of


class Source:
    """An open source of any kind. One thread can poll many.

    A device that is absent raises `CannotOpenError`. With `wait`, it is offline until it appears,
    and after any other failure too. With `paced`, a recording plays like a device, in real time.
    `notify` may be called from another thread. `channel` is the one that will be used, since a
    file may hold channels that cannot share a frame.
    """

    def __init__(
        self,
        settings: SourceSettings,
        *,
        channel: str | None = None,
        notify: Notify = lambda _: None,
        wait: bool = False,
        paced: bool = False,
    ) -> None:
        self._settings = settings
        piped = settings.file is not None and is_pipe(settings.file)
        # To a command, a pipe's end is that of a file, and no outage.
        self._ends_quietly = piped and not wait
        device = partial(_device, settings, channel, wait)
        self._feed = (
            Capture(device, settings.name, notify=notify, wait=wait)
            if settings.file is None or paced or piped
            else _Playback(_recording(settings.file, settings, channel))
        )

    @property
    def ended(self) -> bool:
        """Whether nothing more will come. A device that may come back is only offline."""
        return self._feed.ended

    @property
    def waited_s(self) -> float:
        """How far the last `poll` was behind the device."""
        return self._feed.waited_s

    def poll(self, timeout_s: float = 0) -> list[Frame | Gap]:
        """The next frames and gaps, or none if a device gives nothing within `timeout_s`."""
        return [
            calibrated(item, self._settings)
            for item in self._feed.poll(timeout_s)
            if not (self._ends_quietly and getattr(item, "code", None) is OutageCause.ENDED)
        ]

    def close(self, timeout_s: float | None = None) -> None:
        """Let go of the source, waiting at most `timeout_s` for that.

        One more `poll` gives what had already been read.
        """
        self._feed.close(timeout_s)


def calibrated(item: Frame | Gap, settings: SourceSettings) -> Frame | Gap:
    """A frame in the unit that the settings give, if they give one."""
    unit = settings.stated_unit
    if unit is None or isinstance(item, Gap):
        return item
    return item.calibrated(symbol_of(unit) or unit, settings.sensitivity)


def source_frames(
    settings: SourceSettings,
    *,
    channel: str | None = None,
    stopped: Callable[[], bool] = lambda: False,
    notify: Notify = lambda _: None,
) -> Generator[Frame | Gap, None, None]:
    """Frames and gaps until the source ends or `stopped` says so. Close it to stop sooner."""
    with closing(Source(settings, channel=channel, notify=notify)) as source:
        while not (source.ended or stopped()):
            yield from source.poll(READ_TIMEOUT_S)
    yield from source.poll()


class _Playback:
    """A recording, read only as fast as it is polled, so that nothing is ever dropped."""

    waited_s = 0.0

    def __init__(self, frames: Iterator[Frame | Gap]) -> None:
        self._frames = frames
        self.ended = False

    def poll(self, timeout_s: float = 0) -> list[Frame | Gap]:
        frame = next(self._frames, None)
        self.ended = frame is None
        return [] if frame is None else [frame]

    def close(self, timeout_s: float | None = None) -> None:
        # Dropping the generator closes its file.
        self._frames = iter(())


class _PacedRecording:
    """A recording as a `Device`."""

    can_wait = True

    def __init__(self, frames: Callable[[], Iterator[Frame | Gap]]) -> None:
        self._frames = frames
        self._items: Iterator[Frame | Gap] = iter(())
        self._due_s = 0.0

    def open(self) -> None:
        self._items, self._due_s = self._pieces(), time.monotonic()

    def read(self) -> list[Frame | Gap]:
        if (item := next(self._items, None)) is None:
            raise DeviceEndedError("The recording has ended.")
        if isinstance(item, Frame):
            self._due_s += len(item.samples) / item.rate_hz
            time.sleep(max(self._due_s - time.monotonic(), 0))
        return [item]

    def close(self) -> None:
        self._items = iter(())

    def _pieces(self) -> Iterator[Frame | Gap]:
        for item in self._frames():
            if isinstance(item, Gap):
                yield item
            else:
                yield from item.pieces(round(READ_TIMEOUT_S * item.rate_hz))


def _recording(path: Path, settings: SourceSettings, channel: str | None) -> Iterator[Frame | Gap]:
    return file_frames(path, settings.rate_hz, channel, settings.axes)


def _device(settings: SourceSettings, channel: str | None, wait: bool, notify: Notify) -> Device:
    if settings.file is not None and is_pipe(settings.file):
        return PipeDevice(settings.file, settings, reopens=wait)
    if settings.file is not None:
        return _PacedRecording(partial(_recording, settings.file, settings, channel))
    # Imported on demand, since each needs libraries that the others do not.
    if settings.audio is not None:
        from edgediag.sources.audio import AudioDevice

        return AudioDevice(settings)
    if settings.iio is not None:
        from edgediag.sources.iio import IioDevice

        return IioDevice(settings, channel)
    if settings.spi is not None:
        from edgediag.sources.spi.device import SpiDevice
        from edgediag.sources.spi.mcc172 import Mcc172Device

        wiring = wiring_of(settings.spi)
        is_hat = wiring.chip == MCC_172
        return Mcc172Device(settings, int(wiring.place)) if is_hat else SpiDevice(settings, wiring)
    if is_simulated(settings.name):
        from edgediag.sources.virtual.port import SimulatedPort

        return SimulatedPort(settings, notify)
    from edgediag.sources.serial.device import SerialDevice

    return SerialDevice(settings, notify)
