"""Measures of a table's columns that decide how the joint method's space treats them."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clearradius_site.summary.shaping import LOG_REACH, LOGARITHM, POWERS, yeo_johnson
from clearradius_site.summary.space import Rows

_JUDGED_RECORDS = 2000
_LEAST_GAIN, _LEAST_LOG_GAIN = 0.01, 0.15  # log-likelihood per record
_FEW_TIES = 0.02
_SCORES, _CLEARLY_BETTER = np.linspace(-2.3, 0, 24), 0.5
_YES_NO_SHARE, _HUMPED_VARIANCE = 0.15, 0.5
_SPARSE_COLUMNS = 100
_SPARSE_SHARE = 0.7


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
            for power in POWERS
        ]
    )
    gain = gains.max(axis=0, initial=0)
    best = np.where(gain > _LEAST_GAIN, np.take(POWERS, gains.argmax(axis=0)), 1)

    # Concentrations span orders of magnitude, and no power spreads out their low end. A
    # logarithm does, but would make a cluster of the zeros in a column of counts.
    least = values.min(axis=0)
    untied = (least < 0) & ((values == least).sum(axis=0) <= 1 + _FEW_TIES * len(values))
    factor = LOG_REACH / np.where(untied, -least, np.abs(values).max(axis=0))
    logs = np.log1p(values * factor)
    log_gain = np.log(factor) - logs.mean(axis=0) - np.log(logs.var(axis=0) / plain) / 2
    logged = untied & (log_gain > gain + _LEAST_LOG_GAIN)

    # If the other half of the column is normal as it stands, the long tail is a small cluster.
    short = _short_half(values, logged | (best < 1))
    bent = np.where(logged, np.log1p(short * factor), yeo_johnson(short, best))
    skewed = _misfit(short) > _CLEARLY_BETTER * _misfit(bent)
    powers[graded] = np.where(skewed, np.where(logged, LOGARITHM, best), 1)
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
