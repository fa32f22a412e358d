"""The commands of an analyst."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from clearradius.cli import options, terminal
from clearradius.cli.terminal import say
from clearradius_shared.errors import InputError

if TYPE_CHECKING:
    from clearradius_site.client.connection import Connection

app = typer.Typer(help="Submit and follow jobs as an analyst.", no_args_is_help=True)

CREDENTIAL_FILE = "credential.json"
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
# An assignment takes these from the earlier job.
_FIT_OPTIONS = [
    "clusters",
    "target",
    "method",
    "alpha",
    "seed",
    "delta",
    "refine",
    "exact",
    "stability",
    "max_rounds",
]


def _connect(state: Path) -> "Connection":
    from clearradius_site.client.connection import Connection

    return Connection(state / CREDENTIAL_FILE)


@app.command()
def join(
    invite: Annotated[str, Argument(help="An analyst's or operator's invite.")],
    proxy: Annotated[str | None, Option(metavar="URL", help="Default: HTTPS_PROXY.")] = None,
    ca_file: Annotated[Path | None, Option(metavar="PEM", help="A further authority.")] = None,
    state: State = DEFAULT_STATE,
) -> None:
    """Enrol with the coordinator."""
    from clearradius_site.client.connection import enrol

    joined = enrol(invite, state / CREDENTIAL_FILE, ca_file=ca_file, proxy=proxy)
    say(f"Joined {joined.url} as the {joined.role} '{joined.name}'.")


@app.command()
def submit(
    context: typer.Context,
    site: Annotated[
        list[str] | None,
        Option(metavar="NAME[:TABLE]", help="Once per site. The default table is 'main'."),
    ] = None,
    purpose: Annotated[str | None, Option(help="As the sites' owners approved it.")] = None,
    clusters: options.Clusters = None,
    target: options.Target = None,
    method: options.MethodOption = options.Method.joint,
    alpha: options.Alpha = None,
    seed: options.Seed = 0,
    delta: options.Delta = "0.15",
    refine: options.Refine = True,
    exact: options.Exact = False,
    stability: options.Stability = 0,
    max_rounds: options.MaxRounds = 100,
    link_only: options.LinkOnly = False,
    share_labels: Annotated[
        bool, Option("--share-labels", help="Partners get the final labels, to profile clusters.")
    ] = False,
    assign: Annotated[
        str | None, Option(metavar="JOB", help="Place new records in that job's clusters.")
    ] = None,
    watch: Annotated[bool, Option("--watch", help="Follow the job until it ends.")] = False,
    state: State = DEFAULT_STATE,
) -> None:
    """Queue a job and print its ID. The result stays at the target."""
    from clearradius.cli import following
    from clearradius.request import assignment_request, build_request
    from clearradius_shared.api import DEFAULT_TABLE

    with _connect(state) as connection:
        named = _named_tables(site or [], [member.name for member in connection.sites()])
        if assign:
            _refuse_fit_options(context)
            earlier = following.find(connection, assign).plan
            tables = {name: table or earlier.tables.get(name) for name, table in named.items()}
            request = assignment_request(
                earlier,
                list(tables or earlier.tables),
                tables=tables or earlier.tables,
                purpose=purpose or earlier.purpose,
                link_only=link_only,
                share_labels=share_labels,
            )
        elif not named:
            raise InputError("Name the sites that take part: --site NAME, once for each.")
        elif not purpose:
            raise InputError("Give the --purpose of the study that the sites' owners approved.")
        else:
            request = build_request(
                {name: table or DEFAULT_TABLE for name, table in named.items()},
                **{name: context.params[name] for name in _FIT_OPTIONS},
                purpose=purpose,
                link_only=link_only,
                share_labels=share_labels,
            )
        job = connection.submit(request).plan.job
        say(job)
        if watch:
            following.watch(connection, job)


def _named_tables(given: list[str], sites: list[str]) -> dict[str, str | None]:
    tables: dict[str, str | None] = {}
    for text in given:
        # A site's own name may hold a colon.
        name, _, table = (
            (text, "", "") if text in sites or ":" not in text else text.rpartition(":")
        )
        if name in tables:
            raise InputError(f"The site '{name}' is named twice; it brings one table to a job.")
        tables[name] = table or None
    return tables


def _refuse_fit_options(context: typer.Context) -> None:
    for name in _FIT_OPTIONS:
        source = context.get_parameter_source(name)
        if source and source.name != "DEFAULT":
            flag = name.replace("_", "-")
            raise InputError(f"--assign takes --{flag} from the earlier job, so leave it out.")


@app.command("watch")
def watch_(
    job: Annotated[str, Argument(help="An ID or its start. Default: the newest job.")] = "",
    state: State = DEFAULT_STATE,
) -> None:
    """Follow a job until it ends. The exit status is 1 if it fails."""
    from clearradius.cli import following

    with _connect(state) as connection:
        following.watch(connection, job)


@app.command("list")
def list_(
    limit: Annotated[int, Option(min=1, max=1000, help="How many to show.")] = 20,
    state: State = DEFAULT_STATE,
) -> None:
    """List the newest jobs."""
    from clearradius.cli import following

    with _connect(state) as connection:
        following.show_jobs(connection.jobs(limit))


@app.command()
def sites(state: State = DEFAULT_STATE) -> None:
    """List the sites and when each was last seen."""
    with _connect(state) as connection:
        found = [site for site in connection.sites() if not site.revoked]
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
    from clearradius.cli import following

    if not job:
        raise InputError("Say which job to cancel.")
    with _connect(state) as connection:
        status = connection.cancel(following.find(connection, job).plan.job)
    say(f"Cancelled the job {status.plan.job}.")


@app.command()
def rotate(state: State = DEFAULT_STATE) -> None:
    """Replace the credential's token with a new one."""
    with _connect(state) as connection:
        connection.rotate()
    say("The token is replaced; the old one no longer works.")
