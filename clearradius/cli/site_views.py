"""What `site status`, `site approve` and `site ledger` print."""

import json
from datetime import date
from typing import Any

from clearradius.cli import study_views, terminal
from clearradius.cli.terminal import say
from clearradius_shared.errors import ClearRadiusError
from clearradius_site.agent.budget import matrices_left
from clearradius_site.agent.policy.proposals import post_decisions
from clearradius_site.agent.policy.studies import Study, list_studies
from clearradius_site.agent.state import Site
from clearradius_site.agent.store.jobs import list_jobs
from clearradius_site.agent.store.release_history_file import count_releases
from clearradius_site.agent.store.table_versions import TableVersion, live_versions
from clearradius_site.client.credential import Credential

_LATEST_JOBS = 20


def show_status(site: Site) -> None:
    credential = Credential.load(site.credential_file)
    say(f"Site: {credential.name}")
    say(f"Fingerprint: {site.identity.public.fingerprint}")
    say(f"Coordinator: {credential.url}")
    say(f"Agent: {'running' if site.is_served() else 'not running'}")
    say(f"Policy: {site.policy.path}")
    policy = site.policy.read()
    say(f"Pinned partners: {', '.join(policy.partners) or 'none'}")
    say(f"Accepted analysts: {', '.join(policy.analysts) or 'none'}")
    say(f"Accepted targets: {', '.join(policy.targets) or 'none'}")
    current = {version.table_name: version for version in live_versions(site) if version.stamp}
    tables = [
        [name, *_version_cells(site, current.get(name)), settings.source]
        for name, settings in policy.tables.items()
    ]
    _section(
        "tables",
        ["table", "version last read", "records", "matrices", "releases", "source"],
        tables,
    )
    _show_studies(list_studies(site), current)
    _show_proposals(site)
    jobs = [
        [job.id[:12], job.started, job.plan.purpose, job.plan.target, job.state, job.detail or ""]
        for job in list_jobs(site)[-_LATEST_JOBS:]
    ]
    _section("jobs", ["job", "started", "purpose", "target", "state", "note"], jobs)


def _version_cells(site: Site, version: TableVersion | None) -> list[str]:
    if version is None:
        return ["not read yet", "", "", ""]
    number = f"{version.number}, {'approved' if version.approved else 'not approved'}"
    policy = site.policy.read()
    with site.database.transaction(write=False) as connection:
        left = matrices_left(connection, policy, version.id)
    used = f"{version.matrices:,} of {policy.max_matrices:,} released, {left:,} left"
    releases = count_releases(site, version.id)
    return [number, f"{version.records:,}", used, f"{releases} of {policy.max_releases}"]


def _show_studies(studies: list[Study], current: dict[str, TableVersion]) -> None:
    header = ["study", "table", "partners", "jobs", "until", "labels", "state"]
    rows = [
        [
            study.purpose,
            f"{study.table_name} (version {study.number})",
            ", ".join(study.partners) or "none",
            f"{study.jobs} of {study.max_jobs}",
            str(study.until),
            "shared" if study.share_labels else "not shared",
            _study_state(study, current.get(study.table_name)),
        ]
        for study in studies
    ]
    _section("studies", header, rows)


def _show_proposals(site: Site) -> None:
    say()
    try:
        with site.connect() as connection:
            study_views.show_waiting(post_decisions(site, connection))
    except ClearRadiusError as error:
        say(f"Waiting proposals are not known. {error}")


def _study_state(study: Study, version: TableVersion | None) -> str:
    states = {
        "withdrawn": study.withdrawn,
        "ended": study.until < date.today(),
        "job cap reached": study.jobs >= study.max_jobs,
        "table changed: approve again": version is not None and version.id != study.version,
    }
    return next((state for state, holds in states.items() if holds), "open")


def _section(plural: str, header: list[str], rows: list[list[Any]]) -> None:
    say()
    if rows:
        terminal.table(header, rows)
    else:
        say(f"No {plural} yet.")


def show_approval(site: Site, study: Study, version: TableVersion) -> None:
    say(f"Approved on version {version.number} of the table, with {version.records:,} records.")
    _show_studies([study], {})
    if not (study.proposal or site.policy.read().analysts):
        say("No analyst is accepted yet: clearradius site accept --analyst NAME")


def show_ledger(site: Site, prefix: str, expected: str | None, *, as_json: bool) -> None:
    entries = [entry for entry in site.ledger.entries() if entry.job.startswith(prefix)]
    if as_json:
        for entry in entries:
            say(json.dumps(entry._asdict()))
    elif entries:
        header = ["entry", "time", "job", "step", "kind", "contents", "matrices", "bytes", "sha256"]
        short = (each._replace(job=each.job[:12], sha256=each.sha256[:16]) for each in entries)
        terminal.table(header, [entry[:-1] for entry in short])
    head = site.ledger.verify(expected)
    if not as_json:
        say(f"The chain of {head.number:,} entries verifies. Head: {head.hash}")
