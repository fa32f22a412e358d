"""The clusters of every release of statistics, by which the site guards the next one.

The history spans all tables and versions, since any of them may hold the same records. It holds
hashes of IDs and cluster numbers, and it outlives the jobs' results.
"""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clearradius_site.agent.store.folder import StateFolder
from clearradius_site.agent.store.release_history_file import load_releases, save_releases
from clearradius_site.outputs.statistics.for_release import same_clusters
from clearradius_site.outputs.statistics.moments import Labels
from clearradius_site.tables.hashing import hash_ids


@dataclass(frozen=True)
class ReleaseHistory:
    """Whoever changes the history holds the site's `changing_results` lock."""

    records: NDArray[np.uint64]
    """The hash of each ID that was in a table of which statistics were released."""
    labels: Labels
    """Releases × records, with -1 for a record that a release left out."""
    versions: list[int]
    """The table version that each release described."""

    @classmethod
    def load(cls, site: StateFolder) -> Self:
        return cls(*load_releases(site))

    def save(self, site: StateFolder) -> None:
        save_releases(site, self.records, self.labels, self.versions)

    def starting_with(self, ids: pl.Series) -> Self:
        """Reorder the history so that these records come first, in this order."""
        first = hash_ids(ids)
        _, known, places = np.intersect1d(first, self.records, return_indices=True)
        labels = np.full((len(self.labels), len(first)), -1, np.int16)
        labels[:, known] = self.labels[:, places]
        return replace(
            self,
            records=np.concatenate([first, np.delete(self.records, places)]),
            labels=np.hstack([labels, np.delete(self.labels, places, axis=1)]),
        )

    def including(self, version: int, first_labels: Labels) -> Self:
        """Add a release of the first records, unless that version's same clusters are there."""
        new = np.pad(first_labels, (0, len(self.records) - len(first_labels)), constant_values=-1)
        earlier = zip(self.versions, self.labels, strict=True)
        if any(each == version and same_clusters(labels, new) for each, labels in earlier):
            return self
        return replace(
            self, labels=np.vstack([self.labels, new]), versions=[*self.versions, version]
        )


def forget_released(site: StateFolder, ids: Sequence[str]) -> None:
    """Make these records nameless. They still count, or a later release could subtract them."""
    history = ReleaseHistory.load(site)
    forgotten = np.isin(history.records, hash_ids(pl.Series(ids)))
    if forgotten.any():
        records = history.records.copy()
        records[forgotten] = [secrets.randbits(64) for _ in range(forgotten.sum())]
        replace(history, records=records).save(site)
