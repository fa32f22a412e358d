"""Drives one job at this site, from the plan or from wherever a crash left it.

The only bytes sent are an `Outgoing`'s, and only after the journal has entered them in the ledger.
"""

import gc
import logging
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from clearradius_shared.api import JobStatus
from clearradius_shared.errors import ClearRadiusError, JobError, Reason
from clearradius_shared.files import sync
from clearradius_shared.plan import Assignment, Plan
from clearradius_site.agent.backoff import Stopped, retry
from clearradius_site.agent.eligibility import EligibilityCheck
from clearradius_site.agent.failures import as_job_error, divergence, is_out_of_memory, log_failure
from clearradius_site.agent.job_table import table_for_job
from clearradius_site.agent.journal import Journal, SentStep
from clearradius_site.agent.links import LimitedLinks
from clearradius_site.agent.state import Site
from clearradius_site.agent.store import results
from clearradius_site.agent.store.disk import is_disk_full
from clearradius_site.agent.store.jobs import Job
from clearradius_site.agent.table_store import TableStore
from clearradius_site.client.connection import Connection, JobEnded, Refused, Unauthorized
from clearradius_site.jobs.stored import StoredModel
from clearradius_site.outputs.conclude import conclude, conclude_describing
from clearradius_site.protocol import release
from clearradius_site.protocol.machine import Outcome, SiteMachine
from clearradius_site.protocol.sealing import SiteSeal
from clearradius_site.summary.summary import Summary
from clearradius_site.tables import Table

Value = TypeVar("Value")
log = logging.getLogger(__name__)
# Jobs with more memberships than this take turns to compute, so that their peaks do not add up.
_LARGE_MEMBERSHIPS = 500_000
# A job that is out of memory waits this long for others to finish.
_MEMORY_SECONDS = 120.0


@dataclass(frozen=True)
class AgentContext:
    """This holds what an agent's jobs share."""

    site: Site
    table_store: TableStore
    connection: Connection
    stopping: threading.Event
    write_files: bool = True
    large_jobs: ThreadPoolExecutor = field(default_factory=partial(ThreadPoolExecutor, 1))
    """The thread on which large jobs compute. With a lock instead, each job's own thread would
    keep the memory that it had freed."""


class _Over(Exception):
    """The coordinator has ended the job. The text says why, and is empty if the job finished."""


class Runner:
    def __init__(self, agent: AgentContext, plan: Plan) -> None:
        self._agent, self._plan = agent, plan
        self._site, self._connection = agent.site, agent.connection
        self._journal = Journal(agent.site, plan)
        self._log = logging.LoggerAdapter(log, {"job": plan.job})
        self._step, self._is_large = 0, False

    def run(self, offered_step: int) -> None:
        with suppress(Stopped):
            try:
                # The journal holds what a new attempt needs, as it does after a crash.
                attempt, stopping = partial(self._take_part, offered_step), self._agent.stopping
                retry(attempt, stopping, when=self._may_find_memory, seconds=_MEMORY_SECONDS)
            except _Over as over:
                self._end(str(over) or None)
            except Exception as error:
                self._fail(error)
            else:
                self._end(None)
        if self._is_large:
            gc.collect()  # The machine and its generator are a cycle that holds large arrays.

    def _may_find_memory(self, error: Exception) -> bool:
        if not is_out_of_memory(error):
            return False
        self._log.warning("Out of memory; the job will be tried again")
        traceback.clear_frames(error.__traceback__)
        gc.collect()
        return True

    def _take_part(self, offered_step: int) -> None:
        job = self._journal.job()
        if job is not None:
            self._check_still_running()
            if job.plan.digest != self._plan.digest:
                raise JobError(Reason.JOB_REUSED)
            if job.reason is not None and job.failed_step is not None:
                return self._post_failure(release.failure(job.failed_step, Reason(job.reason)))
            if job.state != "running" or job.job_key is None:
                raise JobError(Reason.JOB_REUSED)
        elif offered_step > 0:
            raise JobError(
                Reason.OUT_OF_STEP, "This site has no record of the job's earlier steps."
            )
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
        self._is_large = len(summary.rows) * max(self._plan.clusters) > _LARGE_MEMBERSHIPS
        machine = self._machine(job, summary, model)
        kind, inbox = None, b""
        if sent := self._journal.sent():
            self._step, kind = sent[-1].step, sent[-1].kind
            if kind != "done":
                self._in_turn(partial(self._replay, job, machine, sent))
            self._check_consent()
            # Nonces are random, so the stored bytes are sent again rather than sealed again.
            inbox = self._deliver(self._journal.message(self._step, "outgoing"))
        while kind != "done":
            outgoing = self._in_turn(
                machine.start if kind is None else partial(machine.receive, inbox)
            )
            self._step, kind = outgoing.step, outgoing.kind
            if machine.outcome:
                self._in_turn(partial(self._conclude, job, machine.outcome, summary, table))
            self._eligibility.check()
            self._journal.record(job, inbox, outgoing)
            inbox = self._deliver(outgoing.payload)

    def _in_turn(self, compute: Callable[[], Value]) -> Value:
        """Compute, after other large jobs. Waiting for another site in here could deadlock."""
        return self._agent.large_jobs.submit(compute).result() if self._is_large else compute()

    def _stored_model(self) -> StoredModel | None:
        kind = self._plan.kind
        if not isinstance(kind, Assignment):
            return None
        path = results.model_file(self._site, kind.earlier_job)
        return StoredModel.load(path) if path.exists() else None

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

    def _replay(self, job: Job, machine: SiteMachine, sent: list[SentStep]) -> None:
        for each in sent:
            inbox = self._journal.message(each.step, "inbox")
            again = machine.receive(inbox) if each.step else machine.start()
            if SentStep(again.step, again.kind, again.plain_digest) != each:
                raise divergence(job)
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
        """Store this site's result, which must be done before it tells the others that it is."""
        site = self._site
        try:
            if site.name in self._plan.describing:
                result, model = conclude_describing(outcome, summary), None
            else:
                result, model = conclude(outcome, summary, table)
            with site.changing_results():
                self._eligibility.check()
                results.save(site, job, result, model)
            del result
            if self._agent.write_files:
                sync(*results.results_folder(site, job.id).iterdir())
        except Exception as error:
            if is_disk_full(error) or is_out_of_memory(error):
                results.discard(site, job.id)
                raise
            self._eligibility.check()
            self._record_fault_over_rows(job, error)

    def _record_fault_over_rows(self, job: Job, error: Exception) -> None:
        """Tell only the owner of a fault that exact rows may have caused, if the job can finish."""
        log_failure(self._log, "Writing the results failed", error)
        detail = f"The results could not be written: {as_job_error(error)}"
        if (
            self._site.name == self._plan.target
            and not results.result_file(self._site, job).exists()
        ):
            raise JobError(Reason.NOT_STORED, detail) from error
        self._journal.set_detail(detail)

    def _call(
        self, request: Callable[[], Value], check: Callable[[], None] = lambda: None
    ) -> Value:
        """Repeat a request until the coordinator answers, with `check` before each repeat."""
        is_repeat = False

        def attempt() -> Value:
            if is_repeat:
                check()
            return request()

        def is_outage(error: Exception) -> bool:
            nonlocal is_repeat
            if is_repeat := _is_outage(error):
                self._log.warning("%s", error)
            return is_repeat

        try:
            return retry(attempt, self._agent.stopping, when=is_outage)
        except JobEnded as ended:
            raise _Over(ended.failure.explain() if ended.failure else "") from None
        except Refused as refusal:
            if isinstance(refusal, Unauthorized) or refusal.code in ("not_found", "forbidden"):
                raise _Over(str(refusal)) from None
            reason = Reason.OUT_OF_STEP if refusal.code == "conflict" else Reason.MALFORMED
            raise JobError(reason, f"This site {reason.sentence}. {refusal}") from None

    def _fail(self, error: Exception) -> None:
        if self._agent.stopping.is_set():
            return
        log_failure(self._log, "Job failed here", error)
        error = as_job_error(error)
        outgoing = release.failure(self._step, error.reason)
        self._persist(partial(self._journal.record_failure, outgoing, error))
        self._post_failure(outgoing)
        self._persist(self._site.database.scrub)
        with suppress(OSError):
            self._site.hold_reserve()

    def _post_failure(self, failure: release.Outgoing) -> None:
        message = self._plan.job, failure.step, failure.payload
        with suppress(_Over, JobError):
            self._call(partial(self._connection.post_failure, *message))

    def _end(self, failure: str | None) -> None:
        self._persist(partial(self._journal.end, failure))
        self._log.info("Job ended: %s", failure or "finished.")

    def _persist(self, write: Callable[[], object]) -> None:
        """Write a job's end however long that takes. A full disk frees the reserve for it."""

        def always(error: Exception) -> bool:
            self._log.error("The job's end cannot be recorded yet: %s", error)
            if is_disk_full(error):
                self._site.release_reserve()
            return True

        retry(write, self._agent.stopping, when=always)


def _is_outage(error: Exception) -> bool:
    answered = JobEnded | Refused | JobError
    return isinstance(error, ClearRadiusError) and not isinstance(error, answered)
