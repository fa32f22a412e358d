"""How a member reaches the coordinator: whom it trusts, by which proxy, and what went wrong."""

import ssl
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from pathlib import Path

import httpx
import truststore

from clearradius_shared import api
from clearradius_shared.errors import ClearRadiusError, InputError
from clearradius_shared.limits import CHUNK_BYTES, PROTOCOL_VERSION
from clearradius_site.client.proxies import environment_proxy

# A longer pause, asked for by mistake or through a wrong clock, would run into a job's deadline.
MAX_RETRY_AFTER_SECONDS = 600.0


class Unavailable(ClearRadiusError):
    """The coordinator cannot be reached or cannot answer now. The same call may be repeated."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        """How many seconds the server or a proxy asked to be left alone for, if it said."""


class Refused(ClearRadiusError):
    """The coordinator said no, and would say so again."""

    def __init__(self, problem: api.Problem) -> None:
        super().__init__(problem.message)
        self.code = problem.code
        self.failure = problem.failure


class Unauthorized(Refused):
    """The credential or the invite is unknown, spent or revoked."""


class JobEnded(Refused):
    """The job is over. `failure` says who ended it and why, unless it finished."""


def open_client(
    url: str, pinned: str | None, ca_file: Path | None, proxy: str | None
) -> httpx.Client:
    address = httpx.URL(api.checked_url(url))
    # Plain HTTP is on loopback, and must not leave the machine through a proxy.
    proxy = (proxy or environment_proxy(address)) if address.scheme == "https" else None
    try:
        transport = httpx.HTTPTransport(
            verify=_trust(pinned, ca_file) if address.scheme == "https" else False,
            proxy=_proxy(proxy, ca_file) if proxy else None,
            limits=httpx.Limits(max_connections=None, keepalive_expiry=50),
        )
    except (ValueError, ImportError, httpx.InvalidURL):
        raise InputError("The proxy must be an address such as http://proxy:3128.") from None
    return httpx.Client(
        base_url=address,
        transport=transport,
        headers={api.PROTOCOL_HEADER: str(PROTOCOL_VERSION), "accept-encoding": "identity"},
        timeout=httpx.Timeout(api.MAX_WAIT_SECONDS + 35, connect=10),
        trust_env=False,
    )


def _proxy(url: str, ca_file: Path | None) -> httpx.Proxy:
    trust = _trust(None, ca_file) if url.startswith("https://") else None
    return httpx.Proxy(url if "://" in url else f"http://{url}", ssl_context=trust)


def _trust(pinned: str | None, ca_file: Path | None) -> ssl.SSLContext:
    """Trust the pinned certificate, or else the system's store. `ca_file` adds to either."""
    if pinned:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(cadata=pinned)
        # A pin names one server by itself. An authority vouches for many, so names matter.
        context.check_hostname = ca_file is not None
    else:
        context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if ca_file:
        try:
            context.load_verify_locations(cafile=ca_file)
        except OSError:
            raise InputError(f"{ca_file} is not a readable file of PEM certificates.") from None
    return context


def send(client: httpx.Client, request: httpx.Request) -> httpx.Response:
    """Return the coordinator's successful reply, or raise an error that says whether to retry."""
    url = str(client.base_url).rstrip("/")
    try:
        response = client.send(request)
    except httpx.RequestError as error:
        raise _unreachable(url, error) from None
    # A reply and its spent stream refer to each other, which would keep every chunk of a large
    # transfer in memory until the next garbage collection.
    response.stream = httpx.ByteStream(b"")
    version = response.headers.get(api.PROTOCOL_HEADER)
    if version is None:
        hint = f"; it must allow bodies of {CHUNK_BYTES:,} bytes" * (response.status_code == 413)
        raise Unavailable(
            f"A proxy or another server answered for the coordinator at {url} "
            f"with HTTP {response.status_code}{hint}.",
            _retry_after(response),
        )
    if version != str(PROTOCOL_VERSION):
        raise ClearRadiusError(api.version_mismatch(version, PROTOCOL_VERSION))
    if response.is_success:
        return response
    try:
        problem = api.Problem.model_validate_json(response.content)
    except ValueError:
        raise Unavailable(f"{url} answered with HTTP {response.status_code}.") from None
    if response.is_server_error or problem.code == "rate_limited":
        raise Unavailable(problem.message, _retry_after(response))
    raise {"unauthorized": Unauthorized, "ended": JobEnded}.get(problem.code, Refused)(problem)


def _retry_after(response: httpx.Response) -> float | None:
    """Read the pause that a reply asks for. The header holds either seconds or a date."""
    text = response.headers.get("retry-after", "")
    with suppress(ValueError, TypeError):
        if text.isdecimal():
            return min(float(text), MAX_RETRY_AFTER_SECONDS)
        seconds = (parsedate_to_datetime(text) - datetime.now(UTC)).total_seconds()
        return min(max(seconds, 0), MAX_RETRY_AFTER_SECONDS)
    return None


def _unreachable(url: str, error: httpx.RequestError) -> ClearRadiusError:
    cause: BaseException | None = error
    while cause and not isinstance(cause, ssl.SSLCertVerificationError):
        cause = cause.__cause__ or cause.__context__
    if cause:
        return ClearRadiusError(
            f"The certificate at {url} is not the pinned one or not trusted "
            f"({getattr(cause, 'verify_message', cause)}); if a private authority or a proxy "
            "that inspects TLS signed it, give that authority's certificate as the CA file."
        )
    who = "The proxy refused to reach" if isinstance(error, httpx.ProxyError) else "Cannot reach"
    detail = str(error).rstrip(".") or type(error).__name__
    return Unavailable(f"{who} the coordinator at {url} ({detail}).")
