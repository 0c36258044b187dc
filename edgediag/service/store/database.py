"""The SQLite file: its schema, its transactions and its queries."""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

from edgediag.errors import DataError
from edgediag.service.records import Event, TrendRow
from edgediag.service.store.folder import FILE_MODE, hand_over

SCHEMA_VERSION = 1
FILE_NAME = "edgediag.db"
EVENT_COLUMNS, TREND_COLUMNS = Event.__struct_fields__, TrendRow.__struct_fields__
_SCHEMA = (
    "CREATE TABLE points (name TEXT PRIMARY KEY, record TEXT NOT NULL) WITHOUT ROWID",
    "CREATE TABLE marks (name TEXT PRIMARY KEY, sequence INTEGER NOT NULL) WITHOUT ROWID",
    """CREATE TABLE events (
        sequence INTEGER PRIMARY KEY, time REAL NOT NULL, point TEXT, kind TEXT NOT NULL,
        state TEXT, cause TEXT NOT NULL, message TEXT NOT NULL, standing TEXT, waveform TEXT)""",
    """CREATE TABLE trends (
        sequence INTEGER PRIMARY KEY, point TEXT NOT NULL, time REAL NOT NULL, state TEXT NOT NULL,
        rms REAL, peak REAL, kurtosis REAL, velocity_mm_s REAL, rpm REAL, rise_db REAL)""",
    "CREATE INDEX trends_by_point ON trends (point)",
    f"PRAGMA user_version = {SCHEMA_VERSION}",
)
_BUSY_S = 5.0
# Reading every page of a larger file would hold up the start. Damage then shows when it is met.
_CHECKED_BYTES = 64 << 20


class DamagedError(DataError):
    """The file is not a sound database of ours."""


class Database:
    """Each call opens the file afresh, so any thread may make one.

    It keeps a rollback journal, since a write-ahead log cannot even be read on a full disk.
    """

    def __init__(self, folder: Path) -> None:
        self.path = folder / FILE_NAME

    def size(self) -> int:
        """In bytes. The file shrinks as rows are deleted."""
        try:
            return self.path.stat().st_size
        except FileNotFoundError:
            return 0

    def rows(self, query: str, *values: object) -> list[Any]:
        """The answer to a query, which is empty while nothing has been stored."""
        if not self.size():
            return []
        with self._connected() as connection:
            connection.execute("BEGIN")
            known = self._has_schema(connection)
            return connection.execute(query, values).fetchall() if known else []

    def events(self, clause: str, *values: object) -> list[Event]:
        """The events that a `WHERE` clause picks."""
        rows = self.rows(f"SELECT {', '.join(EVENT_COLUMNS)} FROM events WHERE {clause}", *values)
        return [Event(**dict(zip(EVENT_COLUMNS, row, strict=True))) for row in rows]

    def check(self) -> None:
        """Raise `DamagedError` now rather than later."""
        if self.size() <= _CHECKED_BYTES and self.rows("PRAGMA quick_check") not in ([], [("ok",)]):
            raise DamagedError(f"{self.path} is damaged.")

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """One transaction, which is on the disk itself when the block ends."""
        if not self.path.exists():
            os.close(os.open(self.path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, FILE_MODE))
            hand_over(self.path)
        with self._connected() as connection:
            # Unlike FULL, it also syncs the removal of the journal, which is the commit.
            connection.execute("PRAGMA synchronous = EXTRA")
            if not self.size():
                connection.execute("PRAGMA auto_vacuum = FULL")
            connection.execute("BEGIN IMMEDIATE")
            for statement in () if self._has_schema(connection) else _SCHEMA:
                connection.execute(statement)
            yield connection
            connection.execute("COMMIT")

    def set_aside(self) -> Path:
        """Move a damaged file out of the way, under a name that is free."""
        names = (self.path.with_name(f"{FILE_NAME}.damaged-{number}") for number in count(1))
        aside = next(name for name in names if not name.exists())
        with suppress(FileNotFoundError):
            Path(f"{self.path}-journal").rename(f"{aside}-journal")
        self.path.rename(aside)
        return aside

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        address = f"{self.path.absolute().as_uri()}?mode=rw"
        try:
            with closing(sqlite3.connect(address, _BUSY_S, isolation_level=None, uri=True)) as link:
                yield link
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
            # Our statements are fixed, so a plain error means that a table is not as we made it.
            if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR):
                raise DamagedError(f"{self.path} is damaged ({error}).") from error
            raise OSError(None, str(error), str(self.path)) from error
        except UnicodeDecodeError as error:  # SQLite's complaint quotes the damaged bytes.
            raise DamagedError(f"{self.path} is damaged.") from error

    def _has_schema(self, connection: sqlite3.Connection) -> bool:
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        if version > SCHEMA_VERSION:
            raise DataError(
                f"{self.path} has schema version {version}, and this edgediag reads "
                f"{SCHEMA_VERSION}. Update edgediag, or choose another `state_dir`."
            )
        return bool(version)


def insert(connection: sqlite3.Connection, table: str, rows: Sequence[Sequence[object]]) -> None:
    """Add whole rows, each in the place of any with the same key."""
    if rows:
        places = ", ".join("?" * len(rows[0]))
        connection.executemany(f"INSERT OR REPLACE INTO {table} VALUES ({places})", rows)
