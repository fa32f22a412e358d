"""The JSON that the coordinator's REST API speaks, and the text of an invite."""

import base64
import hashlib
import ipaddress
import secrets
from datetime import datetime
from enum import StrEnum
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field

from clearradius_shared.errors import InputError, Reason
from clearradius_shared.messages import Phase, Status
from clearradius_shared.plan import FrozenModel, HexKey, Name, Plan, PublicKeys
from clearradius_shared.progress import Progress, Stage

PROTOCOL_HEADER = "clearradius-protocol"
INBOX_SIZE_HEADER = "clearradius-inbox-size"
# Proxies commonly cut a silent request off after 30 s.
MAX_WAIT_SECONDS = 25.0
DEFAULT_TABLE = "main"
# The version of an invite's text, which is independent of the protocol's.
INVITE_FORMAT = "cr1"
COORDINATOR = "coordinator"
"""The party named when the coordinator itself fails a job. No member may take this name."""


class Role(StrEnum):
    """Sites hold tables, analysts submit jobs, and operators run the coordinator."""

    SITE = "site"
    ANALYST = "analyst"
    OPERATOR = "operator"


class State(StrEnum):
    """Where a job is in its life."""

    QUEUED = "queued"
    RUNNING = "running"
    FINISHED = "finished"
    FAILED = "failed"

    @property
    def ended(self) -> bool:
        return self in (State.FINISHED, State.FAILED)


def new_token() -> str:
    return secrets.token_urlsafe(32)


def hash_secret(secret: str) -> str:
    """Hash a token or an invite's code. They are long and random, so SHA-256 is enough."""
    return hashlib.sha256(secret.encode()).hexdigest()


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def checked_url(url: str) -> str:
    """Check a coordinator's address, and return it without a trailing slash."""
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or parts.query or parts.fragment or parts.username:
        raise InputError(f"'{url}' is not an address such as https://coordinator.example.org:8443.")
    if parts.scheme == "http" and not is_loopback(parts.hostname or ""):
        raise InputError(f"Plain HTTP is allowed only on loopback, so {url} needs https.")
    return url.rstrip("/")


def version_mismatch(coordinator: object, client: object) -> str:
    return (
        f"The coordinator speaks protocol version {coordinator} and this installation speaks "
        f"version {client}; upgrade clearradius on the older side."
    )


class Invite(FrozenModel):
    """What an operator hands to a new member."""

    url: str
    name: Name
    role: Role
    code: Annotated[str, Field(max_length=100, repr=False)]
    certificate: Annotated[bytes, Field(exclude=True, repr=False)] = b""
    """The coordinator's generated certificate (DER), if that is the one to trust."""

    def encode(self) -> str:
        """Write the invite as one word that survives a shell, an e-mail and a double click."""
        fields = (self.model_dump_json().encode(), self.certificate)
        words = [base64.urlsafe_b64encode(field).decode().rstrip("=") for field in fields]
        text = ".".join([INVITE_FORMAT, *words])
        return f"{text}.{hash_secret(text)[:8]}"

    @classmethod
    def decode(cls, text: str) -> Self:
        # Mail programs wrap long lines.
        body, _, check = "".join(text.split()).strip("\"'").rpartition(".")
        version, *words = body.split(".")
        try:
            if hash_secret(body)[:8] != check:
                raise ValueError("the checksum differs")
            if version == INVITE_FORMAT:
                fields, certificate = (base64.urlsafe_b64decode(word + "==") for word in words)
                invite = cls.model_validate_json(fields)
                return invite.model_copy(update={"certificate": certificate})
        except ValueError:
            raise InputError("That is not a whole invite; copy all of it, from 'cr' on.") from None
        raise InputError("That invite was made by a newer clearradius; upgrade to use it.")


class Rotation(FrozenModel):
    """The client draws its own token, so a lost reply loses nothing."""

    token_hash: HexKey = Field(description="The SHA-256 of the new token, in hexadecimal.")


class Enrolment(Rotation):
    """An invite's code, the hash of the new member's token and, for a site, its public keys."""

    code: str = Field(max_length=100, pattern=r"^[\w-]+$", description="The code in the invite.")
    keys: PublicKeys | None = Field(default=None, description="A site's keys; others have none.")


class Member(FrozenModel):
    """A site, an analyst or an operator."""

    name: Name = Field(description="The name by which studies and jobs know the member.")
    role: Role = Field(description="What the member may do.")
    keys: PublicKeys | None = Field(default=None, description="A site's public keys.")
    last_seen: datetime | None = Field(default=None, description="When it last made a request.")
    revoked: bool = Field(default=False, description="Whether its credential was withdrawn.")


class ActiveJob(FrozenModel):
    """A running job and the step that it has reached."""

    plan: Plan = Field(description="What the job is to do.")
    step: int = Field(description="The open step, counted from 0.")


class Work(FrozenModel):
    """A site's running jobs."""

    tag: str = Field(description="A text that changes when one of the jobs starts or ends.")
    jobs: tuple[ActiveJob, ...] = Field(description="The jobs, oldest first.")


class Failure(FrozenModel):
    """Who ended a job, and why."""

    party: Name = Field(description="The member that ended the job, or `coordinator`.")
    reason: Reason = Field(description="The cause, as one of a fixed list of codes.")

    def explain(self) -> str:
        return self.reason.explain(self.party)


class SiteProgress(FrozenModel):
    """What a site has told of a job. A partner gives its counts once it accepts the overlap."""

    records: int | None = Field(default=None, description="How many records the site holds.")
    linked: int | None = Field(default=None, description="How many of them the target holds too.")
    bytes_sent: int = Field(default=0, description="The size of its envelopes so far.")
    progress: Progress | None = Field(
        default=None, description="From the target, the stage of the last completed step."
    )
    round: int = Field(default=0, description="From the target, the method's completed steps.")

    @property
    def phase(self) -> Phase:
        """Tell from the target's progress which phase its job is in."""
        if self.progress is None:
            return Phase.PLAN
        return Phase.ROUNDS if self.round else Phase.LINK

    def after(self, status: Status, size: int) -> Self:
        """Take in the site's envelope of a step that has been completed."""
        told: dict[str, object] = dict(status.counts or ())
        if status.progress:
            told |= {"progress": status.progress, "round": status.round}
        return self.model_copy(update=told | {"bytes_sent": self.bytes_sent + size})


class JobStatus(FrozenModel):
    """All that the coordinator knows of a job. It holds no result."""

    plan: Plan = Field(description="The request, with the job's ID as `job`.")
    state: State = Field(description="A job has ended once it is `finished` or `failed`.")
    step: int = Field(description="The open step of the protocol, counted from 0.")
    phase: str = Field(description="The part of the protocol: `plan`, `link` or `rounds`.")
    round: int = Field(description="How many steps the method has completed.")
    awaiting: tuple[Name, ...] = Field(description="The sites that owe an envelope in this step.")
    ahead: int = Field(description="For a queued job, how many open jobs come before it.")
    submitted_at: datetime = Field(description="When the job was submitted.")
    since: datetime = Field(description="When the job was queued, reached this step or ended.")
    as_of: datetime = Field(description="The coordinator's time when it made this reply.")
    sites: dict[Name, SiteProgress] = Field(description="What each site has told of the job.")
    failure: Failure | None = Field(default=None, description="Who ended a failed job, and why.")

    @property
    def stage(self) -> str:
        """Say in a few words how far the job has come."""
        if self.state == State.QUEUED:
            return "queued"
        if self.progress and self.progress.stage == Stage.CLUSTERING and self.round:
            return f"{self.progress.stage}, round {self.round + 1}"
        return str(self.progress or Stage.SIGNING)

    @property
    def progress(self) -> Progress | None:
        """Return the stage that the target last reported."""
        return self.sites[self.plan.target].progress


class Probe(FrozenModel):
    """The answer to a test upload."""

    received: int = Field(description="How many bytes arrived.")


ProblemCode = Literal[
    "invalid",
    "protocol",
    "unauthorized",
    "forbidden",
    "not_found",
    "conflict",
    "ended",
    "too_large",
    "rate_limited",
    "unavailable",
    "disk_full",
    "internal",
]


class Problem(FrozenModel):
    """The body of every refusal."""

    code: ProblemCode = Field(description="The kind of refusal, for a program to act on.")
    message: str = Field(description="One sentence for a person.")
    failure: Failure | None = Field(
        default=None, description="With `ended` and `disk_full`: who ended the job, and why."
    )
