"""A text's lines in batches, from a file or a pipe."""

import io
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TextIO

import numpy as np

from edgediag.errors import DataError
from edgediag.sources.charset import encoding_of
from edgediag.sources.files.pipe import Pipe
from edgediag.sources.text.cells import MINUS, is_blank, is_remark
from edgediag.sources.text.shapes import AGREEING_LINES

Lines = Callable[[], Iterator[list[str]]]
"""Goes through a text from its start."""

MAX_LINE_CHARACTERS = 1 << 24
_FILE_CHARACTERS, _PIPE_CHARACTERS = 1 << 16, 1 << 13
_HEADER_BYTES = 500
"""Where the names are. The numbers that follow say nothing of the encoding."""


def opened_text(path: Path) -> TextIO:
    """In the encoding that its start shows."""
    with path.open("rb") as raw:
        start = raw.read(_HEADER_BYTES)
    return path.open(encoding=_encoding(start), errors="replace")


def file_lines(path: Path) -> Iterator[list[str]]:
    """In large steps."""
    with opened_text(path) as file:
        yield from _batches(file, path, _FILE_CHARACTERS)


def piped_lines(pipe: Pipe) -> Iterator[list[str]]:
    """As they come."""
    encoding = _encoding(pipe.start(_HEADER_BYTES)[:_HEADER_BYTES])
    file = io.TextIOWrapper(io.BufferedReader(pipe), encoding, errors="replace")
    return _batches(file, Path(pipe.name), _PIPE_CHARACTERS)


def _encoding(start: bytes) -> str:
    # Cut where neither UTF-8 nor UTF-16 is in the middle of a character.
    end = next((end for end in range(len(start) & ~1, 0, -2) if start[end - 1] < 0x80), 0)
    return encoding_of(start[:end])


def _batches(file: TextIO, path: Path, characters: int) -> Iterator[list[str]]:
    rest, lines = file.read(1).lstrip("\N{ZERO WIDTH NO-BREAK SPACE}"), list[str]()
    while text := file.read(characters):
        *whole, rest = (rest + text).replace(MINUS, "-").split("\n")
        if len(rest) > MAX_LINE_CHARACTERS:
            raise DataError(
                f"{path} has a line of more than {MAX_LINE_CHARACTERS:,} characters, the limit "
                "for a table. Save it with one sample a line."
            )
        if whole:
            yield (lines := whole)
    if rest and not _is_cut_short(rest, lines[-200:]):
        yield [rest]


def _is_cut_short(line: str, others: list[str]) -> bool:
    """Whether a last line without its ending lacks digits or an exponent that the others have."""

    def ending(line: str) -> tuple[int, ...]:
        found = re.search(r"([.,]?)(\d+)(?:[eE][-+]?(\d*))?([ \t,;]*)$", line[-64:])
        if not found:
            return 0, 0, 0
        mark, digits, exponent, after = found.groups("")
        return 100 * (mark in marks) + len(digits), len(exponent), not after

    others = [each for each in others if not is_blank(each) and not is_remark(each)][1:]
    marks = {".", ","} if re.search(r"[;\t]", line) else {"."}
    if len(others) < AGREEING_LINES:
        return False
    least = np.percentile([ending(each) for each in others], 2, axis=0, method="lower")
    return bool((ending(line) < least).any())
