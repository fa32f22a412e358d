"""Renders the templates. Everything is escaped, and no page has a script."""

from datetime import datetime
from functools import cache
from pathlib import Path

import jinja2
from fastapi import Request
from fastapi.responses import HTMLResponse

from clearradius_shared.formats import duration, size

TEMPLATES = Path(__file__).with_name("templates")


def render(request: Request, template: str, code: int = 200, **values: object) -> HTMLResponse:
    return HTMLResponse(
        _environment().get_template(template).render(root=root_of(request), **values), code
    )


def root_of(request: Request) -> str:
    """Return a relative link to the root, since a proxy may serve it under a prefix."""
    return "../" * (str(request.scope["path"]).count("/") - 1) or "./"


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(duration=duration, clock=_clock, count=_count, size=size)
    return environment


def _clock(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S} UTC"


def _count(number: int | None) -> str:
    return "–" if number is None else f"{number:,}"
