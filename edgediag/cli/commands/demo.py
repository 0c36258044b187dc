"""`edgediag demo`."""

import sys
from itertools import takewhile

from edgediag.cli.options import JsonOption


def command(as_json: JsonOption = False) -> None:
    """Watch a simulated motor's baseline being learned, and then its bearing fail."""
    from edgediag.cli.interrupts import stop_requests
    from edgediag.cli.output import print_line, print_note
    from edgediag.cli.rendering import show_stream
    from edgediag.inference.classifier import Classifier
    from edgediag.pipeline.demo import FAULT, ONSET_S, RPM, SETTINGS, SOURCE, SPEED_UP, demo_frames
    from edgediag.pipeline.loop import follow
    from edgediag.pipeline.watch import Watch

    watch = Watch(Classifier(), SETTINGS)
    say = print_note if as_json else print_line
    say(f"A simulated motor at {RPM} rpm is healthy for {ONSET_S:g} s, then fails: {FAULT}.")
    paced = sys.stdout.isatty() and not as_json
    if paced:
        say(f"Time runs {SPEED_UP} times as fast.")
    with stop_requests() as stopped:
        frames = takewhile(lambda _: not stopped(), demo_frames(paced=paced))
        show_stream(follow(watch, frames, source=SOURCE), title=SOURCE, as_json=as_json)
    if not as_json:
        say("The model was trained on this simulator too, so real machines are harder.")
        say("Next: edgediag classify FILE.wav")
