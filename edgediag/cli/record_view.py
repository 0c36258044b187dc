"""What `record` did, in words."""

from edgediag.cli.wording import counted, describe
from edgediag.pipeline.events import GapEvent
from edgediag.pipeline.recorder import Recorded, SavedFile


def describe_saved(event: SavedFile | GapEvent | Recorded) -> str:
    """One line for a file, a gap or the totals."""
    match event:
        case SavedFile():
            channels = ", ".join(
                f"{name} ({unit})" if unit else name
                for name, unit in zip(event.channels, event.units, strict=True)
            )
            return (
                f"Wrote {event.path}: {event.samples / event.rate_hz:.2f} s of {channels} "
                f"at {event.rate_hz:.8g} Hz."
            )
        case GapEvent():
            return describe(event).strip()
        case Recorded():
            text = f"Recorded {event.seconds:.2f} s in {counted(event.files, 'file')}"
            if event.gaps:
                text += f", with {counted(event.gaps, 'gap')}"
            if event.lost_samples:
                text += f" and {counted(event.lost_samples, 'sample')} known to be lost"
            return f"{text}."
