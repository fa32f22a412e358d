"""Bar and line charts."""

from collections.abc import Mapping, Sequence

from clearradius_shared.formats import percent
from clearradius_site.outputs.report.drawing import (
    ACCENT,
    INK,
    MUTED,
    PALE,
    PANEL,
    Axis,
    Figure,
    colour,
    shortened,
    text_width,
)

_ROW = 26
_TIER_OPACITIES = (1, 0.55, 0.2)


def share_bars(
    name: str,
    title: str,
    bars: Mapping[str, tuple[float, str]],
    fills: Sequence[str] = (),
    full: float = 1,
) -> Figure:
    """Draw one bar per label, from its share (0 to 1) and the text that states it.

    `full` is the share that fills the width. Only a bar out of 1 is drawn on a track.
    """
    chart = Figure(name, title, PANEL, 8 + _ROW * len(bars))
    left = min(150, max(map(text_width, bars))) + 12
    width = PANEL - left - max(text_width(text) for _, text in bars.values()) - 14
    for row, (label, (share, text)) in enumerate(bars.items()):
        y = 4 + _ROW * (row + 0.5)
        chart.text(left - 10, y, shortened(label, 150), "end", hint=label)
        length = width * share / full
        if full == 1:
            chart.box(left, y - 7, width, 14, PALE, rx=2)
        chart.box(left, y - 7, length, 14, fills[row] if fills else ACCENT, rx=2)
        chart.text(left + (width if full == 1 else length) + 8, y, text)
    return chart


def size_bars(tiers: Mapping[str, Sequence[int]]) -> Figure:
    """Draw one bar per cluster, split into its tiers."""
    counts = list(zip(*tiers.values(), strict=True))
    sizes = [sum(cluster) for cluster in counts]
    chart = Figure("sizes", "Records per cluster, by tier", PANEL, 34 + _ROW * len(sizes))
    for place, (tier, opacity) in enumerate(zip(tiers, _TIER_OPACITIES, strict=True)):
        x = 34.0 + (0, 62, 148)[place]
        chart.box(x, 6, 12, 12, MUTED, opacity=opacity, rx=2)
        chart.text(x + 17, 12, tier, fill=MUTED)
    per_record = (PANEL - 44 - text_width(f"{max(sizes):,} (100%)")) / max(sizes)
    for cluster, size in enumerate(sizes):
        x, y = 34.0, 30 + _ROW * (cluster + 0.5)
        chart.badge(13, y, cluster)
        for tier, count, opacity in zip(tiers, counts[cluster], _TIER_OPACITIES, strict=True):
            width, hint = count * per_record, f"{count:,} {tier}"
            chart.box(x, y - 8, width, 16, colour(cluster), opacity=opacity, hint=hint)
            x += width
        chart.text(x + 8, y, f"{size:,} ({percent(size / sum(sizes))})")
    return chart


def line_chart(
    name: str,
    title: str,
    x_title: str,
    points: Mapping[int, float],
    *,
    floor: float | None = None,
    marked: int | None = None,
) -> Figure:
    """Draw a value against a count, such as the round or the number of clusters."""
    chart = Figure(name, title, PANEL, 210)
    low, high = min(points.values()) if floor is None else floor, max(points.values())
    margin = (high - low or abs(high) or 1) * 0.08
    y = Axis(low - margin, high + margin, 168, 10)
    labels = {tick: f"{tick:g}".replace("-", "−") for tick in y.ticks()}
    left = max(map(text_width, labels.values())) + 12
    x = Axis(min(points) - 0.4, max(points) + 0.4, left, PANEL - 12)
    for tick, label in labels.items():
        chart.line([(x.start, y(tick)), (x.end, y(tick))])
        chart.text(left - 8, y(tick), label, "end", fill=MUTED)
    for tick in points if x.high - x.low < 16 else x.ticks(whole=True):
        chart.text(x(tick), 182, f"{tick:,.0f}", "middle", fill=MUTED)
    chart.text((x.start + x.end) / 2, 200, x_title, "middle", fill=MUTED)
    pixels = {count: (x(count), y(value)) for count, value in points.items()}
    chart.line(pixels.values(), ACCENT, stroke_width=2, stroke_linejoin="round")
    if len(points) <= 40:
        chart.dots(pixels.values(), ACCENT, 7)
    if marked in pixels:
        cx, cy = pixels[marked]
        chart.add("circle", cx=cx, cy=cy, r=8, fill="none", stroke=INK, stroke_width=1.5)
    return chart
