"""What a finished job leaves: its result and model under outcomes/, its files under results/."""

import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

from clearradius_shared.errors import InputError
from clearradius_site.agent.copies import Copy
from clearradius_site.agent.journal import Job, list_jobs
from clearradius_site.agent.state import Site
from clearradius_site.agent.versions import sweep_copies
from clearradius_site.jobs.result import Result
from clearradius_site.outputs.write import SUMMARY, write_results


def result_file(site: Site, job: Job) -> Path:
    """Named after the copy of the table, since a result refers to its rows by number."""
    return site.outcomes / job.id / f"result-{job.copy}.npz"


def model_file(site: Site, job: str) -> Path:
    return site.outcomes / job / "model.npz"


def find_result(site: Site, prefix: str | None) -> Job:
    """The job whose ID starts with `prefix`, or else the latest job with a result."""
    jobs = [job for job in list_jobs(site) if job.id.startswith(prefix or "")]
    if prefix and len(jobs) != 1:
        count = "More than one" if jobs else "No"
        raise InputError(f"{count} job here starts with '{prefix}'; 'site status' lists them.")
    for job in reversed(jobs):
        if result_file(site, job).exists():
            return job
    if prefix:
        raise InputError(f"Job {prefix} ({jobs[0].state}) has no result. {jobs[0].detail or ''}")
    raise InputError("This site holds no result yet.")


def results_folder(site: Site, job_id: str, out: Path | None = None) -> Path:
    """A job's files, in `out` or the state folder. Missing ones are written from its result."""
    folder = out or site.results / job_id
    with site.changing_results():
        if out or not (folder / SUMMARY).exists():
            job = find_result(site, job_id)
            table = Copy(site.copies / str(job.copy)).table
            write_results(folder, Result.load(result_file(site, job)), table)
    return folder


def discard(site: Site, job: str) -> None:
    for folder in (site.results / job, site.outcomes / job):
        shutil.rmtree(folder, ignore_errors=True)


def expire(site: Site) -> None:
    """Delete the results, models and copies of tables that have outlived the policy's retention."""
    oldest = datetime.now(UTC) - timedelta(site.policy.read().retention_days)
    with site.changing_tables(), site.changing_results():
        for job in list_jobs(site):
            if job.state != "running" and datetime.fromisoformat(job.started) < oldest:
                discard(site, job.id)
        sweep_copies(site)
