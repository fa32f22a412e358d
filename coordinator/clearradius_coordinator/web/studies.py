"""The routes by which a study is proposed and approved. Docstrings appear on the API page."""

import logging
from typing import Annotated

from fastapi import APIRouter, Path, Request

from clearradius_coordinator.web import access
from clearradius_coordinator.web.access import service_of
from clearradius_shared.study import (
    CODE_PATTERN,
    DecisionUpdate,
    Proposal,
    StudyRequest,
    StudyStatus,
)

router = APIRouter()
log = logging.getLogger(__name__)


@router.post("/v1/studies", status_code=201)
async def propose(request: Request, analyst: access.Analyst, terms: StudyRequest) -> StudyStatus:
    """Propose a study, in place of your earlier proposal of the same purpose. For analysts."""
    service = service_of(request)
    keys = await service.run(service.members.keys_of, terms.sites)
    proposal = Proposal(**dict(terms), analyst=analyst.name, keys=keys)
    study = await service.run(service.proposals.add, proposal)
    log.info("study proposed", extra={"analyst": analyst.name})
    return study


@router.get("/v1/studies")
async def list_studies(request: Request, member: access.Anyone) -> list[StudyStatus]:
    """List the newest studies that the caller proposed or is a site of. Operators see all."""
    service = service_of(request)
    return await service.run(service.proposals.visible_to, member)


@router.put("/v1/studies/{code}/decision", status_code=204)
async def post_decision(
    request: Request,
    site: access.Site,
    code: Annotated[str, Path(pattern=CODE_PATTERN, description="The study code.")],
    update: DecisionUpdate,
) -> None:
    """Tell the analyst what this site's owner has decided. For the study's sites."""
    service = service_of(request)
    await service.run(service.proposals.decide, site.name, code, update.decision)
    log.info(f"study {update.decision}", extra={"member": site.name})
