"""The columns that tell clusters apart, as a heat map and as each cluster's traits."""

from itertools import groupby
from typing import NamedTuple

import numpy as np

from clearradius_site.outputs.profiles import Profiles
from clearradius_site.outputs.report.drawing import (
    INK,
    MUTED,
    PALE,
    PANEL,
    Figure,
    shortened,
    text_width,
)
from clearradius_site.outputs.report.page import figure, percent

_MAX_ROWS = 30
_ROW, _WIDTH = 22, 944
_REACH = 2
"""Standard deviations from the overall mean at which the colour is strongest."""
_RAMP = np.array([(33, 102, 172), (146, 197, 222), (247, 247, 247), (244, 165, 130), (178, 24, 43)])
_NOTABLE = 0.25


class Trait(NamedTuple):
    word: str
    name: str
    site: str
    value: str
    overall: str


def traits(profiles: Profiles, cluster: int, most: int) -> list[Trait]:
    """The used columns in which a cluster is furthest from the overall mean."""
    difference = np.nan_to_num(profiles.difference[:, cluster])
    found: dict[tuple[str, str], Trait] = {}
    for row in np.argsort(-np.abs(difference).round(6), kind="stable"):
        if abs(difference[row]) < _NOTABLE or len(found) == most:
            break
        measure, site = profiles.measures[row], profiles.sites[row]
        if measure.use == "used":
            words = {"numeric": ("Low", "High"), "date": ("Early", "Late")}
            word = words.get(measure.kind, ("Less often", "More often"))[int(difference[row] > 0)]
            means = profiles.mean[row, cluster], profiles.overall[1][row, 0]
            values = (_value(profiles, row, mean) for mean in means)
            found.setdefault(
                (site, measure.column), Trait(word, _name(profiles, row), site, *values)
            )
    return list(found.values())


def heat_map(profiles: Profiles, use: str) -> Figure | None:
    """Of the columns that were "used" for clustering, or those only "described"."""
    candidates = [row for row, measure in enumerate(profiles.measures) if measure.use == use]
    if not candidates:
        return None
    rows = _most_telling(profiles, candidates)
    names = {row: shortened(_name(profiles, row), 280) for row in rows}
    means = np.column_stack([profiles.mean, profiles.overall[1]])
    values = {row: [_value(profiles, row, mean) for mean in means[row]] for row in rows}
    clusters = profiles.mean.shape[1]
    left = max(80, *map(text_width, names.values())) + 20
    needed = max(text_width(value) for row in rows for value in values[row]) + 10
    overall = max(needed, 60)
    room = (_WIDTH - left - overall) / clusters
    cell, written = min(room, max(needed, 100)), room >= needed
    groups = [(site, list(some)) for site, some in groupby(rows, profiles.sites.__getitem__)]
    right = left + cell * clusters
    title = "Mean or share in each cluster"
    if len(rows) < len(candidates):
        title += f": the {len(rows)} most telling of {len(candidates):,}"
    width = max(PANEL, right + overall)
    chart = Figure(f"{use}-columns", title, width, 72 + _ROW * (len(rows) + len(groups)))
    for cluster in range(0, clusters, 1 if cell >= 20 else 10):
        chart.badge(left + cell * (cluster + 0.5), 14, cluster, 10 if cell >= 24 else 8)
    middle = right + overall / 2
    chart.text(middle, 14, "All", "middle", fill=MUTED, font_weight=600)
    y = 19 + _ROW / 2
    for site, some in groups:
        chart.text(2, y, shortened(site, 230), font_weight=600, hint=site)
        for row in some:
            y += _ROW
            chart.text(12, y, names[row], hint=_name(profiles, row))
            chart.text(middle, y, values[row][-1], "middle", fill=MUTED)
            for cluster, difference in enumerate(profiles.difference[row]):
                x, value = left + cell * cluster, values[row][cluster]
                shade, gap = _shade(difference), min(2, cell / 10)
                chart.box(x, y - 10, cell - gap, 20, shade, hint=f"Cluster {cluster + 1}: {value}")
                if written:
                    ink = "#fff" if abs(difference) > 0.78 * _REACH else INK
                    chart.text(x + cell / 2, y, value, "middle", fill=ink)
        y += _ROW
    _legend(chart, y + 12)
    return chart


def _most_telling(profiles: Profiles, candidates: list[int]) -> list[int]:
    """Every site's and cluster's strongest, then those that explain most; in table order."""
    strength = np.nan_to_num(profiles.difference[candidates]) ** 2
    records = np.nan_to_num(profiles.records[candidates])
    explained = (strength * records).sum(axis=1) / records.sum(axis=1).clip(min=1)
    ranked = np.argsort(-explained.round(6), kind="stable").tolist()
    per_site = {profiles.sites[candidates[place]]: place for place in reversed(ranked)}
    leaders = sorted(per_site.values(), key=lambda place: -explained[place])
    third = _MAX_ROWS // 3
    chosen = dict.fromkeys([*leaders[:third], *strength.argmax(axis=0)[:third].tolist(), *ranked])
    return sorted(candidates[place] for place in list(chosen)[:_MAX_ROWS])


def _name(profiles: Profiles, row: int) -> str:
    measure = profiles.measures[row]
    return measure.column if measure.level is None else f"{measure.column}: {measure.level}"


def _value(profiles: Profiles, row: int, mean: float) -> str:
    kind = profiles.measures[row].kind
    if np.isnan(mean):
        return "–"
    if kind == "date":
        return str(np.datetime64(int(mean // 1), "D"))
    if kind == "numeric":
        return figure(mean, np.nan_to_num(profiles.overall[2][row, 0]))
    return percent(round(mean, 6))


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
        chart.box(262 + 20 * step, y - 5, 20, 10, _shade(difference))
        if step % 2 == 0:
            label = f"{difference:+.0f}".replace("-", "−").replace("+0", "0")
            chart.text(272 + 20 * step, y + 15, label, "middle", fill=MUTED, font_size=11)
