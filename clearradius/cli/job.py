"""The commands of an analyst, each a thin layer over `clearradius.Client`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from clearradius.cli import options, terminal
from clearradius.cli.terminal import say
from clearradius_shared.errors import InputError
from clearradius_shared.methods import DEFAULT_METHOD

if TYPE_CHECKING:
    from clearradius.client import Client

app = typer.Typer(help="Propose studies, and submit and follow jobs.", no_args_is_help=True)

DEFAULT_STATE = Path("~/.clearradius/analyst")
State = Annotated[
    Path,
    Option(
        metavar="DIR",
        envvar="CLEARRADIUS_ANALYST_STATE",
        callback=lambda path: Path(path).expanduser(),
        help="The folder of the analyst's credential.",
    ),
]
Sites = Annotated[
    list[str] | None,
    Option(metavar="NAME[:TABLE]", help="Once per site. The default table is 'main'."),
]
Describe = Annotated[
    list[str] | None,
    Option(metavar="NAME[:TABLE]", help="A site that gets the labels and only describes them."),
]
ShareLabels = Annotated[
    bool, Option("--share-labels", help="Partners get the final labels, to profile clusters.")
]


def _client(state: Path) -> "Client":
    from clearradius.client import Client

    return Client(state)


@app.command()
def join(
    invite: Annotated[str, Argument(help="An analyst's or operator's invite.")],
    proxy: options.Proxy = None,
    ca_file: options.CaFile = None,
    state: State = DEFAULT_STATE,
) -> None:
    """Enrol with the coordinator."""
    from clearradius.client import Client

    with Client.join(invite, state, proxy, ca_file) as client:
        joined = client.connection.credential
    say(f"Joined {joined.url} as the {joined.role} '{joined.name}'.")


@app.command()
def propose(
    purpose: Annotated[str, Argument(help="The study's name, which each of its jobs states.")],
    site: Sites = None,
    describe: Describe = None,
    target: options.Target = None,
    max_jobs: options.MaxJobs = None,
    until: options.Until = None,
    share_labels: ShareLabels = False,
    release_in_advance: Annotated[
        bool, Option("--release-in-advance", help="Sites release statistics after every job.")
    ] = False,
    state: State = DEFAULT_STATE,
) -> None:
    """Propose a study's terms, and print the code by which its sites' owners approve it."""
    from clearradius.cli.study_views import show_terms

    with _client(state) as client:
        proposal = client.propose(
            purpose,
            site or (),
            target=target,
            describe=describe or (),
            max_jobs=max_jobs,
            until=until and until.date(),
            share_labels=share_labels,
            release_in_advance=release_in_advance,
        )
    show_terms(proposal)
    say("Send the code to the owners directly. They confirm it among themselves, and each runs:")
    say(f"clearradius site approve {shlex.quote(purpose)} --code {proposal.code}")


@app.command()
def studies(state: State = DEFAULT_STATE) -> None:
    """List the proposed studies, and which sites have approved each."""
    from clearradius.cli.study_views import show_studies

    with _client(state) as client:
        show_studies(client.studies())


@app.command()
def submit(
    context: typer.Context,
    site: Sites = None,
    describe: Describe = None,
    purpose: Annotated[str | None, Option(help="As the sites' owners approved it.")] = None,
    clusters: options.Clusters = None,
    target: options.Target = None,
    method: options.MethodOption = DEFAULT_METHOD,
    alpha: options.Alpha = None,
    seed: options.Seed = 0,
    delta: options.Delta = "0.15",
    refine: options.Refine = True,
    exact: options.Exact = False,
    stability: options.Stability = 0,
    max_rounds: options.MaxRounds = 100,
    link_only: options.LinkOnly = False,
    keep_unrelated: options.KeepUnrelated = False,
    share_labels: ShareLabels = False,
    assign: Annotated[
        str | None, Option(metavar="JOB", help="Place new records in that job's clusters.")
    ] = None,
    watch: Annotated[bool, Option("--watch", help="Follow the job until it ends.")] = False,
    state: State = DEFAULT_STATE,
) -> None:
    """Queue a job and print its ID. The result stays at the target."""
    from clearradius.cli import following

    # Only what was typed is passed on, because an assignment refuses the options of a fit.
    given = {
        name: value
        for name, value in context.params.items()
        if name not in ("site", "watch", "state") and _was_given(context, name)
    }
    with _client(state) as client:
        job = client.submit(site or (), **given)
        say(job.id)
        following.show_cost(job)
        if watch:
            following.watch(client, job.id)


def _was_given(context: typer.Context, option: str) -> bool:
    source = context.get_parameter_source(option)
    return source is not None and source.name != "DEFAULT"


@app.command("watch")
def watch_(
    job: Annotated[str, Argument(help="An ID or its start. Default: the newest job.")] = "",
    state: State = DEFAULT_STATE,
) -> None:
    """Follow a job until it ends. The exit status is 1 if it fails."""
    from clearradius.cli import following

    with _client(state) as client:
        following.watch(client, job)


@app.command()
def results(
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the report and its tables.")],
    job: Annotated[str, Argument(help="An ID or its start. Default: the newest job.")] = "",
    state: State = DEFAULT_STATE,
) -> None:
    """Fetch the report that the target's owner has released. It holds no record."""
    with _client(state) as client:
        found = client.job(job)
        report = found.results(out)
    target = found.plan.target
    say(f"Released by '{target}', whose fingerprint is {found.plan.keys[target].fingerprint}:")
    for name in report.summary["files"]:
        say(out / name)
    if waiting := report.summary["not_released"]:
        say(f"Not in it yet: {', '.join(waiting)}.")


@app.command("list")
def list_(
    limit: Annotated[int, Option(min=1, max=1000, help="How many to show.")] = 20,
    state: State = DEFAULT_STATE,
) -> None:
    """List the newest jobs."""
    from clearradius.cli import following

    with _client(state) as client:
        following.show_jobs(client.jobs(limit))


@app.command()
def sites(state: State = DEFAULT_STATE) -> None:
    """List the sites and when each was last seen."""
    with _client(state) as client:
        found = client.sites()
    times = [
        site.last_seen and f"{site.last_seen.astimezone():%Y-%m-%d %H:%M:%S}" for site in found
    ]
    rows = [(site.name, time or "never") for site, time in zip(found, times, strict=True)]
    terminal.table(("SITE", "LAST SEEN"), rows)


@app.command()
def cancel(
    job: Annotated[str, Argument(help="An ID or its start.")], state: State = DEFAULT_STATE
) -> None:
    """End a queued or running job."""
    if not job:
        raise InputError("Say which job to cancel.")
    with _client(state) as client:
        status = client.job(job).cancel()
    say(f"Cancelled the job {status.plan.job}.")


@app.command()
def rotate(state: State = DEFAULT_STATE) -> None:
    """Replace the credential's token with a new one."""
    with _client(state) as client:
        client.connection.rotate()
    say("The token is replaced; the old one no longer works.")
