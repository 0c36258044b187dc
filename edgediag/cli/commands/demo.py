"""`edgediag demo`."""

import sys
from itertools import takewhile

from edgediag.cli.options import JsonOption


def command(as_json: JsonOption = False) -> None:
    """Watch the built-in model follow a simulated motor as its bearing fails."""
    from edgediag.cli.interrupts import stop_requests
    from edgediag.cli.output import print_line, print_note
    from edgediag.cli.rendering import show_stream
    from edgediag.inference.classifier import Classifier
    from edgediag.pipeline.demo import FAULT, ONSET_S, RPM, SOURCE, demo_frames
    from edgediag.pipeline.loop import run

    classifier = Classifier()
    say = print_note if as_json else print_line
    say(f"A simulated motor at {RPM} rpm is healthy for {ONSET_S:g} s, then fails: {FAULT}.")
    frames = demo_frames(paced=sys.stdout.isatty() and not as_json)
    with stop_requests() as stopped:
        events = run(takewhile(lambda _: not stopped(), frames), classifier, source=SOURCE)
        show_stream(events, title=SOURCE, as_json=as_json)
    if not as_json:
        say("The model was trained on this simulator too, so real machines are harder.")
        say("Next: edgediag classify FILE.wav")
