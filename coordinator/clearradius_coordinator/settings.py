"""The coordinator's state folder and the one file of settings in it."""

import json
import ssl
import tomllib
from pathlib import Path
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from clearradius_shared.api import checked_url, is_loopback
from clearradius_shared.errors import InputError
from clearradius_shared.plan import FrozenModel

FORMAT_VERSION = 1
SETTINGS_FILE = "coordinator.toml"
CERTIFICATE_FILE = "certificate.pem"
KEY_FILE = "key.pem"

_COMMENTS = {
    "version": "The format of this file.",
    "url": "The address that members dial. Invites carry it. http:// works only on loopback.",
    "host": "The interface to listen on; 0.0.0.0 is every IPv4 interface.",
    "port": "The port to listen on.",
    "tls_certificate": "Your own certificate chain (PEM). Empty: the generated certificate, "
    "which invites pin.",
    "tls_key": "The private key of your own certificate (PEM, without a passphrase).",
    "behind_proxy": "A reverse proxy holds the certificate of `url`. It reaches the coordinator "
    "by plain HTTP\n# if `host` is loopback, and by TLS otherwise.",
    "database": "A PostgreSQL URL such as postgresql://user:password@host/name. "
    "Empty: SQLite in this folder.",
    "deadline_seconds": "A job fails when a site owes its message for this long. "
    "The clock restarts with the coordinator.",
    "max_running_jobs": "Jobs beyond this many wait their turn. "
    "Jobs that await an absent site are counted apart.",
    "max_queued_jobs": "Submissions are refused while this many jobs wait.",
    "requests_per_second": "The limit for each member. A job makes one request a round.",
}


class Settings(FrozenModel):
    version: int = FORMAT_VERSION
    url: Annotated[str, AfterValidator(checked_url)]
    host: str
    port: Annotated[int, Field(ge=0, le=65535)]
    tls_certificate: str = ""
    tls_key: str = ""
    behind_proxy: bool = False
    database: Annotated[str, Field(repr=False)] = ""
    deadline_seconds: Annotated[float, Field(gt=0)] = 3600
    max_running_jobs: Annotated[int, Field(ge=1)] = 4
    max_queued_jobs: Annotated[int, Field(ge=1)] = 500
    requests_per_second: Annotated[float, Field(ge=1)] = 2000

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if bool(self.tls_certificate) != bool(self.tls_key):
            raise ValueError("A certificate and its key must be given together")
        if self.tls_certificate and not self.https:
            raise ValueError("A certificate needs an https:// address")
        if not self.https and not is_loopback(self.host):
            raise ValueError(f"Plain HTTP is allowed only on loopback, not on {self.host}")
        return self

    @classmethod
    def for_url(cls, url: str, **given: object) -> Self:
        """Listen where `url` points, unless told otherwise."""
        parts = urlsplit(checked_url(url))
        name, port = parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80)
        if given.get("behind_proxy"):
            host, port = "127.0.0.1", 8080
        elif is_loopback(name):
            host = "127.0.0.1" if name == "localhost" else name
        else:
            host = "::" if ":" in name else "0.0.0.0"
        chosen = {key: value for key, value in given.items() if value is not None}
        return cls.checked(**{"url": url, "host": host, "port": port, **chosen})

    @classmethod
    def load(cls, state: Path) -> Self:
        path = state / SETTINGS_FILE
        try:
            fields = tomllib.loads(path.read_text("utf-8-sig"))
            version = fields.get("version")
            if isinstance(version, int) and version > FORMAT_VERSION:
                raise InputError("it was written by a newer clearradius; upgrade to open it")
            return cls.checked(**fields)
        except FileNotFoundError:
            raise InputError(
                f"{state} holds no coordinator; run 'clearradius coordinator init' or give --state."
            ) from None
        except ValueError as error:
            raise InputError(f"Cannot use {path}: {str(error).rstrip('.')}.") from None

    def to_toml(self) -> str:
        # JSON's strings, numbers and booleans are also TOML's.
        entries = [
            f"# {_COMMENTS[key]}\n{key} = {json.dumps(value, ensure_ascii=False)}\n"
            for key, value in self
        ]
        return "\n".join(["# Restart the coordinator after a change.\n", *entries])

    @property
    def https(self) -> bool:
        return urlsplit(self.url).scheme == "https"

    @property
    def pinned(self) -> bool:
        """Say whether members meet the generated certificate, which invites then carry."""
        return self.https and not self.tls_certificate and not self.behind_proxy

    def tls_files(self, state: Path) -> tuple[Path, Path] | None:
        """Return the certificate and key to serve with, or None for plain HTTP."""
        if not self.tls_certificate and (
            not self.https or (self.behind_proxy and is_loopback(self.host))
        ):
            return None
        certificate = state / (self.tls_certificate or CERTIFICATE_FILE)
        key = state / (self.tls_key or KEY_FILE)
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key, password="")
        except OSError:
            raise InputError(
                f"{certificate} and {key} must be a PEM certificate and its unencrypted key."
            ) from None
        return certificate, key
