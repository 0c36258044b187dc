"""The service: one working loop that moves every point on, and everything that hangs on it."""

import time
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from typing import Self

import numpy as np

from edgediag.errors import EdgediagError
from edgediag.service.clock import Clock, JumpWatch
from edgediag.service.config import Config
from edgediag.service.control import Answer, ControlSocket, Request
from edgediag.service.feed import Feed, Pollable
from edgediag.service.figures import TREND_ROW_S
from edgediag.service.journal import Journal, Listener
from edgediag.service.live_hub import LiveHub
from edgediag.service.notify import Notifier
from edgediag.service.parts import load_models, output_starters
from edgediag.service.point import Point
from edgediag.service.records import STATES
from edgediag.service.store.folder import owning
from edgediag.service.store.ledger import Ledger
from edgediag.service.upkeep import Upkeep

_NAP_S = 0.1
_PUBLISH_S = 0.25
_LETTING_GO_S = 3.0
# `acknowledge` and `reset` hold the folder for a moment.
_FOLDER_PATIENCE_S = 2.0


class Service:
    """Entering it takes the state folder and starts the sources and outputs.

    `sources` takes the place of some points' own, by name.
    """

    hub: LiveHub

    def __init__(
        self,
        config: Config,
        sources: Mapping[str, Pollable] | None = None,
        *,
        clock: Clock | None = None,
        listener: Listener | None = None,
    ) -> None:
        self._config, self._sources, self._listener = config, sources or {}, listener
        self._clock = clock or Clock()
        self._points: dict[str, Point] = {}
        self._feeds: list[Feed] = []
        self._notifier = Notifier()
        self._control = ControlSocket(config.state_dir)
        self._published_s = 0.0

    def __enter__(self) -> Self:
        config, clock = self._config, self._clock
        models, starters = load_models(config), output_starters(config)
        _keep_freed_memory()
        with ExitStack() as stack:
            stack.enter_context(owning(config.state_dir, _FOLDER_PATIENCE_S))
            self._ledger = ledger = Ledger(config.state_dir)
            self._journal = journal = Journal(ledger, clock, self._listener)
            self.hub = LiveHub(config.site, journal)
            takers = ["mqtt"] if config.mqtt else []
            self._upkeep = Upkeep(
                journal, self.hub, self._save, config.max_storage_mb * 1e6, takers
            )
            self._jumps = JumpWatch(clock, ledger.last_time)
            self._minute_ends_s = clock.steady() + TREND_ROW_S
            ledger.delivered(takers)
            stack.callback(self._finish)
            for section in config.points:
                self._feeds.append(feed := Feed(section, self._sources.get(section.name)))
                point = Point(section, models[section.name], feed, journal, config.state_dir)
                self._points[section.name] = point
            self._publish()
            for start in starters:
                stack.enter_context(closing(start(self.hub)))
            stack.enter_context(closing(self._control))
            count = len(config.points)
            message = (
                f"Watching {count} point{'s' * (count != 1)}, with state in {config.state_dir}."
            )
            journal.announce("started", message, durable=True)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._notifier.send("STOPPING=1")
        self._stack.close()

    def run(self, stopped: Callable[[], bool]) -> None:
        """Work until `stopped` says so."""
        self._keep_house()
        self._notifier.send("READY=1")
        while not stopped():
            began_s = time.monotonic()
            self.step()
            self._control.serve(self._answer, max(began_s + _NAP_S - time.monotonic(), 0))

    def step(self) -> bool:
        """Give each point a turn, and say whether any had work."""
        worked = False
        for point in self._points.values():
            worked |= point.step()
            # Also between points, so that catching up on a backlog does not look like a hang.
            if self._clock.steady() - self._published_s >= _PUBLISH_S:
                self._keep_house()
        if self._clock.steady() >= self._minute_ends_s:
            self._minute_ends_s = self._clock.steady() + TREND_ROW_S
            for point in self._points.values():
                point.end_minute()
            self._keep_house()
        return worked

    def _keep_house(self) -> None:
        self._upkeep.step()
        self.hub.report("clock", self._jumps.trouble())
        self.hub.report("control", self._control.listen())
        self.hub.announce_troubles()
        self._publish()
        self._notifier.status(self._status())
        self._notifier.alive()

    def _publish(self) -> None:
        self._published_s = self._clock.steady()
        self.hub.publish(tuple(point.view() for point in self._points.values()))

    def _status(self) -> str:
        overview = self.hub.overview()
        counts = Counter(point.state for point in overview.points)
        states = ", ".join(f"{counts[state]} {state}" for state in STATES if counts[state])
        return states + "".join(f"; trouble with {subject}" for subject in overview.troubles)

    def _answer(self, request: Request) -> Answer:
        try:
            text = self._carry_out(request)
        except EdgediagError as error:
            return Answer(False, str(error))
        self._publish()
        trouble = self._upkeep.trouble() if request.action != "health" else None
        return Answer(not trouble, f"{text} {trouble or ''}".strip())

    def _carry_out(self, request: Request) -> str:
        if request.action == "health":
            return self._status()
        if request.action == "flush":
            if self._ledger.has_rows_waiting:
                self._upkeep.flush()
            return ""
        if request.point not in self._points:
            raise EdgediagError(
                f"The running service has no point {request.point!r} yet. Restart it."
            )
        if request.action == "reset":
            return self._points[request.point].reset()
        if request.action == "acknowledge":
            return self._points[request.point].keeper.acknowledge()
        raise EdgediagError(f"The running service cannot {request.action}. Restart it.")

    def _save(self) -> None:
        for point in self._points.values():
            point.keeper.save()

    def _finish(self) -> None:
        for feed in self._feeds:
            feed.stop()
        for point in self._points.values():
            point.end_minute()
            point.close()
        if not self._ledger.commit(last=True):
            message = f"The latest history is lost: {self._ledger.failure}."
            self._journal.announce("trouble", message, cause="disk")
        deadline_s = time.monotonic() + _LETTING_GO_S
        for feed in self._feeds:
            feed.join(deadline_s)


def _keep_freed_memory() -> None:
    """Spare the kernel from mapping each reading's scratch arrays anew.

    glibc keeps up to twice the largest block that has been freed: see M_MMAP_THRESHOLD in
    mallopt(3).
    """
    np.empty(12 << 20, np.uint8)
