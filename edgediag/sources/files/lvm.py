"""LabVIEW measurement files. The text is parsed once, into a temporary file of numbers."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np

from edgediag.arrays import Float64Array
from edgediag.errors import DataError
from edgediag.signal.frames import Gap
from edgediag.sources.files.axes import signals_of
from edgediag.sources.files.headings import split_unit
from edgediag.sources.files.limits import check_channels, reading
from edgediag.sources.files.lvm_segments import Column, Row, parse
from edgediag.sources.files.reader import Reader
from edgediag.sources.files.traces import Timing, Trace, rate_of, readers_of, stated_unit

_KIND = "a LabVIEW measurement file"
_CAUSE = "a segment starts at another time"


@contextmanager
def open_lvm(path: Path) -> Iterator[list[Reader]]:
    """Open the channels, each joined over all the segments that have it."""
    with tempfile.TemporaryFile() as spool:
        with reading(path, _KIND), path.open("rb") as file:
            channels = _channels(file, spool, path)
            spool.flush()
            signals = [signal for each in channels for signal in signals_of(each.traces())]
        yield readers_of(signals, path, _KIND)


class _Series:
    """Numbers that are kept in the temporary file."""

    def __init__(self, spool: BinaryIO) -> None:
        self._spool = spool
        self._extents: list[tuple[int, int]] = []
        self.length = 0

    def extend(self, values: Float64Array) -> None:
        self._extents.append((values.nbytes, self._spool.tell()))
        self._spool.write(values.tobytes())
        self.length += len(values)

    def pieces(self) -> Iterator[Float64Array]:
        return (np.frombuffer(os.pread(self._spool.fileno(), *each)) for each in self._extents)


class _Channel:
    def __init__(self, column: Column, spool: BinaryIO) -> None:
        self.column = column
        self.samples, self.times = _Series(spool), _Series(spool)
        self._gaps: list[tuple[int, Gap]] = []
        self._segment_start = 0

    def start_segment(self, column: Column) -> None:
        count = self.samples.length - self._segment_start
        if count and (gap := _gap_between(self.column, count, column)):
            self._gaps.append((self.samples.length, gap))
        self.column, self._segment_start = column, self.samples.length

    def traces(self) -> list[Trace]:
        column, length = self.column, self.samples.length
        name, unit = split_unit(column.name)
        unit = stated_unit(column.tags.get(b"Y_Unit_Label", "")) or unit
        if (axis := column.tags.get(b"X_Dimension") or "Time") != "Time":
            timing = Timing(why_no_rate=f"its x axis is {axis}, not Time")
            return [Trace((name,), length, self.samples.pieces, unit, timing)]
        # LabVIEW writes an interval of 1 for data that has no timing.
        rate_hz = None if column.step == 1 else rate_of(float(column.step))
        timed = self.times.length == length
        gaps = () if timed else tuple(each for each in self._gaps if each[0] < length)
        trace = Trace((name,), length, self.samples.pieces, unit, Timing(rate_hz, gaps=gaps))
        return [trace, Trace(("time",), length, self.times.pieces, "s")] if timed else [trace]


def _channels(file: BinaryIO, spool: BinaryIO, path: Path) -> list[_Channel]:
    channels: dict[tuple[object, ...], _Channel] = {}
    current: list[_Channel] = []
    for part in parse(file):
        if isinstance(part, list):
            current = []
            for column in part:
                key = column.name, column.index, column.step, column.tags.get(b"Y_Unit_Label")
                current.append(channels.setdefault(key, _Channel(column, spool)))
                current[-1].start_segment(column)
            check_channels(path, len(channels))
            continue
        times: dict[int, Float64Array] = {}
        for channel in current:
            column = channel.column
            channel.samples.extend(_numbers(part, column.index, path))
            if column.x_index not in times:
                times[column.x_index] = _numbers(part, column.x_index, path)
            # One column of times is the first channel's, and fits only those of its interval.
            owner = next(each.column for each in current if each.column.x_index == column.x_index)
            if column.step == owner.step:
                channel.times.extend(times[column.x_index])
    return list(channels.values())


def _numbers(rows: tuple[Row, ...], index: int, path: Path) -> Float64Array:
    """A column without its empty cells, which pad a channel that has fewer samples."""
    texts = [cells[index] for _, cells in rows if index < len(cells) and cells[index]]
    values: list[float] = []
    try:
        values.extend(map(float, b"\n".join(texts).replace(b",", b".").splitlines()))
    except ValueError:
        wrong = texts[min(len(values), len(texts) - 1)]
        line = next(line for line, cells in rows if cells[index : index + 1] == [wrong])
        raise DataError(
            f"{path}, line {line}, has {wrong[:20].decode('latin_1')!r} where a number belongs. "
            "Correct or remove the line."
        ) from None
    return np.array(values, np.float64)


def _gap_between(earlier: Column, count: int, later: Column) -> Gap | None:
    """The gap after a segment of `count` samples, by X0 if that moves and otherwise the clock."""
    elapsed_s = later.x0 - earlier.x0
    if not elapsed_s and earlier.started and later.started:
        elapsed_s = (later.started - earlier.started).total_seconds()
    step = earlier.step
    if step <= 0 or step == 1:
        return None
    missing = elapsed_s / float(step) - count
    # Over a segment, the rounding of the interval's last digit adds up.
    rounding = 0.5 * 10.0 ** int(step.as_tuple().exponent) / float(step)
    if abs(missing) <= 0.5 + count * rounding:
        return None
    return Gap(round(missing) if missing > 0 else None, _CAUSE)
