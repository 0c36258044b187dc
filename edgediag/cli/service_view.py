"""The service's log, and its history as a table, JSON Lines or CSV."""

import csv
import logging
import os
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from edgediag.cli.output import print_json, print_line, printable
from edgediag.service.journal import describe
from edgediag.service.records import Event

_PRIORITIES = {logging.ERROR: 3, logging.WARNING: 4, logging.INFO: 6}
_FORMULA_STARTS = ("=", "+", "-", "@")
_TREND_FIGURES = ("rms", "peak", "kurtosis", "velocity_mm_s", "rpm", "rise_db")
_Row = dict[str, Any]


class _OneLine(logging.Formatter):
    """The journal takes a priority from the start of each line, and adds the time itself."""

    def __init__(self) -> None:
        super().__init__()
        stream = os.fstat(sys.stderr.fileno())
        self._to_journal = os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"

    def format(self, record: logging.LogRecord) -> str:
        line = printable(super().format(record))
        if self._to_journal:
            return f"<{_PRIORITIES.get(record.levelno, 3)}>{line}"
        return f"{_local(record.created)} {line}"


def log_changes() -> None:
    """Send the service's events to standard error."""
    handler = logging.StreamHandler()
    handler.setFormatter(_OneLine())
    logging.basicConfig(handlers=[handler], force=True)
    logging.getLogger("edgediag").setLevel(logging.INFO)
    logging.raiseExceptions = False


def print_event(event: Event, t: float) -> None:
    """One object of `run --json`. A full disk or a closed pipe does not stop the monitoring."""
    fields = {name: getattr(event, name) for name in event.__struct_fields__}
    kind = fields.pop("kind")
    with suppress(OSError):
        print_json({"type": kind, **({"t": round(t, 6)} if kind == "state" else {}), **fields})


def show_json(rows: Iterable[_Row]) -> None:
    """One object a row."""
    for row in rows:
        print_json({"type": row.pop("kind", "trend"), **row})


def show_csv(rows: Iterable[_Row], columns: Sequence[str]) -> None:
    """With a header, and times in UTC."""
    writer = csv.DictWriter(sys.stdout, columns, quoting=csv.QUOTE_NONNUMERIC)
    writer.writeheader()
    for row in rows:
        row["time"] = datetime.fromtimestamp(row["time"], UTC).isoformat(timespec="seconds")
        writer.writerow({name: _cell(value) for name, value in row.items()})


def show_events(rows: Iterable[_Row]) -> None:
    """One line an event, in local time."""
    for row in rows:
        print_line(f"{row['sequence']:>6}  {_local(row['time'])}  {describe(Event(**row))}")


def show_trends(rows: Iterable[_Row]) -> None:
    """Aligned columns, in local time."""
    widths = {name: max(len(name), 9) for name in _TREND_FIGURES}
    headings = " ".join(name.rjust(width) for name, width in widths.items())
    print_line(f"{'time':<19}  {'state':<12} {headings}  point")
    for row in rows:
        cells = (
            ("-" if row[name] is None else f"{row[name]:.4g}").rjust(width)
            for name, width in widths.items()
        )
        print_line(f"{_local(row['time'])}  {row['state']:<12} {' '.join(cells)}  {row['point']}")


def _local(time: float) -> str:
    return f"{datetime.fromtimestamp(time):%Y-%m-%d %H:%M:%S}"


def _cell(value: object) -> object:
    """A spreadsheet would run text that looks like a formula."""
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text
