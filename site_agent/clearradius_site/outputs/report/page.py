"""Render a template into a page that needs no network. Every value is escaped."""

import base64
import hashlib
import math
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup


def render(template: str, **values: Any) -> str:
    """Templates extend base.html, and may use the functions below as filters."""
    return _environment().get_template(template).render(values)


def percent(share: float) -> str:
    """Never rounds some to none, or nearly all to all."""
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1:
        return ">99.9%"
    return f"{share:.1%}" if 0 < share < 0.095 or 0.99 < share < 1 else f"{share:z.0%}"


def figure(value: float, spread: float = 0) -> str:
    """Three significant digits, or more where differences the size of `spread` need them."""
    size = max(abs(value), spread)
    if size == 0:
        return "0"
    finest = math.floor(math.log10(size)) - 2
    if spread:
        finest = min(finest, math.floor(math.log10(spread)) - 1)
    if finest < -6 or finest > 5:
        text = f"{value:.{math.floor(math.log10(size)) - finest + 1}g}"
    else:
        text = f"{value:z,.{max(0, -finest)}f}"
    return text.replace("-", "−")


def index(value: float | None) -> str:
    """A measure that runs from about 0 to 1."""
    return "–" if value is None else f"{value:z.2f}".replace("-", "−")


def size(count: int) -> str:
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if count >= scale:
            return f"{count / scale:,.1f} {unit}"
    return counted(count, "byte")


def whole(count: int) -> str:
    return f"{count:,}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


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
    environment.filters.update(
        {show.__name__: show for show in (percent, figure, index, size, counted, whole)}
    )
    style, script = (loader.get_source(environment, name)[0] for name in ("page.css", "page.js"))
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    environment.globals.update(style=Markup(style), script=Markup(script), script_hash=script_hash)
    return environment
