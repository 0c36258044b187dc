"""The real service on a clock that the test moves, and the `run` command in the background."""

import json
import queue
import subprocess
import time
from contextlib import contextmanager, suppress
from functools import cache
from itertools import count

from edgediag.service.clock import Clock
from edgediag.service.config import Config
from edgediag.service.point_section import PointSection
from edgediag.service.supervisor import Service
from edgediag.signal.frames import Frame
from edgediag.signal.simulator import Condition, Simulation
from support.commands import EDGEDIAG

RATE_HZ = 4096
LOUD = 10
"""A gain that is an alarm by level alone."""
# Each service starts later than the one before it ended.
_EPOCHS = count(1.8e9, 1e5)


@cache
def second_of_signal():
    return Simulation(Condition(1800), rate_hz=RATE_HZ, seed=1).read(RATE_HZ)[:, None]


class Sensor:
    """Gives what it is handed, and raises it if that is an exception."""

    ended = False

    def __init__(self):
        self.items = queue.Queue()
        self.position = 0

    def poll(self, timeout_s=0):
        with suppress(queue.Empty):
            item = self.items.get(timeout=0.05)
            if isinstance(item, Exception):
                raise item
            return [item]
        return []

    def close(self):
        pass

    def frame(self, gain=1, rate_hz=RATE_HZ, channels=("x",), units=("g",)):
        frame = Frame(gain * second_of_signal(), rate_hz, self.position, channels, units)
        self.position = frame.next_sample
        return frame


class Plant:
    """Use it with `with`. Its points are played by hand, and the first is the default."""

    def __init__(self, folder, *names, sources=None, listener=None, keys=None, **settings):
        names = names or ("pump",)
        points = [PointSection(name=n, **{"port": "-", "learn": 5, **(keys or {})}) for n in names]
        self.sensors = {name: Sensor() for name in names} | (sources or {})
        self.first, self.now, self.epoch = names[0], 0.0, next(_EPOCHS)
        self.config = Config(state_dir=folder, points=tuple(points), **settings)
        clock = Clock(lambda: self.epoch + self.now, lambda: self.now)
        self.service = Service(self.config, self.sensors, clock=clock, listener=listener)

    def __enter__(self):
        self.hub = self.service.__enter__().hub
        return self

    def __exit__(self, *_):
        self.service.__exit__()

    def give(self, item, name=None):
        self.sensors[name or self.first].items.put(item)
        deadline = time.monotonic() + 30
        while not self.service.step():
            assert time.monotonic() < deadline
            time.sleep(0.0002)
        self.wait(1)

    def play(self, seconds, gain=1, name=None, **signal):
        for _ in range(seconds):
            self.give(self.sensors[name or self.first].frame(gain, **signal), name)

    def raise_alarm(self, name=None):
        self.play(8, name=name)
        self.play(5, LOUD, name=name)

    def wait(self, seconds):
        self.now += seconds
        self.service.step()

    def view(self, name=None):
        return next(p for p in self.hub.overview().points if p.name == (name or self.first))

    def events(self, **wanted):
        events = reversed(self.hub.recent_events(100_000))
        return [e for e in events if all(getattr(e, key) == wanted[key] for key in wanted)]


def write_config(folder, *points, rest=""):
    """`points` are dicts of keys. JSON's values are TOML's too."""
    tables = (
        "[[point]]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in point.items())
        for point in points
    )
    path = folder / "plant.toml"
    path.write_text('state_dir = "state"\nsite = "works"\n' + "".join(tables) + rest)
    return path


class Running:
    def __init__(self, process, output, log):
        self.process, self._output, self.log = process, output, log

    def objects(self, **wanted):
        assert self.process.poll() is None, self.log.read_text()
        objects = map(json.loads, self._output.read_text().split("\n")[:-1])
        return [each for each in objects if wanted.items() <= each.items()]


@contextmanager
def running(config, **options):
    """`edgediag run --json`, stopped with SIGTERM unless the test has killed it."""
    output, log = config.with_suffix(".out"), config.with_suffix(".log")
    with output.open("w") as stdout, log.open("w") as stderr:
        command = [EDGEDIAG, "run", config, "--json"]
        process = subprocess.Popen(command, stdout=stdout, stderr=stderr, **options)
    try:
        yield Running(process, output, log)
        if process.poll() is None:
            process.terminate()
            assert process.wait(60) == 0
        assert "Traceback" not in log.read_text()
    finally:
        process.kill()
        process.wait()
