"""A pipe as a live device."""

import threading
from pathlib import Path

from edgediag.errors import SourceError
from edgediag.signal.frames import Frame, Gap
from edgediag.sources.backlog import Backlog
from edgediag.sources.device import (
    READ_TIMEOUT_S,
    CannotOpenError,
    DeviceEndedError,
    DeviceLostError,
)
from edgediag.sources.files import frames_of
from edgediag.sources.files.formats import pipe_reader
from edgediag.sources.files.pipe import Pipe
from edgediag.sources.settings import SourceSettings


class PipeDevice:
    """The file readers wait for their bytes, so they run on a thread of their own.

    With `reopens`, a FIFO's next writer is waited for when one has gone.
    """

    can_wait = True

    def __init__(self, path: Path, settings: SourceSettings, *, reopens: bool) -> None:
        self._path, self._rate_hz, self._axes = path, settings.rate_hz, settings.axes
        self._ending = DeviceLostError if reopens else DeviceEndedError
        self._thread: threading.Thread | None = None
        self._backlog = Backlog()

    def open(self) -> None:
        try:
            self._pipe = Pipe(self._path)
        except OSError as error:
            raise CannotOpenError(f"Cannot open {self._path}: {error.strerror}.") from error
        self._backlog = Backlog()
        self._failure: Exception = SourceError("")
        self._thread = threading.Thread(target=self._pump, name="pipe", daemon=True)
        self._thread.start()

    def read(self) -> list[Frame | Gap]:
        assert self._thread
        has_ended = not self._thread.is_alive()
        if not (items := self._backlog.take(READ_TIMEOUT_S)) and has_ended:
            raise self._failure
        return items

    def close(self) -> None:
        thread, self._thread = self._thread, None
        if thread:
            self._pipe.stopping.set()
            self._backlog.close()
            thread.join()

    def finish(self) -> list[Frame | Gap]:
        """What the reader still held."""
        return self._backlog.take(0)

    def _pump(self) -> None:
        self._failure = self._ending(f"The writer has closed {self._pipe.name}.")
        try:
            with self._pipe:
                for item in frames_of(
                    pipe_reader(self._pipe, self._axes), self._rate_hz, self._pipe.name
                ):
                    self._backlog.put([item], wait=True)
        except Exception as error:  # It is raised again on the thread that reads.
            self._failure = error
        self._backlog.close()
