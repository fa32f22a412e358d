"""What a site must remember of its jobs to survive a crash, and for no longer than that."""

import secrets
import shutil
import sqlite3
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from sqlalchemy import Connection, delete, insert, select, update
from sqlalchemy.dialects.sqlite import insert as upsert

from clearradius_shared.cost import most_matrices
from clearradius_shared.errors import JobError, Reason
from clearradius_shared.files import sync, write_private
from clearradius_shared.messages import Kind
from clearradius_shared.plan import Plan
from clearradius_site.agent import budget
from clearradius_site.agent.failures import processor, software
from clearradius_site.agent.policy import consent
from clearradius_site.agent.policy.studies import Study, find_study
from clearradius_site.agent.state import Site
from clearradius_site.agent.store import clock
from clearradius_site.agent.store.jobs import Job, list_jobs
from clearradius_site.agent.store.schema import jobs, steps, studies
from clearradius_site.agent.store.table_versions import TableVersion
from clearradius_site.protocol.release import Outgoing

# A larger message goes to a file, synced before the transaction that refers to it.
_ROW_BYTES = 2**17
_ADD_STEP = insert(steps)


@dataclass(frozen=True)
class SentStep:
    """What a replay must arrive at again in one step."""

    step: int
    kind: Kind
    plain_digest: str


class Journal:
    """This keeps the row, the steps and the large messages of one job."""

    def __init__(self, site: Site, plan: Plan) -> None:
        self._site, self._plan = site, plan
        self._row = update(jobs).filter_by(id=plan.job)
        self._spool = site.spool / plan.job

    def job(self) -> Job | None:
        return next(iter(list_jobs(self._site, id=self._plan.job)), None)

    def check_consent(self) -> None:
        with self._site.database.transaction(write=False) as connection:
            self._consenting_study(connection)

    def admit(self, version: TableVersion) -> Job:
        """Count the job against its study, reserve its greatest cost, and bind it to a copy."""
        row, cost = self._new(), most_matrices(self._plan, self._site.name)
        with self._site.database.transaction() as connection:
            study = self._consenting_study(connection)
            consent.check_start(study, version.id)
            budget.check_room(connection, self._site.policy.read(), version.id, cost)
            connection.execute(update(studies).filter_by(id=study.id).values(jobs=study.jobs + 1))
            bound = {"study": study.id, "version": version.id, "copy": version.copy}
            bound |= {"reserved": cost, "software": software(), "processor": processor()}
            key = secrets.token_bytes(32)
            connection.execute(insert(jobs).values(**row, **bound, state="running", job_key=key))
        return list_jobs(self._site, id=self._plan.job)[0]

    def record(self, job: Job, inbox: bytes, outgoing: Outgoing) -> None:
        """Store the inbox, the bytes that answer it, their count and their entry, all or none."""
        row = {
            "job": job.id,
            "step": outgoing.step,
            "kind": outgoing.kind,
            "plain_digest": outgoing.plain_digest,
            "inbox": self._stow(outgoing.step, "inbox", inbox),
            "outgoing": self._stow(outgoing.step, "outgoing", outgoing.payload),
        }
        with self._site.ledger.recording(job.id, outgoing) as connection:
            self._consenting_study(connection)
            if outgoing.matrices:
                budget.spend(connection, self._site.policy.read(), job, outgoing.matrices)
            connection.execute(_ADD_STEP, row)
        self._file(outgoing.step - 1, "outgoing").unlink(missing_ok=True)

    def sent(self) -> list[SentStep]:
        query = select(steps.c.step, steps.c.kind, steps.c.plain_digest).order_by(steps.c.step)
        with self._site.database.transaction(write=False) as connection:
            return [
                SentStep(*row) for row in connection.execute(query.filter_by(job=self._plan.job))
            ]

    def message(self, step: int, which: Literal["inbox", "outgoing"]) -> bytes:
        """Return the inbox that led to a step, or the last step's outgoing bytes."""
        query = select(steps.c[which]).filter_by(job=self._plan.job, step=step)
        with self._site.database.transaction(write=False) as connection:
            held: bytes | None = connection.execute(query).scalar_one()
        return self._file(step, which).read_bytes() if held is None else held

    def set_detail(self, detail: str) -> None:
        """Store the sentence that `site status` shows beside the job."""
        with self._site.database.transaction() as connection:
            connection.execute(self._row.values(detail=detail))

    def record_failure(self, outgoing: Outgoing, error: JobError) -> None:
        """End the job with this site's own failure. The row of an earlier use of its ID stays."""
        shutil.rmtree(self._spool, ignore_errors=True)
        row = self._new()
        ending = {
            "state": "failed",
            "failed_step": outgoing.step,
            "reason": error.reason.value,
            "detail": str(error),
        }
        with self._site.ledger.recording(self._plan.job, outgoing) as connection:
            if error.reason != Reason.JOB_REUSED:
                self._erase(connection)
                connection.execute(
                    upsert(jobs).values(**row, **ending).on_conflict_do_update(["id"], set_=ending)
                )
        # On a full disk this has to wait, and must not hold the failure up.
        with suppress(sqlite3.OperationalError):
            self._site.database.scrub()

    def end(self, failure: str | None) -> None:
        """Erase the job's secrets and only then end it, so that a crash repeats the erasure."""
        shutil.rmtree(self._spool, ignore_errors=True)
        with self._site.database.transaction() as connection:
            self._erase(connection)
        self._site.database.scrub()
        ending = {"state": "failed", "detail": failure} if failure else {"state": "finished"}
        with self._site.database.transaction() as connection:
            connection.execute(self._row.filter_by(state="running").values(ending))

    def _erase(self, connection: Connection) -> None:
        connection.execute(delete(steps).filter_by(job=self._plan.job))
        connection.execute(self._row.values(job_key=None))

    def _consenting_study(self, connection: Connection) -> Study:
        plan, name = self._plan, self._site.name
        study = find_study(connection, plan.purpose, plan.tables[name])
        return consent.check_plan(plan, name, self._site.policy.read(), study)

    def _new(self) -> dict[str, str]:
        started = clock.start_time(self._site)
        return {"id": self._plan.job, "plan": self._plan.model_dump_json(), "started": started}

    def _stow(self, step: int, which: str, message: bytes) -> bytes | None:
        if len(message) <= _ROW_BYTES:
            return message
        self._spool.mkdir(parents=True, exist_ok=True)
        write_private(self._file(step, which), message)
        sync(self._site.spool)
        return None

    def _file(self, step: int, which: str) -> Path:
        return self._spool / f"{step}.{which}"
