"""A `Hub` held in memory, to test an output without the monitoring behind it."""

import socket
import threading
import time

from edgediag.service.records import Event, Overview, PointView


def point(name="pump", state="ok", cause="", **figures):
    return PointView(name=name, state=state, cause=cause, **({"since": 1.7e9} | figures))


class MemoryHub:
    """Tests set `points`, `stalled` and `trends`, and read `troubles` and `confirmed`."""

    def __init__(self, *points, site="plant"):
        self.site = site
        self.points = points
        self.stalled = False
        self.trends = {}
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

    def recent_events(self, limit):
        return self.events[::-1][:limit]

    def trend(self, point, seconds, most_rows):
        return self.trends.get(point, [])[-most_rows:]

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


def eventually(condition, seconds=30):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.02)
    return found
