"""The OpenAPI description as a page that needs no script and no network."""

import json
from typing import Any

from fastapi import APIRouter, Request, Response

from clearradius_coordinator.web.access import count_anonymous
from clearradius_coordinator.web.pages import render
from clearradius_shared.errors import Reason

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
    api = request.app.openapi()
    return render(request, "api.html", operator=None, api=api, bounds=_bounds, reasons=Reason)


def _bounds(schema: dict[str, Any]) -> str:
    given = {key: schema[key] for key in _BOUNDS if schema.get(key) not in (None, "")}
    whole = {key: f"{value:.12g}" for key, value in given.items() if isinstance(value, float)}
    flags = {key: json.dumps(value) for key, value in given.items() if isinstance(value, bool)}
    return ", ".join(_BOUNDS[key].format(value) for key, value in (given | whole | flags).items())
