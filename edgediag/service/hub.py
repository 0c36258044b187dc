"""What the outputs see of a running service. A point is shown only as the disk knows it."""

import time
from collections import deque
from collections.abc import Sequence
from pathlib import Path

from edgediag.errors import EdgediagError
from edgediag.service.actions import Request
from edgediag.service.clock import Clock
from edgediag.service.control import ask
from edgediag.service.event_log import Troubles
from edgediag.service.records import Overview, PointView, Subscription
from edgediag.service.storage.store import Store

STALLED_S = 10.0


class LiveHub:
    """The `Hub` of a running service. Only the working loop calls `publish`."""

    def __init__(
        self, site: str, store: Store, troubles: Troubles, clock: Clock, config_path: Path | None
    ) -> None:
        self.config_path = config_path and config_path.absolute()
        self.site, self._store, self._troubles, self._clock = site, store, troubles, clock
        archive = store.archive
        self.recent_events, self.trend = archive.recent_events, archive.trend
        self.undelivered, self.confirm = archive.undelivered, archive.confirm
        self.history, self.waveform = archive.history, archive.waveform
        self.subscriptions: Sequence[Subscription] = ()
        self.report = troubles.report
        self._views: dict[str, deque[tuple[int, PointView]]] = {}
        """By point: the view that is shown, and then those that wait, with their tickets."""
        self.publish(())

    def publish(self, points: Sequence[PointView]) -> None:
        """Show each point as it is now or, while its record is being written, as it last was."""
        self._views = {view.name: self._with(view) for view in points}
        shown = tuple(views[0][1] for views in self._views.values())
        self._latest = (shown, self._clock.wall(), time.monotonic())

    def overview(self) -> Overview:
        points, wall, published_s = self._latest
        return Overview(
            site=self.site,
            time=wall,
            points=points,
            troubles=self._troubles.present(),
            stalled=time.monotonic() - published_s > STALLED_S,
        )

    def carry_out(self, request: Request) -> str:
        answer = ask(self._store.folder, request)
        if answer is None or not answer.ok:
            raise EdgediagError(answer.text if answer else "The service takes no commands.")
        return answer.text

    def _with(self, view: PointView) -> deque[tuple[int, PointView]]:
        if not (views := self._views.get(view.name)):
            return deque([(0, view)])  # A point's first view is of what was read from the disk.
        ticket = self._store.ticket(view.name)
        if len(views) > 1 and views[-1][0] == ticket:
            views.pop()
        views.append((ticket, view))
        # Each is shown in its turn, so even a point that changes faster than the disk moves on.
        while len(views) > 1 and views[1][0] <= self._store.settled:
            views.popleft()
        return views
