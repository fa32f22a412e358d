"""At a job's target: collects what partners have released, so that the report grows."""

import logging
from contextlib import suppress

from clearradius_shared.errors import ClearRadiusError, InputError, JobError, Reason
from clearradius_shared.releases import WaitingRelease
from clearradius_site.agent.state import Site
from clearradius_site.agent.store import results
from clearradius_site.agent.store.jobs import Job
from clearradius_site.agent.store.received import keep_statistics, releasing_partners
from clearradius_site.client.connection import Connection, Refused
from clearradius_site.client.releases import delete_release, fetch_release, waiting_releases
from clearradius_site.jobs.result import Result
from clearradius_site.outputs.write import analyst_files
from clearradius_site.protocol.sealed_files import STATISTICS, open_files
from clearradius_site.protocol.statistics import SiteStatistics

log = logging.getLogger(__name__)


def collect_releases(site: Site, connection: Connection, wait: float = 0) -> None:
    """Store each waiting release, or drop it if it is of no use. Wait for one if there is none."""
    for waiting in waiting_releases(connection, wait):
        try:
            sealed = fetch_release(connection, waiting.job, waiting.sender)
        except Refused as refusal:
            if refusal.code != "not_found":
                raise
            continue  # The agent and an owner's command may both be collecting.
        try:
            _store(site, waiting, sealed)
        except (InputError, JobError) as error:
            log.warning(
                "A release of '%s' is dropped: %s",
                waiting.sender,
                error,
                extra={"job": waiting.job},
            )
        delete_release(connection, waiting.job, waiting.sender)


def collect_awaited(site: Site, job: Job) -> None:
    """Bring a job up to date for an owner's command, if a partner has yet to release."""
    plan = job.plan
    awaited = set(plan.partners) - set(releasing_partners(site, job))
    if awaited and plan.share_labels and plan.target == site.name:
        # The result is worth having even when the coordinator is out of reach.
        with suppress(ClearRadiusError), site.connect() as connection:
            collect_releases(site, connection)


def _store(site: Site, waiting: WaitingRelease, sealed: bytes) -> None:
    with site.changing_results():
        job = results.find_result(site, waiting.job)
        if job.plan.target != site.name or waiting.sender not in job.plan.partners:
            raise JobError(Reason.MISADDRESSED)
        files = open_files(job.plan, waiting.sender, site.identity.sealing, sealed)
        try:
            statistics = SiteStatistics.model_validate_json(files.get(STATISTICS, ""))
        except ValueError:
            raise JobError(Reason.MALFORMED) from None
        if statistics.site != waiting.sender:
            raise JobError(Reason.MISADDRESSED)
        _check_fits(site, job, statistics)
        keep_statistics(site, job, statistics)
        results.write_files(site, job, site.results / job.id)
    log.info("Statistics received from '%s'", waiting.sender, extra={"job": job.id})


def _check_fits(site: Site, job: Job, statistics: SiteStatistics) -> None:
    """Try the statistics in a report, so that a partner's bad figures cannot spoil the result."""
    result = Result.load(results.result_file(site, job))
    if not statistics.describes(result.findings.clusters):
        raise JobError(Reason.MALFORMED)
    try:
        analyst_files(result, [statistics])
    except (ArithmeticError, ValueError):
        raise JobError(Reason.MALFORMED) from None
