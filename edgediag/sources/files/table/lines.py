"""A text file's lines in batches of bounded size, and a line's cells."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from edgediag.errors import DataError

MAX_LINE_CHARACTERS = 1 << 16
MAX_COLUMNS = 1024
SPACES = " "
"""The separator that stands for any run of spaces and tabs."""
COMMENT_MARKS = ("#", "%", "//")
_BATCH_CHARACTERS = 1 << 19
_MONITOR_LINE = re.compile(r"^(\d\d:\d\d:\d\d\.\d+) -> (.*)\n", re.MULTILINE)


def batches(file: TextIO, path: Path) -> Iterator[tuple[list[str], bool]]:
    """Lists of lines, each with whether its last line was ended."""
    file.seek(0)
    rest = file.read(1).lstrip("\N{ZERO WIDTH NO-BREAK SPACE}")
    while text := file.read(_BATCH_CHARACTERS):
        lines = _without_monitor_arrows(rest + text).split("\n")
        if max(map(len, lines)) > MAX_LINE_CHARACTERS:
            raise DataError(
                f"{path} has a line of more than {MAX_LINE_CHARACTERS:,} characters, the limit "
                "for a table. Save it with one sample a line."
            )
        rest = lines.pop()
        yield lines, True
    if rest:
        yield [_without_monitor_arrows(rest + "\n")[:-1]], False


def _without_monitor_arrows(text: str) -> str:
    """Arduino's serial monitor puts `TIME -> ` before each line, which becomes a cell here."""

    def as_row(line: re.Match[str]) -> str:
        separator = next((each for each in "\t;," if each in line[2]), SPACES)
        return f"{line[1]}{separator}{line[2]}\n"

    return _MONITOR_LINE.sub(as_row, text) if " -> " in text else text


def cells_of(line: str, separator: str) -> list[str]:
    """A line's cells, without their quotes and the spaces around them."""
    if '"' in line:
        line = " ".join(line.split()) if separator == SPACES else line
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    else:
        cells = line.split(None if separator == SPACES else separator)
    return [cell.strip() for cell in cells]


def filled(cells: list[str]) -> int:
    """How many cells there are, up to the last that is not empty."""
    return next((count for count in range(len(cells), 0, -1) if cells[count - 1]), 0)


def is_blank(line: str) -> bool:
    """Whether a line holds nothing but separators and empty cells."""
    return not line.strip(' \t,;|"\u00a0\x1a')


def is_comment(line: str) -> bool:
    """Whether a line is a remark, and not a row that starts with a spreadsheet's `#N/A`."""
    line = line.lstrip(' \t"')
    return line.startswith(COMMENT_MARKS) and not line.startswith(
        ("#N/A", "#NV", "#NUM!", "#VALUE!", "#DIV/0!", "#REF!", "#NAME?", "#WERT!")
    )
