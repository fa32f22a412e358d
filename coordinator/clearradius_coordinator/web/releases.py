"""The routes that relay sealed releases after a job. Docstrings appear on the API page."""

import logging
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from clearradius_coordinator.refusal import Refusal
from clearradius_coordinator.web import access
from clearradius_coordinator.web.access import service_of
from clearradius_coordinator.web.parameters import BYTES, BYTES_BODY, BYTES_CONTENT, JobPath, Wait
from clearradius_shared.api import State
from clearradius_shared.plan import Name
from clearradius_shared.releases import WaitingRelease, reader_of

router = APIRouter()
log = logging.getLogger(__name__)

_TOPIC = "releases"
Sender = Annotated[Name, Query(description="The site that made the release.")]


@router.put("/v1/jobs/{job}/release", status_code=204, openapi_extra=BYTES_BODY)
async def send_release(request: Request, site: access.Site, job: JobPath) -> None:
    """Leave sealed statistics for the target or, as the target, a report for the analyst."""
    service, data = service_of(request), await request.body()
    found = await service.run(service.scheduler.find, site, job)
    if found.state != State.FINISHED:
        raise Refusal("conflict", "Only a finished job has anything to release.")
    await service.run(service.releases.put, job, site.name, reader_of(found.plan, site.name), data)
    service.announce(_TOPIC)
    log.info("release relayed", extra={"job": job, "member": site.name})


@router.get("/v1/releases")
async def waiting_releases(
    request: Request, site: access.Site, wait: Wait = 0
) -> list[WaitingRelease]:
    """The releases that wait for this site, once there is one or the wait is over."""
    service = service_of(request)
    found = await service.poll(
        _TOPIC, lambda: service.releases.waiting_for(site.name) or None, wait
    )
    return found or []


@router.get("/v1/jobs/{job}/release", response_class=Response, responses={200: BYTES_CONTENT})
async def fetch_release(
    request: Request, reader: access.Anyone, job: JobPath, sender: Sender
) -> Response:
    """A sealed release. For the one member that it is addressed to."""
    service = service_of(request)
    return Response(
        await service.run(service.releases.get, job, sender, reader.name), media_type=BYTES
    )


@router.delete("/v1/jobs/{job}/release", status_code=204)
async def delete_release(
    request: Request, reader: access.Anyone, job: JobPath, sender: Sender
) -> None:
    """Delete a release once it is collected. For the one member that it is addressed to."""
    service = service_of(request)
    await service.run(service.releases.delete, job, sender, reader.name)
