"""The coordinates in which a site measures distance. They are fitted once per table."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.floating[Any]]


class Space(Protocol):
    """A dataclass of arrays that maps each row on its own. Rows have NaN in their blank cells."""

    def place(self, rows: Rows) -> Rows:
        """Return the rows' coordinates, in their own float type."""


def zero_filled(rows: Rows) -> Rows:
    """Put 0 in each blank cell. A table holds every column about its usual value."""
    blanks = np.isnan(rows)
    return np.where(blanks, 0, rows) if blanks.any() else rows


@dataclass(frozen=True)
class Scaled:
    """Every column, standardised unless the owner's scale is `none`."""

    centre: NDArray[np.float64]
    factor: NDArray[np.float64]

    def place(self, rows: Rows) -> Rows:
        placed: Rows = zero_filled(rows) - self.centre.astype(rows.dtype)
        placed *= self.factor.astype(rows.dtype)
        return placed
