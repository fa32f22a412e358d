"""Measures of a table's columns that decide how the joint method's space treats them."""

from functools import cache
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clearradius_site.numerics.compiled import kernel

Rows = NDArray[np.floating[Any]]

# From nearly the logarithm of the upper tail to nearly that of the lower one.
_POWERS = (0.01, 0.25, 0.5, 0.75, 1.25, 1.5, 1.75, 1.99)
NEARLY_LOGARITHM = _POWERS[0]
# Power 0 stands for the plain logarithm, which starts this far below a column's median.
_LOGARITHM, _LOG_REACH = 0.0, 0.98
_KNOTS = 1024
_JUDGED_RECORDS = 2000
_LEAST_GAIN, _LEAST_LOG_GAIN = 0.01, 0.15  # log-likelihood per record
_FEW_TIES = 0.02
_SCORES, _CLEARLY_BETTER = np.linspace(-2.3, 0, 24), 0.5
_YES_NO_SHARE, _HUMPED_VARIANCE = 0.15, 0.5
_SPARSE_COLUMNS = 100
_SPARSE_SHARE = 0.7


def yeo_johnson(values: Rows, powers: NDArray[np.float64] | float) -> Rows:
    signs = np.sign(values)
    exponents = 1 + signs * np.asarray(powers - 1, values.dtype)
    bent: Rows = signs * np.expm1(exponents * np.log1p(np.abs(values))) / exponents
    return bent


@cache
def _curves() -> Rows:
    """Each power's transform, at knots spaced evenly in z / (1 + |z|)."""
    squeezed = np.linspace(-1, 1, _KNOTS + 1).clip(-0.9999, 0.9999)
    knots = squeezed / (1 - np.abs(squeezed))
    logarithm = np.log1p(knots.clip(-0.99))
    return np.vstack([logarithm, yeo_johnson(knots, np.array(_POWERS)[:, None])])


def shape(
    rows: Rows, centre: Rows, factor: Rows, powers: Rows, bounds: Rows, lengths: Rows, middle: Rows
) -> Rows:
    """Standardise, unskew, clip, scale each row to one length if `lengths` has any, and centre."""
    curves = np.where(powers == 1, -1, np.searchsorted((_LOGARITHM, *_POWERS), powers))
    columns = np.stack([centre, factor, *bounds, middle])
    return _shape(np.require(rows, requirements=["C", "W"]), columns, curves, _curves(), lengths)


@kernel
def _shape(
    rows: Rows, columns: Rows, curve_of: NDArray[np.intp], curves: Rows, lengths: Rows
) -> Rows:
    """One pass, which reads the transform off its curve: a power costs ten times as much."""
    shaped, row = np.empty_like(rows), np.empty(rows.shape[1])
    for record in range(len(rows)):
        for j in range(len(row)):
            row[j] = z = (rows[record, j] - columns[0, j]) * columns[1, j]
            if curve_of[j] >= 0:
                along = (z / (1 + abs(z)) + 1) * (_KNOTS / 2)
                knot = max(0, min(int(along), _KNOTS - 1))
                low, high = curves[curve_of[j], knot], curves[curve_of[j], knot + 1]
                row[j] = low + (along - knot) * (high - low)
            row[j] = min(max(row[j], columns[2, j]), columns[3, j])
        unit = 1.0
        if len(lengths):
            squared = 1e-12
            for j in range(len(row)):
                squared += lengths[j] * row[j] * row[j]
            unit = 1 / np.sqrt(squared)
        for j in range(len(row)):
            shaped[record, j] = row[j] * unit - columns[4, j]
    return shaped


class Unskewing(NamedTuple):
    """One entry per column."""

    powers: NDArray[np.float64]
    """The power that makes it most nearly normal, or 1."""
    factors: NDArray[np.float64]
    """What to multiply it by first."""
    humped: NDArray[np.bool_]
    """Whether its long tail looks like a small cluster, and so is left as it is."""


def unskewing(standardised: Rows) -> Unskewing:
    """For columns about their medians."""
    values = standardised[:: 1 + len(standardised) // _JUDGED_RECORDS].astype(np.float32)
    powers, factors = np.ones((2, values.shape[1]))
    graded = _are_graded(values)
    values = values[:, graded]  # no power changes a column of two values
    stretch = (np.sign(values) * np.log1p(np.abs(values))).mean(axis=0)
    plain = values.var(axis=0)
    gains = np.array(
        [
            (power - 1) * stretch - np.log(yeo_johnson(values, power).var(axis=0) / plain) / 2
            for power in _POWERS
        ]
    )
    gain = gains.max(axis=0, initial=0)
    best = np.where(gain > _LEAST_GAIN, np.take(_POWERS, gains.argmax(axis=0)), 1)

    # Concentrations span orders of magnitude, and no power spreads out their low end. A
    # logarithm does, but would make a cluster of the zeros in a column of counts.
    least = values.min(axis=0)
    untied = (least < 0) & ((values == least).sum(axis=0) <= 1 + _FEW_TIES * len(values))
    factor = _LOG_REACH / np.where(untied, -least, np.abs(values).max(axis=0))
    logs = np.log1p(values * factor)
    log_gain = np.log(factor) - logs.mean(axis=0) - np.log(logs.var(axis=0) / plain) / 2
    logged = untied & (log_gain > gain + _LEAST_LOG_GAIN)

    # If the other half of the column is normal as it stands, the long tail is a small cluster.
    short = _short_half(values, logged | (best < 1))
    bent = np.where(logged, np.log1p(short * factor), yeo_johnson(short, best))
    skewed = _misfit(short) > _CLEARLY_BETTER * _misfit(bent)
    powers[graded] = np.where(skewed, np.where(logged, _LOGARITHM, best), 1)
    factors[graded] = np.where(skewed & logged, factor, 1)
    humped = graded.copy()
    humped[graded] = ~skewed & (logged | (best != 1))
    return Unskewing(powers, factors, humped)


def _short_half(values: Rows, lower: NDArray[np.bool_]) -> Rows:
    """Each column's quantiles at the normal scores, from its lower or upper end to its median."""
    places = np.array([int(NormalDist().cdf(score) * len(values)) for score in _SCORES])
    ordered = np.sort(values, axis=0)
    half: Rows = np.where(lower, ordered[places], ordered[-1 - places])
    return half


def _misfit(quantiles: Rows) -> Rows:
    """The share of their variance that a straight line through the normal scores leaves."""
    centred, scores = quantiles - quantiles.mean(axis=0), _SCORES - _SCORES.mean()
    totals = (centred**2).sum(axis=0) * (scores @ scores)
    misfits: Rows = 1 - (scores @ centred) ** 2 / (totals + 1e-12)
    return misfits


def tail_weights(values: Rows, humped: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Weights that give each column a variance of 1 / kurtosis.

    A column with two humps then counts for more than a bell, and one that is nearly constant but
    for a few records counts for little, unless they make a second hump. A yes/no column has two
    humps whatever the clusters are, so it counts for less than a bell.
    """
    squares = (values - values.mean(axis=0)) ** 2
    second = squares.mean(axis=0, dtype=np.float64)
    fourth = (squares**2).mean(axis=0, dtype=np.float64)
    variances: NDArray[np.float64] = second / np.where(fourth > 0, fourth, np.inf)
    variances[humped] = np.maximum(variances[humped], _HUMPED_VARIANCE / second[humped])
    return np.sqrt(np.where(_are_graded(values), variances, _YES_NO_SHARE * variances))


def _are_graded(values: Rows) -> NDArray[np.bool_]:
    """Which columns have more than two values."""
    between = (values > values.min(axis=0)) & (values < values.max(axis=0))
    return np.asarray(between.any(axis=0))


def tie_chances(rows: Rows) -> NDArray[np.float64]:
    """Per column, the chance that two records have the same value."""
    ordered = np.sort(rows[:: 1 + len(rows) // _JUDGED_RECORDS], axis=0)
    places = np.arange(1, len(ordered))[:, None]
    run_starts = np.maximum.accumulate(places * (ordered[1:] != ordered[:-1]), axis=0)
    chances: NDArray[np.float64] = (places - run_starts).sum(axis=0) / places.sum()
    return chances


def is_sparse(rows: Rows, shares: NDArray[np.float64]) -> bool:
    """Whether the table is like counts of words, where a row's length says little about it.

    `shares` says how much of a column each feature is.
    """
    empty = (rows == rows.min(axis=0)).mean(axis=0)
    columns = round(float(shares.sum()))
    return columns >= _SPARSE_COLUMNS and bool(empty @ shares > _SPARSE_SHARE * columns)


def principal_axes(centred: Rows, most: int, least_share: float = 1e-10) -> Rows:
    """The leading axes as columns, without those of under `least_share` of the first's variance."""
    wide = centred.shape[1] > len(centred)
    variances, axes = np.linalg.eigh(centred @ centred.T if wide else centred.T @ centred)
    count = max(1, min(most, int((variances > least_share * variances[-1]).sum())))
    axes = axes[:, ::-1][:, :count]
    if wide:
        axes = np.linalg.qr(centred.T @ axes)[0]
    # An axis's sign is arbitrary and follows the columns' order, unless the records set it.
    scores = centred @ axes
    oriented: Rows = np.where((scores * np.abs(scores)).sum(axis=0) < 0, -axes, axes)
    return oriented
