"""Opens and migrates the database, and names its failures."""

import logging
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa

from clearradius_coordinator.refusal import DatabaseDown, DiskFull
from clearradius_coordinator.store import schema
from clearradius_shared.errors import InputError

DATABASE_FILE = "coordinator.db"
RESERVE_BYTES = 24 * 2**20
MIGRATIONS = Path(__file__).with_name("migrations")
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

_revisions = sa.Table(
    "alembic_version", sa.MetaData(), sa.Column("version_num", sa.String(32), primary_key=True)
)
log = logging.getLogger(__name__)


class Database:
    def __init__(self, state: Path, url: str = "") -> None:
        self.engine = _postgres(url) if url else _sqlite(state / DATABASE_FILE)
        self._state, self._is_sqlite = state, not url
        try:
            self._migrate()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        try:
            with self.engine.begin() as connection:
                yield connection
        except (sa.exc.OperationalError, sa.exc.InterfaceError) as error:
            log.error("database error", extra={"cause": str(error.orig)})
            raise (DiskFull if _out_of_space(error) else DatabaseDown)() from None

    def require_room(self, held: int) -> None:
        """Erasing `held` bytes writes as many to SQLite's log, so stop while that still fits."""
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
                fresh = not sa.inspect(connection).has_table(_revisions.name)
                if not fresh and connection.scalar(_revisions.select()) == schema.REVISION:
                    return
                if self._is_sqlite:
                    # The driver would otherwise commit each table by itself.
                    connection.exec_driver_sql("BEGIN IMMEDIATE")
                if fresh:
                    # The same schema as the migrations give, without the time that alembic takes.
                    schema.metadata.create_all(connection, checkfirst=False)
                    _revisions.create(connection)
                    connection.execute(_revisions.insert().values(version_num=schema.REVISION))
                else:
                    upgrade(connection)
        except sa.exc.DBAPIError as error:
            if _out_of_space(error):
                raise DiskFull from None
            cause = str(error.orig).splitlines()[0]
            raise InputError(f"Cannot open the coordinator's database: {cause}.") from None


def upgrade(connection: sa.Connection) -> None:
    from alembic import command, config, util

    settings = config.Config(attributes={"connection": connection})
    settings.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    try:
        command.upgrade(settings, "head")
    except util.CommandError:
        raise InputError(
            "The coordinator's database was written by a newer clearradius; upgrade to open it."
        ) from None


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
        address = sa.make_url(url)
        if address.get_backend_name() not in ("postgres", "postgresql"):
            raise ValueError("not PostgreSQL")
        return sa.create_engine(
            address.set(drivername="postgresql+psycopg"),
            hide_parameters=True,
            connect_args={"connect_timeout": 10},
        )
    except (sa.exc.ArgumentError, ValueError):
        raise InputError(
            "The database must be a URL such as postgresql://user@host/name."
        ) from None
    except ImportError:
        raise InputError("PostgreSQL needs: pip install 'clearradius[postgres]'.") from None
