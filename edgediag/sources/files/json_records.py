"""JSON as lines, as records or as arrays. Each is laid out as a table, and read as one."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any

import msgspec

from edgediag.errors import DataError
from edgediag.signal.roles import names_an_axis
from edgediag.sources.files.edge_impulse import MAX_BYTES, open_edge_impulse
from edgediag.sources.files.limits import MAX_CHANNELS, check_channels, check_size
from edgediag.sources.files.lines import file_lines, opened_text
from edgediag.sources.files.reader import Reader
from edgediag.sources.files.stated_rates import StatedRates
from edgediag.sources.files.table import table_readers
from edgediag.sources.files.traces import MIN_SIGNAL_SAMPLES
from edgediag.sources.text.cells import line_of

Columns = dict[str, Any]
"""By name: a list with a value for each sample, or one value for them all."""

_EDGE_IMPULSE = re.compile(r'(?s)(?=.*"payload")(?=.*"sensors"\s*:\s*\[\s*\{).*"values"')
_START_CHARACTERS = 1 << 16
_BATCH_LINES = 1 << 13
_log = logging.getLogger(__name__)


@contextmanager
def open_json(path: Path, axes: int | None) -> Iterator[list[Reader]]:
    """Lines are read in blocks, and one document whole."""
    with opened_text(path) as file:
        start = file.read(_START_CHARACTERS).lstrip("\N{ZERO WIDTH NO-BREAK SPACE}")
    if _EDGE_IMPULSE.match(start):
        with open_edge_impulse(path) as readers:
            yield readers
        return
    try:
        if re.search(r"\]\s*\n\s*\[", start):
            yield table_readers(lambda: file_lines(path), path, axes)
            return
        if re.search(r"\}\s*\n\s*\{", start) or _starts_with_a_record(path):
            yield table_readers(lambda: _table(_records(path), {}, path), path, axes)
            return
        columns = _columns(_document(path), "", MIN_SIGNAL_SAMPLES)
    except RecursionError as error:
        raise DataError(f"{path} is nested too deeply. Save the signal alone.") from error
    lists = _longest_lists(columns, path)
    settings = {name: value for name, value in columns.items() if name not in lists}
    yield table_readers(lambda: _table([lists], settings, path), path, axes)


def _starts_with_a_record(path: Path) -> bool:
    """Whether a first line that is too long to glance at is followed by another object."""
    with opened_text(path) as file:
        return file.readline(MAX_BYTES).rstrip().endswith("}") and file.read(1) == "{"


def _document(path: Path) -> Any:
    check_size(path, path.stat().st_size, MAX_BYTES)
    with opened_text(path) as file:
        text = file.read().lstrip("\N{ZERO WIDTH NO-BREAK SPACE}")
    try:
        return _decoded(text)
    except msgspec.DecodeError as error:
        raise DataError(f"{path} is not valid JSON, or is cut short ({error}).") from error


def _decoded(text: str) -> Any:
    # Python writes NaN, which JSON does not have.
    return msgspec.json.decode(text.replace("NaN", "null"))


def _records(path: Path) -> Iterator[Columns]:
    for line in filter(str.strip, chain.from_iterable(file_lines(path))):
        columns: Columns = {}
        with suppress(msgspec.DecodeError):
            columns = _columns(_decoded(line), "")
        yield columns


def _columns(value: Any, name: str, series: int = MAX_CHANNELS) -> Columns:
    """A value under this name. Nested keys are joined by dots.

    A list is a series if it names an axis or is as long as `series`. A shorter one becomes
    columns, of which the table's reader asks whether they are one instant.
    """
    if (
        isinstance(value, dict)
        and len(value) >= MIN_SIGNAL_SAMPLES
        and all(map(str.isdigit, value))
    ):
        value = list(value.values())  # As pandas writes a column.
    if isinstance(value, dict):
        inner = (_columns(each, f"{name}.{key}".lstrip("."), series) for key, each in value.items())
        return {key: column for part in inner for key, column in part.items()}
    if not isinstance(value, list):
        return {name: value}
    if not value or not isinstance(value[0], dict | list):
        is_series = len(value) >= series or names_an_axis(name)
        return {name: value} if is_series else _side_by_side(value, name)
    if isinstance(value[0], list) and len(value[0]) >= max(len(value), MIN_SIGNAL_SAMPLES):
        return _side_by_side(value, name)
    parts = [_columns(each, name) for each in value]
    names = list(dict.fromkeys(chain.from_iterable(parts)))
    rows = chain.from_iterable(_rows(each, names) for each in parts)
    return dict(zip(names, map(list, zip(*rows, strict=True)), strict=False))


def _side_by_side(values: list[Any], name: str) -> Columns:
    return {f"{name}[{at}]" if name else f"ch{at}": each for at, each in enumerate(values)}


def _rows(columns: Columns, names: list[str]) -> Iterable[Iterable[Any]]:
    """One for each sample of a record, which all share its single values."""
    values = [columns.get(name) for name in names]
    count = max((len(each) for each in values if isinstance(each, list)), default=None)
    if count is None:
        return [values]
    padded = (
        chain(each, repeat(None)) if isinstance(each, list) else repeat(each) for each in values
    )
    return islice(zip(*padded, strict=False), count)


def _longest_lists(columns: Columns, path: Path) -> Columns:
    lengths = {name: len(each) for name, each in columns.items() if isinstance(each, list)}
    if not (longest := max(lengths.values(), default=0)):
        raise DataError(f"{path} is JSON, but holds no list of samples.")
    if others := [e for e, n in lengths.items() if MIN_SIGNAL_SAMPLES <= n < longest]:
        _log.warning(f"Of {path}, {', '.join(others)} is shorter than the signal, and is left out.")
    return {name: columns[name] for name, length in lengths.items() if length == longest}


def _table(records: Iterable[Columns], settings: Columns, path: Path) -> Iterator[list[str]]:
    records = iter(records)
    first = list(islice(records, _BATCH_LINES // 8))
    # A board's greeting or its settings may come before its samples.
    keys = [tuple(each) for each in first]
    names = list(Counter(keys or [()]).most_common(1)[0][0])
    check_channels(path, len(names))
    start = keys.index(tuple(names)) if keys else 0
    for each in first[: start + 1]:
        settings = {**each, **settings}
    lines = chain(
        _stated(settings),
        [line_of(_headings(names, settings))],
        (
            line_of(row) if each.keys() == set(names) else "?"
            for each in chain(first[start:], records)
            for row in _rows(each, names)
        ),
    )
    return iter(lambda: list(islice(lines, _BATCH_LINES)), [])


def _headings(names: list[str], settings: Columns) -> list[str]:
    """Those that the file lists for a matrix, or else the keys without the parents of all."""
    for key in ("columns", "channels", "names"):
        listed = settings.get(key) or [v for k, v in settings.items() if k.startswith(f"{key}[")]
        if isinstance(listed, list) and len(listed) == len(names):
            return list(map(str, listed))
    while len({each.partition(".")[0] for each in names}) == 1 and all("." in e for e in names):
        names = [each.partition(".")[2] for each in names]
    return [each or "ch0" for each in names]


def _stated(settings: Columns) -> Iterator[str]:
    """The rate and the unit, as the lines above a table would give them."""
    rates = StatedRates()
    for name, value in settings.items():
        key = name.rpartition(".")[2]
        if isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e12:
            rates.add((re.sub(r"(?i)^interval|^period", "dt", key),), value)
        elif isinstance(value, str) and key.casefold() in ("unit", "units"):
            yield line_of(["# Unit:", value])
    if rate_hz := rates.timing(("",), ()).rate_hz:
        yield f"# Sample rate: {rate_hz:e} Hz"
