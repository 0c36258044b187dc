"""Writing to standard output and standard error: JSON Lines, plain lines and tables of facts."""

import json
import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence

import msgspec

from edgediag.errors import EdgediagError
from edgediag.host.check import Check


def printable(text: str) -> str:
    """Text from a file or a user, spelling out what could steer a terminal or it cannot show."""
    if not text.isascii():
        encoding = sys.stdout.encoding or "utf-8"
        text = text.encode(encoding, "backslashreplace").decode(encoding)
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def print_json(record: object) -> None:
    """One line of JSON, from an event or from plain data."""
    # Unlike msgspec, json can encode a file name that is not valid UTF-8.
    print(json.dumps(msgspec.to_builtins(record)), flush=True)


def print_line(text: str) -> None:
    """One line of text, sent at once so that a pipe sees a live stream as it happens."""
    print(printable(text), flush=True)


def print_note(text: str) -> None:
    """A message for the person, kept out of the results."""
    print(f"edgediag: {printable(text)}", file=sys.stderr, flush=True)


def error_text(error: EdgediagError, options: Mapping[str, str] | None = None) -> str:
    """The error after its settings as options, such as `--rpm-range: ...`.

    `options` gives a command's own spelling of each setting that it has. Any other is a key in a
    file, and stays one.
    """
    if options is None:
        return error.spelled(lambda name: f"--{name.replace('_', '-')}")
    return error.spelled(lambda name: options.get(name, f"`{name}`"))


def print_facts(facts: Mapping[str, str]) -> None:
    """Names and values in two aligned columns. A value may have several lines."""
    width = max(map(len, facts))
    for name, value in facts.items():
        for number, line in enumerate(value.splitlines()):
            print_line(f"{'' if number else name:<{width}}  {line}")


def print_checks(checks: Sequence[Check], *, as_json: bool) -> None:
    """Each finding under its name, with its remedy."""
    facts: dict[str, str] = defaultdict(str)
    for check in checks:
        if as_json:
            print_json(check)
        facts[check.name] += f"{check.status}: {printable(check.finding)}\n"
        facts[check.name] += f"  {check.remedy}\n" if check.remedy else ""
    if not as_json:
        print_facts(facts)


def print_columns(rows: Sequence[Sequence[str]], *, left: int | None = None) -> None:
    """Aligned cells. Columns after the first `left` hold numbers, and are set to the right."""
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        words = list(map(str.ljust, row[:left], widths))
        numbers = map(str.rjust, row[len(words) :], widths[len(words) :])
        print_line("  ".join([*words, *numbers]).rstrip())
