"""The figures of the paper's experiments. This module needs the `paper` extra."""

from pathlib import Path

import polars as pl
from matplotlib.figure import Figure

from clearradius.demo.paper import Experiments, Scatter

_VERSIONS = {"before": "Without the clear radius", "after": "With the clear radius"}
_STYLES = (("#0072B2", "o"), ("#E69F00", "s"), ("#009E73", "^"))
# For each table that is drawn as curves: the prefix of its two columns, and the names of the axes.
_CURVES = {
    "equal_alpha": ("fuzzy", "Equal α", "fuzzy points"),
    "unequal_alpha": ("fuzzy", "Unequal α summing to 0.8", "fuzzy points"),
    "time_per_round": ("ms", "round", "milliseconds"),
}
_DPI = 110


def draw_figures(experiments: Experiments, out: Path) -> None:
    """Write a PNG file for each experiment into `out`."""
    for name, scatter in experiments.scatters.items():
        _scatter_plots(scatter).savefig(out / f"{name}.png", dpi=_DPI)
    for name, labels in _CURVES.items():
        _curves(experiments.tables[name], *labels).savefig(out / f"{name}.png", dpi=_DPI)


def _scatter_plots(scatter: Scatter) -> Figure:
    """Draw the target's records by cluster, with the fuzzy ones ringed."""
    figure = Figure(figsize=(11, 4.5), layout="constrained")
    panels = figure.subplots(1, 2, sharex=True, sharey=True)
    points, (x_name, y_name) = scatter.points, scatter.axis_names
    for panel, version, run in zip(panels, _VERSIONS.values(), scatter.runs, strict=True):
        labels = run.memberships.argmax(axis=1)
        for cluster, (colour, marker) in enumerate(_STYLES):
            panel.scatter(*points[labels == cluster].T, color=colour, marker=marker, s=22)
        panel.scatter(*points[run.fuzzy].T, facecolors="none", edgecolors="black", s=130)
        title = f"{version}: {run.fuzzy.sum()} fuzzy (ringed)"
        panel.set(title=title, xlabel=x_name, ylabel=y_name)
    return figure


def _curves(table: pl.DataFrame, prefix: str, x_name: str, y_name: str) -> Figure:
    """Draw two columns of a table against its first."""
    figure = Figure(figsize=(7.5, 4), layout="constrained")
    panel = figure.subplots()
    ticks = table.to_series(0).cast(pl.String).to_list()
    for (when, version), (colour, marker) in zip(_VERSIONS.items(), _STYLES, strict=False):
        values = table[f"{prefix}_{when}"].to_list()
        panel.plot(ticks, values, color=colour, marker=marker, label=version)
    panel.set(xlabel=x_name, ylabel=y_name, ylim=(0, None))
    panel.legend()
    return figure
