"""The guard across releases: no sum or difference of released figures rests on a few records.

A released count or mean is a sum over one cluster. Whatever a reader gets by adding and subtracting
such sums is a weighted sum over records, whose weights are a combination of the clusters' 0/1
indicators. The guard is that every such combination gives a weight to at least a group of records.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray

from clearradius_site.outputs.statistics.moments import Labels


class Overlay:
    """Several clusterings laid over each other. A part is the records on which they all agree."""

    def __init__(self, clusterings: Sequence[Labels], rows: int, group_size: int) -> None:
        """Each clustering labels the same records, with -1 for a record that it leaves out.

        The first `rows` records are the table's. The rest were released earlier and have left it.
        """
        parts = np.zeros(len(clusterings[0]), np.int64)
        for labels in clusterings:
            pairs = parts * (int(labels.max()) + 2) + labels + 1
            _, examples, parts = np.unique(pairs, return_index=True, return_inverse=True)
        self.parts = parts[:rows]
        """The part of each row of the table."""
        self.sizes = np.bincount(parts)
        self._indicators = np.hstack(
            [labels[examples, None] == np.arange(labels.max() + 1) for labels in clusterings]
        ).astype(np.float64)
        self._rank = np.linalg.matrix_rank(self._indicators)
        self._group_size = group_size
        self._answers: dict[bytes, bool] = {}

    def protects_rows(self, chosen: NDArray[np.bool_]) -> bool:
        """Tell whether every combination of clusters weighs at least a group of the chosen rows."""
        return self.protects(np.bincount(self.parts[chosen], minlength=len(self.sizes)))

    def protects(self, counts: NDArray[Any]) -> bool:
        """Tell whether every combination weighs a group of records, given the number per part."""
        enough = np.minimum(counts, self._group_size).astype(np.int64)
        if enough.tobytes() not in self._answers:
            self._answers[enough.tobytes()] = self._holds_disjoint_bases(enough.copy())
        return self._answers[enough.tobytes()]

    def _holds_disjoint_bases(self, left: NDArray[np.int64]) -> bool:
        """Look for as many disjoint sets of records as the group size, each of full rank.

        No combination can vanish on a set of full rank, so it weighs a record of every set. The
        search is greedy: it may refuse what is safe, but never accepts what is not.
        """
        for _ in range(self._group_size):
            _, by_preference = scipy.linalg.qr(self._indicators.T * left, mode="r", pivoting=True)
            basis = by_preference[: self._rank]
            if np.linalg.matrix_rank(self._indicators[basis] * left[basis, None]) < self._rank:
                return False
            left[basis] -= 1
        return True
