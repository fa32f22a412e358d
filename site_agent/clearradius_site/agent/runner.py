"""Drives one job at this site, from the plan or from wherever a crash left it.

The only bytes sent are an `Outgoing`'s, and only after the journal has entered them in the ledger.
"""

import gc
import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from clearradius_shared.api import JobStatus
from clearradius_shared.errors import ClearRadiusError, JobError, Reason
from clearradius_shared.files import sync
from clearradius_shared.plan import Plan
from clearradius_site.agent.backoff import Backoff, Stopped
from clearradius_site.agent.eligibility import EligibilityCheck
from clearradius_site.agent.job_table import table_for_job
from clearradius_site.agent.journal import Journal, Sent
from clearradius_site.agent.links import LimitedLinks
from clearradius_site.agent.state import Site
from clearradius_site.agent.store import results
from clearradius_site.agent.store.disk import is_disk_full
from clearradius_site.agent.store.jobs import Job
from clearradius_site.agent.table_store import TableStore
from clearradius_site.client.connection import Connection, JobEnded, Refused, Unauthorized
from clearradius_site.jobs.stored import StoredModel
from clearradius_site.outputs.conclude import conclude
from clearradius_site.protocol import release
from clearradius_site.protocol.machine import Outcome, SiteMachine
from clearradius_site.protocol.sealing import SiteSeal
from clearradius_site.summary.summary import Summary
from clearradius_site.tables import Table

Value = TypeVar("Value")
log = logging.getLogger(__name__)
_MANY_RECORDS = 100_000


@dataclass(frozen=True)
class AgentContext:
    """What an agent's jobs share."""

    site: Site
    table_store: TableStore
    connection: Connection
    stopping: threading.Event
    write_files: bool = True


class _Over(Exception):
    """The coordinator has ended the job; with a sentence, unless it finished."""


class Runner:
    def __init__(self, agent: AgentContext, plan: Plan) -> None:
        self._agent, self._plan = agent, plan
        self._site, self._connection = agent.site, agent.connection
        self._journal = Journal(agent.site, plan)
        self._log = logging.LoggerAdapter(log, {"job": plan.job})
        self._step = self._records = 0

    def run(self, offered_step: int) -> None:
        with suppress(Stopped):
            try:
                self._take_part(offered_step)
            except _Over as over:
                self._end(str(over) or None)
            except Exception as error:
                self._fail(error)
            else:
                self._end(None)
        if self._records > _MANY_RECORDS:
            gc.collect()  # the machine and its generator are a cycle that holds large arrays

    def _take_part(self, offered_step: int) -> None:
        job = self._journal.job()
        if job is not None:
            self._check_still_running()
            if job.plan.digest != self._plan.digest:
                raise JobError(Reason.JOB_REUSED)
            if job.reason is not None and job.failed_step is not None:
                return self._report(release.failure(job.failed_step, Reason(job.reason)))
            if job.state != "running" or job.job_key is None:
                raise JobError(Reason.JOB_REUSED)
        elif offered_step > 0:
            raise JobError(Reason.DIVERGED, "This site has no record of the job's earlier steps.")
        else:
            job = self._admit()
        return self._converse(job)

    def _check_still_running(self) -> None:
        status: JobStatus = self._call(partial(self._connection.status, self._plan.job))
        if status.state.ended:
            raise _Over(status.failure.explain() if status.failure else "")

    def _admit(self) -> Job:
        if self._site.name not in self._plan.tables:
            raise JobError(Reason.MISADDRESSED)
        self._journal.check_consent()
        self._site.hold_reserve()
        try:
            version = self._agent.table_store.current(self._plan.tables[self._site.name])
        except JobError:
            raise
        except (ClearRadiusError, OSError) as error:
            raise JobError(Reason.TABLE_UNREADABLE, str(error)) from error
        job = self._journal.admit(version)
        self._log.info("Job accepted")
        return job

    def _converse(self, job: Job) -> None:
        copy = self._agent.table_store.open(str(job.copy))
        self._eligibility = EligibilityCheck(self._site, copy)
        self._check_consent()
        model = self._stored_model()
        table, summary = table_for_job(self._site, self._plan, copy, model)
        self._records = len(summary.rows)
        machine = self._machine(job, summary, model)
        kind, inbox = None, b""
        if sent := self._journal.sent():
            self._step, kind = sent[-1].step, sent[-1].kind
            if kind != "done":
                self._replay(machine, sent)
            self._check_consent()
            # Nonces are random, so the stored bytes are sent again rather than sealed again.
            inbox = self._deliver(self._journal.message(self._step, "outgoing"))
        while kind != "done":
            outgoing = machine.start() if kind is None else machine.receive(inbox)
            self._step, kind = outgoing.step, outgoing.kind
            if machine.outcome:
                self._conclude(job, machine.outcome, summary, table)
            self._eligibility.check()
            self._journal.record(job, inbox, outgoing)
            inbox = self._deliver(outgoing.payload)

    def _stored_model(self) -> StoredModel | None:
        earlier = self._plan.assign
        if earlier and (path := results.model_file(self._site, earlier)).exists():
            return StoredModel.load(path)
        return None

    def _machine(self, job: Job, summary: Summary, model: StoredModel | None) -> SiteMachine:
        site, plan = self._site, self._plan
        assert job.job_key is not None
        return SiteMachine(
            plan,
            site.name,
            summary,
            self._agent.table_store.open(str(job.copy)).match_keys,
            seal=SiteSeal(plan, site.name, site.identity, job.job_key),
            links=LimitedLinks(site, job),
            secret=job.job_key,
            model=model,
        )

    def _replay(self, machine: SiteMachine, sent: list[Sent]) -> None:
        for each in sent:
            inbox = self._journal.message(each.step, "inbox")
            again = machine.receive(inbox) if each.step else machine.start()
            if Sent(again.step, again.kind, again.plain_digest) != each:
                raise JobError(Reason.DIVERGED)
        self._log.info("Job resumed at step %d", self._step)

    def _check_consent(self) -> None:
        self._journal.check_consent()
        self._eligibility.check()

    def _deliver(self, payload: bytes) -> bytes:
        """Post until the coordinator has the envelope, then wait for the step's inbox."""
        where, check = (self._plan.job, self._step), self._check_consent
        inbox = self._call(partial(self._connection.exchange, *where, payload), check)
        while inbox is None:
            check()
            inbox = self._call(partial(self._connection.fetch, *where), check)
        return inbox

    def _conclude(self, job: Job, outcome: Outcome, summary: Summary, table: Table) -> None:
        """Exact rows are read here, so only a full disk may change what is sent next."""
        site = self._site
        try:
            result, model = conclude(outcome, summary, table)
            with site.changing_results():
                self._eligibility.check()
                results.result_file(site, job).parent.mkdir(parents=True, exist_ok=True)
                model.save(results.model_file(site, job.id))
                result.save(results.result_file(site, job))
                sync(site.outcomes / job.id, site.outcomes)
                if self._agent.write_files:
                    results.write_files(site, job, folder := site.results / job.id)
                    sync(*folder.iterdir(), folder, site.results)
        except Exception as error:
            if is_disk_full(error):
                results.discard(site, job.id)
                raise
            self._log.exception("The results could not be written")
            self._journal.note(f"The results could not be written: {_sentence(error)}")

    def _call(
        self, request: Callable[[], Value], check: Callable[[], None] = lambda: None
    ) -> Value:
        """Repeat a request until the coordinator answers, with `check` before each repeat."""
        backoff = Backoff(self._agent.stopping)
        while not self._agent.stopping.is_set():
            try:
                return request()
            except JobEnded as ended:
                raise _Over(ended.failure.explain() if ended.failure else "") from None
            except Refused as refusal:
                if isinstance(refusal, Unauthorized) or refusal.code in ("not_found", "forbidden"):
                    raise _Over(str(refusal)) from None
                reason = Reason.DIVERGED if refusal.code == "conflict" else Reason.MALFORMED
                raise JobError(reason, str(refusal)) from None
            except ClearRadiusError as error:
                self._log.warning("%s", error)
            backoff.pause()
            check()
        raise Stopped

    def _fail(self, error: Exception) -> None:
        if self._agent.stopping.is_set():
            return
        if is_disk_full(error):
            error = JobError(Reason.DISK_FULL)
        elif not isinstance(error, JobError):
            self._log.error("Unexpected error", exc_info=error)
            error = JobError(Reason.INTERNAL, _sentence(error))
        self._log.warning("Job failed here (%s): %s", error.reason, error)
        outgoing = release.failure(self._step, error.reason)
        self._persist(partial(self._journal.record_failure, outgoing, error))
        self._report(outgoing)
        self._persist(self._site.database.scrub)
        with suppress(OSError):
            self._site.hold_reserve()

    def _report(self, failure: release.Outgoing) -> None:
        message = self._plan.job, failure.step, failure.payload
        with suppress(_Over, JobError):
            self._call(partial(self._connection.report_failure, *message))

    def _end(self, failure: str | None) -> None:
        self._persist(partial(self._journal.end, failure))
        self._log.info("Job ended: %s", failure or "finished.")

    def _persist(self, write: Callable[[], object]) -> None:
        """A job's end is written however long that takes; a full disk frees the reserve for it."""
        backoff = Backoff(self._agent.stopping)
        while not self._agent.stopping.is_set():
            try:
                write()
                return
            except Exception as error:
                if self._agent.stopping.is_set():
                    break
                self._log.error("The job's end cannot be recorded yet: %s", error)
                if is_disk_full(error):
                    self._site.release_reserve()
            backoff.pause()
        raise Stopped


def _sentence(error: Exception) -> str:
    return str(error) if isinstance(error, ClearRadiusError) else repr(error)
