"""Deletes what has outlived the policy's retention."""

import logging
from datetime import datetime, timedelta

from clearradius_site.agent.state import Site
from clearradius_site.agent.store import clock
from clearradius_site.agent.store.jobs import list_jobs
from clearradius_site.agent.store.results import discard
from clearradius_site.agent.store.table_versions import sweep_copies

log = logging.getLogger(__name__)
_DOUBTED = (
    "The clock has jumped, and by it these results are past their retention. "
    "Unless it is corrected, they are deleted once the agent has run with it for %d days."
)


def expire(site: Site, running: timedelta = timedelta(0)) -> None:
    """Delete old results and models, and the copies of tables that only they needed.

    `running` is how long the agent has run since the last call, by a clock that cannot be set.
    """
    now, retention = clock.advance(site, running), timedelta(site.policy.read().retention_days)
    with site.changing_tables(), site.changing_results():
        for job in list_jobs(site):
            if job.state == "running" or not (site.outcomes / job.id).exists():
                continue
            due = datetime.fromisoformat(job.started) + retention
            if due < now:
                discard(site, job.id)
                log.info("Results deleted, since their retention has ended", extra={"job": job.id})
            elif due < clock.system_time():
                log.warning(_DOUBTED, clock.PROBATION.days, extra={"job": job.id})
        sweep_copies(site)
