"""Chooses the features whose logarithm is taken, as log(1 + (x - origin) * factor)."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from clearradius_site.summarise.adjustment import regress
from clearradius_site.summarise.column_statistics import SortedColumns, means, ratios, variances
from clearradius_site.summary.space import Mask, Rows, Vector
from clearradius_site.tables import Encoding

# A logarithm must raise a measurement's normal log-likelihood per record by this much.
# Logarithms help wdbc, prostate and kidney, and slight ones harm tcga_brca and athletes.
_LEAST_GAIN = 0.05
# The logarithm's pole lies beyond the last value by at least this share of that value's distance
# from the median. A nearer pole would make an outlier of it.
_LEAST_MARGIN = 0.02


class Logarithms(NamedTuple):
    """These are the fields of `Components` with the same names."""

    logged: Mask
    origin: Vector
    factor: Vector
    usual_counts: Vector


def choose_logarithms(
    sample: Rows, columns: SortedColumns, encoding: Encoding, is_measurement: Mask, is_count: Mask
) -> Logarithms:
    """Log every count, and each measurement that is skewed."""
    logged = is_count.copy()
    origin, factor, usual_counts = np.zeros((3, len(logged)))

    measurements = SortedColumns(columns.values[:, is_measurement])
    origin[is_measurement], factor[is_measurement] = _symmetrising(measurements)
    bent = factor != 0
    z = (sample[:, bent] - origin[bent]) * factor[bent]
    logged[bent] = log_likelihood_gains(z, sample[:, encoding.is_covariate]) > _LEAST_GAIN
    origin[~logged] = factor[~logged] = 0

    origin[is_count] = (-encoding.offsets / encoding.units)[is_count]
    counts = (sample[:, is_count] - origin[is_count]) * encoding.units[is_count]
    one = _single_count(counts)
    factor[is_count] = encoding.units[is_count] / one
    if is_count.sum() > 1:  # A lone count is its own depth, and dividing would leave nothing.
        usual_counts[is_count] = means(counts).clip(0) / one
    return Logarithms(logged, origin, factor, usual_counts)


def pole_distances(low: Vector, middle: Vector, high: Vector) -> Vector:
    """Return the d for which log(x - middle + d) spaces three values evenly.

    With a = middle - low and b = high - middle, d = ab / (b - a). It is infinite unless b > a.
    Three equal values are evenly spaced whatever d is, and give 0.
    """
    a, b = middle - low, high - middle
    return np.where((b > a) | (a + b == 0), ratios(a * b, b - a), np.inf)


def log_likelihood_gains(z: Rows, covariates: Rows) -> Vector:
    """Return how much likelier each column is, per record, if log(1 + z) is normal rather than z.

    This is Box and Cox's criterion: log(sd(z) / sd(log(1 + z))) - mean(log(1 + z)), where each
    standard deviation is that of the residuals after adjusting for the covariates.
    """
    logs = np.log1p(z)
    plain, logged = (means(regress(each, covariates).residuals ** 2) for each in (z, logs))
    gains: Vector = np.log(ratios(plain, logged).clip(1e-300)) / 2 - means(logs)
    return gains


def _symmetrising(columns: SortedColumns) -> tuple[Vector, Vector]:
    """Return the origin and factor that even out each column's tails. A factor of 0 means none.

    The quantiles are those of a normal column's mean and of 1 and 2 standard deviations.
    """
    median = columns.quantile(0.5)
    tails_up = columns.quantile(ndtr(2)) + columns.quantile(ndtr(-2)) >= 2 * median
    sign = np.where(tails_up, 1, -1)
    # These are distances from the median, positive towards the long tail.
    end, short, near, long = (
        sign * (columns.quantile(ndtr(sign * score)) - median) for score in (-np.inf, -2, -1, 2)
    )
    middle = np.zeros_like(median)
    pole = np.minimum.reduce(
        [
            -pole_distances(short, middle, long),
            # A long tail beside a short half that is normal as it stands is a small cluster.
            near - pole_distances(short, near, middle),
            # The last value must not be cut off from the others.
            end - np.maximum(columns.step_from_end(tails_up), -_LEAST_MARGIN * end),
        ]
    )
    # The space outlives a forgotten record, so the pole is rounded to hide the last value.
    spread = np.sqrt(variances(columns.values))
    can_bend = np.isfinite(pole) & (spread > 0)
    margin = np.where(can_bend, ratios(end - pole, spread), 1)
    step = spread * 2 ** np.floor(np.log2(margin) - 1)
    origin = (np.floor(ratios(pole, step * can_bend)) + 1) * step
    return median + sign * origin, sign * ratios(can_bend, step)


def _single_count(counts: Rows) -> float:
    """Return what stands for one occurrence: 1, or the median entry if they are not whole."""
    entries = counts[counts > 1e-6 * np.nanmax(counts, initial=0)]
    return 1.0 if np.allclose(entries, np.rint(entries), atol=0) else float(np.median(entries))
