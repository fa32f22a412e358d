"""Which clusters and records keep their places in refits on subsamples."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from clearradius_site.methods.comparing import Labels, cross_table
from clearradius_site.methods.interface import Refit


def stability(
    labels: Labels, refits: Sequence[Refit], clusters: int
) -> tuple[tuple[float, ...], NDArray[np.float32]]:
    """Per cluster, the mean Jaccard index with its best match in each refit (Hennig's measure).

    Per record, the share of the refits that drew it in which it was in that match; NaN if none did.
    """
    jaccard = np.zeros(clusters)
    drawn, stayed = np.zeros((2, len(labels)), np.float32)
    for each in refits:
        ours = labels[each.records]
        both = cross_table(ours, each.labels, clusters)
        either = both.sum(axis=1, keepdims=True) + both.sum(axis=0) - both
        overlap = both / np.maximum(either, 1)
        jaccard += overlap.max(axis=1) / len(refits)
        drawn[each.records] += 1
        stayed[each.records] += each.labels == overlap.argmax(axis=1)[ours]
    agreement = np.divide(stayed, drawn, out=np.full_like(drawn, np.nan), where=drawn > 0)
    return tuple(jaccard.tolist()), agreement
