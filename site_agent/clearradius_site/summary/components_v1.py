"""The joint method's space as version 0.1.0 stored it. Nothing fits such a space any more.

A table keeps its stored space until its owner approves a new one, and stored models live in it.
So this code must go on placing every record exactly as 0.1.0 did.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from clearradius_site.numerics.compiled import kernel
from clearradius_site.summary.space import Rows, Vector, zero_filled

# These numbers are part of the stored format. Power 0 stands for the logarithm.
_POWERS = (0.0, 0.01, 0.25, 0.5, 0.75, 1.25, 1.5, 1.75, 1.99)
_KNOTS = 1024
_FILL_STEPS = 8
_LENGTH_COMPONENTS = 10


@dataclass(frozen=True)
class ComponentsV1:
    """Principal components of unskewed columns. The fields' order decides the fingerprint."""

    centre: Vector
    factor: Vector
    powers: Vector
    """Each standardised column's Yeo-Johnson power. A power of 1 leaves the column as it is."""
    bounds: Rows
    """The least and the greatest value of each transformed column."""
    lengths: Vector
    """The columns' weights in a row's length. It is empty unless rows are scaled to one length."""
    middle: Vector
    basis: Rows
    grain: Rows
    """This is `ties`, under the name that it is stored by."""
    trust: Vector
    """The share of each component that is taken for signal when a blank is predicted."""
    back: Vector
    """With `basis`, the factor that turns components back into each transformed column."""
    radius: Vector
    """The length that a scaled row has in its leading components."""

    @property
    def ties(self) -> Rows:
        """The part of the components' covariance that is due to tied values."""
        return self.grain

    def place(self, rows: Rows) -> Rows:
        basis, blanks = self.basis.astype(rows.dtype), np.isnan(rows)
        points = self._transformed(zero_filled(rows))
        if blanks.any():
            records = np.flatnonzero(blanks.any(axis=1))
            some, blanks = points[records], blanks[records]
            inverse = (self.trust[:, None] * basis.T * self.back).astype(rows.dtype)
            for _ in range(_FILL_STEPS):
                some = np.where(blanks, some @ basis @ inverse, some)
            points[records] = some
        placed: Rows = points @ basis
        if len(self.lengths):
            lengths = np.linalg.norm(placed[:, :_LENGTH_COMPONENTS], axis=1, keepdims=True)
            placed *= self.radius / (lengths + 1e-9)
        return placed

    def _transformed(self, rows: Rows) -> Rows:
        curve_of = np.where(self.powers == 1, -1, np.searchsorted(_POWERS, self.powers))
        columns = np.stack([self.centre, self.factor, *self.bounds, self.middle])
        rows = np.require(rows, requirements=["C", "W"])
        return _shape(rows, columns, curve_of, _curves(), self.lengths)


@cache
def _curves() -> Rows:
    """Tabulate each power's transform at knots spaced evenly in z / (1 + |z|)."""
    squeezed = np.linspace(-1, 1, _KNOTS + 1).clip(-0.9999, 0.9999)
    knots = squeezed / (1 - np.abs(squeezed))
    signs = np.sign(knots)
    exponents = 1 + signs * (np.array(_POWERS[1:])[:, None] - 1)
    yeo_johnson = signs * np.expm1(exponents * np.log1p(np.abs(knots))) / exponents
    return np.vstack([np.log1p(knots.clip(-0.99)), yeo_johnson])


@kernel
def _shape(
    rows: Rows, columns: Rows, curve_of: NDArray[np.intp], curves: Rows, lengths: Rows
) -> Rows:
    """Standardise, unskew, clip, scale each row to one length if `lengths` has any, and centre."""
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
