"""The OpenAPI description as a page that needs no script and no network."""

from typing import Any

from fastapi import APIRouter, Request, Response

from clearradius_coordinator.web.access import count_anonymous
from clearradius_coordinator.web.pages import render

_BOUNDS = {
    "minimum": "≥ {}",
    "exclusiveMinimum": "> {}",
    "maximum": "≤ {}",
    "exclusiveMaximum": "< {}",
    "maxLength": "at most {} characters",
    "default": "default {}",
}

router = APIRouter(include_in_schema=False)


@router.get("/docs")
async def api_page(request: Request) -> Response:
    count_anonymous(request)
    return render(request, "api.html", operator=None, api=request.app.openapi(), bounds=_bounds)


def _bounds(schema: dict[str, Any]) -> str:
    given = {key: schema[key] for key in _BOUNDS if schema.get(key) not in (None, "")}
    whole = {key: f"{value:.12g}" for key, value in given.items() if isinstance(value, float)}
    return ", ".join(_BOUNDS[key].format(value) for key, value in (given | whole).items())
