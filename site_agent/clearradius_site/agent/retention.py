"""Deletes what has outlived the policy's retention."""

from datetime import UTC, datetime, timedelta

from clearradius_site.agent.state import Site
from clearradius_site.agent.store.jobs import list_jobs
from clearradius_site.agent.store.results import discard
from clearradius_site.agent.store.table_versions import sweep_copies


def expire(site: Site) -> None:
    """Delete the results, models and copies of tables that have outlived the policy's retention."""
    oldest = datetime.now(UTC) - timedelta(site.policy.read().retention_days)
    with site.changing_tables(), site.changing_results():
        for job in list_jobs(site):
            if job.state != "running" and datetime.fromisoformat(job.started) < oldest:
                discard(site, job.id)
        sweep_copies(site)
