"""Jobs and the chunks that they relay."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import sqlalchemy as sa
from pydantic import TypeAdapter

from clearradius_coordinator.refusal import DiskFull
from clearradius_coordinator.store.database import Database
from clearradius_coordinator.store.schema import chunks, jobs, members, parties
from clearradius_shared.api import Failure, SiteProgress, State
from clearradius_shared.plan import Plan

_SITES = TypeAdapter(dict[str, SiteProgress])
_OPEN = jobs.c.state.in_([State.QUEUED.value, State.RUNNING.value])
_CHUNK_KEY = chunks.primary_key.columns

# Built once, because building a statement takes longer than running it.
_THIS_CHUNK = [column == sa.bindparam(column.name) for column in _CHUNK_KEY]
_READ_CHUNK = sa.select(chunks.c.data).where(*_THIS_CHUNK)
_ADD_CHUNK = chunks.insert()
_SAVE_JOB = jobs.update().where(jobs.c.job == sa.bindparam("id"))
_DROP_CHUNK = chunks.delete().where(*_THIS_CHUNK)
_EARLIER_CHUNKS = sa.select(*_CHUNK_KEY).where(
    chunks.c.job == sa.bindparam("id"), chunks.c.step < sa.bindparam("before")
)
_ENDED_CHUNKS = sa.select(*_CHUNK_KEY).where(
    chunks.c.job.not_in(sa.select(jobs.c.job).where(_OPEN))
)


@dataclass(frozen=True)
class Job:
    plan: Plan
    state: State
    step: int
    submitted_at: float
    since: float
    sites: dict[str, SiteProgress]
    """Each site's progress as of the last settled step."""
    failure: Failure | None = None


class Slot(NamedTuple):
    """The place of one envelope."""

    job: str
    step: int
    site: str


@dataclass(frozen=True)
class Chunk:
    slot: Slot
    start: int
    size: int
    """The size of the whole envelope."""
    data: bytes

    @property
    def stop(self) -> int:
        return self.start + len(self.data)


def _job(row: sa.Row[Any]) -> Job:
    failure = Failure.model_validate_json(row.failure) if row.failure else None
    plan, sites = Plan.model_validate_json(row.plan), _SITES.validate_json(row.sites)
    return Job(plan, State(row.state), row.step, row.submitted_at, row.since, sites, failure)


def _changing(job: Job) -> dict[str, object]:
    return {
        "state": job.state.value,
        "step": job.step,
        "since": job.since,
        "sites": _SITES.dump_json(job.sites).decode(),
        "failure": job.failure.model_dump_json() if job.failure else None,
    }


def _drop(connection: sa.Connection, keys: Sequence[sa.Row[Any]]) -> None:
    """Delete chunks one at a time, because a long statement would look like a silent database."""
    for key in keys:
        connection.execute(_DROP_CHUNK, key._asdict())


class Jobs:
    def __init__(self, database: Database) -> None:
        self._transaction = database.transaction
        self._scrub = database.scrub
        self.require_room = database.require_room

    def add(self, job: Job) -> None:
        plan = job.plan
        fixed = {"job": plan.job, "plan": plan.model_dump_json(), "submitted_at": job.submitted_at}
        names = [{"job": plan.job, "name": name} for name in (plan.analyst, *plan.sites)]
        with self._transaction() as connection:
            connection.execute(jobs.insert(), fixed | _changing(job))
            connection.execute(parties.insert(), names)

    def save(self, job: Job) -> None:
        with self._transaction() as connection:
            connection.execute(_SAVE_JOB, {"id": job.plan.job, **_changing(job)})

    def get(self, job: str) -> Job | None:
        return next(iter(self._select(jobs.select().where(jobs.c.job == job))), None)

    def open(self) -> list[Job]:
        """List the running and queued jobs, oldest first."""
        return self._select(jobs.select().where(_OPEN).order_by(jobs.c.number))

    def revoked_parties(self) -> dict[str, str]:
        """Map each open job that has a revoked party to that party's name."""
        # A job that was being submitted during the revocation has no mark.
        revoked = parties.c.revoked | members.c.token_hash.is_(None)
        query = (
            sa.select(parties.c.job, parties.c.name)
            .join(members, members.c.name == parties.c.name)
            .where(revoked, parties.c.job.in_(sa.select(jobs.c.job).where(_OPEN)))
        )
        with self._transaction() as connection:
            return {row.job: row.name for row in connection.execute(query)}

    def last_ended(self, limit: int) -> list[Job]:
        return self._select(jobs.select().where(~_OPEN).order_by(jobs.c.number.desc()).limit(limit))

    def newest(self, party: str | None, prefix: str, limit: int) -> list[Job]:
        query = jobs.select().where(jobs.c.job.startswith(prefix, autoescape=True))
        if party is not None:
            theirs = sa.select(parties.c.job).where(parties.c.name == party)
            query = query.where(jobs.c.job.in_(theirs))
        return self._select(query.order_by(jobs.c.number.desc()).limit(limit))

    def add_chunk(self, chunk: Chunk, settled: Job | None = None) -> None:
        """Store a chunk. If it settles a step, also save the job and drop the step before."""
        row = {"start": chunk.start, "size": chunk.size, "data": chunk.data}
        with self._transaction() as connection:
            if settled:
                connection.execute(_SAVE_JOB, {"id": chunk.slot.job, **_changing(settled)})
                earlier = {"id": chunk.slot.job, "before": chunk.slot.step}
                _drop(connection, connection.execute(_EARLIER_CHUNKS, earlier).all())
            connection.execute(_ADD_CHUNK, chunk.slot._asdict() | row)

    def read_chunk(self, slot: Slot, start: int) -> bytes:
        with self._transaction() as connection:
            found = connection.execute(_READ_CHUNK, {**slot._asdict(), "start": start})
            return bytes(found.scalar_one())

    def chunk_lengths(self) -> list[tuple[Slot, int, int]]:
        """List each stored chunk's slot, its envelope's size and its own length, in order."""
        length = sa.func.length(chunks.c.data).label("length")
        query = sa.select(*_CHUNK_KEY, chunks.c.size, length).order_by(chunks.c.start)
        with self._transaction() as connection:
            rows = connection.execute(query)
            return [(Slot(row.job, row.step, row.site), row.size, row.length) for row in rows]

    def purge(self) -> bool:
        """Erase the relayed data of every ended job. False if that has to be tried again."""
        with suppress(DiskFull):
            with self._transaction() as connection:
                keys = connection.execute(_ENDED_CHUNKS).all()
            try:
                with self._transaction() as connection:
                    _drop(connection, keys)
            except DiskFull:
                # Overwriting data takes as much room in the log as the data, so empty it often.
                for key in keys:
                    self._scrub()
                    with self._transaction() as connection:
                        _drop(connection, [key])
            return self._scrub()
        return False

    def _select(self, query: sa.Select[Any]) -> list[Job]:
        with self._transaction() as connection:
            return [_job(row) for row in connection.execute(query)]
