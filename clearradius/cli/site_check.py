"""`site check`, which tests the policy, the tables and the way to the coordinator."""

from functools import partial
from pathlib import Path

from clearradius.cli.terminal import say
from clearradius_shared.errors import ClearRadiusError
from clearradius_site.agent.state import Site
from clearradius_site.agent.table_store import TableStore
from clearradius_site.numerics.cluster import connect
from clearradius_site.tables import description_path, draft_description

_LISTED_COLUMNS = 200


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
