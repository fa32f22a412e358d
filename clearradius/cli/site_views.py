"""What the owner's commands print."""

import json
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

from clearradius.cli import study_views, terminal
from clearradius.cli.terminal import say
from clearradius_shared.errors import ClearRadiusError
from clearradius_site.agent.budget import matrices_left
from clearradius_site.agent.policy.proposals import report_decisions
from clearradius_site.agent.policy.studies import Study, list_studies
from clearradius_site.agent.state import Site
from clearradius_site.agent.store.jobs import list_jobs
from clearradius_site.agent.store.release_history import ReleaseHistory
from clearradius_site.agent.store.table_versions import TableVersion, live_versions
from clearradius_site.client.credential import Credential
from clearradius_site.numerics.cluster import connect

_LATEST_JOBS = 20
_LISTED_COLUMNS = 200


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
    releases = ReleaseHistory.load(site).versions.count(version.id)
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
            study_views.show_waiting(report_decisions(site, connection))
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


def run_checks(site: Site, table: str | None) -> None:
    """Run every check even if one fails, so that one visit shows all that needs mending."""
    policy, faults = site.policy.read(), []
    say(f"Policy: {site.policy.path} is valid.")
    checks = [partial(_check_table, site, name) for name in ([table] if table else policy.tables)]
    if policy.dask_scheduler:
        checks.append(partial(_check_cluster, policy.dask_scheduler))
    for run in (*checks, partial(_check_connection, site)):
        try:
            run()
        except ClearRadiusError as error:
            say(f"Failed: {error}")
            faults.append(error)
    if faults:
        raise faults[0]
    say("All checks passed.")


def _check_table(site: Site, name: str) -> None:
    from clearradius_site.agent.table_store import TableStore

    # First, because a description is what mends a table that cannot be read.
    if settings := site.policy.read().tables.get(name):
        _draft_description(site.path(settings.source))
    table_store = TableStore(site)
    version = table_store.reread(name)
    notes = table_store.open(version.copy).table.notes
    approval = "approved" if version.approved else "not approved yet"
    say(f"Table '{name}': {version.records:,} records; version {version.number}, {approval}.")
    # Of a wide table, only the columns that needed something done.
    plain = {note.name for note in notes if note.sentence.endswith(": used as numbers.")}
    hidden = plain if len(notes) > _LISTED_COLUMNS else set()
    for note in notes:
        if note.name not in hidden:
            say(f"  {note.sentence}")
    if hidden:
        say(f"  {len(hidden):,} other columns: used as numbers.")


def _draft_description(source: Path) -> None:
    from clearradius_site.tables import description_path, draft_description

    path = description_path(source)
    if not path.exists():
        text = draft_description(source)
        try:
            path.write_text(text, "utf-8")
            say(f"Drafted {path}; edit it to choose columns and their types.")
        except OSError as error:
            say(f"No description was drafted ({error.strerror}: {path}); none is needed.")


def _check_cluster(address: str) -> None:
    with connect(address) as client:
        say(f"Dask: the scheduler answers, and has {len(client.nthreads())} workers.")


def _check_connection(site: Site) -> None:
    with site.connect() as connection:
        url = connection.credential.url
        member = connection.me()
        if member.keys != site.identity.public:
            raise ClearRadiusError("The coordinator lists keys for this site that are not its own.")
        security = "TLS is verified" if url.startswith("https") else "plain HTTP on loopback"
        say(f"Coordinator: {url} knows this site as '{member.name}'; {security}.")
        # Not its address, which may hold a password.
        if site.policy.read().connection.proxy and url.startswith("https"):
            say("Proxy: the one in the policy lets the site through.")
        say(f"Upload and download: {connection.probe():,} bytes passed each way, as in a job.")
