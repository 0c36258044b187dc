"""The slow half of a reload, which is kept off the working loop: loading, and changing outputs."""

import gc
import threading
from collections.abc import Mapping
from concurrent.futures import Future
from pathlib import Path

from edgediag.errors import EdgediagError, UsageError
from edgediag.service.clock import Clock
from edgediag.service.config import load_config
from edgediag.service.loading import OutputSetup, Setup, check_listeners, load_setup
from edgediag.service.records import Hub, Output
from edgediag.service.systemd.unit import check_allowed


class Outputs:
    """Those that run. Any thread may change them."""

    def __init__(self, hub: Hub) -> None:
        self._hub, self._lock = hub, threading.Lock()
        self._running: dict[str, tuple[OutputSetup, Output]] = {}
        self._is_closed = False

    def change_to(self, setup: Setup) -> None:
        """Start and stop only those that differ. If one cannot start, all are as they were."""
        with self._lock:
            if self._is_closed:
                return
            before, site = {key: each for key, (each, _) in self._running.items()}, self._hub.site
            listeners = {key: each for key, each in setup.outputs.items() if each.listens}
            others = {key: each for key, each in before.items() if not each.listens}
            try:
                # Nobody outside hears of it until no port can turn out to be taken.
                self._run(listeners | others, site)
                self._run(setup.outputs, setup.config.site)
            except Exception:
                self._restore(before, site)
                raise

    def close(self) -> None:
        """Stop them for good."""
        with self._lock:
            self._is_closed = True
            self._run({}, self._hub.site)

    def _run(self, wanted: Mapping[str, OutputSetup], site: str) -> None:
        for key, (each, output) in reversed(list(self._running.items())):
            if key not in wanted or wanted[key].identity != each.identity:
                del self._running[key]
                output.close()
                if not self._is_closed:
                    self._hub.report(key, None)
        self._hub.site = site
        for key, each in wanted.items():
            if key not in self._running:
                self._hub.report(key, None)
                self._running[key] = each, each.start(self._hub)

    def _restore(self, before: Mapping[str, OutputSetup], site: str) -> None:
        try:
            self._run(before, site)
        except EdgediagError as error:
            for key in before.keys() - self._running.keys():
                self._hub.report(key, f"It could not be started again. {error}")


def prepare(path: Path, running: Setup, outputs: Outputs, hub: Hub, clock: Clock) -> Future[Setup]:
    """Check and load the config, and give it its outputs. A failure has changed nothing."""
    prepared: Future[Setup] = Future()

    def work() -> None:
        # Closed outputs and sources lie in cycles, which a steady service seldom has collected.
        gc.collect()
        try:
            config = load_config(path)
            if config.state_dir.resolve() != running.config.state_dir.resolve():
                raise UsageError(
                    "Only a restart can change it. Under systemd, run `edgediag service install`.",
                    setting="state_dir",
                )
            check_allowed(path, config)
            axes = {point.name: len(point.axes) for point in hub.overview().points}
            setup = load_setup(config, clock, running, axes)
            check_listeners(config)
            outputs.change_to(setup)
        except Exception as error:  # Whatever it is, the service goes on as it was.
            prepared.set_exception(error)
        else:
            prepared.set_result(setup)

    # A daemon, so that a file which never answers cannot keep the service from ending.
    threading.Thread(target=work, name="reload", daemon=True).start()
    return prepared
