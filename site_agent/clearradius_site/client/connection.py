"""The one client of the coordinator's API, for sites and analysts. Threads may share it.

No call waits out an outage. `Unavailable` means that the same call may be repeated later, and a
transfer then resumes; every other `ClearRadiusError` is final.
"""

from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import httpx
from pydantic import TypeAdapter

from clearradius_shared import api
from clearradius_shared.api import MAX_WAIT_SECONDS, JobStatus, Member, Role
from clearradius_shared.errors import InputError, JobError, Reason
from clearradius_shared.limits import CHUNK_BYTES, MAX_MESSAGE_BYTES
from clearradius_shared.messages import Bytes
from clearradius_shared.plan import FrozenModel, JobRequest, PublicKeys
from clearradius_shared.study import DecisionUpdate, OwnerDecision, StudyRequest, StudyStatus
from clearradius_site.client.credential import Credential
from clearradius_site.client.transfers import Transfers
from clearradius_site.client.transport import (
    JobEnded,
    Refused,
    Unauthorized,
    Unavailable,
    open_client,
    send,
)

__all__ = ["Connection", "JobEnded", "Refused", "Unauthorized", "Unavailable", "enrol"]

# The time-out of calls that an owner's local commands make in passing.
_BRIEF_SECONDS = 10


def enrol(
    invite_text: str,
    path: Path,
    *,
    keys: PublicKeys | None = None,
    ca_file: Path | None = None,
    proxy: str | None = None,
) -> Credential:
    """Spend an invite and keep the credential at `path`. Sites give `keys`. Safe to repeat."""
    invite = api.Invite.decode(invite_text)
    if (invite.role == Role.SITE) != (keys is not None):
        command = "site join" if invite.role == Role.SITE else "job join"
        raise InputError(f"This invite is for the {invite.role} '{invite.name}'; use '{command}'.")
    credential = Credential.from_invite(invite, ca_file, proxy)
    earlier = Credential.load(path) if path.exists() else credential
    if earlier.token and (earlier.name, earlier.url) != (credential.name, credential.url):
        raise InputError(
            f"{path} already belongs to the {earlier.role} '{earlier.name}' of {earlier.url}; "
            "choose another state folder, or delete that file to replace it."
        )
    # A token is only ever shown to the coordinator that it was drawn for.
    same = (earlier.url, earlier.certificate) == (credential.url, credential.certificate)
    token = (same and earlier.next_token) or api.new_token()
    pending = earlier if earlier.token else credential
    pending.model_copy(update={"next_token": token}).save(path)
    body = api.Enrolment(code=invite.code, token_hash=api.hash_secret(token), keys=keys)
    with Connection(path, ca_file=ca_file, proxy=proxy, credential=credential) as connection:
        try:
            connection._send("POST", "enrol", None, **_json(body))
        except Unauthorized:
            if not (same and earlier.token and connection._accepts(earlier.token)):
                raise
            token = earlier.token
    credential = credential.model_copy(update={"token": token})
    credential.save(path)
    return credential


def _json(body: FrozenModel) -> dict[str, Any]:
    return {"content": body.model_dump_json(), "kind": "application/json"}


class Connection:
    """`ca_file` and `proxy` override those given at enrolment."""

    def __init__(
        self,
        path: Path,
        *,
        ca_file: Path | None = None,
        proxy: str | None = None,
        credential: Credential | None = None,
    ) -> None:
        self._path = path
        self.credential = held = credential or Credential.load(path)
        self._token = held.token or held.next_token
        self._client = open_client(
            held.url, held.certificate, ca_file or held.ca_file, proxy or held.proxy
        )
        self._transfers = Transfers(self.call)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._client.close()

    def me(self) -> Member:
        return Member.model_validate_json(self.call("GET", "me").content)

    def rotate(self) -> None:
        """Replace the token. Other processes that use the same file pick the new one up."""
        self.me()
        token = api.new_token()
        held = Credential.load(self._path)
        held.model_copy(update={"token": self._token, "next_token": token}).save(self._path)
        self.call("PUT", "me/token", **_json(api.Rotation(token_hash=api.hash_secret(token))))
        self._token = token
        held.model_copy(update={"token": token, "next_token": None}).save(self._path)

    def probe(self) -> int:
        """Move test data each way as a job would, and return how many bytes that was."""
        self._transfers.probe(CHUNK_BYTES)
        return CHUNK_BYTES

    def work(self, tag: str = "", wait: float = MAX_WAIT_SECONDS) -> api.Work:
        """List this site's running jobs, as soon as they differ from those that had `tag`."""
        reply = self.call("GET", "work", params={"tag": tag, "wait": wait})
        return api.Work.model_validate_json(reply.content)

    def exchange(
        self, job: str, step: int, envelope: Bytes, wait: float = MAX_WAIT_SECONDS
    ) -> bytes | None:
        """Post this site's envelope and return its inbox, or None if peers are still awaited.

        Raises `JobEnded` once the job has failed, also when this envelope is what failed it.
        """
        if len(envelope) > MAX_MESSAGE_BYTES:
            raise JobError(Reason.TOO_LARGE)
        return self._transfers.exchange(job, step, envelope, wait)

    def fetch(self, job: str, step: int, wait: float = MAX_WAIT_SECONDS) -> bytes | None:
        """Keep waiting for an inbox after `exchange` returned None."""
        return self._transfers.exchange(job, step, b"", wait)

    def post_failure(self, job: str, step: int, envelope: Bytes) -> None:
        """Post a failure envelope. It ends the job whatever step that has reached."""
        with suppress(JobEnded):
            self.exchange(job, step, envelope, wait=0)

    def sites(self) -> list[Member]:
        return TypeAdapter(list[Member]).validate_json(self.call("GET", "sites").content)

    def submit(self, request: JobRequest) -> JobStatus:
        return JobStatus.model_validate_json(self.call("POST", "jobs", **_json(request)).content)

    def status(self, job: str, wait: float = 0) -> JobStatus:
        """Fetch the job's status once it has ended or `wait` seconds have passed."""
        reply = self.call("GET", f"jobs/{job}", params={"wait": wait})
        return JobStatus.model_validate_json(reply.content)

    def jobs(self, limit: int = 50, prefix: str = "") -> list[JobStatus]:
        """List the newest jobs that this member may see and whose IDs start with `prefix`."""
        reply = self.call("GET", "jobs", params={"limit": limit, "prefix": prefix})
        return TypeAdapter(list[JobStatus]).validate_json(reply.content)

    def cancel(self, job: str) -> JobStatus:
        return JobStatus.model_validate_json(self.call("POST", f"jobs/{job}/cancel").content)

    def propose(self, terms: StudyRequest) -> StudyStatus:
        return StudyStatus.model_validate_json(self.call("POST", "studies", **_json(terms)).content)

    def studies(self) -> list[StudyStatus]:
        """List the newest proposed studies that this member may see."""
        reply = self.call("GET", "studies", timeout=_BRIEF_SECONDS)
        return TypeAdapter(list[StudyStatus]).validate_json(reply.content)

    def post_decision(self, code: str, decision: OwnerDecision) -> None:
        update = DecisionUpdate(decision=decision)
        self.call("PUT", f"studies/{code}/decision", timeout=_BRIEF_SECONDS, **_json(update))

    def call(self, method: str, route: str, **request: Any) -> httpx.Response:
        """Make one request under /v1/ with this member's token. `request` goes to httpx."""
        used = self._token
        try:
            return self._send(method, route, used, **request)
        except Unauthorized:
            # The token may have been rotated by another process, or with the reply lost.
            held = Credential.load(self._path)
            for token in (held.token, held.next_token):
                if token and token != used and held.url == self.credential.url:
                    with suppress(Unauthorized):
                        reply = self._send(method, route, token, **request)
                        self._token = token
                        return reply
            raise

    def _accepts(self, token: str) -> bool:
        with suppress(Unauthorized):
            return self._send("GET", "me", token).is_success
        return False

    def _send(
        self,
        method: str,
        route: str,
        token: str | None,
        kind: str = "application/octet-stream",
        **request: Any,
    ) -> httpx.Response:
        headers = {"content-type": kind} if "content" in request else {}
        if token:
            headers["authorization"] = f"Bearer {token}"
        built = self._client.build_request(method, f"v1/{route}", headers=headers, **request)
        return send(self._client, built)
