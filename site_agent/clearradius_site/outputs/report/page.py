"""Render a template into a page that needs no network. Every value is escaped."""

import base64
import hashlib
import inspect
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from clearradius_shared import formats


def render(template: str, **values: Any) -> str:
    """Render a template, which extends base.html and may use `formats`' functions as filters."""
    return _environment().get_template(template).render(values)


@cache
def _environment() -> Environment:
    loader = PackageLoader("clearradius_site.outputs.report")
    environment = Environment(
        loader=loader,
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,  # a template is compiled for one use
    )
    environment.filters.update(inspect.getmembers(formats, inspect.isfunction))
    style, script = (loader.get_source(environment, name)[0] for name in ("page.css", "page.js"))
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    environment.globals.update(style=Markup(style), script=Markup(script), script_hash=script_hash)
    return environment
