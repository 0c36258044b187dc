"""The demo: a simulated board on a pseudo-terminal, watched with the network that we ship."""

from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

from edgediag.pipeline.events import Event
from edgediag.pipeline.monitor import Monitor
from edgediag.sources.opening import source_frames
from edgediag.sources.settings import SourceSettings
from edgediag.sources.virtual.board import running_board
from edgediag.sources.virtual.port import RPM, failing, sensor_frames
from edgediag.sources.virtual.signals import first_seconds

SOURCE = "simulated motor"
ONSET_S = 9
SECONDS = 24
SPEED_UP = 3


def demo_events(model: Path, stopped: Callable[[], bool]) -> Iterator[Event]:
    """The whole run, `SPEED_UP` times as fast as from a sensor."""
    monitor = Monitor(rpm=RPM, bearing="6205", learn=5, model=model, own_model=True)
    with (
        running_board(sensor_frames(failing(ONSET_S), seed=0), SPEED_UP) as port,
        closing(source_frames(SourceSettings(port=port), stopped=stopped)) as items,
    ):
        yield from monitor.follow(first_seconds(items, SECONDS), SOURCE)
