"""The routes for membership, jobs and monitoring. Docstrings appear on the API page."""

import logging
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from clearradius_coordinator.jobs.scheduler import WORK
from clearradius_coordinator.service import is_online
from clearradius_coordinator.web import access
from clearradius_coordinator.web.access import service_of
from clearradius_coordinator.web.parameters import BYTES, BYTES_BODY, BYTES_CONTENT, JobPath, Wait
from clearradius_shared import api
from clearradius_shared.limits import CHUNK_BYTES
from clearradius_shared.plan import JobRequest

router = APIRouter()
log = logging.getLogger(__name__)


@router.post("/v1/enrol")
async def enrol(request: Request, enrolment: api.Enrolment) -> api.Member:
    """Spend an invite. The same enrolment may be repeated if its reply was lost."""
    access.count_anonymous(request)
    service = service_of(request)
    member = await service.run(service.members.enrol, enrolment)
    log.info("member joined", extra={"member": member.name, "role": member.role})
    return member


@router.get("/v1/me")
async def identity(member: access.Anyone) -> api.Member:
    """Show whom the token belongs to."""
    return member


@router.put("/v1/me/token", status_code=204)
async def rotate(request: Request, member: access.Anyone, rotation: api.Rotation) -> None:
    """Replace the caller's token. The old one stops working at once."""
    service = service_of(request)
    await service.run(service.members.rotate, member.name, rotation.token_hash)
    log.info("token rotated", extra={"member": member.name})


@router.put("/v1/probe", openapi_extra=BYTES_BODY)
async def probe(request: Request, _: access.Anyone) -> api.Probe:
    """Count and discard a body, to test that proxies let a job's uploads through."""
    return api.Probe(received=sum([len(piece) async for piece in request.stream()]))


@router.get("/v1/probe", response_class=Response, responses={200: BYTES_CONTENT})
async def probe_download(
    _: access.Anyone,
    size: Annotated[int, Query(ge=1, le=CHUNK_BYTES, description="How many bytes to send.")] = 1,
) -> Response:
    """Send a body of zeros, to test that proxies let a job's downloads through."""
    return Response(bytes(size), media_type=BYTES)


@router.get("/v1/sites")
async def list_sites(request: Request, _: access.AnalystOrOperator) -> list[api.Member]:
    """List the sites, and when each was last seen. For analysts and operators."""
    service = service_of(request)
    return await service.run(service.sites)


@router.post("/v1/jobs", status_code=201)
async def submit(request: Request, analyst: access.Analyst, job: JobRequest) -> api.JobStatus:
    """Queue a job. For analysts."""
    service = service_of(request)
    return await service.run(service.scheduler.submit, analyst, job)


@router.get("/v1/jobs")
async def list_jobs(
    request: Request,
    member: access.Anyone,
    limit: Annotated[int, Query(ge=1, le=1000, description="The most jobs to list.")] = 50,
    prefix: Annotated[str, Query(pattern=r"^[0-9a-f]{0,32}$", description="The ID's start.")] = "",
) -> list[api.JobStatus]:
    """List the newest jobs that the caller submitted or takes part in. Operators see all."""
    service = service_of(request)
    return await service.run(service.scheduler.newest, member, limit, prefix)


@router.get("/v1/jobs/{job}")
async def job_status(
    request: Request, member: access.Anyone, job: JobPath, wait: Wait = 0
) -> api.JobStatus:
    """Show a job's status, once it has ended or the wait is over."""
    service = service_of(request)

    def if_ended() -> api.JobStatus | None:
        status = service.scheduler.status_of(member, job)
        return status if status.state.ended else None

    ended = await service.poll(WORK, if_ended, wait)
    return ended or await service.run(service.scheduler.status_of, member, job)


@router.post("/v1/jobs/{job}/cancel")
async def cancel(request: Request, member: access.AnalystOrOperator, job: JobPath) -> api.JobStatus:
    """End a queued or running job. For its analyst and operators."""
    service = service_of(request)
    return await service.run(service.scheduler.cancel, member, job)


@router.get("/health/live")
async def live() -> dict[str, str]:
    """Check that the process answers."""
    return {"status": "live"}


@router.get("/health/ready")
async def ready(request: Request) -> dict[str, str]:
    """Check that the process answers and that its database accepts writes."""
    access.count_anonymous(request)
    service = service_of(request)
    await service.run(service.database.require_writable)
    return {"status": "ready"}


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
async def metrics(request: Request, _: access.Operator) -> Response:
    """Show the Prometheus metrics. For operators."""
    service = service_of(request)
    service.metrics.online.set(sum(map(is_online, await service.run(service.sites))))
    return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_LATEST)
