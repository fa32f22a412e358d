"""Runs a SQL query through SQLAlchemy, without letting it change the database."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

import sqlalchemy as sa

from clearradius_shared.errors import InputError

from .grid import HEAD_ROWS, Grid, cell_text, row_blocks

# In a database that has no such statement, the query's transaction is only never committed.
_READ_ONLY = {
    "postgresql": "SET TRANSACTION READ ONLY",
    "oracle": "SET TRANSACTION READ ONLY",
    "mysql": "SET SESSION TRANSACTION READ ONLY",
    "mariadb": "SET SESSION TRANSACTION READ ONLY",
}


@contextmanager
def open_query(path: Path, url: str, query: str, decimal: str | None) -> Iterator[Grid]:
    """Run the query of the description at `path`."""
    try:
        with _engine(path, url).connect() as connection:
            if read_only := _READ_ONLY.get(connection.dialect.name):
                connection.exec_driver_sql(read_only)
            streaming = connection.execution_options(yield_per=10_000, no_parameters=True)
            with streaming.exec_driver_sql(query) as result:
                header, head = list(result.keys()), result.fetchmany(HEAD_ROWS)
                yield Grid(
                    path.name,
                    header,
                    [[cell_text(cell) for cell in row] for row in head],
                    lambda exact: row_blocks(enumerate(chain(head, result), 1), len(header), exact),
                    decimal=decimal,
                )
    except sa.exc.SQLAlchemyError as error:
        reason = str(getattr(error, "orig", error)).strip().partition("\n")[0].rstrip(".")
        raise InputError(f"The query in {path.name} failed: {reason}.") from error


def _engine(path: Path, url: str) -> sa.Engine:
    try:
        address = sa.make_url(url)
        if address.get_backend_name() != "sqlite":
            return sa.create_engine(address, poolclass=sa.NullPool)
        database = path.parent / (address.database or "")
        database.stat()  # SQLite's own message would not name a missing file.
        return sa.create_engine(
            "sqlite://", creator=lambda: _read_only_sqlite(database), poolclass=sa.NullPool
        )
    except (sa.exc.ArgumentError, ValueError):
        # Neither the URL nor the error is shown: they may hold a password.
        raise InputError(
            f"The url in {path.name} is not a database URL like postgresql://user@host/name."
        ) from None
    except ImportError as error:
        raise InputError(
            f"The database in {path.name} needs the Python package {error.name}: install it."
        ) from error


def _read_only_sqlite(database: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(f"{database.resolve().as_uri()}?mode=ro", uri=True)
    # ATTACH and VACUUM INTO would write to other files, which the mode does not cover.
    connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
    return connection
