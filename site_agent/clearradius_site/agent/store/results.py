"""What a finished job leaves: its result and model under outcomes/, its files under results/."""

import shutil
from pathlib import Path

from clearradius_shared.errors import InputError
from clearradius_shared.files import sync
from clearradius_shared.plan import Linking
from clearradius_site.agent.store.folder import StateFolder
from clearradius_site.agent.store.jobs import Job, list_jobs
from clearradius_site.agent.store.received import received_statistics
from clearradius_site.agent.store.table_copies import TableCopy
from clearradius_site.jobs.result import Result
from clearradius_site.jobs.stored import StoredModel
from clearradius_site.outputs.write import SUMMARY, write_results


def result_file(site: StateFolder, job: Job) -> Path:
    """Name a result after its copy of the table, since a result refers to its rows by number."""
    return site.outcomes / job.id / f"result-{job.copy}.npz"


def model_file(site: StateFolder, job: str) -> Path:
    return site.outcomes / job / "model.npz"


def save(site: StateFolder, job: Job, result: Result, model: StoredModel | None) -> None:
    """Store a job's result durably. Hold the results lock."""
    result_file(site, job).parent.mkdir(parents=True, exist_ok=True)
    if model:
        model.save(model_file(site, job.id))
    result.save(result_file(site, job))
    sync(site.outcomes, site.folder)


def find_result(site: StateFolder, prefix: str | None) -> Job:
    """Find the job whose ID starts with `prefix`, or else the latest. It must have a result."""
    if prefix:
        jobs = [job for job in list_jobs(site) if job.id.startswith(prefix)]
        if len(jobs) != 1:
            count = "More than one" if jobs else "No"
            raise InputError(f"{count} job here starts with '{prefix}'; 'site status' lists them.")
    else:
        jobs = [job for job in list_jobs(site) if not isinstance(job.plan.kind, Linking)]
    stored = [job for job in jobs if result_file(site, job).exists()]
    if stored and stored[-1] is jobs[-1]:
        return stored[-1]
    if not jobs:
        raise InputError("This site holds no result yet.")
    sentences = [f"Job {jobs[-1].id[:12]} ({jobs[-1].state}) has no result.", jobs[-1].detail]
    sentences += [f"The latest job that has one is {job.id[:12]}." for job in stored[-1:]]
    raise InputError(" ".join(filter(None, sentences)))


def results_folder(site: StateFolder, job_id: str, out: Path | None = None) -> Path:
    """Return the folder of a job's files, `out` or the site's own, writing any that are missing."""
    folder = out or site.results / job_id
    with site.changing_results():
        if out or not (folder / SUMMARY).exists():
            write_files(site, find_result(site, job_id), folder)
    return folder


def write_files(site: StateFolder, job: Job, folder: Path) -> None:
    """Write a job's files from its stored result, with what partners have released so far."""
    result, copy = Result.load(result_file(site, job)), TableCopy(site.copies / str(job.copy))
    write_results(folder, result, copy.table, received=received_statistics(site, job))


def remove_leftovers(site: StateFolder) -> None:
    """Delete results that a newer one replaced, and half-written files. Hold the results lock."""
    for job in list_jobs(site):
        for path in (site.outcomes / job.id).glob("result-*"):
            if not path.name.startswith(result_file(site, job).name):
                path.unlink()
    for folder in (site.outcomes, site.results):
        for path in folder.glob("*/*.partial"):
            path.unlink()


def discard(site: StateFolder, job: str) -> None:
    for folder in (site.results / job, site.outcomes / job):
        shutil.rmtree(folder, ignore_errors=True)
