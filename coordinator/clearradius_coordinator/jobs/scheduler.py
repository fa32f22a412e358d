"""A job's life: queued, running, then finished or failed.

Open jobs are held in memory as well as in the store. One thread makes all calls.
"""

import logging
import secrets
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property

from clearradius_coordinator.jobs.envelopes import Envelopes
from clearradius_coordinator.jobs.presence import Presence
from clearradius_coordinator.metrics import Metrics
from clearradius_coordinator.refusal import DiskFull, Refusal
from clearradius_coordinator.settings import Settings
from clearradius_coordinator.store.jobs import Job, Jobs, Slot
from clearradius_coordinator.store.members import Members
from clearradius_shared import api
from clearradius_shared.api import Failure, JobStatus, Member, Role, SiteProgress, State
from clearradius_shared.errors import Reason
from clearradius_shared.limits import PROTOCOL_VERSION
from clearradius_shared.messages import Phase
from clearradius_shared.plan import Assignment, JobRequest, Plan

WORK = "work"
"""The topic announced when a job starts or ends. A job's own topic is its ID."""

log = logging.getLogger(__name__)


class Scheduler:
    """Queues, starts and ends jobs, and tells members of those that they may see."""

    def __init__(
        self,
        settings: Settings,
        store: Jobs,
        members: Members,
        metrics: Metrics,
        announce: Callable[[str], None],
    ) -> None:
        self.store, self.metrics = store, metrics
        self.presence = Presence()
        self._settings, self._members, self._announce = settings, members, announce
        # Deadlines run on this process's clock, so its downtime never counts against a site.
        self._step_began: dict[str, float] = {}
        self._purged = False

    @cached_property
    def live(self) -> dict[str, Job]:
        """Open jobs, oldest first, and failed ones that a full disk has kept from the store."""
        return {job.plan.job: job for job in self.store.open()}

    @cached_property
    def envelopes(self) -> Envelopes:
        return Envelopes(self.store)

    def reload(self) -> None:
        """Forget what is in memory, since a write that failed may or may not have been kept."""
        for cached in ("live", "envelopes"):
            vars(self).pop(cached, None)
        self._step_began.clear()
        self._purged = False

    def submit(self, analyst: Member, request: JobRequest) -> JobStatus:
        now = time.time()
        keys = self._members.keys_of(request.sites)
        if isinstance(request.kind, Assignment):
            # Models live at the sites, so they may be older than this coordinator's records.
            earlier = self.store.get(request.kind.earlier_job)
            if earlier and (earlier.plan.analyst, earlier.state) != (analyst.name, State.FINISHED):
                raise Refusal("conflict", "Records can be assigned only to your own finished jobs.")
        if len(self._in(State.QUEUED)) >= self._settings.max_queued_jobs:
            raise Refusal("rate_limited", "The coordinator's queue is full; submit again later.")
        fields = {name: getattr(request, name) for name in JobRequest.model_fields}
        plan = Plan(**fields, job=secrets.token_hex(16), analyst=analyst.name, keys=keys)
        job = Job(plan, State.QUEUED, 0, now, now, dict.fromkeys(plan.sites, SiteProgress()))
        self.store.add(job)
        self.live[plan.job] = job
        log.info("job submitted", extra={"job": plan.job, "analyst": analyst.name})
        self._catch_up()
        return self.status(self.live[plan.job])

    def find(self, member: Member, job_id: str) -> Job:
        """Find a job that the member may see. Others' jobs look like jobs that do not exist."""
        job = self.live.get(job_id) or self.store.get(job_id)
        if job and (
            member.role == Role.OPERATOR
            or member.name == job.plan.analyst
            or member.name in job.plan.tables
        ):
            return job
        raise Refusal("not_found", "You have no job with that ID.")

    def newest(self, member: Member, limit: int, prefix: str = "") -> list[JobStatus]:
        party = None if member.role == Role.OPERATOR else member.name
        found = self.store.newest(party, prefix, limit)
        return [self.status(self.live.get(job.plan.job, job)) for job in found]

    def open_jobs(self) -> list[JobStatus]:
        return [self.status(job) for job in self._in(State.RUNNING, State.QUEUED)]

    def ended_jobs(self, limit: int) -> list[JobStatus]:
        return [self.status(job) for job in self.store.last_ended(limit)]

    def work(self, site: Member) -> api.Work:
        running = [job for job in self._in(State.RUNNING) if site.name in job.plan.tables]
        return api.Work(
            tag=api.hash_secret(" ".join(job.plan.job for job in running))[:16],
            jobs=tuple(api.ActiveJob(plan=job.plan, step=job.step) for job in running),
        )

    def status(self, job: Job) -> JobStatus:
        plan = job.plan
        return JobStatus(
            plan=plan,
            state=job.state,
            step=job.step,
            phase=job.sites[plan.target].phase,
            round=job.sites[plan.target].round,
            awaiting=self.awaited(job),
            ahead=list(self.live).index(plan.job) if job.state == State.QUEUED else 0,
            submitted_at=datetime.fromtimestamp(job.submitted_at, UTC),
            since=datetime.fromtimestamp(job.since, UTC),
            as_of=datetime.now(UTC),
            sites=job.sites,
            failure=job.failure,
        )

    def status_of(self, member: Member, job_id: str) -> JobStatus:
        return self.status(self.find(member, job_id))

    def awaited(self, job: Job) -> tuple[str, ...]:
        """Name the sites that still owe an envelope in the job's step."""
        if job.state != State.RUNNING:
            return ()
        slots = (Slot(job.plan.job, job.step, site) for site in job.plan.sites)
        return tuple(slot.site for slot in slots if not self.envelopes.is_whole(slot))

    def cancel(self, member: Member, job_id: str) -> JobStatus:
        job = self.find(member, job_id)
        if job.state.ended:
            raise ended(job)
        return self.status(self.fail(job, member.name, Reason.CANCELLED))

    def advance(self, job: Job) -> None:
        """Take up a new step or state, and wake those who wait for it."""
        job_id = job.plan.job
        self.live[job_id] = job
        if job.state.ended:
            self._close(job)
        else:
            self._step_began[job_id] = time.monotonic()
            self.envelopes.forget(job_id, before=job.step - 1)
            self._announce(job_id)
            if job.sites[job.plan.target].round == 1:
                self._catch_up()

    def fail(self, job: Job, party: str, reason: Reason) -> Job:
        failure = Failure(party=party, reason=reason)
        job = replace(job, state=State.FAILED, since=time.time(), failure=failure)
        self.advance(job)
        return job

    def maintain(self) -> None:
        """Fail the jobs that cannot go on, and finish what was put off."""
        revoked = self.store.revoked_parties() if self.live else {}
        # Newest first, so that no doomed job is started in place of another.
        for job_id in reversed(list(self.live)):
            job = self.live.get(job_id)
            if job is None or job.state.ended:
                continue
            if job.plan.protocol != PROTOCOL_VERSION:
                self.fail(job, api.COORDINATOR, Reason.UPGRADED)
            elif job_id in revoked:
                self.fail(job, revoked[job_id], Reason.REVOKED)
            elif late := [site for site in self.awaited(job) if self._overdue(job, site)]:
                self.fail(job, late[0], Reason.DEADLINE)
        self._catch_up()

    def _in(self, *states: State) -> list[Job]:
        return [job for job in self.live.values() if job.state in states]

    def _startable(self) -> list[Job]:
        """List the queued jobs that may start now, oldest first.

        A job that awaits an absent site counts against that site's own allowance of
        `max_running_jobs` instead of the common one, so it holds up no job of other sites.
        A job also waits while another is making the links that it needs, and then reuses them.
        """
        limit = self._settings.max_running_jobs
        # The common allowance is counted under None.
        used: Counter[str | None] = Counter()
        startable = []
        linking: list[Plan] = []
        for job in (*self._in(State.RUNNING), *self._in(State.QUEUED)):
            awaited = job.plan.sites if job.state == State.QUEUED else self.awaited(job)
            absent: list[str | None] = [site for site in awaited if self.presence.is_absent(site)]
            allowances = absent or [None]
            if job.state == State.QUEUED:
                same_links = any(_needs_same_links(job.plan, other) for other in linking)
                if same_links or any(used[each] >= limit for each in allowances):
                    continue
                startable.append(job)
            used.update(allowances)
            if job.plan.partners and job.sites[job.plan.target].phase != Phase.ROUNDS:
                linking.append(job.plan)
        return startable

    def _overdue(self, job: Job, site: str) -> bool:
        now = time.monotonic()
        began = self._step_began.setdefault(job.plan.job, now)
        # A site that is slowly fetching its last inbox, or posting this envelope, is not silent.
        slots = (Slot(job.plan.job, step, site) for step in (job.step - 1, job.step))
        uploads = filter(None, map(self.envelopes.uploads.get, slots))
        latest = max([began, *(upload.advanced_at for upload in uploads)])
        return now - latest > self._settings.deadline_seconds

    def _close(self, job: Job) -> None:
        job_id, failure = job.plan.job, job.failure
        self.envelopes.forget(job_id)
        self._step_began.pop(job_id, None)
        self.metrics.ended.labels(failure.reason.value if failure else "finished").inc()
        log.info(f"job {job.state}", extra={"job": job_id, "step": job.step, **dict(failure or ())})
        self._announce(job_id)
        self._announce(WORK)
        self._catch_up()

    def _catch_up(self) -> None:
        """Erase ended jobs' data and start queued jobs. On a full disk, `maintain` retries."""
        with suppress(DiskFull):
            for job in self._in(State.FINISHED, State.FAILED):
                self.store.save(job)
                del self.live[job.plan.job]
                self._purged = False
            self._purged = self._purged or self.store.purge()
            for queued in self._startable():
                job = replace(queued, state=State.RUNNING, since=time.time())
                self.store.save(job)
                self.advance(job)
                log.info("job started", extra={"job": job.plan.job})
                self._announce(WORK)
        for state in (State.QUEUED, State.RUNNING):
            self.metrics.jobs.labels(state.value).set(len(self._in(state)))


def _needs_same_links(plan: Plan, other: Plan) -> bool:
    return (plan.purpose, plan.target, plan.tables) == (other.purpose, other.target, other.tables)


def ended(job: Job) -> Refusal:
    outcome = f"failed: {job.failure.explain()}" if job.failure else "has already finished."
    return Refusal("ended", f"The job {outcome}", job.failure)
