"""The figures of the paper's experiments."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

_VERSIONS = ("Without the clear radius", "With the clear radius")
_STYLES = (("#0072B2", "o"), ("#E69F00", "s"), ("#009E73", "^"))


def before_and_after(
    path: Path,
    points: NDArray[np.float64],
    runs: Sequence[tuple[NDArray[np.intp], NDArray[np.bool_]]],
    axis_names: Sequence[str],
) -> None:
    """The target's records by cluster, with the fuzzy ones ringed."""
    figure = Figure(figsize=(11, 4.5), layout="constrained")
    panels = figure.subplots(1, 2, sharex=True, sharey=True)
    for panel, version, (labels, fuzzy) in zip(panels, _VERSIONS, runs, strict=True):
        for cluster, (colour, marker) in enumerate(_STYLES):
            panel.scatter(*points[labels == cluster].T, color=colour, marker=marker, s=22)
        panel.scatter(*points[fuzzy].T, facecolors="none", edgecolors="black", s=130)
        title = f"{version}: {fuzzy.sum()} fuzzy (ringed)"
        panel.set(title=title, xlabel=axis_names[0], ylabel=axis_names[1])
    figure.savefig(path, dpi=110)


def curves(
    path: Path, ticks: Sequence[str], series: Sequence[Sequence[float]], axis_names: Sequence[str]
) -> None:
    figure = Figure(figsize=(7.5, 4), layout="constrained")
    panel = figure.subplots()
    for version, values, (colour, marker) in zip(_VERSIONS, series, _STYLES, strict=False):
        panel.plot(ticks, values, color=colour, marker=marker, label=version)
    panel.set(xlabel=axis_names[0], ylabel=axis_names[1], ylim=(0, None))
    panel.legend()
    figure.savefig(path, dpi=110)
