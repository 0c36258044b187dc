"""The seam between the monitoring and its outputs."""

from collections.abc import Sequence
from typing import Protocol

from edgediag.service.records import Event, Overview, TrendRow


class Hub(Protocol):
    """What an output may ask of the service. Any thread may call it, and no call raises."""

    def overview(self) -> Overview:
        """The latest, which is under a second old unless it is `stalled`."""

    def recent_events(self, limit: int) -> Sequence[Event]:
        """Newest first."""

    def trend(self, point: str, seconds: float, most_rows: int) -> Sequence[TrendRow]:
        """The latest stretch of a point's history, oldest first, thinned to its worst rows."""

    def undelivered(self, output: str, limit: int) -> Sequence[Event]:
        """The oldest events that `output` has not confirmed, also from before a restart."""

    def confirm(self, output: str, sequence: int) -> None:
        """Every event up to `sequence` has arrived."""

    def report(self, subject: str, trouble: str | None) -> None:
        """Say what is wrong with `subject`, or with None that all is well. Repeats are ignored."""


class Output(Protocol):
    """Built from its section of the config and a `Hub`. It works on threads of its own."""

    def close(self) -> None:
        """Stop within a few seconds."""
