"""What an operator does to a state folder, whether or not the coordinator is running."""

import ssl
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from clearradius_coordinator import certificate
from clearradius_coordinator.settings import CERTIFICATE_FILE, KEY_FILE, SETTINGS_FILE, Settings
from clearradius_coordinator.store.database import Database
from clearradius_coordinator.store.members import Members
from clearradius_shared.api import Invite, Member, Role
from clearradius_shared.errors import InputError
from clearradius_shared.files import write_private

DEFAULT_URL = "https://localhost:8443"
INVITE_HOURS = 72.0


def init(state: Path, url: str = DEFAULT_URL, **options: object) -> Settings:
    """Create the state folder. `options` are fields of `Settings`."""
    settings = Settings.for_url(url, **options)
    if (state / SETTINGS_FILE).exists():
        raise InputError(f"{state} already holds a coordinator; edit its {SETTINGS_FILE} instead.")
    state.mkdir(mode=0o700, parents=True, exist_ok=True)
    if settings.https and not settings.tls_certificate and not (state / KEY_FILE).exists():
        public, private = certificate.generate(urlsplit(settings.url).hostname or "")
        (state / CERTIFICATE_FILE).write_bytes(public)
        write_private(state / KEY_FILE, private)
    settings.tls_files(state)
    Database(state, settings.database).close()
    # Last, so that an init that failed can simply be run again.
    write_private(state / SETTINGS_FILE, settings.to_toml().encode())
    return settings


def invite(state: Path, name: str, role: Role = Role.SITE, hours: float = INVITE_HOURS) -> str:
    """Make a single-use invite, and return its text."""
    return invite_all(state, [name], role, hours)[0]


def invite_all(state: Path, names: Sequence[str], role: Role, hours: float) -> list[str]:
    """Make an invite for each name or, if any name cannot be invited, for none."""
    if len(set(names)) < len(names):
        raise InputError("A name is given twice; each member gets one invite.")
    if not 0 < hours <= 24 * 365:
        raise InputError("An invite must last more than 0 hours and at most a year.")
    settings = Settings.load(state)
    pinned = b""
    if settings.pinned:
        pinned = ssl.PEM_cert_to_DER_cert((state / CERTIFICATE_FILE).read_text())
    blanks = [
        Invite.checked(url=settings.url, name=name, role=role, code="", certificate=pinned)
        for name in names
    ]
    with _members(state) as store:
        codes = store.invite(names, Role(role), 3600 * hours)
    return [blank.model_copy(update={"code": codes[blank.name]}).encode() for blank in blanks]


def revoke(state: Path, name: str) -> None:
    """Stop a member's credential from working at once, and fail its open jobs."""
    with _members(state) as store:
        store.revoke(name)


def members(state: Path) -> list[Member]:
    with _members(state) as store:
        return store.everyone()


@contextmanager
def _members(state: Path) -> Iterator[Members]:
    with closing(Database(state, Settings.load(state).database)) as database:
        yield Members(database)
