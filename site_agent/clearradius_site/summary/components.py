"""The joint method's space: principal components of columns that are shaped for clustering."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from clearradius_site.summary.shaping import shape
from clearradius_site.summary.space import Rows, zero_filled

_FILL_STEPS = 8
# In a sparse table: the components that set a record's length.
DIRECTING = 10


@dataclass(frozen=True)
class Components:
    """A column's variance is 1 on average, so that the method can set a least spread."""

    centre: NDArray[np.float64]
    factor: NDArray[np.float64]
    powers: NDArray[np.float64]
    """Each standardised column's Yeo-Johnson power. 1 leaves it, and 0 takes its logarithm."""
    bounds: NDArray[np.float64]
    """The least and the greatest value of each column after that."""
    lengths: NDArray[np.float64]
    """The columns' weights in a row's length, if rows are scaled to one length; else empty."""
    middle: NDArray[np.float64]
    basis: NDArray[np.float64]
    grain: NDArray[np.float64]
    """The part of the components' covariance that is due to tied values, as in yes/no columns."""
    trust: NDArray[np.float64]
    """How much of each component is taken for signal when a gap is predicted."""
    back: NDArray[np.float64]
    """With `basis`, the factor that turns components back into each shaped column."""
    radius: NDArray[np.float64]
    """If rows are scaled to one length: that of their leading components, once scaled alike."""

    def place(self, rows: Rows) -> Rows:
        placed = self.filled(rows) @ self.basis.astype(rows.dtype)
        if len(self.lengths):
            # Short and long records of one kind lie along one ray, so only its direction counts.
            lengths = np.linalg.norm(placed[:, :DIRECTING], axis=1, keepdims=True)
            placed *= self.radius / (lengths + 1e-9)
        return placed

    def filled(self, rows: Rows) -> Rows:
        """Shaped rows, with each gap at what the record's other columns predict.

        One value for all of a column's gaps would pull their records out of their clusters.
        """
        gaps = np.isnan(rows)
        if not gaps.any():
            return self.shaped(rows)
        shaped, records = self.shaped(zero_filled(rows)), np.flatnonzero(gaps.any(axis=1))
        some, gaps, basis = shaped[records], gaps[records], self.basis.astype(rows.dtype)
        inverse = (self.trust[:, None] * basis.T * self.back).astype(rows.dtype)
        for _ in range(_FILL_STEPS):
            some = np.where(gaps, some @ basis @ inverse, some)
        shaped[records] = some
        return shaped

    def shaped(self, rows: Rows) -> Rows:
        return shape(
            rows, self.centre, self.factor, self.powers, self.bounds, self.lengths, self.middle
        )
