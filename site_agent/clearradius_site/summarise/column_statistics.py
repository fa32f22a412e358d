"""Statistics of single columns. Each skips blank cells, and gives 0 for a column without values."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from clearradius_site.summary.space import Mask, Rows, Vector, zero_filled


def ratios(above: ArrayLike, below: ArrayLike) -> Vector:
    """Divide, with 0 wherever `below` is not positive."""
    above, below = np.broadcast_arrays(above, below)
    quotients: Vector = np.divide(above, below, out=np.zeros(above.shape), where=below > 0)
    return quotients


def means(rows: Rows) -> Vector:
    return ratios(zero_filled(rows).sum(axis=0, dtype=np.float64), (~np.isnan(rows)).sum(axis=0))


def variances(rows: Rows) -> Vector:
    return means((rows - means(rows).astype(rows.dtype)) ** 2)


@dataclass(frozen=True)
class SortedColumns:
    """Each column's values in ascending order, with its blanks last."""

    values: Rows

    @classmethod
    def of(cls, rows: Rows) -> Self:
        return cls(np.sort(np.asfortranarray(rows), axis=0))

    @cached_property
    def counts(self) -> NDArray[np.intp]:
        """The number of values in each column."""
        return np.asarray((~np.isnan(self.values)).sum(axis=0))

    def quantile(self, share: ArrayLike) -> Vector:
        """Return each column's value at the rank that is nearest to `share` of the way up."""
        ranks = np.rint(np.multiply(share, np.maximum(self.counts - 1, 0))).astype(np.intp)
        return np.nan_to_num(self.values[ranks, np.arange(len(ranks))]).astype(np.float64)

    @cached_property
    def least(self) -> Vector:
        return self.quantile(0)

    @cached_property
    def most(self) -> Vector:
        return self.quantile(1)

    @cached_property
    def share_at_least(self) -> Vector:
        """The share of each column's values that equal its least."""
        return ratios((self.values == self.values[0]).sum(axis=0), self.counts)

    @cached_property
    def distinct(self) -> NDArray[np.intp]:
        """The number of distinct values in each column."""
        return np.asarray(1 + (self.values[1:] > self.values[:-1]).sum(axis=0))

    @cached_property
    def tie_chances(self) -> Vector:
        """The chance that two records have the same value: equal pairs over all pairs."""
        ranks = np.arange(1, len(self.values), dtype=np.int32)[:, None]
        run_starts = np.maximum.accumulate(ranks * (self.values[1:] != self.values[:-1]), axis=0)
        return ratios((ranks - run_starts).sum(axis=0), self.counts * (self.counts - 1) / 2)

    def step_from_end(self, from_least: Mask) -> Vector:
        """Return the distance from each column's least, or greatest, value to the next one."""
        apart = np.abs(self.values - np.where(from_least, self.least, self.most))
        steps: Vector = np.min(apart, axis=0, where=apart > 0, initial=np.inf)
        return steps
