"""Metrics for Prometheus, made afresh at each scrape."""

from collections.abc import Callable, Iterator
from io import BytesIO

from prometheus_client import CollectorRegistry, MetricsHandler
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from edgediag.service.hub import Hub
from edgediag.service.outputs.listener import Listener
from edgediag.service.outputs.shown import UNKNOWN, shown_points
from edgediag.service.records import STATES, PointView
from edgediag.service.sections import PrometheusSection

_LONGEST_HEADERS = 16384
_GAUGES: dict[str, tuple[str, Callable[[PointView], float | None]]] = {
    "state_since_timestamp_seconds": ("When the state began.", lambda point: point.since),
    "measured_timestamp_seconds": ("When the latest reading ended.", lambda point: point.measured),
    "acknowledged": ("1 if what stands is acknowledged.", lambda point: point.acknowledged),
    "crest_factor": ("Peak over RMS.", lambda point: point.crest_factor),
    "kurtosis": ("Kurtosis of the signal.", lambda point: point.kurtosis),
    "velocity_meters_per_second": (
        "RMS velocity.",
        lambda point: None if point.velocity_mm_s is None else point.velocity_mm_s / 1000,
    ),
    "speed_rpm": ("Shaft speed.", lambda point: point.rpm),
    "rise_decibels": ("Largest rise of any level over the baseline.", lambda point: point.rise_db),
}
_LEVELS = {"rms": "RMS, in the signal's unit.", "peak": "Peak, in the signal's unit."}
_COUNTERS = {
    "samples": "Samples received.",
    "lost_samples": "Samples known to be lost.",
    "gaps": "Breaks in the signal.",
}


class PrometheusOutput:
    """Answers scrapes from construction until `close`."""

    def __init__(self, section: PrometheusSection, hub: Hub) -> None:
        registry = CollectorRegistry()
        registry.register(_HubCollector(hub))
        handler = _ScrapeHandler.factory(registry)
        self._listener = Listener("prometheus", section.bind, section.port, handler)

    def close(self) -> None:
        self._listener.close()


class _ScrapeHandler(MetricsHandler):
    timeout = 10

    def parse_request(self) -> bool:
        # http.server alone would hold 6 MB of headers for each client.
        headers = bytearray()
        while (line := self.rfile.readline(_LONGEST_HEADERS)).strip():
            headers += line
            if len(headers) >= _LONGEST_HEADERS:
                return False
        self.rfile.close()
        self.rfile = BytesIO(headers)
        return super().parse_request()


class _HubCollector(Collector):
    def __init__(self, hub: Hub) -> None:
        self._hub = hub

    def collect(self) -> Iterator[Metric]:
        overview = self._hub.overview()
        stalled = _gauge("stalled", "1 if the monitoring has stopped moving.")
        stalled.add_metric([overview.site], overview.stalled)
        yield stalled
        trouble = _gauge("trouble", "Present while the service has this trouble.", "subject")
        for subject in overview.troubles:
            trouble.add_metric([overview.site, subject], 1)
        yield trouble
        points = shown_points(overview)
        yield from _states(overview.site, points)
        yield from _figures(overview.site, points)


def _states(site: str, points: list[PointView]) -> Iterator[Metric]:
    state = _gauge("state", "1 for the point's state, 0 for the others.", "point", "state")
    standing = _gauge(
        "standing", "Present while a warning or alarm stands.", "point", "severity", "cause"
    )
    for point in points:
        for name in (*STATES, UNKNOWN):
            state.add_metric([site, point.name, name], point.state == name)
        if point.standing:
            standing.add_metric([site, point.name, point.standing, point.standing_cause or ""], 1)
    yield from (state, standing)


def _figures(site: str, points: list[PointView]) -> Iterator[Metric]:
    for name, (meaning, read) in _GAUGES.items():
        gauge = _gauge(name, meaning, "point")
        for point in points:
            if (figure := read(point)) is not None:
                gauge.add_metric([site, point.name], figure)
        yield gauge
    for name, meaning in _LEVELS.items():
        gauge = _gauge(name, meaning, "point", "unit")
        for point in points:
            if (figure := getattr(point, name)) is not None:
                gauge.add_metric([site, point.name, point.unit or ""], figure)
        yield gauge
    for name, meaning in _COUNTERS.items():
        counter = CounterMetricFamily(f"edgediag_{name}", meaning, labels=["site", "point"])
        for point in points:
            counter.add_metric([site, point.name], getattr(point, name))
        yield counter


def _gauge(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"edgediag_{name}", meaning, labels=["site", *labels])
