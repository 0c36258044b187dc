"""`edgediag classify`."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from edgediag.cli import startup
from edgediag.cli.options import (
    AxesChoiceOption,
    AxesOption,
    HopOption,
    JsonOption,
    ModelOption,
    RateOption,
    UnitOption,
)
from edgediag.errors import EdgediagError


def command(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", readable=False, help="Recordings.")
    ],
    model: ModelOption = None,
    rate: RateOption = None,
    axes: AxesOption = None,
    channel: AxesChoiceOption = None,
    unit: UnitOption = None,
    hop: HopOption = None,
    as_json: JsonOption = False,
) -> None:
    """Give a verdict on each recording."""
    from msgspec import UNSET, structs

    from edgediag.cli.output import error_text, print_json, print_note
    from edgediag.cli.progress import progress
    from edgediag.cli.rendering import show_summaries
    from edgediag.cli.wording import HOP_UNUSED
    from edgediag.inference.classes import BUILT_IN, UNKNOWN
    from edgediag.inference.classifier import Classifier
    from edgediag.pipeline.events import Event, StateEvent, Summary
    from edgediag.pipeline.loop import run
    from edgediag.signal.frames import Frame
    from edgediag.signal.rates import check_rate
    from edgediag.signal.units import sensor_unit
    from edgediag.sources.files import file_frames
    from edgediag.spreading.capacity import Load
    from edgediag.spreading.spread import spread

    if not model:
        from edgediag.pipeline.monitor import Monitor

    startup.settle()
    if rate is not None:
        check_rate(rate)
    told_unit = unit and sensor_unit(unit)
    if hop and not model:
        print_note(HOP_UNUSED)
    classifier, statuses = Classifier(model) if model else None, [0]

    def events_of(path: Path) -> Iterator[Event]:
        frames = (
            each.calibrated(told_unit) if told_unit and isinstance(each, Frame) else each
            for each in file_frames(path, rate, channel, axes)
        )
        if classifier:
            yield from run(frames, classifier, source=str(path), channel=channel, hop=hop)
            return
        # A verdict is asked for, and a recording is too short for a state to mean much.
        for event in Monitor(channel=channel, learns=False).follow(frames, str(path)):
            if isinstance(event, Summary):
                yield structs.replace(event, state=UNSET, cause=UNSET)
            elif not isinstance(event, StateEvent):
                yield event

    def judged(path: Path, tell: Callable[[Event], None]) -> Summary | EdgediagError:
        try:
            for event in events_of(path):
                if as_json and not isinstance(event, Summary):
                    tell(event)
        except EdgediagError as error:
            return error
        assert isinstance(event, Summary)
        return event

    def unreadable(path: Path, error: EdgediagError) -> Summary:
        """The other files are still read, and this one gets its summary."""
        statuses.append(error.exit_status)
        message = error_text(error)
        named = error.reworded(f"{path}: {error.message}")
        print_note(message if str(path) in message else error_text(named))
        return Summary(source=str(path), verdict=UNKNOWN, reason="unreadable", message=message)

    def summaries() -> Generator[Summary, None, None]:
        load = Load.of_files(files)
        with (
            progress("files", as_json=as_json) as advance,
            spread(judged, files, load, hear=print_json, on_progress=advance) as results,
        ):
            for path, result in zip(files, results, strict=True):
                yield result if isinstance(result, Summary) else unreadable(path, result)

    with closing(summaries()) as each:
        show_summaries(each, classifier.card.classes if classifier else BUILT_IN, as_json=as_json)
    raise typer.Exit(max(statuses))
