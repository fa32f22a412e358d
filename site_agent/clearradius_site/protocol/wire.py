"""Where a site's records sit in the matrices that travel.

Sites compute in ID order. Matrices travel in an order that linking draws at random, so that a
row's place says nothing about its ID.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Wire:
    listed: int
    """The number of rows in a matrix on the wire."""
    positions: NDArray[np.int32]
    """The row of each record that this site holds."""

    @cached_property
    def held(self) -> NDArray[np.bool_]:
        """Whether this site holds the record of each row."""
        held = np.zeros(self.listed, bool)
        held[self.positions] = True
        return held

    @cached_property
    def records(self) -> NDArray[np.int32]:
        """The record in each row. A row that this site lacks gets the number of its records."""
        records = np.full(self.listed, len(self.positions), np.int32)
        records[self.positions] = np.arange(len(self.positions), dtype=np.int32)
        return records

    def only(self, marked: NDArray[np.bool_]) -> Self:
        """Returns the wire for matrices that cover just the marked rows."""
        if marked.all():
            return self
        rows = np.flatnonzero(marked)
        kept = self.positions[marked[self.positions]]
        return replace(self, listed=len(rows), positions=np.searchsorted(rows, kept).astype("i4"))
