"""Kaplan-Meier curves, with the numbers at risk beneath them."""

from collections.abc import Sequence

from clearradius_site.outputs.report.drawing import MUTED, Axis, Figure, colour, shortened
from clearradius_site.protocol.statistics import CurvePoint, SurvivalStatistics

_WIDTH, _PLOT_BOTTOM, _ROW = 720, 300, 20
_MAX_CURVES = 20
# With more curves than this, their intervals would hide each other.
_MAX_BANDS = 4
_LABEL_GAP = 17


def survival_figure(name: str, outcome: SurvivalStatistics) -> Figure | None:
    curves = {
        cluster: curve for cluster, curve in enumerate(outcome.curves[:_MAX_CURVES]) if curve[1:]
    }
    if not curves:
        return None
    times = sorted({point.time for curve in curves.values() for point in curve})
    x, y = Axis(0, times[-1], 64, _WIDTH - 44), Axis(0, 1, _PLOT_BOTTOM, 12)
    title = f"Share without the event ‘{shortened(outcome.event, 300)}’"
    chart = Figure(name, title, _WIDTH, _PLOT_BOTTOM + 66 + _ROW * len(curves))
    for share in (0, 0.25, 0.5, 0.75, 1):
        chart.line([(x.start, y(share)), (x.end, y(share))])
        chart.text(x.start - 8, y(share), f"{share:.0%}", "end", fill=MUTED)
    for time in times:
        chart.text(x(time), _PLOT_BOTTOM + 14, f"{time:,g}", "middle", fill=MUTED)
    chart.text(_WIDTH / 2, _PLOT_BOTTOM + 32, shortened(outcome.time, 400), "middle", fill=MUTED)
    ends = {
        cluster: _draw_curve(chart, cluster, curve, x, y, banded=len(curves) <= _MAX_BANDS)
        for cluster, curve in curves.items()
    }
    _label_ends(chart, ends)
    chart.text(2, _PLOT_BOTTOM + 48, "At risk", font_weight=600)
    for row, (cluster, curve) in enumerate(curves.items()):
        middle = _PLOT_BOTTOM + 68 + _ROW * row
        chart.badge(12, middle, cluster, 8)
        for point in curve:
            chart.text(x(point.time), middle, f"{point.at_risk:,}", "middle")
    return chart


def _draw_curve(
    chart: Figure, cluster: int, curve: Sequence[CurvePoint], x: Axis, y: Axis, *, banded: bool
) -> tuple[float, float]:
    """Join the estimates by straight lines, as the steps between are unknown. Return the end."""
    estimates = [(x(at.time), y(at.survival)) for at in curve if at.survival is not None]
    lows = [(x(at.time), y(at.low)) for at in curve if at.low is not None]
    highs = [(x(at.time), y(at.high)) for at in curve if at.high is not None]
    # With too few events, only bounds are released. A line along one would pass for an estimate.
    only_bounds = len(estimates) < len(lows)
    if banded or only_bounds:
        outline = " ".join(f"{left:.1f},{top:.1f}" for left, top in lows + highs[::-1])
        edge = {"stroke": colour(cluster), "stroke_dasharray": "4 4"} if only_bounds else {}
        chart.add("polygon", points=outline, fill=colour(cluster), fill_opacity=0.13, **edge)
    if only_bounds:
        return highs[-1]
    chart.line(estimates, colour(cluster), stroke_width=2, stroke_linejoin="round")
    chart.dots(estimates, colour(cluster), 6)
    return estimates[-1]


def _label_ends(chart: Figure, ends: dict[int, tuple[float, float]]) -> None:
    """Number each curve beside its end, moving a number down if it would cover another."""
    taken: list[tuple[float, float]] = []
    for cluster, (x, y) in sorted(ends.items(), key=lambda item: item[1][1]):
        y = max([y, *(top + _LABEL_GAP for left, top in taken if left == x)])
        taken.append((x, y))
        chart.badge(x + 14, y, cluster, 8)
