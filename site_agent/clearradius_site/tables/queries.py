"""SQL queries, through SQLAlchemy."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

import sqlalchemy as sa

from clearradius_shared.errors import InputError

from .grid import HEAD_ROWS, Grid, cell_text, row_blocks


@contextmanager
def open_query(path: Path, url: str, query: str, decimal: str | None) -> Iterator[Grid]:
    """Run the query of the description at `path`, in a transaction that is never committed."""
    try:
        with _engine(path, url).connect() as connection:
            streaming = connection.execution_options(yield_per=10_000, no_parameters=True)
            with streaming.exec_driver_sql(query) as result:
                header, head = list(result.keys()), result.fetchmany(HEAD_ROWS)
                yield Grid(
                    path.name,
                    header,
                    [[cell_text(cell) for cell in row] for row in head],
                    lambda exact: row_blocks(chain(head, result), len(header), 1, exact),
                    decimal=decimal,
                )
    except sa.exc.SQLAlchemyError as error:
        reason = str(getattr(error, "orig", error)).strip().partition("\n")[0].rstrip(".")
        raise InputError(f"The query in {path.name} failed: {reason}.") from error


def _engine(path: Path, url: str) -> sa.Engine:
    try:
        address = sa.make_url(url)
        if address.get_backend_name() == "sqlite" and address.database:
            database = path.parent / address.database
            database.stat()  # SQLite would create a missing file
            address = address.set(database=str(database))
        return sa.create_engine(address, poolclass=sa.NullPool)
    except (sa.exc.ArgumentError, ValueError):
        # Neither the URL nor the error is shown: they may hold a password.
        raise InputError(
            f"The url in {path.name} is not a database URL like postgresql://user@host/name."
        ) from None
    except ImportError as error:
        raise InputError(
            f"The database in {path.name} needs the Python package {error.name}: install it."
        ) from error
