"""Assembles the FastAPI application."""

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from clearradius_coordinator.service import Service
from clearradius_coordinator.web import access, console, reference, releases, routes, steps, studies
from clearradius_coordinator.web.middleware import RequestMiddleware, explain
from clearradius_shared.api import Problem
from clearradius_shared.limits import CHUNK_BYTES, PROTOCOL_VERSION

ROUTERS = (
    routes.router,
    studies.router,
    steps.router,
    releases.router,
    console.router,
    reference.router,
)


def create_app(service: Service) -> FastAPI:
    app = FastAPI(
        title="clearradius coordinator",
        version=str(PROTOCOL_VERSION),
        lifespan=lambda _: service.running(),
        # FastAPI's own pages load scripts from a CDN.
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        responses={"default": {"model": Problem, "description": "A refusal."}},
        exception_handlers=dict.fromkeys((HTTPException, RequestValidationError), explain),
        separate_input_output_schemas=False,
    )
    app.state.service = service
    app.state.member_rate = access.RateLimit(service.settings.requests_per_second)
    app.state.anonymous_rate = access.RateLimit(access.ANONYMOUS_REQUESTS_PER_SECOND)
    # The middleware that is added last is the outermost.
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=CHUNK_BYTES)
    app.add_middleware(RequestMiddleware, metrics=service.metrics)
    for router in ROUTERS:
        app.include_router(router)
    return app
