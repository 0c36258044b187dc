"""The parent's side of some workers: it deals out the jobs, and puts what they give in order.

The standard library's pools cannot pass on what a job says meanwhile, stop one, or name one whose
worker died.
"""

import io
import logging
import os
import pickle
import select
import signal
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from edgediag.errors import WorkerError
from edgediag.spreading.capacity import CORES_VARIABLE
from edgediag.spreading.link import receive
from edgediag.spreading.worker import TICKET_BYTES, Kind, Message, Task, Worker

# The tickets of so many fit the smallest pipe.
_JOBS_AHEAD = 1000
_MOST_HELD_BYTES = 16 << 20


class Pool:
    """A free worker takes the next job by itself, so none waits while the caller is busy."""

    def __init__(self, jobs: int, name: Callable[[int], str]) -> None:
        self._jobs, self._name = jobs, name
        self._workers: list[Worker] = []
        self._tickets, self._dealer = os.pipe()
        self._batches: dict[int, deque[bytes]] = defaultdict(deque)
        self._held_bytes = 0
        self._deaths: dict[int, WorkerError] = {}

    def start(self, count: int, task: Task) -> int:
        """As many workers as the system allows, up to `count`."""
        for number in range(_JOBS_AHEAD):
            self._deal(number)
        with suppress(OSError):
            while len(self._workers) < count:
                ends = [self._dealer, *(each.link.fileno() for each in self._workers)]
                self._workers.append(Worker(task, self._tickets, ends))
        return len(self._workers)

    def close(self) -> None:
        os.close(self._dealer)
        os.close(self._tickets)
        for worker in self._workers:
            worker.end()

    def result(self, number: int, hear: Callable[[Any], None]) -> Any:
        for kind, value in self._messages(number):
            if kind is Kind.TOLD:
                hear(value)
            elif kind is Kind.LOGGED:
                logging.getLogger(value.name).handle(value)
            elif kind is Kind.ERROR:
                raise value
            else:
                break
        del self._batches[number]
        self._deal(number + _JOBS_AHEAD)
        return value

    def _deal(self, number: int) -> None:
        if number < self._jobs:
            os.write(self._dealer, number.to_bytes(TICKET_BYTES))

    def _messages(self, number: int) -> Iterator[Message]:
        while True:
            while not self._batches[number]:
                if number in self._deaths:
                    raise self._deaths[number]
                self._receive(number)
            batch = self._batches[number].popleft()
            self._held_bytes -= len(batch)
            stream = io.BytesIO(batch)
            while stream.tell() < len(batch):
                yield pickle.load(stream)

    def _receive(self, due: int) -> None:
        """Once much is held, those that are ahead are left to wait at their full sockets."""
        if not self._workers:
            raise next(reversed(self._deaths.values()))
        has_room = self._held_bytes < _MOST_HELD_BYTES
        heeded = select.poll()
        for worker in self._workers:
            if has_room or (worker.job or 0) <= due:
                heeded.register(worker.link, select.POLLIN)
        ready = dict(heeded.poll())
        for worker in [each for each in self._workers if each.link.fileno() in ready]:
            try:
                received = receive(worker.link)
            except (EOFError, OSError):
                self._bury(worker)
                continue
            if worker.job is None:
                worker.job = int.from_bytes(received)
            elif received:
                self._batches[worker.job].append(received)
                self._held_bytes += len(received)
            else:
                worker.job = None

    def _bury(self, worker: Worker) -> None:
        """The jobs before its own are still finished."""
        self._workers.remove(worker)
        status = worker.end()
        how = (
            f"signal {-status} ({signal.strsignal(-status)})" if status < 0 else f"status {status}"
        )
        busy = "" if worker.job is None else f" for {self._name(worker.job)}"
        error = WorkerError(
            f"The worker{busy} ended with {how}. If memory ran out, set {CORES_VARIABLE}=1 and "
            "try again."
        )
        if worker.job is None:  # It may have taken a ticket with it.
            raise error
        self._deaths[worker.job] = error
