"""One SQLite file, shared by the agent's threads and the owner's commands."""

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from sqlalchemy import URL, Connection, create_engine
from sqlalchemy.exc import DatabaseError, OperationalError

from clearradius_shared.errors import ClearRadiusError, JobError, Reason
from clearradius_shared.migrations import upgrade
from clearradius_site.agent.store.disk import is_disk_full

_BUSY_SECONDS = 60
_PATIENT_SECONDS = 5
_PRAGMAS = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA secure_delete = ON;
    PRAGMA foreign_keys = ON;
"""


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


class Database:
    def __init__(self, path: Path) -> None:
        path.touch(mode=0o600)
        # Threads queue here, rather than in SQLite's sleeping busy handler.
        self._lock = threading.Lock()
        self._engine = create_engine(
            URL.create("sqlite", database=str(path)),
            connect_args={
                "isolation_level": None,
                "check_same_thread": False,
                "timeout": _BUSY_SECONDS,
            },
            hide_parameters=True,
        )
        self._connection = self._engine.connect()
        self._driver: sqlite3.Connection = self._connection.connection.driver_connection  # type: ignore[assignment]
        try:
            self._driver.executescript(_PRAGMAS)
            with self.transaction() as connection:
                upgrade(connection, f"{__package__}:migrations", str(path))
        except BaseException as error:
            self.close()
            if isinstance(error, sqlite3.DatabaseError | DatabaseError):
                cause = getattr(error, "orig", error)
                raise ClearRadiusError(f"The database {path} cannot be used: {cause}.") from error
            raise

    @contextmanager
    def transaction(self, *, write: bool = True) -> Iterator[Connection]:
        """Open a durable transaction. A writer locks at once, so what it reads cannot go stale."""
        try:
            with self._lock, self._connection.begin():
                self._driver.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                yield self._connection
        except OperationalError as error:
            if is_disk_full(error):
                raise JobError(Reason.DISK_FULL) from error
            raise

    def scrub(self, *, patient: bool = False) -> bool:
        """Empty the write-ahead log, which keeps copies of deleted rows, and tell if that worked.

        Another program that is reading the database prevents it. Only a `patient` caller waits.
        """
        deadline = time.monotonic() + (_PATIENT_SECONDS if patient else 0)
        while not (emptied := self._try_checkpoint()) and time.monotonic() < deadline:
            time.sleep(0.05)
        return emptied

    def _try_checkpoint(self) -> bool:
        with self._lock:
            # A checkpoint that waits for a reader would hold up every writer meanwhile.
            self._driver.execute("PRAGMA busy_timeout = 0")
            try:
                busy, _, _ = self._driver.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
            finally:
                self._driver.execute(f"PRAGMA busy_timeout = {_BUSY_SECONDS * 1000}")
        return not busy

    def close(self) -> None:
        with self._lock:
            self._connection.close()
            self._engine.dispose()
