"""At a job's target: the statistics that its partners have released, kept beside its result."""

from pathlib import Path

from clearradius_shared.files import write_private
from clearradius_site.agent.store.folder import StateFolder
from clearradius_site.agent.store.jobs import Job
from clearradius_site.protocol.statistics import SiteStatistics


def releasing_partners(site: StateFolder, job: Job) -> list[str]:
    return [partner for partner in job.plan.partners if _file(site, job, partner).exists()]


def received_statistics(site: StateFolder, job: Job) -> list[SiteStatistics]:
    files = (_file(site, job, partner) for partner in releasing_partners(site, job))
    return [SiteStatistics.model_validate_json(file.read_bytes()) for file in files]


def keep_statistics(site: StateFolder, job: Job, statistics: SiteStatistics) -> None:
    write_private(_file(site, job, statistics.site), statistics.model_dump_json().encode())


def _file(site: StateFolder, job: Job, partner: str) -> Path:
    """Name the file by the partner's place in the plan, since a site's name may not suit one."""
    return site.outcomes / job.id / f"statistics-{job.plan.sites.index(partner)}.json"
