"""The commands of a coordinator's operator."""

import logging
import signal
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from clearradius.cli import terminal
from clearradius.cli.terminal import say

app = typer.Typer(help="Run the coordinator and manage its members.", no_args_is_help=True)

DEFAULT_STATE = Path("~/.clearradius/coordinator")
State = Annotated[
    Path,
    Option(
        metavar="DIR",
        envvar="CLEARRADIUS_COORDINATOR_STATE",
        callback=lambda path: Path(path).expanduser(),
        help="The coordinator's state folder.",
    ),
]


@app.command()
def init(
    url: Annotated[str, Option(help="The address that members dial.")] = "https://localhost:8443",
    host: Annotated[str | None, Option(help="Where to listen. Default: to suit the URL.")] = None,
    port: Annotated[int | None, Option(help="Default: the URL's; 8080 behind a proxy.")] = None,
    tls_certificate: Annotated[
        Path | None, Option(metavar="PEM", help="Your own. Default: a generated, pinned one.")
    ] = None,
    tls_key: Annotated[Path | None, Option(metavar="PEM", help="Your certificate's key.")] = None,
    behind_proxy: Annotated[
        bool, Option("--behind-proxy", help="A reverse proxy holds the URL's certificate.")
    ] = False,
    database: Annotated[
        str,
        Option(metavar="URL", envvar="CLEARRADIUS_DATABASE", help="PostgreSQL. Default: SQLite."),
    ] = "",
    state: State = DEFAULT_STATE,
) -> None:
    """Create the coordinator's settings, certificate and database."""
    from urllib.parse import urlsplit

    from clearradius_coordinator import admin
    from clearradius_coordinator.settings import SETTINGS_FILE
    from clearradius_shared.api import is_loopback

    settings = admin.init(
        state,
        url,
        host=host,
        port=port,
        tls_certificate=tls_certificate and str(tls_certificate.absolute()),
        tls_key=tls_key and str(tls_key.absolute()),
        behind_proxy=behind_proxy,
        database=database,
    )
    say(f"Created a coordinator for {settings.url}. Its settings are {state / SETTINGS_FILE}.")
    if is_loopback(urlsplit(settings.url).hostname or ""):
        say("Only this machine can reach that address. For others, edit 'url' and 'host' there.")
    say("Next: coordinator serve, then coordinator invite NAME.")


@app.command()
def serve(
    verbose: Annotated[bool, Option("--verbose", help="Log every request.")] = False,
    state: State = DEFAULT_STATE,
) -> None:
    """Serve until SIGTERM or Ctrl-C. Open jobs carry on at the next start."""
    from clearradius.logs import log_json_lines
    from clearradius_coordinator import server

    log_json_lines()
    if verbose:
        logging.getLogger("clearradius_coordinator").setLevel(logging.DEBUG)
    # uvicorn raises the signal again once it has stopped; for a service that is a clean exit.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: sys.exit(0))
    server.serve(state)


@app.command()
def invite(
    names: Annotated[
        list[str], Argument(metavar="NAME...", help="The names by which studies know the members.")
    ],
    role: Annotated[
        Literal["site", "analyst", "operator"], Option(help="Operators use the console.")
    ] = "site",
    hours: Annotated[float, Option(help="How long the invite can be used.")] = 72,
    state: State = DEFAULT_STATE,
) -> None:
    """Print a single-use invite for each name, one a line. Its holder can join under that name."""
    from clearradius_coordinator import admin
    from clearradius_shared.api import Invite, Role

    texts = admin.invite_all(state, names, Role(role), hours)
    uses = {
        "site": "clearradius site join INVITE --table FILE",
        "analyst": "clearradius job join INVITE",
        "operator": f"paste it at {Invite.decode(texts[0]).url}/console/",
    }
    for name, text in zip(names, texts, strict=True):
        say(text)
        # On standard error, so that a script captures the invites alone.
        hint = f"Send this privately to '{name}', to use once within {hours:g} hours: {uses[role]}"
        print(terminal.printable(hint), file=sys.stderr)


@app.command()
def revoke(name: str, state: State = DEFAULT_STATE) -> None:
    """Withdraw a member's credential or invite. Its open jobs fail."""
    from clearradius_coordinator import admin

    admin.revoke(state, name)
    say(f"Revoked '{name}'. A new invite lets it join again.")


@app.command()
def members(state: State = DEFAULT_STATE) -> None:
    """List the sites, analysts and operators that have joined."""
    from clearradius_coordinator import admin

    rows = []
    for member in admin.members(state):
        seen = f"{member.last_seen.astimezone():%Y-%m-%d %H:%M}" if member.last_seen else "-"
        rows.append((member.name, member.role, "revoked" if member.revoked else "active", seen))
    terminal.table(("NAME", "ROLE", "CREDENTIAL", "LAST SEEN"), rows)
