"""The records in two dimensions, with clear radii and fuzzy records."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearradius_shared.formats import counted
from clearradius_site.jobs.result import Result
from clearradius_site.methods.tiers import FUZZY
from clearradius_site.outputs.report.drawing import INK, MUTED, PANEL, RULE, Figure, colour, darker
from clearradius_site.outputs.report.projection import Floats, separating_plane

_HEIGHT, _MARGIN = 380, 16
_MAX_BADGES = 40
"""More numbers than this would hide the records."""
_GOLDEN = 0.6180339887


@dataclass(frozen=True)
class _Layout:
    """In pixels, shared by both panels so that a record stays in its place."""

    points: Floats
    centres: Floats
    radii: Floats
    height: float
    lane: float | None = None
    """With one coordinate, the height of each cluster's row."""


def record_maps(result: Result) -> list[Figure]:
    """Draw the records before and after refinement, or once if nothing was refined."""
    shown = result.view_rows
    labels, fuzzy = result.labels[shown], result.tiers[shown] == FUZZY
    count = int(np.count_nonzero(result.tiers == FUZZY))
    layout = _lanes(result, labels) if result.view.shape[1] == 1 else _plane(result)
    if not (result.refined and len(result.fuzzy)):
        title = f"The clusters, with {counted(count, 'fuzzy record')}" if count else "The clusters"
        title = title if result.findings.clusters > 1 else "One group"
        return [_panel("records", title, layout, labels, fuzzy)]
    _, changed, earlier = np.intersect1d(shown, result.fuzzy, True, return_indices=True)
    labels_before, fuzzy_before = labels.copy(), np.zeros_like(fuzzy)
    labels_before[changed] = result.fuzzy_memberships[earlier].argmax(axis=1)
    fuzzy_before[changed] = True
    before = f"Before refinement: {counted(len(result.fuzzy), 'fuzzy record')}"
    after = f"After refinement: {counted(count, 'fuzzy record')}"
    return [
        _panel("before-refinement", before, layout, labels_before, fuzzy_before),
        _panel("after-refinement", after, layout, labels, fuzzy),
    ]


def _plane(result: Result) -> _Layout:
    plane = separating_plane(result.view, result.prototypes) * (1, -1)
    return _Layout(*_fitted(result, plane, np.array([PANEL, _HEIGHT])), _HEIGHT)


def _lanes(result: Result, labels: NDArray[Any]) -> _Layout:
    points, centres, radii = _fitted(result, np.ones((1, 1)), np.array([PANEL]))
    lane = np.clip(_HEIGHT / len(centres), 14, 80)
    middles = _MARGIN + lane * (np.arange(len(centres)) + 0.5)
    jitter = (np.arange(len(points)) * _GOLDEN % 1 - 0.5) * 0.7 * lane
    points = np.column_stack([points, middles[labels] + jitter])
    centres = np.column_stack([centres, middles])
    return _Layout(points, centres, radii, 2 * _MARGIN + lane * len(centres), lane)


def _fitted(result: Result, axes: Floats, size: NDArray[Any]) -> tuple[Floats, Floats, Floats]:
    """Scale the points, centres and radii alike in every direction, to fill `size`."""
    points, centres = result.view @ axes, result.prototypes @ axes
    radii = _flattened_radii(result, axes) if len(centres) > 1 else np.zeros(1)
    # A stray record is drawn at the edge rather than let it shrink all the others to a dot.
    low, high = np.quantile(points, [0.01, 0.99], axis=0)
    reach = (high - low).max() / 5
    usual = points.clip(low - reach, high + reach)
    extent = np.vstack([usual, centres - radii[:, None], centres + radii[:, None]])
    low, high = extent.min(axis=0), extent.max(axis=0)
    per_pixel = ((high - low) / (size - 2 * _MARGIN)).max() or 1
    points, centres = ((x - (low + high) / 2) / per_pixel + size / 2 for x in (points, centres))
    return points.clip(5, size - 5), centres, radii / per_pixel


def _flattened_radii(result: Result, axes: Floats) -> Floats:
    """Shrink each radius as the projection shrinks its cluster, or circles would cover all."""
    labels = result.labels[result.view_rows]
    offsets = result.view - result.prototypes[labels]
    full, flat = (
        np.bincount(labels, np.linalg.norm(x, axis=1), len(result.prototypes))
        for x in (offsets, offsets @ axes)
    )
    usual = np.full(len(full), flat.sum() / (full.sum() or 1))
    radii: Floats = np.divide(flat, full, out=usual, where=full > 0) * result.findings.radii
    return radii


def _panel(
    name: str, title: str, layout: _Layout, labels: NDArray[Any], fuzzy: NDArray[np.bool_]
) -> Figure:
    clusters = len(layout.centres)
    panel = Figure(name, title, PANEL, layout.height + 26 * (clusters > 1))
    panel.box(0.5, 0.5, PANEL - 1, layout.height - 1, "#fff", stroke=RULE, rx=6)
    dot = float(np.interp(len(labels), (100, 600, 3000), (6.5, 4.5, 3)))
    for cluster in range(clusters):
        points = layout.points[(labels == cluster) & ~fuzzy].tolist()
        panel.dots(points, colour(cluster), dot, opacity=0.8)
    panel.dots(layout.points[fuzzy].tolist(), INK, dot * 1.7)
    for cluster in np.unique(labels[fuzzy]):
        panel.dots(layout.points[(labels == cluster) & fuzzy].tolist(), colour(cluster), dot * 0.95)
    for cluster, ((x, y), radius) in enumerate(zip(layout.centres, layout.radii, strict=True)):
        style = {"stroke": darker(cluster), "stroke_dasharray": "5 3", "stroke_width": "1.3"}
        style["fill_opacity"] = "0.06" if clusters <= 6 else "0"
        if radius and layout.lane:
            top, height = y - 0.44 * layout.lane, 0.88 * layout.lane
            panel.box(x - radius, top, 2 * radius, height, colour(cluster), rx=4, **style)
        elif radius:
            panel.add("circle", cx=x, cy=y, r=radius, fill=colour(cluster), **style)
    if clusters > 1:
        for cluster, (x, y) in enumerate(layout.centres[: None if layout.lane else _MAX_BADGES]):
            panel.badge(x, y, cluster, 10 if clusters <= 20 else 7)
        _legend(panel, layout.height + 15)
    return panel


def _legend(panel: Figure, y: float) -> None:
    panel.dots([(10, y)], "#98a2b0", 6)
    panel.dots([(82, y)], INK, 10)
    panel.dots([(82, y)], "#b9c0ca", 6)
    panel.add("circle", cx=192, cy=y, r=7, fill="#fff", stroke=MUTED, stroke_width=2)
    panel.text(192, y - 1, "k", "middle", font_size=9, font_weight=600)
    panel.line([(282, y), (304, y)], MUTED, stroke_dasharray="5 3")
    for x, label in (
        (19, "record"),
        (93, "fuzzy record"),
        (205, "prototype"),
        (310, "clear radius"),
    ):
        panel.text(x, y, label, fill=MUTED)
