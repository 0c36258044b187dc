"""Announcing: an event is numbered, stored, and only then logged."""

import logging
from collections.abc import Callable

from edgediag.service.clock import Clock
from edgediag.service.records import Event
from edgediag.service.store.ledger import Ledger

LOG = logging.getLogger("edgediag.service")
_LONGEST_MESSAGE = 1000
_STATE_LEVELS = {
    "alarm": logging.ERROR,
    "warning": logging.WARNING,
    "sensor_fault": logging.WARNING,
    "offline": logging.WARNING,
}

Listener = Callable[[Event, float], None]
"""Takes each event, with the seconds of signal that its point has seen."""


class Journal:
    """Used by the working loop alone."""

    def __init__(self, ledger: Ledger, clock: Clock, listener: Listener | None = None) -> None:
        self.ledger, self.clock, self._listener = ledger, clock, listener

    def announce(
        self,
        kind: str,
        message: str,
        *,
        point: str | None = None,
        state: str | None = None,
        cause: str = "",
        standing: str | None = None,
        waveform: str | None = None,
        durable: bool = False,
        t: float = 0.0,
    ) -> None:
        """With `durable`, the event and every point's record are committed first."""
        event = Event(
            sequence=self.ledger.sequence + 1,
            time=round(self.clock.wall(), 3),
            point=point,
            kind=kind,
            state=state,
            cause=cause,
            message=tidy(message),
            standing=standing,
            waveform=waveform,
        )
        self.ledger.add_event(event, durable=durable)
        level = logging.WARNING if kind == "trouble" else _STATE_LEVELS.get(state or "")
        LOG.log(level or logging.INFO, "%s", describe(event))
        if self._listener:
            self._listener(event, t)


def tidy(message: str) -> str:
    """A device's or a library's words, short enough and encodable."""
    return message[:_LONGEST_MESSAGE].encode(errors="backslashreplace").decode()


def describe(event: Event) -> str:
    """An event in a sentence."""
    heading = event.state or event.kind
    if event.cause:
        heading += f" ({event.cause})"
    if event.standing and event.standing != event.state:
        heading += f", {event.standing} standing"
    subject = f"{event.point}: " if event.point else ""
    saved = f" Waveform: {event.waveform}" if event.waveform else ""
    return f"{subject}{heading}. {event.message}{saved}"
