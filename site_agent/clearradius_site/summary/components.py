"""The joint method's space: principal components of columns that are treated by their kind.

docs/columns.md gives the reasons, and `summarise.spaces` does the fitting.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from clearradius_site.summary.space import Mask, Rows, Vector, remove_effects, zero_filled


@dataclass(frozen=True)
class Components:
    """The fields follow the steps of `place`. A vector has one entry per feature of the table."""

    treatments: NDArray[np.str_]
    """The name of what is done to each feature. It is for reports, and `place` never reads it."""
    logged: Mask
    """Which features become log(1 + (x - origin) * factor)."""
    origin: Vector
    factor: Vector
    usual_counts: Vector
    """The mean of each count that is divided by its record's depth, and 0 for other features."""
    centre: Vector
    covariates: NDArray[np.int64]
    """The positions of the features that the others are adjusted for."""
    effects: Rows
    """A row per covariate, which holds its regression coefficient for each feature."""
    limits: Vector
    """How far from its centre a value may lie before it is clipped."""
    weights: Vector
    """These give the features a mean variance of 1."""
    loadings: Rows
    """A row per feature: the low-rank model by which `with_blanks_expected` treats blanks."""
    axes: Rows
    """A column per principal component, the largest first."""
    ties: Rows
    """The part of the components' covariance that is due to tied values, as in yes/no columns."""

    def place(self, rows: Rows) -> Rows:
        points = with_logarithms(rows, self.logged, self.origin, self.factor, self.usual_counts)
        points -= self.centre.astype(rows.dtype)
        remove_effects(points, rows[:, self.covariates], self.effects)
        limits = self.limits.astype(rows.dtype)
        np.clip(points, -limits, limits, out=points)
        points *= self.weights.astype(rows.dtype)
        placed: Rows = with_blanks_expected(points, self.loadings) @ self.axes.astype(rows.dtype)
        return placed


def with_logarithms(
    rows: Rows, logged: Mask, origin: Vector, factor: Vector, usual_counts: Vector
) -> Rows:
    """Copy the rows, with each logged feature as log(1 + z) for z = (x - origin) * factor.

    A count's z is first divided by its record's depth. A negative z, which only a later record
    can have, gets the mirror image of the curve.
    """
    points = np.array(rows, order="F")  # NumPy works slowly along short rows.
    z = points[:, logged] - origin[logged].astype(rows.dtype)
    z *= factor[logged].astype(rows.dtype)
    usual = usual_counts[logged].astype(rows.dtype)
    if usual.any():
        z /= np.where(usual > 0, depths(z, usual)[:, None], 1)
    points[:, logged] = np.copysign(np.log(1 + np.abs(z)), z)
    return points


def depths(counts: Rows, usual: Rows) -> Rows:
    """Divide each record's total by the usual total of the columns that it has.

    Columns whose `usual` is 0 take no part. A record without any count has a depth of 1.
    """
    totals = zero_filled(counts) @ (usual > 0).astype(counts.dtype)
    expected = ~np.isnan(counts) @ usual
    ratios: Rows = np.divide(totals, expected, out=np.ones_like(totals), where=totals > 0)
    return ratios


def with_blanks_expected(points: Rows, loadings: Rows) -> Rows:
    """Integrate each record's blank cells out, by putting their expectation in their place.

    The model is x = W f + e, where the factors f and the noise e are standard normal. Given the
    observed cells o, the blank cells b have the mean W_b (I + W_o' W_o)^-1 W_o' x_o. So a blank
    repeats what the record's other cells say, and adds nothing of its own.
    """
    blanks = np.isnan(points)
    if not blanks.any():
        return points
    records, rank = np.flatnonzero(blanks.any(axis=1)), loadings.shape[1]
    blanks, known = blanks[records], zero_filled(points[records])
    products = np.einsum("jf,jg->jfg", loadings, loadings).reshape(len(loadings), -1)
    precisions = (~blanks @ products).reshape(-1, rank, rank) + np.eye(rank)
    factors = np.linalg.solve(precisions, (known @ loadings)[:, :, None])[:, :, 0]
    filled = points.copy(order="K")
    filled[records] = np.where(blanks, factors @ loadings.T, known)
    return filled
