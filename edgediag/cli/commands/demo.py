"""`edgediag demo`."""

import sys
from typing import Annotated

import typer

from edgediag.cli.options import JsonOption
from edgediag.errors import UsageError

_TIMING_S = 0.2


def command(
    as_json: JsonOption = False,
    web: Annotated[
        bool, typer.Option("--web", help="Show the service's status page for a simulated plant.")
    ] = False,
    port: Annotated[
        int | None,
        typer.Option(min=1, max=65535, metavar="N", help="The port for --web, 8080 by default."),
    ] = None,
) -> None:
    """Watch a network and the built-in diagnosis find a simulated motor's failing bearing."""
    if web and as_json:
        raise UsageError("--web has no --json. Its page serves overview.json instead.")
    if port is not None and not web:
        raise UsageError("--port is the status page's port. Add --web.")
    if web:
        _serve_plant(port)
    else:
        _show_motor(as_json)


def _serve_plant(port: int | None) -> None:
    from edgediag.cli.interrupts import stop_requests
    from edgediag.cli.output import print_line
    from edgediag.service.config import WebSection
    from edgediag.service.demo import LAPSED_MINUTES, run_plant

    web = WebSection() if port is None else WebSection(port=port)

    def invite() -> None:
        print_line("The service is watching simulated machines. No sensor is read.")
        print_line(f"Their last {LAPSED_MINUTES} minutes pass in seconds, and then time is real.")
        print_line(f"Open http://{web.bind}:{web.port}/ and press Ctrl-C here to end.")

    with stop_requests() as stopped:
        run_plant(web, invite, stopped)


def _show_motor(as_json: bool) -> None:
    from edgediag.cli.interrupts import stop_requests
    from edgediag.cli.output import print_line, print_note
    from edgediag.cli.rendering import show_stream
    from edgediag.host.bench import bench
    from edgediag.host.sample import SAMPLE_MODEL
    from edgediag.pipeline.demo import ONSET_S, SOURCE, SPEED_UP, demo_events
    from edgediag.pipeline.events import WindowEvent
    from edgediag.sources.virtual.port import FAULT, RPM

    say = print_note if as_json else print_line
    say(f"A simulated motor at {RPM} rpm is healthy for {ONSET_S:g} s, then fails: {FAULT}.")
    say(f"Its board sends three axes through a pseudo-terminal, {SPEED_UP} times as fast as life.")
    say("An INT8 LMAFCNN judges each window of 1024 samples, beside the built-in diagnosis.")
    with stop_requests() as stopped:
        events = demo_events(SAMPLE_MODEL, stopped)
        if not (as_json or sys.stdout.isatty()):
            events = (each for each in events if not isinstance(each, WindowEvent))
        show_stream(events, title=SOURCE, as_json=as_json)
    speed = bench(SAMPLE_MODEL, seconds=_TIMING_S)
    say(
        f"The network takes {speed.p50_ms:.3f} ms a window, or {speed.us_per_mflop:.1f} us an "
        f"MFLOP, on {speed.runs_on}."
    )
    if not as_json:
        say("Both have learned from this simulator, so real machines are harder.")
        say("Next: edgediag train simulated, or with a sensor edgediag setup")
