"""What `bench` prints."""

from collections.abc import Iterable
from dataclasses import asdict

from edgediag.cli.output import print_columns, print_json, print_line
from edgediag.cli.wording import counted
from edgediag.host.bench import Benchmark

_HEADINGS = ["Model", "Network", "p50 ms", "p99 ms", "us/MFLOP", "Real time", "Memory MB"]
_LEGEND = (
    "A FLOP here is one multiply-accumulate; us/MFLOP is p50 divided by the millions of them.",
    "Real time is the seconds of signal classified in one second, with no overlap.",
    "Memory is what the model adds to the process, then the whole process.",
)


def show_benchmarks(results: Iterable[Benchmark], *, as_json: bool) -> None:
    """One row or JSON object a model."""
    if as_json:
        for result in results:
            print_json({"type": "bench", **asdict(result)})
        return
    measured = list(results)
    print_columns([_HEADINGS, *map(_row, measured)], left=2)
    print_line("")
    print_line(f"Latency is for one window on {counted(measured[0].threads, 'thread')}.")
    for runs_on in dict.fromkeys(result.runs_on for result in measured):
        models = ", ".join(result.model for result in measured if result.runs_on == runs_on)
        print_line(f"{models} ran on {runs_on}.")
    for line in _LEGEND:
        print_line(line)


def _row(result: Benchmark) -> list[str]:
    memory = (result.memory_mb, result.process_memory_mb)
    return [
        result.model,
        f"{result.architecture} {result.window} {result.precision}",
        f"{result.p50_ms:.3f}",
        f"{result.p99_ms:.3f}",
        "-" if result.us_per_mflop is None else f"{result.us_per_mflop:,.1f}",
        f"{result.real_time_factor:,.1f}x",
        "-" if None in memory else "{:.1f} of {:.0f}".format(*memory),
    ]
