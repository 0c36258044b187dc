"""The parts of a LabVIEW measurement file: headers of tags, and the rows below each."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from functools import partial
from typing import BinaryIO

from edgediag.sources.charset import encoding_of
from edgediag.sources.files.limits import MAX_CHANNELS

SIGNATURE = b"LabVIEW Measurement"
MAX_LINE_BYTES = 1 << 16
_BATCH_BYTES = 1 << 16
_X = "X_Value"
_TAGS = (b"Date", b"Time", b"Y_Unit_Label", b"X_Dimension", b"X0", b"Delta_X")
_ROW_STARTS = b"\t,0123456789-+."

Row = tuple[int, list[bytes]]
"""A line's number and its cells."""


@dataclass(frozen=True)
class Column:
    """What a segment's header says of one column of samples."""

    name: str
    index: int
    x_index: int
    """The column of its times, which may be empty."""
    tags: dict[bytes, str]

    @property
    def step(self) -> Decimal:
        """The interval, with as many digits as it was written with, or 0."""
        return Decimal(self.tags.get(b"Delta_X", "").replace(",", ".") or 0)

    @property
    def x0(self) -> float:
        """The x value of the segment's first sample."""
        return float(self.tags.get(b"X0", "").replace(",", ".") or 0)

    @property
    def started(self) -> datetime | None:
        """When the segment was taken."""
        stamp = f"{self.tags.get(b'Date', '').replace('/', '-')}T{self.tags.get(b'Time', '')}"
        try:
            return datetime.fromisoformat(stamp)
        except ValueError:
            return None


def parse(file: BinaryIO) -> Iterator[list[Column] | tuple[Row, ...]]:
    """Each segment's columns, followed by its rows in batches. Damage raises `ValueError`."""
    start = file.readline(MAX_LINE_BYTES).removeprefix(codecs.BOM_UTF8)
    if not start.startswith(SIGNATURE):
        raise ValueError(f"it does not start with {SIGNATURE.decode()!r}")
    separator = b"\t"
    tags: dict[bytes, list[bytes]] = {}
    rows: list[Row] = []
    special = False
    held = heading = last_text = 0
    for number, line in enumerate(iter(partial(file.readline, MAX_LINE_BYTES + 1), b""), 2):
        if len(line) > MAX_LINE_BYTES:
            raise ValueError(f"line {number} is longer than {MAX_LINE_BYTES:,} bytes")
        if line[-1:] != b"\n":  # The last number may be cut short.
            break
        if not line.strip(b"\t, \r\n"):
            continue
        if heading and not special and line[0] in _ROW_STARTS:
            if last_text != heading:
                raise ValueError(f"line {last_text} is text among the samples")
            rows.append((number, line.rstrip(b"\r\n").split(separator)))
            held += len(line)
        elif special or line.startswith(b"***Start_Special"):
            special = not line.startswith(b"***End_Special")
        elif re.match(rb"Separator\W(Comma|,)", line):
            separator = b","
        else:
            tag, *cells = line.rstrip(b"\r\n").split(separator)
            last_text = number
            if rows:
                yield tuple(rows)
                rows = []
            if tag == _X.encode():
                heading = number
                yield _columns([tag, *cells], tags)
            elif tag in _TAGS:
                tags[tag] = [tag, *cells]
        if held > _BATCH_BYTES and rows:
            yield tuple(rows)
            rows, held = [], 0
    if rows:
        yield tuple(rows)


def _columns(headings: list[bytes], tags: dict[bytes, list[bytes]]) -> list[Column]:
    if len(headings) > 2 * MAX_CHANNELS + 1:
        raise ValueError(f"it has more than {MAX_CHANNELS:,} channels")
    names = _decoded(headings)
    texts = {tag: _decoded(cells) for tag, cells in tags.items()}
    while not names[-1]:
        names.pop()
    columns: list[Column] = []
    x_index = 0
    for index, name in enumerate(names[:-1] if names[-1] == "Comment" else names):
        if name == _X:
            x_index = index
        else:
            own = {tag: cells[index] for tag, cells in texts.items() if index < len(cells)}
            columns.append(Column(name or f"ch{len(columns)}", index, x_index, own))
    return columns


def _decoded(cells: list[bytes]) -> list[str]:
    joined = b"\n".join(cells)
    return [cell.strip() for cell in joined.decode(encoding_of(joined), "replace").split("\n")]
