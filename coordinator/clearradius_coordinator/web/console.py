"""The operator's console: sites, jobs, and what each job is waiting for."""

import logging
from datetime import UTC, datetime
from urllib.parse import parse_qs

from fastapi import APIRouter, Request, Response
from fastapi.responses import FileResponse, RedirectResponse

from clearradius_coordinator.refusal import HTTP_STATUS, Refusal
from clearradius_coordinator.service import is_online
from clearradius_coordinator.web import access
from clearradius_coordinator.web.access import service_of
from clearradius_coordinator.web.pages import TEMPLATES, render, root_of
from clearradius_coordinator.web.parameters import JobPath
from clearradius_shared.api import Enrolment, Invite, Member, Role, hash_secret, new_token
from clearradius_shared.errors import InputError

COOKIE = "clearradius_console"
COOKIE_SECONDS = 30 * 24 * 3600
ENDED_JOBS_SHOWN = 50

router = APIRouter(include_in_schema=False)
log = logging.getLogger(__name__)


async def _operator(request: Request) -> Member | None:
    try:
        return await access.identify(request, request.cookies.get(COOKIE), Role.OPERATOR)
    except Refusal as refusal:
        if refusal.problem.code not in ("unauthorized", "forbidden"):
            raise
    return None


def _redirect(request: Request, page: str = "") -> Response:
    return RedirectResponse(f"{root_of(request)}console/{page}", 303)


@router.get("/")
@router.get("/console")
async def front_door(request: Request) -> Response:
    return _redirect(request)


@router.get("/style.css")
async def style() -> Response:
    return FileResponse(TEMPLATES / "style.css")


@router.get("/console/")
async def overview(request: Request) -> Response:
    if not (operator := await _operator(request)):
        return _redirect(request, "sign-in")
    service = service_of(request)
    sites = await service.run(service.sites)
    return render(
        request,
        "overview.html",
        operator=operator,
        now=datetime.now(UTC),
        sites=sites,
        online={site.name for site in sites if is_online(site)},
        studies=await service.run(service.proposals.visible_to, operator),
        open_jobs=await service.run(service.scheduler.open_jobs),
        ended_jobs=await service.run(service.scheduler.ended_jobs, ENDED_JOBS_SHOWN),
    )


@router.get("/console/jobs/{job}")
async def job_page(request: Request, job: JobPath) -> Response:
    if not (operator := await _operator(request)):
        return _redirect(request, "sign-in")
    service = service_of(request)
    status = await service.run(service.scheduler.status_of, operator, job)
    sites = {site.name: site for site in await service.run(service.sites)}
    return render(request, "job.html", operator=operator, job=status, sites=sites, now=status.as_of)


@router.get("/console/sign-in")
async def sign_in_page(request: Request) -> Response:
    return render(request, "sign_in.html", operator=None, error=None)


@router.post("/console/sign-in")
async def sign_in(request: Request) -> Response:
    """Spend an operator's invite on a token that lives in this browser's cookie."""
    access.count_anonymous(request)
    service, token = service_of(request), new_token()
    form = parse_qs((await request.body()).decode(errors="replace"))
    try:
        invite = Invite.decode(form.get("invite", [""])[0])
        if invite.role != Role.OPERATOR:
            raise InputError(f"This invite is for the {invite.role} '{invite.name}'.")
        enrolment = Enrolment.checked(code=invite.code, token_hash=hash_secret(token))
        operator = await service.run(service.members.enrol, enrolment, only=Role.OPERATOR)
    except (InputError, Refusal) as error:
        code = HTTP_STATUS["unauthorized"]
        return render(request, "sign_in.html", code, operator=None, error=str(error))
    log.info("operator signed in", extra={"member": operator.name})
    reply = _redirect(request)
    # With no path, the cookie belongs to the console's folder under whatever prefix.
    reply.set_cookie(
        COOKIE,
        token,
        max_age=COOKIE_SECONDS,
        path=None,
        secure=service.settings.https,
        httponly=True,
        samesite="strict",
    )
    return reply


@router.post("/console/sign-out")
async def sign_out(request: Request) -> Response:
    if operator := await _operator(request):
        service = service_of(request)
        await service.run(service.members.revoke, operator.name)
    return _redirect(request, "sign-in")
