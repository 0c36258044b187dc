"""Reading the stored events and trends, whether or not the service runs."""

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from edgediag.errors import EdgediagError
from edgediag.service.config import Config
from edgediag.service.control import Request, ask
from edgediag.service.journal import tidy
from edgediag.service.store.database import EVENT_COLUMNS, TREND_COLUMNS, Database

COLUMNS = {"events": EVENT_COLUMNS, "trends": ("sequence", "point", *TREND_COLUMNS)}
# The service cannot commit during a query, so none stays open while a pager waits.
_PAGE_ROWS = 2000


def flush(config: Config) -> str | None:
    """Have a running service store what it holds. Returns why rows may be missing, if so."""
    with suppress(EdgediagError):
        answer = ask(config.state_dir, Request("flush"))
        return None if answer is None or answer.ok else answer.text
    return "The service did not answer, so its last minutes may be missing."


def stored_rows(
    config: Config, table: str, point: str | None = None, last: int | None = None
) -> Iterator[dict[str, Any]]:
    """The rows of `events` or `trends`, oldest first. A wrong call fails before the first."""
    database, point = Database(config.state_dir), point and tidy(point)
    with suppress(PermissionError):
        if not database.size() or os.access(database.path, os.R_OK):
            return _rows(database, table, _start(config, database, table, point, last), point)
    raise EdgediagError(f"No permission to read {database.path}. Run this with sudo.")


def _start(
    config: Config, database: Database, table: str, point: str | None, last: int | None
) -> int:
    chosen = f"SELECT sequence FROM {table} WHERE {_of(point)} ORDER BY 1 DESC LIMIT 1 OFFSET ?2"
    # A point that has left the config still has its history.
    if not database.rows(chosen, point, 0) and point is not None:
        config.point(point)
    before = database.rows(chosen, point, last) if last else []
    return before[0][0] if before else 0


def _rows(
    database: Database, table: str, after: int, point: str | None
) -> Iterator[dict[str, Any]]:
    query = (
        f"SELECT {', '.join(COLUMNS[table])} FROM {table} WHERE {_of(point)} AND sequence > ?2 "
        f"ORDER BY 1 LIMIT {_PAGE_ROWS}"
    )
    while page := database.rows(query, point, after):
        yield from (dict(zip(COLUMNS[table], row, strict=True)) for row in page)
        after = page[-1][0]


def _of(point: str | None) -> str:
    return "?1 IS NULL" if point is None else "point = ?1"
