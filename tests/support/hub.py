"""A `Hub` held in memory, to test an output without the monitoring behind it."""

import math
import socket
import threading
import time
from contextlib import closing
from functools import cache
from http.client import HTTPConnection

from edgediag import analyze
from edgediag.diagnosis.measurement import Figures
from edgediag.service.records import Event, LastRun, Overview, PointView, TrendRow
from edgediag.service.trend import thinned
from support.monitoring import PUMP, RATE_HZ, signal


def point(name="pump", state="ok", cause="", **fields):
    """Any of its fields that `Figures` has are those of its one axis."""
    levels = {key: fields.pop(key) for key in Figures.__struct_fields__ if key in fields}
    figures = Figures(**{"channel": "x"} | levels)
    own = {"since": 1.7e9, "leading": figures, "axes": (figures,) if levels else ()}
    return PointView(name=name, state=state, cause=cause, **own | fields)


def trend_row(time, state="ok", **levels):
    figures = Figures(channel="x", **levels)
    return TrendRow(time=time, state=state, leading=figures, axes=(figures,) if levels else ())


@cache
def last_run(fault="healthy", axes=1):
    """Of the simulated pump."""
    analysis = analyze(signal(4, 1800, fault, axes=axes), rate=RATE_HZ, unit="g", **PUMP)
    return LastRun(time=1.7e9, axes=analysis.figures, examination=analysis.examination)


class MemoryHub:
    """Tests set `points`, `stalled` and `trends`, and read `troubles` and `confirmed`."""

    subscriptions, config_path = (), None

    def __init__(self, *points, site="plant"):
        self.site = site
        self.points = points
        self.stalled = False
        self.trends = {}
        self.waveforms = {}
        self.events = []
        self.troubles = {}
        self.confirmed = {}
        self._lock = threading.Lock()

    def add_event(self, point="pump", kind="state", **fields):
        with self._lock:
            fields = {"time": time.time()} | fields
            event = Event(sequence=len(self.events) + 1, point=point, kind=kind, **fields)
            self.events.append(event)
        return event

    def overview(self):
        return Overview(
            site=self.site,
            time=time.time(),
            points=tuple(self.points),
            troubles=dict(self.troubles),
            stalled=self.stalled,
        )

    def recent_events(self, limit, point=None, before=math.inf):
        own = [each for each in self.events if point in (None, each.point)]
        return [each for each in reversed(own) if each.sequence < before][:limit]

    def waveform(self, sequence):
        return self.waveforms.get(sequence)

    def history(self, point, seconds):
        return iter(self.trends.get(point, []))

    def trend(self, point, seconds, most_rows):
        return thinned(self.trends.get(point, []), most_rows)

    def undelivered(self, output, limit):
        done = self.confirmed.get(output, 0)
        return self.events[done : done + limit]

    def confirm(self, output, sequence):
        self.confirmed[output] = sequence

    def report(self, subject, trouble):
        if trouble is None:
            self.troubles.pop(subject, None)
        else:
            self.troubles[subject] = trouble


def free_port(host="127.0.0.1"):
    with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
        probe.bind((host, 0))
        return probe.getsockname()[1]


def scrape(port, host="127.0.0.1"):
    with closing(HTTPConnection(host, port, timeout=30)) as connection:
        connection.request("GET", "/metrics")
        return connection.getresponse().read().decode()


def eventually(condition, seconds=30):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.02)
    return found
