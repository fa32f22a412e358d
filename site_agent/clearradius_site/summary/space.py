"""The coordinates in which a site measures distance. They are fitted once per table."""

from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from clearradius_site.tables import Encoding, at_offsets

Rows = NDArray[np.floating[Any]]


class Space(Protocol):
    """A dataclass of arrays that maps each row on its own. Rows have NaN in their gaps."""

    @classmethod
    def fit(cls, sample: Rows, encoding: Encoding, standardise: bool) -> Self: ...

    def place(self, rows: Rows) -> Rows:
        """Coordinates, in the float type of `rows`."""


@dataclass(frozen=True)
class Scaled:
    """Every column, standardised unless the owner's scale is `none`."""

    centre: NDArray[np.float64]
    factor: NDArray[np.float64]

    @classmethod
    def fit(cls, sample: Rows, encoding: Encoding, standardise: bool) -> Self:
        sample = at_offsets(sample)
        centre = sample.mean(axis=0, dtype=np.float64)
        if not standardise:
            return cls(centre, encoding.units / encoding.units.max())
        spread = sample.std(axis=0, dtype=np.float64)
        return cls(centre, np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0))

    def place(self, rows: Rows) -> Rows:
        placed: Rows = at_offsets(rows) - self.centre.astype(rows.dtype)
        placed *= self.factor.astype(rows.dtype)
        return placed

    def about_bulk(self, sample: Rows) -> "Scaled":
        """By the median and quartiles instead, which a long tail does not move."""
        low, median, high = np.quantile(sample[:: 1 + len(sample) // 2000], [0.25, 0.5, 0.75], 0)
        spread = (high - low) * self.factor / 1.35  # 1 for a normal column
        return Scaled(median.astype(float), self.factor / np.where(spread, spread.clip(0.05, 1), 1))
