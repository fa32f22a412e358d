"""Assembles the FastAPI application."""

import asyncio

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from clearradius_coordinator.hub import Hub
from clearradius_coordinator.web import access, console, gate, reference, routes, steps
from clearradius_shared.api import Problem
from clearradius_shared.limits import PROTOCOL_VERSION

ROUTERS = (routes.router, steps.router, console.router, reference.router)


def create_app(hub: Hub) -> FastAPI:
    app = FastAPI(
        title="clearradius coordinator",
        version=str(PROTOCOL_VERSION),
        lifespan=lambda _: hub.running(),
        # FastAPI's own pages load scripts from a CDN.
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        responses={"default": {"model": Problem, "description": "A refusal."}},
        exception_handlers={HTTPException: gate.explain, RequestValidationError: gate.explain},
        separate_input_output_schemas=False,
    )
    app.state.hub = hub
    app.state.member_rate = access.RateLimit(hub.settings.requests_per_second)
    app.state.stranger_rate = access.RateLimit(access.STRANGER_REQUESTS_PER_SECOND)
    app.state.large_inboxes = asyncio.Semaphore(steps.LARGE_INBOXES_AT_ONCE)
    app.add_middleware(gate.Gate, metrics=hub.metrics)
    for router in ROUTERS:
        app.include_router(router)
    return app
