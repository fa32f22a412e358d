"""Recognises a column that has been averaged before, whatever its name, unit or table is now.

A site remembers only how the members of some averaged sets were ordered in each column. That
order survives renaming, rescaling and the loss of members, and it is not a record's value.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from clearradius_site.numerics.blocks import spans
from clearradius_site.numerics.sampling import Indices
from clearradius_site.summarise.ids import places_of
from clearradius_site.tables import Table

Keys = NDArray[np.uint64]

# These bound the size of a sample, and so the time that a comparison takes.
_SAMPLE_CELLS = 2**20
_FEWEST_RECORDS, _MOST_RECORDS = 400, 20_000
# With fewer ordered records than this, unrelated columns too often agree by chance.
_ORDERED_RECORDS = 12
# A correlation counts once it is this many standard errors from zero, or is perfect.
_STANDARD_ERRORS, _PERFECT = 5, 0.999


@dataclass(frozen=True)
class RankSample:
    """The order within their sets of some averaged records, for each feature."""

    keys: Keys
    sets: Indices
    ranks: NDArray[np.int16]

    @classmethod
    def take(cls, table: Table, rows: Indices, keys: Keys, sets: Indices) -> Self:
        """Sample whole sets. `rows`, `keys` and `sets` have an entry for each averaged record."""
        budget = np.clip(_SAMPLE_CELLS // table.values.shape[1], _FEWEST_RECORDS, _MOST_RECORDS)
        chosen = np.flatnonzero(some_sets(sets, int(budget), seed=0))
        chosen = chosen[np.argsort(sets[chosen], kind="stable")]
        return cls(keys[chosen], sets[chosen], _feature_ranks(table, rows[chosen], sets[chosen]))

    def without(self, keys: Keys) -> Self:
        kept = ~np.isin(self.keys, keys)
        return type(self)(self.keys[kept], self.sets[kept], self.ranks[kept])

    def likeness(self, table: Table, rows: Indices, keys: Keys) -> NDArray[np.float64]:
        """Return each feature's greatest correlation with a sampled one, within the sets.

        It is 0 where chance explains it, and NaN where too few records are shared to tell.
        """
        places = places_of(self.keys, keys)
        shared = places >= 0
        ours = _feature_ranks(table, rows[places[shared]], self.sets[shared])
        theirs = _unit_columns(_ranks(self.ranks[shared], self.sets[shared]))
        best = np.zeros(ours.shape[1])
        for span in spans(len(best), theirs.shape[1], _SAMPLE_CELLS):
            best[span] = np.abs(_unit_columns(ours[:, span]).T @ theirs).max(axis=1)
        ordered = np.count_nonzero(ours, axis=0)
        by_chance = np.minimum(_STANDARD_ERRORS / np.sqrt(ordered.clip(1)), _PERFECT)
        return np.where(ordered < _ORDERED_RECORDS, np.nan, best * (best >= by_chance))


def some_sets(sets: Indices, records: int, seed: int) -> NDArray[np.bool_]:
    """Mark the members of randomly chosen sets, which together hold about `records` records."""
    sizes = np.bincount(sets)
    order = np.random.default_rng(seed).permutation(len(sizes))
    chosen = np.zeros(len(sizes), bool)
    chosen[order] = np.cumsum(sizes[order]) - sizes[order] < records
    return chosen[sets]


def _feature_ranks(table: Table, rows: Indices, sets: Indices) -> NDArray[np.int16]:
    ranks = _ranks(table.rows(rows), sets)
    ranks[:, table.encoding.is_covariate] = 0  # A covariate has no mean in a summary.
    return ranks


def _ranks(values: NDArray[Any], sets: Indices) -> NDArray[np.int16]:
    """Count the members of a record's set that are below it, less those that are above it.

    The members of a set must be adjacent.
    """
    ranks = np.zeros(values.shape, np.int16)
    for gap in range(1, np.bincount(sets).max(initial=0)):
        pairs = np.flatnonzero(sets[gap:] == sets[:-gap])
        signs = np.sign(values[pairs + gap] - values[pairs]).astype(np.int16)
        ranks[pairs + gap] += signs
        ranks[pairs] -= signs
    return ranks


def _unit_columns(ranks: NDArray[np.int16]) -> NDArray[np.float32]:
    columns = ranks.astype(np.float32)
    columns /= np.linalg.norm(columns, axis=0).clip(1)
    return columns
