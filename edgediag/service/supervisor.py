"""The service: one working loop that moves every point on, and everything that hangs on it."""

import math
import time
from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from concurrent.futures import Future
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Self

import numpy as np

from edgediag.errors import EdgediagError
from edgediag.monitoring.states import State
from edgediag.service.actions import Request, act_on
from edgediag.service.clock import Clock, JumpWatch
from edgediag.service.config import Config
from edgediag.service.control import Answer, ControlSocket, Reply
from edgediag.service.event_log import EventLog, Listener, Troubles
from edgediag.service.hub import LiveHub
from edgediag.service.inputs import LAG_S, Input, Pollable, open_source, opening
from edgediag.service.loading import PointSetup, Setup, load_setup
from edgediag.service.memories import Memories
from edgediag.service.point import Point
from edgediag.service.reload import Outputs, prepare
from edgediag.service.speed import Feed, MachineSpeed, TopicFeed
from edgediag.service.storage.folder import owning
from edgediag.service.storage.history import left_out
from edgediag.service.storage.store import Store
from edgediag.service.systemd.notify import Notifier
from edgediag.service.trend import TREND_ROW_S
from edgediag.sources.device import explain

_LAG_REPORTED_FOR_S = 60.0
# A point saves its own memory at once when it has learned a level or its alarm changes.
_MATURING_SAVED_EVERY_S = 3600.0
_NAP_S = 0.1
_PUBLISH_S = 0.25
_LETTING_GO_S = 3.0
# `acknowledge` and `reset` hold the folder for a moment.
_FOLDER_PATIENCE_S = 2.0


class Service:
    """Entering it takes the state folder and starts the sources and outputs.

    `sources` takes the place of some points' own, by name. Like a `Source`, each gives frames in
    the device's own numbers. `path` is the config's file, which a reload reads again.
    """

    store: Store
    hub: LiveHub

    def __init__(
        self,
        config: Config,
        sources: Mapping[str, Pollable] | None = None,
        *,
        path: Path | None = None,
        clock: Clock | None = None,
        listener: Listener | None = None,
    ) -> None:
        self._config, self._given, self._listener = config, sources or {}, listener
        self._clock = clock or Clock()
        self._points: dict[str, Point] = {}
        self._inputs: list[Input] = []
        self._feeds: set[Feed] = set()
        self._machine_speeds: dict[str, MachineSpeed] = {}
        self._path = path
        self._reload: tuple[Future[Setup], list[Reply]] | None = None
        self._reload_replies: list[Reply] = []
        """One for each reload that was asked for and has not begun."""
        self._notifier = Notifier()
        self._control = ControlSocket(config.state_dir)
        self._published_s, self._maturing_saved_s = -math.inf, self._clock.steady()

    @property
    def speeds(self) -> dict[str, MachineSpeed]:
        """By point. Those of one machine share one."""
        return {name: point.speed for name, point in self._points.items()}

    def __enter__(self) -> Self:
        config, clock = self._config, self._clock
        setup = load_setup(config, clock)
        _keep_freed_memory()
        with ExitStack() as stack:
            stack.enter_context(owning(config.state_dir, _FOLDER_PATIENCE_S))
            self.store = store = Store(
                config.state_dir,
                clock,
                points=len(config.points),
                cap_bytes=_cap_bytes(config),
                outputs=setup.takers,
            )
            self._log = log = EventLog(store, clock, self._listener)
            self._troubles = Troubles(log)
            self.hub = LiveHub(config.site, store, self._troubles, clock, self._path)
            self._jumps = JumpWatch(clock, store.archive.last_time)
            self._minute_ends_s = clock.steady() + TREND_ROW_S
            self._memories = Memories(config.points, log)
            stack.callback(self._finish)
            self._take_up(setup)
            self._outputs = stack.enter_context(closing(Outputs(self.hub)))
            self._outputs.change_to(setup)
            stack.enter_context(closing(self._control))
            log.add("started", f"Watching {_points(config)}, with state in {config.state_dir}.")
            self._log_models({})
            if store.archive.unreadable:
                log.add("trouble", left_out(store.archive.unreadable), cause="history")
            store.sync()
            store.wait(for_history=False)
            self._keep_house()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        with self._stack:
            # The outputs are closed first, so they are given what still waits for the disk.
            self.store.wait(for_history=False)
            self._keep_house()
            self._notifier.send("STOPPING=1")

    def run(self, stopped: Callable[[], bool], hung_up: Callable[[], bool] = lambda: False) -> None:
        """Work until `stopped` says so, and reload whenever `hung_up` does."""
        self._notifier.send("READY=1")
        while not stopped():
            began_s = time.monotonic()
            if hung_up():
                self._reload_replies.append(lambda _: None)
            self.step()
            self._control.serve(self.answer, max(began_s + _NAP_S - time.monotonic(), 0))

    def step(self) -> bool:
        """Give each source's points a turn, and say whether any had work."""
        worked = False
        for each in self._inputs:
            worked |= each.step()
            # Also between sources, so that catching up on a backlog does not look like a hang.
            if self._clock.steady() - self._published_s >= _PUBLISH_S:
                self._keep_house()
        if self._clock.steady() >= self._minute_ends_s:
            self._minute_ends_s = self._clock.steady() + TREND_ROW_S
            for point in self._points.values():
                point.end_minute()
        self._move_reload_on()
        if self.store.has_news:
            self._keep_house()
        return worked

    def answer(self, request: Request, reply: Reply) -> None:
        """Carry out a command. What it changes is on the disk before `reply` is called."""
        if request.action == "health":
            reply(Answer(True, self._status()))
        elif request.action == "reload" and self._path:
            self._reload_replies.append(reply)
        elif request.action == "flush" and not self.store.archive.has_rows_waiting:
            reply(Answer(True, ""))
        elif request.action == "flush":
            self._reply_once(self._commit(), "", reply)
        else:
            try:
                text = self._carry_out(request)
            except EdgediagError as error:
                reply(Answer(False, str(error)))
            else:
                self._reply_once(self.store.sync(), text, reply)

    def _take_up(self, setup: Setup) -> None:
        """Bring the points, sources and feeds in line with it, leaving alone what is as it was."""
        spare = [(opening(each.points), each) for each in self._inputs]
        feeds, self._setup = set(setup.feeds.values()), setup
        for feed in self._feeds - feeds:
            feed.close()
        for feed in feeds - self._feeds:
            feed.start()
        self._feeds = feeds
        self.hub.subscriptions = [each for each in feeds if isinstance(each, TopicFeed)]
        for name in self._points.keys() - setup.points.keys():
            self._points[name].end_minute()
            self._points[name].close()
        self._log.models = {
            name: (each.model.name, each.model.sha256)
            for name, each in setup.points.items()
            if each.model
        }
        self._points = {name: self._point(each) for name, each in setup.points.items()}
        self._open_sources(spare)
        self._publish()

    def _point(self, setup: PointSetup) -> Point:
        speed = MachineSpeed(self._clock)
        if setup.feed:
            speed = setup.feed.speed
        elif setup.section.description:
            speed = self._machine_speeds.setdefault(setup.settings.machine.name, speed)
        if point := self._points.get(setup.section.name):
            point.change_to(setup, speed)
        return point or Point(setup, speed, self._memories, self._log)

    def _open_sources(self, spare: list[tuple[Hashable, Input]]) -> None:
        groups: dict[object, list[Point]] = {}
        # A speed signal is read before the points that it serves.
        for point in sorted(self._points.values(), key=lambda p: p.settings.speed_channel is None):
            groups.setdefault(point.section.device, []).append(point)
        wanted = {opening(points): points for points in groups.values()}
        kept = {key: each for key, each in spare if key in wanted}
        for _, each in spare:
            if each not in kept.values():
                each.source.close(0)
        self._inputs = []
        for key, points in wanted.items():
            if key in kept:
                kept[key].serve(points)
            else:
                given = next((self._given[p.name] for p in points if p.name in self._given), None)
                kept[key] = Input(given or open_source(points), points, self._clock)
            self._inputs.append(kept[key])

    def _move_reload_on(self) -> None:
        """One at a time. Whatever is asked for meanwhile is served by one more."""
        if self._reload and self._reload[0].done():
            (prepared, replies), self._reload = self._reload, None
            cause, text = self._end_reload(prepared)
            self._log.add("reload", text, cause=cause)
            self.store.sync()
            for reply in replies:
                reply(Answer(cause == "done", text))
        if self._reload_replies and self._path and not self._reload:
            prepared = prepare(self._path, self._setup, self._outputs, self.hub, self._clock)
            self._reload, self._reload_replies = (prepared, self._reload_replies), []

    def _end_reload(self, prepared: Future[Setup]) -> tuple[str, str]:
        try:
            setup = prepared.result()
        except Exception as error:
            text = f"The service keeps the config that it had. {explain(error)}"
            self._troubles.report("config", text)
            return "refused", text
        self._troubles.report("config", None)
        self.store.configure(_cap_bytes(setup.config), setup.takers)
        before = self._log.models
        self._memories.watch(setup.config.points)
        self._take_up(setup)
        self._log_models(before)
        text = f"Watching {_points(setup.config)}."
        trouble = setup.model_trouble()
        return ("partial", f"{text} {trouble}") if trouble else ("done", text)

    def _log_models(self, before: Mapping[str | None, tuple[str, str]]) -> None:
        for name in self._points:
            if (model := self._log.models.get(name)) != before.get(name):
                words = f"It uses {model[0]}, SHA-256 {model[1]}." if model else "It uses none."
                self._log.add("model", words, point=name)

    def _keep_house(self) -> None:
        store, report = self.store, self._troubles.report
        self._published_s = self._clock.steady()
        for point in self._points.values():
            point.keep_up()
        if store.is_due:
            self._commit()
        store.keep_to_cap()
        if store.archive.dropped and not store.trouble():
            count, store.archive.dropped = store.archive.dropped, 0
            message = f"{count:,} rows of history were lost while nothing could be written."
            self._log.add("trouble", message, cause="history")
        report("disk", store.settle())
        report("database", store.loss)
        report("clock", self._jumps.trouble())
        report("control", self._control.listen())
        report("lag", self._lag())
        report("model", self._setup.model_trouble())
        for subject in ("speed", "stop"):
            report(subject, self._trouble_of_points(subject))
        for subject, trouble in self._memories.troubles().items():
            report(subject, trouble)
        self._troubles.log()
        self._log.show()
        self._publish()
        self._notifier.status(self._status())
        self._notifier.alive()

    def _commit(self) -> Future[bool]:
        if self._clock.steady() >= self._maturing_saved_s + _MATURING_SAVED_EVERY_S:
            self._maturing_saved_s = self._clock.steady()
            self._memories.save()
        return self.store.commit()

    def _publish(self) -> None:
        self.hub.publish(tuple(point.view() for point in self._points.values()))

    def _lag(self) -> str | None:
        since_s = self._clock.steady() - _LAG_REPORTED_FOR_S
        late = [repr(p.name) for each in self._inputs if each.late_s > since_s for p in each.points]
        if not late:
            return None
        return (
            f"The monitoring has fallen more than {LAG_S:g} s behind the signal, or had to drop "
            "samples. Stop other programs, or watch fewer points on this board. This concerns "
            f"{', '.join(late)}."
        )

    def _trouble_of_points(self, subject: str) -> str | None:
        points: dict[str, list[str]] = {}
        for name, point in self._points.items():
            if trouble := point.troubles().get(subject):
                points.setdefault(trouble, []).append(repr(name))
        troubles = (f"{words} This concerns {', '.join(names)}." for words, names in points.items())
        return " ".join(troubles) or None

    def _status(self) -> str:
        overview = self.hub.overview()
        counts = Counter(point.state for point in overview.points)
        states = ", ".join(f"{counts[state]} {state}" for state in State if counts[state])
        return states + "".join(f"; trouble with {subject}" for subject in overview.troubles)

    def _carry_out(self, request: Request) -> str:
        name = request.point
        if name not in self._memories:
            raise EdgediagError(f"The running service has no point {name!r} yet. Reload it.")
        if request.action == "waveform" and name in self._points:
            self._points[name].save_waveform(request.by, request.note)
            return "A waveform is being saved. It is listed among the events."
        text = act_on(self._memories, self._log, request)
        if point := self._points.get(name):
            point.start_afresh() if request.action == "reset" else point.refresh()
        return text

    def _reply_once(self, commit: Future[bool], text: str, reply: Reply) -> None:
        def committed(_: object) -> None:
            if commit.result():
                reply(Answer(True, text))
            else:
                trouble = self.store.trouble() or "The latest history is not stored yet."
                reply(Answer(False, f"{text} {trouble}".strip()))

        commit.add_done_callback(committed)

    def _finish(self) -> None:
        for feed in self._feeds:
            feed.close()
        for each in self._inputs:
            each.source.close(0)
        for point in self._points.values():
            point.end_minute()
            point.close()
        self._memories.save()
        is_saved = self.store.close()
        if trouble := self.store.trouble():
            outcome = (
                "Alarms and baselines are saved, but the latest history may be lost."
                if is_saved
                else "The latest alarms, baselines and history are lost."
            )
            self._log.add("trouble", f"{outcome} {trouble}", cause="disk")
        self._log.show()
        deadline_s = time.monotonic() + _LETTING_GO_S
        for each in self._inputs:
            each.source.close(max(deadline_s - time.monotonic(), 0))


def _points(config: Config) -> str:
    return f"{len(config.points)} point{'s' * (len(config.points) != 1)}"


def _cap_bytes(config: Config) -> float:
    return config.max_storage_mb * 1e6


def _keep_freed_memory() -> None:
    """Spare the kernel from mapping each reading's scratch arrays anew.

    glibc keeps up to twice the largest block that has been freed: see M_MMAP_THRESHOLD in
    mallopt(3).
    """
    np.empty(12 << 20, np.uint8)
