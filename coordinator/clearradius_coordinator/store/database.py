"""Opens and migrates the database, and names its failures."""

import logging
import shutil
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa

from clearradius_coordinator.refusal import DatabaseDown, DiskFull
from clearradius_coordinator.store import schema
from clearradius_shared import migrations
from clearradius_shared.errors import InputError

DATABASE_FILE = "coordinator.db"
RESERVE_BYTES = 24 * 2**20
MIGRATIONS = "clearradius_coordinator.store:migrations"
# For this long after a failure, calls fail at once. Otherwise every queued call would wait for a
# time-out of its own, and shutting down would wait for them all.
PAUSE_AFTER_FAILURE_SECONDS = 1.0
# SQLite reports a quota or a file size limit as a failed write. 53100 is PostgreSQL's code.
_NO_SPACE = ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE", "53100")
_PRAGMAS = (
    # Large pages halve the time to store and erase megabyte chunks.
    "page_size = 32768",
    "wal_autocheckpoint = 256",
    "journal_mode = WAL",
    "synchronous = FULL",
    "secure_delete = ON",
)

log = logging.getLogger(__name__)


class Database:
    """Opens SQLite in the state folder, or PostgreSQL at `url`, and migrates it."""

    def __init__(self, state: Path, url: str = "") -> None:
        self.engine = _postgres(url) if url else _sqlite(state / DATABASE_FILE)
        self._state, self._is_sqlite = state, not url
        self._paused_until = 0.0
        try:
            self._migrate()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        """Yield a connection, and commit. A failure is raised as `DiskFull` or `DatabaseDown`."""
        if time.monotonic() < self._paused_until:
            raise DatabaseDown
        try:
            with self.engine.begin() as connection:
                yield connection
        except (sa.exc.IntegrityError, sa.exc.DataError):
            # These are faults of one statement, and the database itself is well.
            raise
        except sa.exc.DBAPIError as error:
            log.error("database error", extra={"cause": str(error.orig)})
            if _out_of_space(error):
                raise DiskFull from None
            if not self._is_sqlite:
                # After a failover, only a new connection reaches the server that takes writes.
                self.engine.dispose()
            self._paused_until = time.monotonic() + PAUSE_AFTER_FAILURE_SECONDS
            raise DatabaseDown from None

    def require_writable(self) -> None:
        """Raise unless the database accepts a write. This one matches no row."""
        with self.transaction() as connection:
            connection.execute(schema.invites.delete().where(sa.false()))

    def require_room(self, held: int) -> None:
        """Raise `DiskFull` while the `held` bytes can still be erased, which writes as many."""
        if self._is_sqlite and shutil.disk_usage(self._state).free < held + RESERVE_BYTES:
            raise DiskFull

    def scrub(self) -> bool:
        """Empty SQLite's write-ahead log, which still holds deleted rows. False if it is in use."""
        if not self._is_sqlite:
            return True
        with self.transaction() as connection:
            # A long reader, such as a backup, must not hold every job up.
            connection.exec_driver_sql("PRAGMA busy_timeout = 50")
            try:
                return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
            finally:
                connection.exec_driver_sql("PRAGMA busy_timeout = 5000")

    def _migrate(self) -> None:
        try:
            with self.engine.begin() as connection:
                if self._is_sqlite:
                    # The driver would otherwise commit each table by itself.
                    connection.exec_driver_sql("BEGIN IMMEDIATE")
                migrations.upgrade(connection, MIGRATIONS, "The coordinator's database")
        except sa.exc.DBAPIError as error:
            if _out_of_space(error):
                raise DiskFull from None
            cause = str(error.orig).splitlines()[0]
            raise InputError(f"Cannot open the coordinator's database: {cause}.") from None


def _out_of_space(error: sa.exc.DBAPIError) -> bool:
    codes = (getattr(error.orig, name, None) for name in ("sqlite_errorname", "sqlstate"))
    return any(code in _NO_SPACE for code in codes)


def _sqlite(path: Path) -> sa.Engine:
    if not path.exists():
        path.touch(mode=0o600)
    engine = sa.create_engine(sa.URL.create("sqlite", database=str(path)), hide_parameters=True)

    @sa.event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        for pragma in _PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")

    return engine


def _postgres(url: str) -> sa.Engine:
    try:
        from clearradius_coordinator.store import postgres
    except ImportError:
        raise InputError("PostgreSQL needs: pip install 'clearradius[postgres]'.") from None
    return postgres.create_engine(url)
