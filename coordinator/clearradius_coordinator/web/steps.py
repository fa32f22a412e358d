"""The routes by which sites run jobs."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from starlette.types import Receive, Scope, Send

from clearradius_coordinator.jobs.scheduler import WORK
from clearradius_coordinator.service import Service
from clearradius_coordinator.store.jobs import Chunk, Slot
from clearradius_coordinator.web import parameters
from clearradius_coordinator.web.access import Site, service_of
from clearradius_coordinator.web.parameters import BYTES, JobPath, StepPath, Wait
from clearradius_shared.api import MAX_WAIT_SECONDS, Member, Work
from clearradius_shared.limits import CHUNK_BYTES, MAX_MESSAGE_BYTES

# Every inbox of a step can be as large as the step, so those of large steps take turns in memory.
LARGE_STEP_BYTES = 16 * 2**20
LARGE_INBOXES_AT_ONCE = 4
STALL_SECONDS = 120

_INBOX: dict[int | str, dict[str, Any]] = {
    200: {"description": "The inbox.", **parameters.BYTES_CONTENT},
    202: {"description": "No inbox yet: chunks or other sites are awaited."},
}

router = APIRouter()


@router.put(
    "/v1/jobs/{job}/steps/{step}",
    response_class=Response,
    responses=_INBOX,
    openapi_extra=parameters.BYTES_BODY,
)
async def post_envelope(
    request: Request,
    site: Site,
    job: JobPath,
    step: StepPath,
    size: Annotated[int, Query(ge=1, le=MAX_MESSAGE_BYTES, description="Of the whole envelope.")],
    offset: Annotated[int, Query(ge=0, lt=MAX_MESSAGE_BYTES, description="Of this chunk.")] = 0,
    wait: Wait = 0,
) -> Response:
    """Upload one chunk of the site's envelope. The last chunk waits for the inbox. For sites."""
    service = service_of(request)
    chunk = Chunk(Slot(job, step, site.name), offset, size, await request.body())
    await service.run(service.relay.post, site, chunk)
    if offset + len(chunk.data) < size:
        return Response(status_code=202)
    return await _inbox(service, site, job, step, wait)


@router.get("/v1/jobs/{job}/steps/{step}", response_class=Response, responses=_INBOX)
async def fetch_inbox(
    request: Request, site: Site, job: JobPath, step: StepPath, wait: Wait = 0
) -> Response:
    """Wait for the inbox of the open step, or fetch that of the step just settled. For sites."""
    return await _inbox(service_of(request), site, job, step, wait)


@router.get("/v1/work")
async def work(
    request: Request,
    site: Site,
    tag: Annotated[str, Query(max_length=64, description="From the last reply.")] = "",
    wait: Wait = 0,
) -> Work:
    """The site's running jobs, once they have changed or the wait is over. For sites."""
    service = service_of(request)

    def if_changed() -> Work | None:
        current = service.scheduler.work(site)
        return None if current.tag == tag else current

    with service.scheduler.presence.request(site.name):
        changed = await service.poll(WORK, if_changed, wait)
    return changed or await service.run(service.scheduler.work, site)


async def _inbox(service: Service, site: Member, job: str, step: int, wait: float) -> Response:
    build = partial(service.relay.inbox, site, job, step)

    def if_settled() -> Response | None:
        size = service.relay.settled_bytes(site, job, step)
        if size is None:
            return None
        if size > LARGE_STEP_BYTES:
            return _LargeInbox(service, build)
        return Response(build(), media_type=BYTES)

    return await service.poll(job, if_settled, wait) or Response(status_code=202)


class _LargeInbox(Response):
    """Built only when its turn comes, and sent in pieces so that the socket holds no copy."""

    def __init__(self, service: Service, build: Callable[[], bytes]) -> None:
        super().__init__(status_code=202)
        self._service, self._build = service, build

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        turns: asyncio.Semaphore = scope["app"].state.large_inboxes
        try:
            await asyncio.wait_for(turns.acquire(), MAX_WAIT_SECONDS / 6)
        except TimeoutError:
            await super().__call__(scope, receive, send)
            return
        try:
            inbox = await self._service.run(self._build)
            headers = [(b"content-type", BYTES.encode()), (b"content-length", b"%d" % len(inbox))]
            await send({"type": "http.response.start", "status": 200, "headers": headers})
            with suppress(TimeoutError):
                for end in range(CHUNK_BYTES, len(inbox) + CHUNK_BYTES, CHUNK_BYTES):
                    piece = {"body": inbox[end - CHUNK_BYTES : end], "more_body": end < len(inbox)}
                    async with asyncio.timeout(STALL_SECONDS):
                        await send({"type": "http.response.body", **piece})
        finally:
            turns.release()
