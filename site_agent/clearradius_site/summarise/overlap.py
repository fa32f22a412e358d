"""Finds what a table shares with each grouping in a site's history."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from clearradius_site.summarise.history import Grouping, keys_of
from clearradius_site.summary.summary import Summary
from clearradius_site.tables import Table

# A feature that correlates this well with an averaged one still holds many of its values.
_RELATED = 0.5
# A feature that correlates this well with an averaged one is that column again.
_REPEATED = 0.9
# Sets that were formed on a smaller share of a table's features would average the others away.
_FORMING_SHARE = 0.25


@dataclass(frozen=True)
class Overlap:
    likeness: NDArray[np.float64]
    """Each feature's correlation with one that the grouping averaged, or NaN if it is unknown."""
    exposed: NDArray[np.bool_]
    """The records whose set is mostly in the table, so that its mean is open to subtraction."""

    @classmethod
    def between(cls, grouping: Grouping, records: Summary, table: Table) -> Self:
        keys = keys_of(records.digests)
        likeness = np.full(table.values.shape[1], np.nan)
        for sample in grouping.samples:
            likeness = np.fmax(likeness, sample.likeness(table, records.rows, keys))
        sets = grouping.sets_of(keys)
        mostly_here = 2 * grouping.members_among(sets) > grouping.sizes
        return cls(likeness, np.isin(sets, np.flatnonzero(mostly_here)))

    @property
    def related(self) -> NDArray[np.bool_]:
        return self.likeness >= _RELATED

    @property
    def repeated(self) -> NDArray[np.bool_]:
        return self.likeness >= _REPEATED

    @property
    def may_share_columns(self) -> bool:
        return bool(self.repeated.any() or np.isnan(self.likeness).all())

    def suits(self, *, is_own: bool) -> bool:
        """Tell whether the table is to use the grouping's sets, which it may have used before."""
        compared = np.count_nonzero(~np.isnan(self.likeness))
        if not compared:
            return is_own or bool(self.exposed.mean() > 0.5)
        return bool(self.related.sum() >= _FORMING_SHARE * compared)
