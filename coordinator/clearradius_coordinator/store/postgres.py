"""Connects to PostgreSQL in such a way that a server which goes silent cannot hang its client.

libpq limits only the time to connect, and TCP keep-alives are answered by any proxy in between.
"""

import time
from typing import Any, TypeVar

import psycopg
import sqlalchemy as sa
from psycopg.abc import PQGen

from clearradius_shared.errors import InputError

SILENCE_SECONDS = 10

Answer = TypeVar("Answer")


class _ConnectionWithTimeout(psycopg.Connection[Any]):
    """A connection that closes itself when the server owes an answer and sends nothing."""

    def wait(self, gen: PQGen[Answer], *args: Any, **kwargs: Any) -> Answer:
        return super().wait(self._until_silent(gen), *args, **kwargs)

    def _until_silent(self, operation: PQGen[Answer]) -> PQGen[Answer]:
        """Drive `operation`. psycopg resumes it several times a second, ready or not."""
        last_ready = time.monotonic()
        try:
            awaited = next(operation)
            while time.monotonic() - last_ready < SILENCE_SECONDS:
                if ready := (yield awaited):
                    last_ready = time.monotonic()
                awaited = operation.send(ready)
        except StopIteration as finished:
            answer: Answer = finished.value
            return answer
        self.close()
        raise psycopg.OperationalError(f"the server did not answer for {SILENCE_SECONDS} s")


def create_engine(url: str) -> sa.Engine:
    try:
        address = sa.make_url(url)
        if address.get_backend_name() not in ("postgres", "postgresql"):
            raise ValueError("not PostgreSQL")
    except (sa.exc.ArgumentError, ValueError):
        raise InputError(
            "The database must be a URL such as postgresql://user@host/name."
        ) from None
    engine = sa.create_engine(
        address.set(drivername="postgresql+psycopg"),
        hide_parameters=True,
        connect_args={"connect_timeout": SILENCE_SECONDS},
    )

    @sa.event.listens_for(engine, "do_connect")
    def connect(_dialect: object, _record: object, args: Any, options: Any) -> object:
        connection = _ConnectionWithTimeout.connect(*args, **options)
        # The server must give up too, or an abandoned transaction would keep its rows locked.
        connection.execute(f"SET idle_in_transaction_session_timeout = '{3 * SILENCE_SECONDS}s'")
        connection.commit()
        return connection

    return engine
