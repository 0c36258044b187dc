"""A forked process that takes the numbers of jobs from a pipe, and sends back what they give."""

import gc
import logging
import os
import pickle
import select
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterable
from contextlib import suppress
from enum import Enum, auto
from socket import socket, socketpair
from typing import Any

from edgediag.spreading.capacity import CORES_VARIABLE
from edgediag.spreading.link import send

TICKET_BYTES = 4
_SEND_EVERY_S = 0.05
_TIME_TO_TIDY_S = 2
_STOPS = (signal.SIGINT, signal.SIGTERM)


class Kind(Enum):
    """Of what a job gives. It ends with a result or an error."""

    TOLD = auto()
    LOGGED = auto()
    RESULT = auto()
    ERROR = auto()


Message = tuple[Kind, Any]
Task = Callable[[int, Callable[[Any], None]], object]
"""Takes a job's number, and a function to tell things to."""


class Worker:
    """For each job it sends the ticket, batches of messages, and then nothing, as the end.

    It stops when nobody can write to `tickets` any more, and so also if its parent is killed.
    """

    def __init__(self, task: Task, tickets: int, parents_ends: Iterable[int]) -> None:
        self.job: int | None = None
        self.link, theirs = socketpair()
        for end in self.link, theirs:
            end.settimeout(None)  # Whatever default the program has set.
        _flush_streams()
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, _STOPS)
        try:
            self._pid: int | None = os.fork()
            if not self._pid:
                _live(task, tickets, theirs, [*parents_ends, self.link.fileno()])
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            theirs.close()

    def end(self) -> int:
        """Wait for it to go. Gives its exit status, or the negative of the signal that ended it."""
        self.link.close()
        pid, self._pid, status = self._pid, None, 0
        with suppress(ChildProcessError):  # The program may have told Linux not to keep any.
            status = os.waitpid(pid, 0)[1] if pid else 0
        return os.waitstatus_to_exitcode(status)


def _live(task: Task, tickets: int, link: socket, parents_ends: list[int]) -> None:
    """Never returns into the parent's code. Ctrl-C and SIGTERM stay blocked: they are for it."""
    try:
        try:
            gc.freeze()  # A search of the parent's objects would copy their pages.
            os.environ[CORES_VARIABLE] = "1"  # The others are taken.
            for descriptor in parents_ends:
                os.close(descriptor)
            signal.signal(signal.SIGUSR1, signal.default_int_handler)
            threading.Thread(target=_stop_when_dismissed, args=[tickets], daemon=True).start()
            outbox, log = _Outbox(link), logging.getLogger("edgediag")
            log.handlers, log.propagate = [outbox], False
            while ticket := os.read(tickets, TICKET_BYTES):
                send(link, ticket)
                try:
                    outbox.add(Kind.RESULT, task(int.from_bytes(ticket), outbox.tell))
                except (Exception, SystemExit) as error:
                    outbox.add(Kind.ERROR, _portable(error))
                _flush_streams()
                outbox.send()
                send(link)
        finally:
            os._exit(1)
    finally:  # The one interruption may come within the other.
        os._exit(1)


def _stop_when_dismissed(tickets: int) -> None:
    """By an exception, so that a file which is being written is cleared away."""
    hangup = select.poll()
    hangup.register(tickets, select.POLLHUP)
    hangup.poll()
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGUSR1)
    time.sleep(_TIME_TO_TIDY_S)
    os._exit(1)


class _Outbox(logging.Handler):
    """Sends in batches, since waking the parent takes longer than classifying a window."""

    def __init__(self, link: socket) -> None:
        super().__init__()
        self._link, self._sent_s = link, time.monotonic()
        self._batch: list[bytes] = []

    def tell(self, news: object) -> None:
        self.add(Kind.TOLD, news)
        if time.monotonic() > self._sent_s + _SEND_EVERY_S:
            self.send()

    def emit(self, record: logging.LogRecord) -> None:
        record.msg, record.args, record.exc_info = record.getMessage(), None, None
        self.add(Kind.LOGGED, record)

    def add(self, kind: Kind, value: object) -> None:
        self._batch.append(pickle.dumps((kind, value), pickle.HIGHEST_PROTOCOL))

    def send(self) -> None:
        send(self._link, *self._batch)
        self._batch, self._sent_s = [], time.monotonic()


def _portable(error: BaseException) -> BaseException:
    """The error with its traceback as a note, or its words if it cannot be rebuilt."""
    story = "".join(traceback.format_exception(error))
    try:
        copy: BaseException = pickle.loads(pickle.dumps(error))
    except Exception:  # A class may do anything in its constructor.
        copy = RuntimeError(f"{type(error).__name__}: {error}")
    copy.add_note(f"In a worker:\n{story}")
    return copy


def _flush_streams() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(AttributeError, OSError, ValueError):
            stream.flush()
