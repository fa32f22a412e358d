"""The routes by which sites run jobs."""

from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from clearradius_coordinator.jobs.scheduler import WORK
from clearradius_coordinator.service import Service
from clearradius_coordinator.store.jobs import Chunk, Slot
from clearradius_coordinator.web import parameters
from clearradius_coordinator.web.access import Site, service_of
from clearradius_coordinator.web.parameters import BYTES, JobPath, StepPath, Wait
from clearradius_shared.api import INBOX_SIZE_HEADER, Member, Work
from clearradius_shared.limits import CHUNK_BYTES, MAX_MESSAGE_BYTES

Offset = Annotated[int, Query(ge=0, lt=2**53, description="Where the chunk starts.")]
Limit = Annotated[
    int, Query(ge=1, le=CHUNK_BYTES, description="The most bytes of the inbox to reply with.")
]

_INBOX: dict[int | str, dict[str, Any]] = {
    200: {
        "description": f"A chunk of the inbox. The header {INBOX_SIZE_HEADER} has its whole size.",
        **parameters.BYTES_CONTENT,
    },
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
    size: Annotated[int, Query(ge=1, le=MAX_MESSAGE_BYTES, description="The envelope's size.")],
    offset: Offset = 0,
    limit: Limit = CHUNK_BYTES,
    wait: Wait = 0,
) -> Response:
    """Upload one chunk of the site's envelope. The last chunk waits for the inbox. For sites."""
    service = service_of(request)
    chunk = Chunk(Slot(job, step, site.name), offset, size, await request.body())
    await service.run(service.relay.post, site, chunk)
    if chunk.stop < size:
        return Response(status_code=202)
    return await _inbox(service, site, job, step, 0, limit, wait)


@router.get("/v1/jobs/{job}/steps/{step}", response_class=Response, responses=_INBOX)
async def fetch_inbox(
    request: Request,
    site: Site,
    job: JobPath,
    step: StepPath,
    offset: Offset = 0,
    limit: Limit = CHUNK_BYTES,
    wait: Wait = 0,
) -> Response:
    """Fetch a chunk of the settled step's inbox, or wait for the open step's. For sites."""
    return await _inbox(service_of(request), site, job, step, offset, limit, wait)


@router.get("/v1/work")
async def work(
    request: Request,
    site: Site,
    tag: Annotated[str, Query(max_length=64, description="The `tag` of the last reply.")] = "",
    wait: Wait = 0,
) -> Work:
    """List the site's running jobs, once they have changed or the wait is over. For sites."""
    service = service_of(request)

    def if_changed() -> Work | None:
        current = service.scheduler.work(site)
        return None if current.tag == tag else current

    with service.scheduler.presence.request(site.name):
        changed = await service.poll(WORK, if_changed, wait)
    return changed or await service.run(service.scheduler.work, site)


async def _inbox(
    service: Service, site: Member, job: str, step: int, offset: int, limit: int, wait: float
) -> Response:
    read = partial(service.relay.inbox, site, job, step, offset, limit)
    if chunk := await service.poll(job, read, wait):
        return Response(chunk.data, headers={INBOX_SIZE_HEADER: str(chunk.size)}, media_type=BYTES)
    return Response(status_code=202)
