"""Estimates the effects of the columns under `adjust` on a table's other columns."""

from typing import NamedTuple

import numpy as np

from clearradius_site.summarise.column_statistics import means, ratios, variances
from clearradius_site.summary.space import Rows, Vector, remove_effects, zero_filled

# A share of a variance that is this small is rounding error.
_ROUNDING = 1e-9


class Regression(NamedTuple):
    """Each column is centre + covariates @ effects + residuals."""

    centre: Vector
    effects: Rows
    residuals: Rows


def regress(columns: Rows, covariates: Rows) -> Regression:
    """Fit each column by least squares on the records that have it. Without covariates, centre it.

    A column that the covariates determine has residuals of exactly 0, so that standardising it
    does not magnify rounding error.
    """
    if not covariates.shape[1]:
        centre = means(columns)
        residuals = columns - centre.astype(columns.dtype)
        return Regression(centre, np.zeros((0, len(centre))), residuals)
    design = np.column_stack([np.ones(len(columns)), zero_filled(covariates)])
    coefficients = _least_squares(design, columns)
    centre, effects = coefficients[0], coefficients[1:]
    residuals = columns - centre.astype(columns.dtype)
    remove_effects(residuals, covariates, effects)
    residuals *= variances(residuals) > _ROUNDING * variances(columns)
    return Regression(centre, effects, residuals)


def _least_squares(design: Rows, columns: Rows) -> Rows:
    """Solve X'X b = X'y for each column y, over the rows of X at which y is not blank.

    A category's levels sum to 1, so X'X is singular and the shortest solution is taken.
    """
    scales = ratios(1, np.linalg.norm(design, axis=0))
    design = design * scales
    gram, products = design.T @ design, design.T @ zero_filled(columns)
    coefficients: Rows = np.linalg.pinv(gram, _ROUNDING) @ products
    blanks = np.isnan(columns)
    for column in np.flatnonzero(blanks.any(axis=0)):
        observed = design[~blanks[:, column]]
        inverse = np.linalg.pinv(observed.T @ observed, _ROUNDING)
        coefficients[:, column] = inverse @ products[:, column]
    return coefficients * scales[:, None]
