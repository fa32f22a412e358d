"""What every request passes: a version check on the way in, headers and counts on the way out."""

import logging
import time

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from clearradius_coordinator.metrics import Metrics
from clearradius_coordinator.refusal import HTTP_STATUS, Refusal
from clearradius_coordinator.web.access import check_version
from clearradius_shared.api import PROTOCOL_HEADER, Problem, ProblemCode
from clearradius_shared.limits import CHUNK_BYTES, PROTOCOL_VERSION

_POLICY = (
    "default-src 'none'; style-src 'self'; img-src data:; form-action 'self'; "
    "base-uri 'none'; frame-ancestors 'none'"
)
_HEADERS = [
    (PROTOCOL_HEADER.encode(), str(PROTOCOL_VERSION).encode()),
    (b"cache-control", b"no-store"),
    (b"content-security-policy", _POLICY.encode()),
    (b"x-content-type-options", b"nosniff"),
]
_EXTRA_HEADERS = {
    401: {"www-authenticate": "Bearer"},
    # The rest of the body is never read.
    413: {"connection": "close"},
    429: {"retry-after": "1"},
}
# An ended job has its own log line, and a flood must not fill the log.
_ROUTINE = (410, 429)
_TOO_LARGE = f"A request's body may hold at most {CHUNK_BYTES:,} bytes."

log = logging.getLogger(__name__)


class RequestMiddleware:
    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        began, status = time.perf_counter(), 0

        async def send_stamped(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        async def send_checked(message: Message) -> None:
            # Starlette refuses a large body in plain text, and every refusal must be a `Problem`.
            if message.get("status") == HTTP_STATUS["too_large"]:
                raise Refusal("too_large", _TOO_LARGE)
            await send_stamped(message)

        request = Request(scope)
        try:
            check_version(request, oldest=1)
            await self._app(scope, receive, send_checked)
        except ClientDisconnect:
            return
        except Exception as error:
            reply = await explain(request, error)
            if not status:
                await reply(scope, receive, send_stamped)
        route = getattr(scope.get("route"), "name", "unknown")
        self._metrics.requests.labels(route, status).inc()
        level = logging.DEBUG if status < 400 or status in _ROUTINE else logging.WARNING
        if log.isEnabledFor(level):
            facts = {
                "route": route,
                "status": status,
                "member": scope.get("member"),
                "client": request.client and request.client.host,
                "ms": round(1000 * (time.perf_counter() - began), 1),
            }
            log.log(level, "request", extra=facts)


async def explain(_: Request, error: Exception) -> Response:
    """Turn any error into a reply that holds a `Problem`."""
    if isinstance(error, HTTPException):
        code: ProblemCode = "not_found" if error.status_code == 404 else "invalid"
        problem = Problem(code=code, message=error.detail)
        return _reply(problem, error.status_code, **(error.headers or {}))
    if isinstance(error, Refusal):
        problem = error.problem
    elif isinstance(error, RequestValidationError):
        problem = Problem(code="invalid", message=_first_fault(error))
    else:
        log.error("unexpected error", exc_info=error)
        problem = Problem(code="internal", message="The coordinator met an unexpected error.")
    return _reply(problem, HTTP_STATUS[problem.code])


def _reply(problem: Problem, status: int, **headers: str) -> Response:
    headers |= _EXTRA_HEADERS.get(status, {})
    return Response(problem.model_dump_json(), status, headers, "application/json")


def _first_fault(error: RequestValidationError) -> str:
    """Name the invalid field but nothing that was sent, not even an unknown field's name."""
    fault = error.errors()[0]
    depth = 1 if fault["type"] in ("extra_forbidden", "json_invalid") else 2
    where = " ".join(map(str, fault["loc"][:depth]))
    return f"Invalid {where}: {fault['msg'].removeprefix('Value error, ')}."
