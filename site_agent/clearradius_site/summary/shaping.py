"""The transforms that the joint method's space applies to single columns."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearradius_site.numerics.compiled import kernel

Rows = NDArray[np.floating[Any]]

# From nearly the logarithm of the upper tail to nearly that of the lower one.
POWERS = (0.01, 0.25, 0.5, 0.75, 1.25, 1.5, 1.75, 1.99)
NEARLY_LOGARITHM = POWERS[0]
# Power 0 stands for the plain logarithm, which starts this far below a column's median.
LOGARITHM, LOG_REACH = 0.0, 0.98
_KNOTS = 1024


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
    return np.vstack([logarithm, yeo_johnson(knots, np.array(POWERS)[:, None])])


def shape(
    rows: Rows, centre: Rows, factor: Rows, powers: Rows, bounds: Rows, lengths: Rows, middle: Rows
) -> Rows:
    """Standardise, unskew, clip, scale each row to one length if `lengths` has any, and centre."""
    curves = np.where(powers == 1, -1, np.searchsorted((LOGARITHM, *POWERS), powers))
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
