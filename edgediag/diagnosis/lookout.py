"""Envelope evidence on a running machine, gathered often enough to be of use and no oftener."""

from collections import deque

import numpy as np

from edgediag.arrays import Float32Array
from edgediag.diagnosis.evidence import Evidence, examine
from edgediag.signal.geometry import FaultOrders

MAX_BUFFER_S = 10.0
_MIN_BUFFER_S = 2.0
_TURNS = 40
_STEADY_RATIO = 1.01
_CONFIRM_AFTER_S = 2.0
# Half a reading, since a reading is a second only to the nearest sample.
_SLACK_S = 0.5


class Lookout:
    """Keeps the latest unbroken stretch at a steady speed, and what its envelope last showed."""

    def __init__(self, orders: FaultOrders | None) -> None:
        self._orders = orders
        self._pieces: deque[Float32Array] = deque()
        self._rate_hz = 1.0
        self._rpm: float | None = None
        self._first_rpm: float | None = None
        self._unseen_s = float("inf")
        self.evidence: Evidence | None = None
        """The latest on this stretch or, once it has ended, on the one before."""
        self.current = False
        """Whether `evidence` is of this stretch."""

    def add(self, samples: Float32Array, rate_hz: float, rpm: float | None, joined: bool) -> None:
        """Take a reading. `joined` says that it follows the one before without a break."""
        first = self._first_rpm
        steady = max(rpm / first, first / rpm) <= _STEADY_RATIO if rpm and first else rpm == first
        if not (joined and steady):
            self._pieces.clear()
            self._first_rpm, self._unseen_s, self.current = rpm, float("inf"), False
        self._pieces.append(samples)
        self._rate_hz, self._rpm = rate_hz, rpm
        self._unseen_s += len(samples) / rate_hz
        while len(self._pieces) > 1 and self._held_s() > MAX_BUFFER_S + _SLACK_S:
            self._pieces.popleft()

    def look_if_due(self, *, alone: bool, confirming: bool) -> None:
        """Examine every other bufferful, or at once to confirm a find or if no more will follow."""
        if not self._rpm:
            return
        wanted_s = min(max(_TURNS * 60 / self._rpm, _MIN_BUFFER_S), MAX_BUFFER_S)
        due = self._unseen_s + _SLACK_S >= (_CONFIRM_AFTER_S if confirming else 2 * wanted_s)
        if alone or (due and self._held_s() + _SLACK_S >= wanted_s):
            self.look(MAX_BUFFER_S if alone else wanted_s)

    def look(self, seconds: float = MAX_BUFFER_S) -> None:
        """Examine the end of the stretch now."""
        if self._orders and self._rpm and self._pieces:
            self.evidence = examine(self.last(seconds), self._rate_hz, self._rpm, self._orders)
            self._unseen_s, self.current = 0, True

    def last(self, seconds: float) -> Float32Array:
        """The end of the stretch."""
        return np.concatenate(self._pieces)[-round(seconds * self._rate_hz) :]

    def _held_s(self) -> float:
        return sum(map(len, self._pieces)) / self._rate_hz
