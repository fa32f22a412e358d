"""The columns that tell clusters apart, as a heat map and as each cluster's traits."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from clearradius_site.outputs.report.drawing import (
    MUTED,
    PALE,
    PANEL,
    Figure,
    shortened,
    text_width,
)
from clearradius_site.outputs.statistics.telling import most_telling
from clearradius_site.outputs.table1 import Row

_MAX_ROWS = 30
_ROW, _WIDTH = 22, 944
_REACH = 2
"""Standard deviations from the overall mean at which the colour is strongest."""
_RAMP = np.array([(33, 102, 172), (146, 197, 222), (247, 247, 247), (244, 165, 130), (178, 24, 43)])
_NOTABLE = 0.25
_TRAIT_WORDS = {"date": ("Early", "Late"), "numeric": ("Low", "High"), "ordinal": ("Low", "High")}
# At this relative luminance, black and white text have the same contrast, of 4.6 to 1 (WCAG 2).
_DARK = 0.179


class Trait(NamedTuple):
    word: str
    name: str
    site: str
    value: str
    overall: str


def traits(rows: Sequence[Row], cluster: int, most: int) -> list[Trait]:
    """Find the columns in which a cluster is furthest from the overall mean."""
    differences = np.nan_to_num([row.difference[cluster] for row in rows])
    found: dict[tuple[str, str], Trait] = {}
    for place in np.argsort(-np.abs(differences).round(6), kind="stable"):
        if abs(differences[place]) < _NOTABLE or len(found) == most:
            break
        row = rows[place]
        words = _TRAIT_WORDS.get(row.column.kind, ("Less often", "More often"))
        word = words[int(differences[place] > 0)]
        trait = Trait(word, row.name, row.site, row.cells[cluster].brief, row.overall.brief)
        found.setdefault((row.site, row.column.name), trait)
    return list(found.values())


def telling_rows(rows: Sequence[Row], most: int) -> list[Row]:
    """Pick the rows that tell most, among which every cluster has its strongest."""
    if not rows:
        return []
    return [
        rows[place] for place in most_telling(np.array([row.difference for row in rows]))[:most]
    ]


def heat_map(name: str, candidates: Sequence[Row], total: int) -> Figure | None:
    """Draw the most telling rows. `total` counts the columns from which they were chosen."""
    if not candidates:
        return None
    rows = _chosen_rows(candidates)
    clusters = len(rows[0].cells)
    left = max(80, *(text_width(shortened(row.name, 280)) for row in rows)) + 20
    needed = max(text_width(cell.brief) for row in rows for cell in row.cells) + 10
    overall = max(60, *(text_width(row.overall.brief) + 10 for row in rows))
    cell = min((_WIDTH - left - overall) / clusters, max(needed, 100))
    groups = [(site, list(some)) for site, some in groupby(rows, lambda row: row.site)]
    right = left + cell * clusters
    title = "Mean or share in each cluster"
    if (shown := len({(row.site, row.column.name) for row in rows})) < total:
        title += f": the {shown} most telling of {total:,} columns"
    chart = Figure(name, title, max(PANEL, right + overall), 72 + _ROW * (len(rows) + len(groups)))
    for cluster in range(0, clusters, 1 if cell >= 20 else 10):
        chart.badge(left + cell * (cluster + 0.5), 14, cluster, 10 if cell >= 24 else 8)
    middle = right + overall / 2
    chart.text(middle, 14, "All", "middle", fill=MUTED, font_weight=600)
    y = 19 + _ROW / 2
    for site, some in groups:
        chart.text(2, y, shortened(site, 230), font_weight=600, hint=site)
        for row in some:
            y += _ROW
            chart.text(12, y, shortened(row.name, 280), hint=row.name)
            chart.text(middle, y, row.overall.brief, "middle", fill=MUTED)
            _draw_cells(chart, row, left, y, cell)
        y += _ROW
    _legend(chart, y + 12)
    return chart


def _chosen_rows(candidates: Sequence[Row]) -> list[Row]:
    """Pick each cluster's and site's strongest rows, and sort them by the cluster they mark."""
    ranked = telling_rows(candidates, len(candidates))
    best_of_site = {row.site: row for row in reversed(ranked)}
    leaders = [row for row in ranked if best_of_site[row.site] is row][: _MAX_ROWS // 3]
    clusters = len(ranked[0].cells)
    chosen = list(dict.fromkeys([*ranked[:clusters], *leaders, *ranked]))[:_MAX_ROWS]
    sites = list(dict.fromkeys(row.site for row in candidates))

    def order(row: Row) -> tuple[int, int, float]:
        difference = np.nan_to_num(row.difference).round(6)
        return sites.index(row.site), int(difference.argmax()), -difference.max()

    return sorted(chosen, key=order)


def _draw_cells(chart: Figure, row: Row, left: float, y: float, width: float) -> None:
    for cluster, (cell, difference) in enumerate(zip(row.cells, row.difference, strict=True)):
        x, shade = left + width * cluster, _shade(difference)
        hint = f"Cluster {cluster + 1}: {cell.brief}"
        chart.box(x, y - 10, width - min(2, width / 10), 20, shade, hint=hint)
        if text_width(cell.brief) + 4 <= width:
            chart.text(x + width / 2, y, cell.brief, "middle", fill=_ink_on(shade))


def _ink_on(shade: str) -> str:
    channels = np.frombuffer(bytes.fromhex(shade[1:]), np.uint8) / 255
    luminance = ((channels + 0.055) / 1.055) ** 2.4 @ (0.2126, 0.7152, 0.0722)
    return "#ffffff" if luminance < _DARK else "#000000"


def _shade(difference: float) -> str:
    if np.isnan(difference):
        return PALE
    place = min(max((difference / _REACH + 1) * 2, 0), 3.999)
    below, above = _RAMP[int(place) : int(place) + 2]
    return "#" + bytes((below + (above - below) * (place % 1)).astype(np.uint8)).hex()


def _legend(chart: Figure, y: float) -> None:
    chart.text(2, y, "Standard deviations from the overall mean", fill=MUTED)
    for step in range(9):
        difference = (step - 4) * _REACH / 4
        chart.box(272 + 20 * step, y - 5, 20, 10, _shade(difference))
        if step % 2 == 0:
            label = f"{difference:+.0f}".replace("-", "−").replace("+0", "0")
            chart.text(282 + 20 * step, y + 15, label, "middle", fill=MUTED, font_size=11)
