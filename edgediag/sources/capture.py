"""Reading a device on its own thread, so that a slow consumer or a pulled cable loses no count."""

import threading
import time
from collections.abc import Iterable
from dataclasses import replace

from edgediag.signal.frames import Frame, Gap
from edgediag.sources.backlog import Backlog
from edgediag.sources.device import CannotOpenError, Device, DeviceLostError, Notify

PATIENCE_S = 5.0
RETRY_S = 0.1
_LONGEST_RETRY_S = 2.0


class Capture:
    """A device that is kept open, and reopened, until `close`.

    A device that is absent at the start raises `CannotOpenError`, unless `wait` is set.
    """

    ended = False
    """A device never ends: it only goes offline."""

    def __init__(
        self,
        device: Device,
        name: str,
        *,
        notify: Notify = lambda _: None,
        wait: bool = False,
        backlog: Backlog | None = None,
        patience_s: float = PATIENCE_S,
    ) -> None:
        self._device = device
        self._name = name
        self._notify = notify
        self._backlog = backlog or Backlog()
        self._patience_s = patience_s
        self._closing = threading.Event()
        self._failure: Exception | None = None
        self._offline = False
        self._position = 0
        self._rate_hz = 0.0
        if not wait:
            device.open()
        self._thread = threading.Thread(target=self._run, args=(not wait,), name=name, daemon=True)
        self._thread.start()

    def poll(self, timeout_s: float = 0) -> list[Frame | Gap]:
        """Everything that has come, after waiting at most `timeout_s` for the first of it."""
        failure = self._failure
        items = self._backlog.take(timeout_s)
        if failure and not items:
            raise failure
        return items

    def close(self) -> None:
        """Stop reading and let go of the device. What was read can still be polled."""
        self._closing.set()
        self._backlog.close()
        self._thread.join()

    def _run(self, is_open: bool) -> None:
        try:
            while is_open or self._reopen():
                is_open = False
                try:
                    self._read()
                    return
                except DeviceLostError as error:
                    # At once: while the old handle is held, the device comes back under a new name.
                    self._device.close()
                    self._go_offline(str(error))
                    self._closing.wait(RETRY_S)
        except Exception as error:  # Raised again on the consumer's thread.
            self._failure = error
        finally:
            self._device.close()

    def _reopen(self) -> bool:
        delay_s = RETRY_S
        explained = ""
        while not self._closing.is_set():
            try:
                self._device.open()
            except CannotOpenError as error:
                if not self._offline:
                    self._go_offline(str(error))
                elif explained and explained != str(error):
                    self._notify(str(error))
                explained = str(error)
                self._closing.wait(delay_s)
                delay_s = min(2 * delay_s, _LONGEST_RETRY_S)
            else:
                return True
        return False

    def _read(self) -> None:
        heard = time.monotonic()
        # Only a device that has spoken can fall silent: one that boots or bursts takes its time.
        patience_s, streaming = self._patience_s, False
        while not self._closing.is_set():
            items = self._device.read()
            if items:
                if self._offline and any(isinstance(item, Frame) for item in items):
                    self._offline = False
                    self._notify(f"{self._name} is back.")
                if streaming:
                    patience_s = max(patience_s, 0)
                self._backlog.put(self._numbered(items), wait=self._device.can_wait)
                heard, streaming = time.monotonic(), True
            elif streaming and time.monotonic() - heard > patience_s:
                self._go_offline(f"Nothing has come from {self._name} for {patience_s:.3g} s.")

    def _go_offline(self, cause: str) -> None:
        if not self._offline:
            self._offline = True
            self._notify(f"{cause} Waiting for it.")
            self._backlog.put([Gap(None, cause, offline=True)], wait=self._device.can_wait)

    def _numbered(self, items: Iterable[Frame | Gap]) -> list[Frame | Gap]:
        """One count of samples, which runs on across reconnections and changes of rate."""
        numbered: list[Frame | Gap] = []
        for item in items:
            if isinstance(item, Gap):
                self._position += item.lost_samples or 0
                numbered.append(item)
                continue
            if self._rate_hz and item.rate_hz != self._rate_hz:
                self._position = round(self._position * item.rate_hz / self._rate_hz)
            self._rate_hz = item.rate_hz
            numbered.append(replace(item, first_sample=self._position))
            self._position += len(item.samples)
        return numbered
