"""The commands of a site's owner."""

import gc
import logging
import os
import signal
import threading
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from clearradius.cli import options
from clearradius.cli.terminal import say
from clearradius_shared.errors import InputError

if TYPE_CHECKING:
    from clearradius_site.agent.state import Site

app = typer.Typer(help="Run a site and decide what it may do.", no_args_is_help=True)

DEFAULT_STATE = Path("~/.clearradius/site")
State = Annotated[
    Path, Option(metavar="DIR", envvar="CLEARRADIUS_SITE_STATE", help="The site's state folder.")
]
TableName = Annotated[
    str | None, Option("--table", metavar="NAME", help="Needed if the site has several tables.")
]
IdColumn = Annotated[str | None, Option("--id", metavar="COLUMN", help="The column of record IDs.")]
ScaleOption = Annotated[options.Scale | None, Option(help="'none' keeps the columns' own units.")]
Remove = Annotated[bool, Option("--remove", help="Take it out of the policy instead.")]


def _open(state: Path) -> "Site":
    from clearradius_site.agent.state import Site

    return Site(state)


@app.command()
def join(
    invite: Annotated[str, Argument(help="The invite from the coordinator's operator.")],
    table: Annotated[
        Path | None, Option(metavar="FILE", help="Served as the table 'main'.")
    ] = None,
    id_column: IdColumn = None,
    scale: ScaleOption = None,
    proxy: options.Proxy = None,
    ca_file: options.CaFile = None,
    state: State = DEFAULT_STATE,
) -> None:
    """Make this site's keys and enrol it. It refuses every job until you allow some."""
    from clearradius_shared.api import DEFAULT_TABLE, Invite
    from clearradius_site.agent.policy import settings
    from clearradius_site.agent.state import Site

    Invite.decode(invite)
    source = table and settings.existing(table)
    with Site.create(state) as site:
        settings.set_route(site.policy, proxy, ca_file)
        site.join(invite)
        if source:
            settings.set_table(site.policy, DEFAULT_TABLE, source, id_column, scale)
        say(f"Joined as '{site.name}'. The policy is {site.policy.path}.")
        say(f"Fingerprint: {site.identity.public.fingerprint}")
        say("Next, once a study is proposed: site approve PURPOSE --code CODE, then site serve.")


@app.command("table")
def table_(
    name: Annotated[str, Argument(help="The name by which jobs ask for it.")],
    source: Annotated[Path | None, Argument(metavar="[FILE]")] = None,
    id_column: IdColumn = None,
    scale: ScaleOption = None,
    remove: Remove = False,
    state: State = DEFAULT_STATE,
) -> None:
    """Serve a further table, or point one at a new file."""
    from clearradius_site.agent.policy import settings

    with _open(state) as site:
        if remove:
            settings.remove(site.policy, "tables", name)
            say(f"The table '{name}' is no longer served.")
        else:
            settings.set_table(
                site.policy, name, source and settings.existing(source), id_column, scale
            )
            say(f"The table '{name}' is set. Next: site check, site approve.")


@app.command()
def pin(
    name: Annotated[str, Argument(help="The partner site.")],
    fingerprint: Annotated[str, Argument(help="From its owner, not the coordinator.")] = "",
    remove: Remove = False,
    state: State = DEFAULT_STATE,
) -> None:
    """Trust a partner's keys."""
    from clearradius_site.agent.policy import settings

    with _open(state) as site:
        if remove:
            settings.remove(site.policy, "partners", name)
        else:
            settings.pin(site.policy, name, fingerprint)
        say(f"Pinned partners: {', '.join(site.policy.read().partners) or 'none'}.")


@app.command()
def accept(
    analyst: Annotated[list[str] | None, Option(metavar="NAME", help="May submit jobs.")] = None,
    target: Annotated[list[str] | None, Option(metavar="SITE", help="May get results.")] = None,
    remove: Remove = False,
    state: State = DEFAULT_STATE,
) -> None:
    """Accept analysts, and other sites as targets. Both options can be repeated."""
    from clearradius_site.agent.policy import settings

    with _open(state) as site:
        for rule, names in (("analysts", analyst), ("targets", target)):
            for name in names or ():
                (settings.remove if remove else settings.accept)(site.policy, rule, name)
            say(f"Accepted {rule}: {', '.join(getattr(site.policy.read(), rule)) or 'none'}.")


@app.command()
def check(table: TableName = None, state: State = DEFAULT_STATE) -> None:
    """Test the policy, the tables and the way to the coordinator. Nothing of a table is sent."""
    from clearradius.cli.site_check import run_checks

    with _open(state) as site:
        run_checks(site, table)


@app.command()
def disclosure(
    table: TableName = None,
    clusters: Annotated[int, Option(min=2, max=200, help="For the trial job.")] = 4,
    out: Annotated[Path, Option(metavar="FILE")] = Path("disclosure.html"),
    state: State = DEFAULT_STATE,
) -> None:
    """Write a page on what a job would disclose, measured on this site's own table."""
    from clearradius.simulation.driver import run_machines
    from clearradius_site.agent.table_store import TableStore
    from clearradius_site.disclosure.page import write_disclosure

    with _open(state) as site:
        table_store, policy = TableStore(site), site.policy.read()
        if out.resolve() in [site.path(each.source).resolve() for each in policy.tables.values()]:
            raise InputError(f"{out} is one of this site's tables; choose another --out.")
        copy = table_store.open(table_store.current(_table_name(site, table)).copy)
        rules = policy.sentences()
        write_disclosure(
            out,
            copy.table,
            copy.summary,
            site=site.name,
            clusters=clusters,
            policy_lines=rules,
            drive=run_machines,
        )
    say(f"Wrote {out}. Nothing was sent.")


@app.command()
def approve(
    purpose: Annotated[str, Argument(help="Jobs must state exactly this purpose.")],
    code: Annotated[
        str | None, Option(help="A proposed study's code, as confirmed with the other owners.")
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Check the code and show the terms, but approve nothing.")
    ] = False,
    partner: Annotated[
        list[str] | None, Option(metavar="SITE", help="Repeatable. Default: all pinned now.")
    ] = None,
    table: TableName = None,
    max_jobs: options.MaxJobs = None,
    until: options.Until = None,
    share_labels: Annotated[
        bool | None, Option(help="Whether partners may get the target's labels. Default: no.")
    ] = None,
    refit: Annotated[
        bool, Option("--refit", help="Treat the columns anew. Stored models then no longer apply.")
    ] = False,
    state: State = DEFAULT_STATE,
) -> None:
    """Approve a study on the table as it is now. Repeat to renew it; other terms are kept."""
    from clearradius.cli.site_approval import approve_by_code, tell_coordinator
    from clearradius.cli.site_views import show_approval
    from clearradius_site.agent.policy import studies
    from clearradius_site.agent.table_store import TableStore

    if code is not None:
        if partner or any(term is not None for term in (table, max_jobs, until, share_labels)):
            raise InputError("With --code the terms come from the proposal, so give no others.")
        with _open(state) as site:
            approve_by_code(site, purpose, code, dry_run=dry_run, refit=refit)
        return
    if dry_run:
        raise InputError("--dry-run checks a proposed study, so give its --code too.")
    terms = studies.Terms.checked(
        purpose=purpose,
        partners=partner or None,
        max_jobs=max_jobs,
        until=until and until.date(),
        share_labels=share_labels,
    )
    with _open(state) as site:
        version = TableStore(site).reread(_table_name(site, table), refit=refit)
        show_approval(site, studies.approve(site, site.policy.read(), terms, version), version)
        tell_coordinator(site)


@app.command()
def withdraw(purpose: str, state: State = DEFAULT_STATE) -> None:
    """End a study. Its running jobs send nothing more."""
    from clearradius.cli.site_approval import tell_coordinator
    from clearradius_site.agent.policy import studies

    with _open(state) as site:
        studies.withdraw(site, purpose)
        say(f"Withdrew the study '{purpose}'.")
        tell_coordinator(site)


@app.command()
def serve(state: State = DEFAULT_STATE) -> None:
    """Take part in approved jobs until stopped."""
    from clearradius.logs import log_json_lines
    from clearradius_site.agent.service import serve
    from clearradius_site.numerics.compiled import announce_compiling

    log_json_lines()
    gc.freeze()  # so that collections after jobs skip everything imported
    # A handler may not take a lock, so both signals unwind the main thread as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    log = logging.getLogger(__name__)
    with suppress(KeyboardInterrupt), _open(state) as site, announce_compiling(log.info):
        serve(site, threading.Event())
    log.info("Stopped")
    # A job's thread may be deep in a pass over a table. Its state is on disk, so none is awaited.
    os._exit(0)


@app.command()
def status(state: State = DEFAULT_STATE) -> None:
    """Show the fingerprint, tables, studies, waiting proposals and latest jobs."""
    from clearradius.cli.site_views import show_status

    with _open(state) as site:
        show_status(site)


@app.command()
def ledger(
    job: Annotated[str, Argument(help="List only the jobs whose ID starts so.")] = "",
    json: Annotated[bool, Option("--json", help="One object a line, with whole hashes.")] = False,
    expect: Annotated[
        str | None, Option(metavar="HASH", help="A head noted earlier, which must still be there.")
    ] = None,
    state: State = DEFAULT_STATE,
) -> None:
    """List everything that this site has sent in jobs, and verify the whole chain."""
    from clearradius.cli.site_views import show_ledger

    with _open(state) as site:
        show_ledger(site, job, expect, as_json=json)


@app.command("results")
def results_(
    job: Annotated[str | None, Argument(help="The start of its ID. Default: the latest.")] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Write the files here too.")] = None,
    state: State = DEFAULT_STATE,
) -> None:
    """Show where a job's results are, or write them to a folder."""
    from clearradius_site.agent.collecting import collect_awaited
    from clearradius_site.agent.store import results
    from clearradius_site.outputs.write import FILES

    with _open(state) as site:
        found = results.find_result(site, job)
        collect_awaited(site, found)
        folder = results.results_folder(site, found.id, out)
    say(f"Job {found.id} ({found.plan.purpose}):")
    for name in FILES:
        if (folder / name).exists():
            say(folder / name)


@app.command()
def release(
    job: Annotated[str, Argument(help="The start of its ID.")],
    dry_run: Annotated[bool, Option("--dry-run", help="Only show what would leave.")] = False,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Write the very files that would leave here.")
    ] = None,
    yes: Annotated[bool, Option("--yes", help="Do not ask, even on a terminal.")] = False,
    state: State = DEFAULT_STATE,
) -> None:
    """Release statistics of a job's clusters: to its target or, from there, to its analyst."""
    from clearradius.cli.site_release import release_job

    with _open(state) as site:
        release_job(site, job, out, dry_run=dry_run, ask=not yes)


@app.command()
def forget(
    ids: Annotated[list[str], Argument(metavar="ID...", help="As shared with partners.")],
    state: State = DEFAULT_STATE,
) -> None:
    """Remove records from all future jobs, and from the stored tables and results."""
    from clearradius_site.agent.forget import forget
    from clearradius_site.tables import normalise_id

    with _open(state) as site:
        done = forget(site, ids)
    say(
        f"Records removed from stored tables: {len(done.found)}. Results rewritten: {done.results}."
    )
    for unknown in (each for each in ids if normalise_id(each) not in done.found):
        say(f"No stored table holds '{unknown}' (check its spelling); it is barred from now on.")
    say("Your source files, exported results and backups are unchanged.")


@app.command()
def rotate(state: State = DEFAULT_STATE) -> None:
    """Replace the coordinator credential. Keys and pins stay, and a running agent follows."""
    with _open(state) as site, site.connect() as connection:
        connection.rotate()
    say("The credential was replaced; the old one no longer works.")


def _table_name(site: "Site", given: str | None) -> str:
    names = list(site.policy.read().tables)
    if given is None and not names:
        raise InputError("This site has no table yet; add one with 'site table main FILE'.")
    if given is None and len(names) > 1:
        raise InputError(f"Choose a table with --table: {', '.join(names)}.")
    return names[0] if given is None else given
