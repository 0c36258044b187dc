"""Reading a device on its own thread, so that a slow consumer or a pulled cable loses no count."""

import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from edgediag.backoff import Backoff
from edgediag.signal.frames import BURST_PAUSE, Frame, Gap
from edgediag.sources.backlog import Backlog
from edgediag.sources.channels import RoleStamp
from edgediag.sources.device import (
    CannotOpenError,
    Device,
    DeviceEndedError,
    DeviceLostError,
    HoldsBack,
    Notify,
    Outage,
    OutageCause,
    explain,
)

SILENCE_S = 10.0
HUNG_S = 60.0
RETRY_S, _LONGEST_RETRY_S = 0.1, 2.0
ERROR_RETRY_S, LONGEST_ERROR_RETRY_S = 1.0, 60.0
_SILENCE_BETWEEN_BURSTS_S = 60.0
# A thread that hangs cannot be ended, only left behind.
_MOST_THREADS = 4


class Capture:
    """A device that is kept open, and reopened, until `close`.

    A device that is absent at the start raises `CannotOpenError`, and any other failure is raised
    by `poll`. With `wait`, each is an outage instead, and the device is tried again.
    `clock` times silence, hangs and `waited_s`.
    """

    def __init__(
        self,
        new_device: Callable[[Notify], Device],
        name: str,
        *,
        notify: Notify = lambda _: None,
        wait: bool = False,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._new_device, self._name, self._notify = new_device, name, notify
        self._wait, self._clock = wait, clock
        self._backlog, self._count = Backlog(clock=clock), _SampleCount()
        self._outage: Outage | None = None
        self._remark = ""
        # A board that boots takes its time, so under a person's eyes only one that has spoken can
        # fall silent.
        self._heard_s = clock() if wait else math.inf
        self._silence_s = SILENCE_S
        self.ended = False
        """Whether all has been polled from a device that was closed or cannot come back."""
        self.waited_s = 0.0
        """How long the oldest item of the last `poll` had been waiting."""
        device = None if wait else new_device(self._take_remark)
        if device:
            device.open()
        self._readers = [self._start_reader(device)]

    def poll(self, timeout_s: float = 0) -> list[Frame | Gap]:
        """Everything that has come, after waiting at most `timeout_s` for the first of it."""
        reader = self._readers[-1]
        finished = reader.finished
        items = self._backlog.take(timeout_s)
        self.waited_s = self._backlog.waited_s
        if finished and not items:
            self.ended = True
            failure, reader.failure = reader.failure, None
            if failure:
                raise failure
        elif not any(isinstance(item, Frame | Outage) for item in items):
            items += self._overdue(reader)
        return list(filter(self._is_news, items))

    def close(self, timeout_s: float | None = None) -> None:
        """Stop reading and let go of the device. What was read can still be polled."""
        self._readers[-1].stopping.set()
        self._backlog.close()
        self._readers[-1].join(timeout_s)

    def _start_reader(self, opened: Device | None = None) -> "_Reader":
        reader = _Reader(
            lambda: self._new_device(self._take_remark),
            opened,
            self._backlog,
            self._count,
            self._clock,
        )
        reader.name = self._name
        reader.start()
        return reader

    def _take_remark(self, remark: str) -> None:
        self._remark = remark
        self._notify(remark)

    def _overdue(self, reader: "_Reader") -> list[Outage]:
        """Timed here and not on the reader's thread, which may be the thing that hangs."""
        now_s = self._clock()
        if self._wait and now_s - reader.called_s > HUNG_S:
            self._readers = [each for each in self._readers[:-1] if each.is_alive()] + [reader]
            if len(self._readers) < _MOST_THREADS:
                reader.abandoned = True
                reader.stopping.set()
                self._readers.append(self._start_reader())
            return [Outage.of(OutageCause.HUNG, f"Reading {self._name} hangs.")]
        silent = self._outage and self._outage.code is OutageCause.SILENT
        if silent or now_s - max(self._heard_s, reader.opened_s) <= self._silence_s:
            return []
        words = f"No sample has come from {self._name} for {self._silence_s:.0f} s."
        return [Outage.of(OutageCause.SILENT, f"{words} {self._remark * self._wait}".strip())]

    def _is_news(self, item: Frame | Gap) -> bool:
        """Each new cause is passed on once, so that a status never shows one that has ceased."""
        if isinstance(item, Frame):
            if self._outage:
                self._notify(f"{self._name} is delivering samples.")
            self._outage, self._remark, self._heard_s = None, "", self._clock()
        elif isinstance(item, Outage):
            if item == self._outage:
                return False
            self._outage = item
            self._notify(item.cause + " Waiting for it." * (item.code is not OutageCause.ENDED))
        elif item.cause == BURST_PAUSE:
            quiet_s = self._clock() - self._heard_s
            self._silence_s = max(self._silence_s, _SILENCE_BETWEEN_BURSTS_S, 3 * quiet_s)
        return True


class _Reader(threading.Thread):
    """Opens the device, reads it and opens it again. Given one that is `opened`, errors end it."""

    def __init__(
        self,
        new_device: Callable[[], Device],
        opened: Device | None,
        backlog: Backlog,
        count: "_SampleCount",
        clock: Callable[[], float],
    ) -> None:
        super().__init__(daemon=True)
        self._new_device, self._device, self._is_open = new_device, opened, bool(opened)
        self._backlog, self._count, self._clock = backlog, count, clock
        self._outlasts_errors = opened is None
        self.stopping = threading.Event()
        self.abandoned = self.finished = False
        self.failure: Exception | None = None
        self.opened_s = math.inf
        """Since when samples are due. Like the next, infinite while that does not apply."""
        self.called_s = math.inf
        """When the device was given the call that it has yet to answer."""

    def run(self) -> None:
        absent = Backoff(RETRY_S, _LONGEST_RETRY_S)
        failing = Backoff(ERROR_RETRY_S, LONGEST_ERROR_RETRY_S)
        while not self.stopping.is_set() or self._is_open:
            began_s = self._clock()
            try:
                self._open_and_read()
                break
            except DeviceEndedError as error:
                self._put([Outage.of(OutageCause.ENDED, str(error))])
                break
            except (CannotOpenError, DeviceLostError) as error:
                outage = Outage.of(OutageCause.DEVICE, str(error))
                if isinstance(error, DeviceLostError):
                    absent.reset()
                wait_s = absent.next_s()
            except Exception as error:  # Whatever it is, it is this source's alone.
                if not self._outlasts_errors:
                    self.failure = error
                    break
                outage = Outage.of(OutageCause.ERROR, explain(error))
                if self._clock() - began_s > LONGEST_ERROR_RETRY_S:
                    failing.reset()
                wait_s, self._device = failing.next_s(), None
            self._put([outage])
            self.stopping.wait(wait_s)
        self.finished = True
        if not self.abandoned:
            self._backlog.close()

    def _open_and_read(self) -> None:
        self.opened_s = self.called_s = self._clock()
        stamp, loss = RoleStamp(), None
        try:
            device = self._device = self._device or self._new_device()
            if not self._is_open:
                device.open()
            while not self.stopping.is_set():
                self.called_s = self._clock()
                self._put(stamp(device.read(), time.monotonic()))
        except DeviceLostError as error:
            loss = error
        finally:
            # At once: while the old handle is held, the device comes back under a new name.
            self.called_s, self._is_open = self._clock(), False
            if self._device:
                self._device.close()
            self.opened_s = self.called_s = math.inf
        self._put(stamp.finish(device.finish() if isinstance(device, HoldsBack) else ()))
        if loss:
            raise loss

    def _put(self, items: Sequence[Frame | Gap]) -> None:
        self.called_s = math.inf
        if items and not self.abandoned:
            wait = bool(self._device and self._device.can_wait)
            self._backlog.put(list(self._count.numbered(items)), wait=wait)


class _SampleCount:
    """One count, which runs on across reconnections and new rates."""

    def __init__(self) -> None:
        self._position = 0
        self._rate_hz = 0.0

    def numbered(self, items: Sequence[Frame | Gap]) -> Iterator[Frame | Gap]:
        """The items, with their frames joined into few and large ones."""
        for _, run in groupby(items, _format):
            first, *rest = run
            if isinstance(first, Gap):
                gaps = [first, *(each for each in rest if isinstance(each, Gap))]
                self._position += sum(gap.lost_samples or 0 for gap in gaps)
                yield from gaps
                continue
            if self._rate_hz and first.rate_hz != self._rate_hz:
                self._position = math.ceil(self._position * first.rate_hz / self._rate_hz)
            self._rate_hz = first.rate_hz
            more = [each.samples for each in rest if isinstance(each, Frame)]
            samples = np.concatenate([first.samples, *more]) if more else first.samples
            yield replace(first, samples=samples, first_sample=self._position)
            self._position += len(samples)


def _format(item: Frame | Gap) -> object:
    if isinstance(item, Gap):
        return None
    return item.rate_hz, item.channels, item.units, item.rate_doubt
