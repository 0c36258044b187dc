"""`edgediag simulate`."""

from pathlib import Path
from typing import Annotated

import typer


def command(
    output: Annotated[Path, typer.Option("--output", "-o", help="The WAV file to write.")],
    fault: Annotated[
        str, typer.Option(help="healthy, inner_race, outer_race, ball or cage.")
    ] = "healthy",
    rpm: Annotated[float, typer.Option(help="Shaft speed; 0 is a machine at rest.")] = 1800,
    rate: Annotated[float, typer.Option(metavar="HZ", help="Samples a second.")] = 12_000,
    seconds: Annotated[float, typer.Option(help="Length of the recording.")] = 10,
    seed: Annotated[int, typer.Option(help="The same seed gives the same samples.")] = 0,
) -> None:
    """Write the vibration of a simulated motor with a 6205 bearing."""
    from edgediag.cli.output import print_line
    from edgediag.signal.simulator import Condition, Simulation
    from edgediag.signal.simulator.wav import write_wav

    write_wav(Simulation(Condition(rpm, fault), rate_hz=rate, seed=seed), output, seconds)
    print_line(
        f"Wrote {output}: {seconds:g} s of a simulated 6205 bearing ({fault}) "
        f"at {rpm:g} rpm, in g at {rate:g} Hz."
    )
