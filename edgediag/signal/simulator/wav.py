"""Saving a simulation as a recording."""

from pathlib import Path

import soundfile

from edgediag.atomic import replacing
from edgediag.errors import EdgediagError, UsageError
from edgediag.signal.simulator.simulation import Simulation

# Four bytes each, within the 4 GiB that a WAV header can count.
MAX_SAMPLES = 1_000_000_000
_BLOCK = 1 << 16


def write_wav(simulation: Simulation, path: Path, seconds: float) -> None:
    """Write the next `seconds` as float samples in g, marked as simulated in the file's comment."""
    rate_hz = simulation.rate_hz
    if path.suffix.lower() != ".wav":
        raise UsageError(f"{path} would hold a WAV recording. Give a name that ends in .wav.")
    if rate_hz != round(rate_hz):
        raise UsageError(f"A WAV file cannot have a rate of {rate_hz} Hz. Give a whole number.")
    if not 1 <= seconds * rate_hz <= MAX_SAMPLES:
        raise UsageError(
            f"Cannot write {seconds:g} seconds at {rate_hz:g} Hz. "
            f"Choose {1 / rate_hz:.2g} to {MAX_SAMPLES // rate_hz:.0f} seconds."
        )
    total = round(seconds * rate_hz)
    try:
        with (
            replacing(path) as scratch,
            soundfile.SoundFile(
                bytes(scratch), "w", round(rate_hz), 1, "FLOAT", format="WAV"
            ) as file,
        ):
            file.comment = "Simulated by edgediag, in g"
            for start in range(0, total, _BLOCK):
                file.write(simulation.read(min(_BLOCK, total - start)))
    except soundfile.LibsndfileError as error:
        raise EdgediagError(
            f"Cannot write {path} ({error.error_string}) Check that the disk has room."
        ) from error
