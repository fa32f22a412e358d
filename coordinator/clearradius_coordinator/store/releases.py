"""Sealed releases, each kept for its one reader. The coordinator cannot open them."""

import sqlalchemy as sa

from clearradius_coordinator.refusal import Refusal
from clearradius_coordinator.store.database import Database
from clearradius_coordinator.store.schema import releases
from clearradius_shared.releases import WaitingRelease


class Releases:
    def __init__(self, database: Database) -> None:
        self._transaction = database.transaction

    def put(self, job: str, sender: str, reader: str, data: bytes) -> None:
        """Keep a release, in place of the sender's earlier one for that job."""
        row = {"job": job, "sender": sender, "reader": reader, "data": data}
        with self._transaction() as connection:
            connection.execute(releases.delete().filter_by(job=job, sender=sender))
            connection.execute(releases.insert(), row)

    def get(self, job: str, sender: str, reader: str) -> bytes:
        query = sa.select(releases.c.data).filter_by(job=job, sender=sender, reader=reader)
        with self._transaction() as connection:
            data: bytes | None = connection.scalar(query)
        if data is None:
            raise Refusal("not_found", "That site has released nothing to you for this job.")
        return data

    def delete(self, job: str, sender: str, reader: str) -> None:
        with self._transaction() as connection:
            connection.execute(releases.delete().filter_by(job=job, sender=sender, reader=reader))

    def waiting_for(self, reader: str) -> list[WaitingRelease]:
        query = sa.select(releases.c.job, releases.c.sender).filter_by(reader=reader)
        with self._transaction() as connection:
            return [WaitingRelease(**row._asdict()) for row in connection.execute(query)]
