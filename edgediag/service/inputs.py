"""The service's open sources, each with the points that take its channels."""

import math
from collections import deque
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Protocol

from edgediag.service.clock import Clock
from edgediag.service.point import Point
from edgediag.signal.frames import Frame, Gap
from edgediag.sources.backlog import OVERFLOW
from edgediag.sources.device import Outage, OutageCause, explain
from edgediag.sources.opening import Source
from edgediag.sources.settings import SourceSettings

LAG_S = 3.0
_PIECE_S = 0.5
_TURN_S = 0.5


class Pollable(Protocol):
    """What is needed of a `Source`."""

    @property
    def ended(self) -> bool: ...

    @property
    def waited_s(self) -> float: ...

    def poll(self, timeout_s: float = 0) -> list[Frame | Gap]: ...

    def close(self, timeout_s: float | None = None) -> None: ...


class Input:
    """An open source, and the points that take its channels."""

    def __init__(self, source: Pollable, points: Sequence[Point], clock: Clock) -> None:
        self.source, self.points, self._steady = source, points, clock.steady
        self.late_s = -math.inf
        """When it was last found to lag."""
        self._has_ended = False
        self._outage: Gap | None = None
        self._pieces: deque[Frame | Gap] = deque()
        self._came_s = 0.0

    def serve(self, points: Sequence[Point]) -> None:
        """Go on with these points. A source tells of an outage only once, so it is repeated."""
        self.points = points
        if self._outage:
            for point in points:
                point.push(self._outage)

    def step(self) -> bool:
        """Pass on what has come, and say whether anything had.

        A long backlog takes many turns, so that it starves neither other sources nor the watchdog.
        """
        if not (self._pieces or self._has_ended):
            self._poll()
        if not self._pieces:
            return False
        began_s = self._steady()
        if (lag_s := began_s - self._came_s) > LAG_S:
            self.late_s = began_s
        for point in self.points:
            point.lag_s = lag_s
        while self._pieces:
            item = self._pieces.popleft()
            if isinstance(item, Frame) or item.offline:
                self._outage = item if isinstance(item, Gap) else None
            for point in self.points:
                point.push(item)
            if self._steady() - began_s >= _TURN_S:
                break
        return True

    def _poll(self) -> None:
        try:
            items = self.source.poll()
        except Exception as error:  # Whatever it is, it is this source's alone.
            items = [Outage.of(OutageCause.ERROR, explain(error))]
        self._has_ended = any(getattr(each, "code", None) is OutageCause.ENDED for each in items)
        if self.source.ended and not self._has_ended:
            self._has_ended = True
            items = [*items, Outage.of(OutageCause.ENDED, "The source has ended.")]
        if any(isinstance(each, Gap) and each.cause == OVERFLOW for each in items):
            self.late_s = self._steady()
        self._came_s = self._steady() - self.source.waited_s
        self._pieces.extend(_in_pieces(items))


def open_source(points: Sequence[Point]) -> Source:
    """The one that these points share."""
    return Source(_shared(points), channel=points[0].settings.channel, wait=True, paced=True)


def opening(points: Sequence[Point]) -> Hashable:
    """Equal as long as a source that was opened for some points would also serve others."""
    shared, first = _shared(points), points[0]
    # A file or a converter may give only the channel that is asked for.
    chosen = (shared.file, first.settings.channel) if shared.file or shared.iio else None
    return first.section.device, chosen, shared.baud, shared.rate_hz, shared.axes


def _shared(points: Sequence[Point]) -> SourceSettings:
    """With no unit or sensitivity, since each point applies its own."""
    own = [point.section.source_settings() for point in points]

    def agreed(key: str) -> Any:
        return next(filter(None, (getattr(each, key) for each in own)), None)

    device = {key: agreed(key) for key in ("baud", "rate_hz", "axes")}
    return replace(own[0], unit=None, sensitivity=None, **device)


def _in_pieces(items: Sequence[Frame | Gap]) -> Iterator[Frame | Gap]:
    """So that a monitor's alarm and waveform are still those of the event that it gives."""
    for item in items:
        if isinstance(item, Gap):
            yield item
        else:
            yield from item.pieces(math.ceil(_PIECE_S * item.rate_hz))
