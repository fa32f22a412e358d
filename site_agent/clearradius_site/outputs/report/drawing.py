"""The parts of an SVG figure. Styles are attributes, so a saved figure looks the same alone."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any
from unicodedata import east_asian_width

from clearradius_site.outputs.statistics.rounding import round_step

INK, MUTED, RULE, PALE, ACCENT = "#1c2430", "#5b6675", "#dde2e8", "#eef1f5", "#24557f"
PANEL = 460
"""The width at which two figures fit side by side, and one fits a phone."""

# From the colour-blind-safe schemes of Okabe and Ito, and of Paul Tol.
_PALETTE = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9"),
    *("#d55e00", "#332288", "#999933", "#882255", "#888888"),
)
_LETTER = 6.4


def colour(cluster: int) -> str:
    return _PALETTE[cluster % len(_PALETTE)]


def darker(cluster: int) -> str:
    """Darken a cluster's colour, for a line that has to show over its own dots."""
    return "#" + bytes(part * 2 // 3 for part in bytes.fromhex(colour(cluster)[1:])).hex()


def text_width(text: str) -> float:
    """Estimate the width of 12-pixel text, with room for DejaVu Sans, the widest usual font."""
    return _LETTER * sum(map(_letters_wide, text))


def _letters_wide(letter: str) -> float:
    if letter in "%MWmw" or east_asian_width(letter) in "WF":
        return 1.85
    return 1.25 if letter.isupper() or letter.isdigit() else 1


def shortened(text: str, width: float) -> str:
    """Shorten text but keep both ends, since long names of a kind often differ only at one."""
    full = text_width(text)
    if full <= width:
        return text
    quarter = max(1, int(len(text) * width / full - 2) // 4)
    return f"{text[: 3 * quarter]}…{text[-quarter:]}"


@dataclass(frozen=True)
class Axis:
    """A linear map from data to pixels."""

    low: float
    high: float
    start: float
    end: float

    def __call__(self, value: Any) -> Any:
        return self.start + (value - self.low) / (self.high - self.low) * (self.end - self.start)

    def ticks(self, *, whole: bool = False) -> list[float]:
        step = round_step(max((self.high - self.low) / 6, whole))
        return [step * k for k in range(math.ceil(self.low / step), int(self.high // step) + 1)]


@dataclass
class Figure:
    """Shapes in drawing order, as the macro in base.html renders them."""

    name: str
    title: str
    width: float
    height: float
    shapes: list[tuple[str, dict[str, Any], str, str]] = field(default_factory=list)

    def add(self, tag: str, text: str = "", *, hint: str = "", **attributes: Any) -> None:
        named = {
            name.replace("_", "-"): round(float(value), 2) if isinstance(value, float) else value
            for name, value in attributes.items()
        }
        self.shapes.append((tag, named, _printable(text), _printable(hint)))

    def text(self, x: float, y: float, text: str, anchor: str = "start", **style: Any) -> None:
        """Write a line of text whose middle is at the height `y`."""
        self.add("text", text, x=x, y=y + 4, text_anchor=anchor, **{"fill": INK, **style})

    def box(self, x: float, y: float, width: float, height: float, fill: str, **style: Any) -> None:
        self.add("rect", x=x, y=y, width=width, height=height, fill=fill, **style)

    def line(self, points: Iterable[tuple[float, float]], stroke: str = RULE, **style: Any) -> None:
        path = "M" + "L".join(f"{x:.1f} {y:.1f}" for x, y in points)
        self.add("path", d=path, stroke=stroke, fill="none", **style)

    def dots(
        self, points: Iterable[tuple[float, float]], fill: str, size: float, **style: Any
    ) -> None:
        """Draw dots as one path of round line ends, which is a quarter the size of circles."""
        if path := "".join(f"M{x:.1f} {y:.1f}h.01" for x, y in points):
            self.add(
                "path", d=path, stroke=fill, stroke_width=size, stroke_linecap="round", **style
            )

    def badge(self, x: float, y: float, cluster: int, radius: float = 10) -> None:
        """Draw a cluster's number, so that colour is never the only way to tell clusters apart."""
        ring: dict[str, Any] = {"stroke": colour(cluster), "stroke_width": radius / 4}
        self.add("circle", cx=x, cy=y, r=radius, fill="#fff", **ring)
        size = radius * (1.15 if cluster < 99 else 0.9)
        self.text(
            x, y - 4 + size * 0.35, str(cluster + 1), "middle", font_size=size, font_weight=600
        )


def _printable(text: str) -> str:
    # A control character would make a saved figure invalid XML.
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else " " for letter in text)
