"""Kaplan-Meier curves on a coarse grid, the log-rank test and Cox hazard ratios.

The estimates come from statsmodels, an optional extra, and from the exact times. They depend only
on the order of those times, and the only times that are stated are the round ones of the grid.
"""

import warnings
from collections.abc import Sequence
from itertools import takewhile

import numpy as np
import polars as pl
import scipy
from numpy.typing import NDArray

from clearradius_site.outputs.statistics.moments import Floats, Labels
from clearradius_site.outputs.statistics.overlay import Overlay
from clearradius_site.outputs.statistics.rounding import round_step, significant
from clearradius_site.outputs.statistics.small_counts import guarded_counts
from clearradius_site.outputs.statistics.survival_columns import SurvivalColumns
from clearradius_site.protocol.statistics import (
    CountRange,
    CurvePoint,
    HazardRatio,
    SurvivalStatistics,
)

_Z = 1.959964  # for 95% intervals
_GRID_STEPS = 15
# The grid ends here, so that it says nothing of the longest follow-up.
_GRID_QUANTILE = 0.95
_MAX_COVARIATE_LEVELS = 30
# A Cox fit takes about a millisecond per distinct time, so beyond this many, neighbours are tied.
_MAX_COX_TIMES = 5000

Mask = NDArray[np.bool_]


def describe_survival(
    outcome: SurvivalColumns,
    labels: Labels,
    clusters: int,
    group_size: int,
    overlay: Overlay | None,
) -> SurvivalStatistics:
    """Compare the clusters' survival. `labels` has -1 for a row of the table outside the job."""
    least = max(group_size, 1)
    members = [outcome.known & (labels == cluster) for cluster in range(clusters)]
    members = [rows & (rows.sum() >= least) for rows in members]
    grid = _grid(outcome)
    if overlay:
        # Every interval must be protected in itself, and so must the one after the last, since an
        # earlier release may have cut the time anywhere on the grid.
        grid = grid[: _protected_intervals(outcome, grid, overlay)]
    described = [
        _curve_and_events(outcome.time[rows], outcome.event[rows], grid, group_size)
        for rows in members
    ]
    included = np.logical_or.reduce(members)
    modelled = included & _has_covariates(outcome)
    reference, ratios = _hazard_ratios(outcome, labels, modelled, clusters, least)
    return SurvivalStatistics(
        **outcome.names._asdict(),
        records=tuple(int(rows.sum()) or None for rows in members),
        # Exact totals would give away those that an earlier release gave as a range.
        events=tuple(None if overlay else events for _, events in described),
        curves=tuple(curve for curve, _ in described),
        logrank_p=_logrank_p(
            outcome.time[included], outcome.event[included], labels[included], least
        ),
        reference=reference,
        hazard_ratios=ratios,
        modelled_records=int(modelled.sum()),
    )


def is_protected(outcome: SurvivalColumns, overlay: Overlay) -> bool:
    """Tell whether the events, and the censored records, stay hidden among several releases."""
    modelled = outcome.known & _has_covariates(outcome)
    return all(overlay.protects_rows(modelled & rows) for rows in (outcome.event, ~outcome.event))


def _has_covariates(outcome: SurvivalColumns) -> Mask:
    complete = np.ones(len(outcome.time), bool)
    for cells in outcome.covariates:
        complete &= cells.is_not_null().to_numpy()
    return complete


def _grid(outcome: SurvivalColumns) -> list[float]:
    """Choose round times from 0. They depend on the whole table, so no labels can move them."""
    times = outcome.time[outcome.known]
    end = np.quantile(times, _GRID_QUANTILE) if len(times) else 0
    if end == 0:
        return [0.0]
    step = round_step(end / _GRID_STEPS)
    return [significant(step * count) for count in range(int(end / step) + 1)]


def _protected_intervals(outcome: SurvivalColumns, grid: Sequence[float], overlay: Overlay) -> int:
    """Count the grid's intervals, from the first, that hide their events among the releases."""
    events, intervals = outcome.known & outcome.event, np.searchsorted(grid[1:], outcome.time)
    protected = (overlay.protects_rows(events & (intervals == each)) for each in range(len(grid)))
    return len(list(takewhile(bool, protected)))


def _curve_and_events(
    time: Floats, event: Mask, grid: Sequence[float], group_size: int
) -> tuple[tuple[CurvePoint, ...], CountRange | None]:
    """Give one cluster's curve and number of events, neither of which may expose a few events."""
    total = int(event.sum())
    counts = guarded_counts([total, len(event) - total], group_size)
    if not (counts and len(event) and grid):
        return (), None
    curve = _curve(time, event, grid, group_size)
    end = max(point.time for point in curve if point.survival is not None)
    shown = int(event[time <= end].sum()) if end else 0
    if shown and 0 < total - shown < group_size:
        # The exact total would give the few events that come after the curve's last estimate.
        return curve, CountRange(shown, shown + group_size - 1) if counts[0].is_exact else None
    return curve, counts[0]


def _curve(
    time: Floats, event: Mask, grid: Sequence[float], group_size: int
) -> tuple[CurvePoint, ...]:
    """Follow the Kaplan-Meier curve for as long as a whole group is surely at risk."""
    least = max(group_size, 1)
    # The number at risk falls by whole groups, so it is up to a group less one too high.
    at_risk = [len(time) - int((time < moment).sum()) // least * least for moment in grid]
    moments = [moment for moment, size in zip(grid, at_risk, strict=True) if size >= 2 * least - 1]
    estimates = _kaplan_meier(time, event, moments)
    shown = _safe_steps([int(event[time <= moment].sum()) for moment in moments[1:]], group_size)
    points = [CurvePoint(time=0, at_risk=len(time), survival=1, low=1, high=1)]
    for place in range(1, len(moments)):
        figures = estimates[place] if place - 1 in shown else {}
        if event.sum() < group_size:
            surely_at_risk = at_risk[place] - least + 1
            figures = {"low": round(1 - (group_size - 1) / surely_at_risk, 3), "high": 1}
        points.append(CurvePoint(time=moments[place], at_risk=at_risk[place], **figures))
    return tuple(points)


def _safe_steps(events: Sequence[int], group_size: int) -> list[int]:
    """Given the events by each time, pick times between which lie no events or a group of them.

    The last time comes first, so that a curve reaches its end if it can.
    """
    last = events[-1] if events and events[-1] >= group_size else 0
    places, previous = [], 0
    for place, count in enumerate(events):
        if not any(0 < step < group_size for step in (count - previous, last - count)):
            places.append(place)
            previous = count
    return places


def _kaplan_meier(time: Floats, event: Mask, moments: Sequence[float]) -> list[dict[str, float]]:
    """Estimate survival at each moment, with Greenwood's interval on the log-log scale."""
    from statsmodels.duration.survfunc import SurvfuncRight

    curve = SurvfuncRight(time, event.astype(int))
    passed = np.searchsorted(curve.surv_times, moments, side="right")
    survival, error = np.r_[1, curve.surv_prob][passed], np.r_[0, curve.surv_prob_se][passed]
    with np.errstate(divide="ignore", invalid="ignore"):
        power = np.exp(np.nan_to_num(_Z * error / (survival * -np.log(survival))))
    estimates = np.column_stack([survival, survival**power, survival ** (1 / power)]).round(3)
    return [dict(zip(("survival", "low", "high"), row, strict=True)) for row in estimates.tolist()]


def _logrank_p(time: Floats, event: Mask, labels: Labels, least: int) -> float | None:
    from statsmodels.duration.survfunc import survdiff

    freedom = len(np.unique(labels)) - 1
    if freedom < 1 or event.sum() < least:
        return None
    try:
        statistic, _ = survdiff(time, event.astype(int), labels)
    except np.linalg.LinAlgError:
        return None
    # The p-value of statsmodels is one less the distribution function, which is 0 below 1e-16.
    return significant(scipy.stats.chi2.sf(statistic, freedom))


def _hazard_ratios(
    outcome: SurvivalColumns, labels: Labels, modelled: Mask, clusters: int, least: int
) -> tuple[int | None, tuple[HazardRatio, ...]]:
    """Return the reference, which is the first cluster with enough events, and every ratio."""
    events = np.bincount(labels[modelled & outcome.event], minlength=clusters)
    ratios = [HazardRatio(cluster=cluster + 1) for cluster in range(clusters)]
    shown = np.flatnonzero(events >= least).tolist()
    if len(shown) < 2:
        return None, tuple(ratios)
    reference = shown[0]
    # A cluster without events has a ratio of 0, at which its records drop out of the likelihood.
    rows = modelled & (events[labels] > 0)
    others = [cluster for cluster in np.flatnonzero(events).tolist() if cluster != reference]
    design = [labels[rows, None] == others, *(_design(x.filter(rows)) for x in outcome.covariates)]
    fitted = _cox(outcome.time[rows], outcome.event[rows], np.hstack(design, dtype=np.float64))
    if fitted is None:
        return None, tuple(ratios)
    ratios[reference] = HazardRatio(cluster=reference + 1, hazard_ratio=1)
    for cluster, (log_ratio, error) in zip(others, fitted, strict=False):
        if cluster in shown and abs(log_ratio) + _Z * error < np.log(np.finfo(float).max):
            ratios[cluster] = HazardRatio(
                cluster=cluster + 1,
                hazard_ratio=significant(np.exp(log_ratio)),
                low=significant(np.exp(log_ratio - _Z * error)),
                high=significant(np.exp(log_ratio + _Z * error)),
                p=significant(2 * scipy.stats.norm.sf(abs(log_ratio) / error)),
            )
    return reference + 1, tuple(ratios)


def _design(cells: pl.Series) -> Floats:
    """Code a covariate for the model: as standardised numbers, or as levels but the commonest."""
    if cells.dtype.is_numeric():
        values = cells.cast(pl.Float64).to_numpy()[:, None]
        return (values - values.mean()) / values.std() if values.std() else values[:, :0]
    tally = cells.alias("level").value_counts().sort("count", "level", descending=True)
    levels = tally["level"][1:_MAX_COVARIATE_LEVELS].to_numpy()
    return np.asarray(cells.to_numpy()[:, None] == levels, np.float64)


def _cox(time: Floats, event: Mask, design: Floats) -> list[tuple[float, float]] | None:
    """Fit a Cox model with Efron's rule for ties, and return each coefficient and its error."""
    from statsmodels.duration.hazard_regression import PHReg

    if np.linalg.matrix_rank(design) < design.shape[1]:
        return None
    distinct, ranks = np.unique(time, return_inverse=True)
    ranks = ranks * min(len(distinct), _MAX_COX_TIMES) // len(distinct) + 1
    try:
        # A level without events makes its own coefficient run off, which leaves the others right.
        with warnings.catch_warnings(action="ignore"):
            fit = PHReg(ranks, design, status=event.astype(int), ties="efron").fit()
            return list(zip(fit.params.tolist(), fit.bse.tolist(), strict=True))
    except np.linalg.LinAlgError:
        return None
