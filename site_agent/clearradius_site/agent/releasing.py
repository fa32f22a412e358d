"""Releases statistics of a job's clusters: a partner's to the target, the target's to the analyst.

These are the only statistics of exact rows that leave a site.
"""

import json
from dataclasses import dataclass, field
from pathlib import Path

from clearradius_shared.errors import InputError, JobError
from clearradius_shared.files import write_private
from clearradius_site.agent.eligibility import EligibilityCheck
from clearradius_site.agent.policy import consent
from clearradius_site.agent.policy.studies import Study, find_study, list_studies
from clearradius_site.agent.state import Site
from clearradius_site.agent.store import results
from clearradius_site.agent.store.jobs import Job, list_jobs
from clearradius_site.agent.store.received import received_statistics, releasing_partners
from clearradius_site.agent.store.release_history import ReleaseHistory
from clearradius_site.agent.store.table_copies import TableCopy
from clearradius_site.client.connection import Connection, Refused
from clearradius_site.client.releases import send_release
from clearradius_site.jobs.result import Result
from clearradius_site.outputs.labels import row_labels
from clearradius_site.outputs.report.treatment_wording import own_treatment_text
from clearradius_site.outputs.statistics.for_release import (
    releasable_labels,
    statistics_for_release,
)
from clearradius_site.outputs.write import analyst_files
from clearradius_site.protocol import release
from clearradius_site.protocol.sealed_files import STATISTICS
from clearradius_site.protocol.statistics import SiteStatistics


@dataclass(frozen=True)
class Draft:
    """Exactly what a release would send, and to whom."""

    # A job's state may still change from running to finished, which alters nothing that is sent.
    job: Job = field(compare=False)
    reader_key: str
    key_is_pinned: bool
    statistics: list[SiteStatistics]
    """This site's own come first. The target passes on what its partners have released."""
    files: dict[str, str]
    history: ReleaseHistory = field(compare=False)
    """The site's history as it will be once this is sent."""


def draft_release(site: Site, job: Job) -> Draft:
    """Work out a release and check it against every rule. Nothing is sent or recorded."""
    plan, study = job.plan, _allowing_study(site, job)
    is_target = site.name == plan.target
    if not (is_target or plan.share_labels):
        raise InputError(
            "This job did not share its labels, so this site cannot describe the target's "
            "clusters. The analyst can submit it again with --share-labels."
        )
    result = Result.load(results.result_file(site, job))
    own, history = _own_statistics(site, job, result)
    if not is_target:
        files = {STATISTICS: own.model_dump_json(indent=2)}
        return Draft(job, plan.keys[plan.target].sealing, True, [own], files, history)
    pinned_key = study.proposal.analyst_key if study.proposal else None
    if not (key := pinned_key or plan.analyst_key):
        raise InputError(
            "This job names no key to seal the analyst's report to; 'job submit' gives it one."
        )
    statistics = [own, *received_statistics(site, job)]
    files = {name: content.decode() for name, content in analyst_files(result, statistics).items()}
    return Draft(job, key, bool(pinned_key), statistics, files, history)


def send(site: Site, connection: Connection, shown: Draft) -> None:
    """Enter a release in the history and the ledger, and then send it. This may be repeated."""
    plan = shown.job.plan
    with site.changing_results():
        draft = draft_release(site, results.find_result(site, plan.job))
        if draft != shown:
            raise InputError("The result or the policy changed just now; release it again.")
        step = 1 + max(entry.step for entry in site.ledger.entries(plan.job))
        outgoing = release.statistics_of_clusters(
            plan, step, site.identity, draft.reader_key, draft.statistics[0], draft.files
        )
        with site.ledger.recording(plan.job, outgoing):
            draft.history.save(site)
    send_release(connection, plan.job, outgoing.payload)
    _mark(site, draft.job, [each.site for each in draft.statistics[1:]])


def release_in_advance(site: Site, connection: Connection, job: Job) -> None:
    """Release a job that `due_in_advance` has listed. A refusal is not tried again."""
    passed_on = releasing_partners(site, job)
    try:
        send(site, connection, draft_release(site, job))
    except (InputError, JobError, Refused):
        _mark(site, job, passed_on)
        raise


def due_in_advance(site: Site) -> list[Job]:
    """List the jobs whose studies allow release in advance, and that have something new."""
    allowing = {
        study.id
        for study in list_studies(site)
        if study.proposal and study.proposal.release_in_advance
    }
    return [
        job
        for job in (list_jobs(site, state="finished") if allowing else ())
        if job.study in allowing
        and (job.plan.share_labels or site.name == job.plan.target)
        and results.result_file(site, job).exists()
        and _is_news(site, job)
    ]


def _own_statistics(site: Site, job: Job, result: Result) -> tuple[SiteStatistics, ReleaseHistory]:
    """Work out this site's guarded figures, and the history that would record their release."""
    policy, copy = site.policy.read(), TableCopy(site.copies / str(job.copy))
    EligibilityCheck(site, copy).check()
    assert copy.table.ids is not None and job.version is not None
    labels = releasable_labels(row_labels(result, copy.table), policy.group_size)
    before = ReleaseHistory.load(site).starting_with(copy.table.ids)
    after = before.including(job.version, labels)
    if after.versions.count(job.version) > policy.max_releases:
        raise InputError(
            f"The rule 'max_releases' allows statistics for {policy.max_releases} clusterings of "
            "this version of the table, and they are used up."
        )
    statistics = statistics_for_release(
        site.name,
        copy.table,
        labels,
        result.findings.clusters,
        policy.group_size,
        list(before.labels),
        describing=site.name in job.plan.describing,
    )
    return statistics.model_copy(update={"treatment": own_treatment_text(result.findings)}), after


def _allowing_study(site: Site, job: Job) -> Study:
    """Return the job's study, unless it has since ended or been withdrawn."""
    if job.state == "failed":
        raise InputError(f"Job {job.id} failed, so it has nothing to release.")
    with site.database.transaction(write=False) as connection:
        study = find_study(connection, job.plan.purpose, job.plan.tables[site.name])
    return consent.check_plan(job.plan, site.name, site.policy.read(), study)


def _marker(site: Site, job: Job) -> Path:
    """Return the file that lists the partners whose statistics the last release passed on."""
    return site.outcomes / job.id / "released.json"


def _mark(site: Site, job: Job, partners: list[str]) -> None:
    write_private(_marker(site, job), json.dumps(partners).encode())


def _is_news(site: Site, job: Job) -> bool:
    marker = _marker(site, job)
    return not marker.exists() or json.loads(marker.read_bytes()) != releasing_partners(site, job)
