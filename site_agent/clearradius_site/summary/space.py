"""The coordinates in which a site measures distance. They are fitted once per table."""

from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.floating[Any]]
Vector = NDArray[np.float64]
Mask = NDArray[np.bool_]


class Space(Protocol):
    """A dataclass of arrays that maps each row on its own. Rows have NaN in their blank cells."""

    @property
    def ties(self) -> Rows:
        """The part of the coordinates' covariance that is due to tied values, if it is known."""

    def place(self, rows: Rows) -> Rows:
        """Return the rows' coordinates, in their own float type."""


def zero_filled(rows: Rows) -> Rows:
    """Put 0 in each blank cell. A table holds every column about its usual value."""
    blanks = np.isnan(rows)
    return np.where(blanks, 0, rows) if blanks.any() else rows


def remove_effects(points: Rows, covariates: Rows, effects: Rows) -> None:
    """Subtract from `points` what the covariates predict. A blank covariate has its usual value."""
    if len(effects):
        points -= zero_filled(covariates) @ effects.astype(points.dtype)


@dataclass(frozen=True)
class Scaled:
    """The classic method's space: every column, standardised unless the scale is `none`."""

    centre: Vector
    factor: Vector
    # Version 0.1.0 stored neither of these. Empty arrays leave its fingerprints as they were.
    covariates: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))
    """The positions of the features that the others are adjusted for."""
    effects: Rows = field(default_factory=lambda: np.zeros((0, 0)))
    """A row per covariate, which holds its regression coefficient for each feature."""

    @property
    def ties(self) -> Rows:
        return np.zeros((0, 0))

    def place(self, rows: Rows) -> Rows:
        # A blank lies at its column's usual value or, in an adjusted column, has no residual.
        points = (rows if len(self.effects) else zero_filled(rows)) - self.centre.astype(rows.dtype)
        remove_effects(points, rows[:, self.covariates], self.effects)
        points *= self.factor.astype(rows.dtype)
        return zero_filled(points)
