"""Many recordings through the pipeline, each on its own."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from edgediag.errors import EdgediagError
from edgediag.inference.card import UNKNOWN
from edgediag.inference.classifier import Classifier
from edgediag.pipeline.events import Event, Summary
from edgediag.pipeline.loop import run
from edgediag.sources.files import file_frames


def run_files(
    paths: Iterable[Path],
    classifier: Classifier,
    *,
    on_error: Callable[[Path, EdgediagError], None],
    rate_hz: float | None = None,
    channel: str | None = None,
    hop: int | None = None,
) -> Iterator[Event]:
    """The events of each file in turn. One that cannot be read still gets its summary."""
    for path in paths:
        try:
            frames = file_frames(path, rate_hz, channel)
            yield from run(frames, classifier, source=str(path), channel=channel, hop=hop)
        except EdgediagError as error:
            on_error(path, error)
            yield Summary(
                source=str(path), verdict=UNKNOWN, reason="unreadable", message=str(error)
            )
