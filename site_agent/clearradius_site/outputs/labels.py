"""The cluster of each row of a table."""

from collections.abc import Mapping

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clearradius_site.jobs.result import Result
from clearradius_site.tables import Table

_JOIN_BLOCK = 2**20


def row_labels(result: Result, table: Table) -> NDArray[np.int16]:
    """Give each row of the result's own table its cluster, or -1 if it is outside the job."""
    labels = np.full(table.values.shape[0], -1, np.int16)
    labels[result.records] = result.labels
    return labels


def carry_labels(
    labels: NDArray[np.int16], own: Table, others: Mapping[str, Table]
) -> dict[str, NDArray[np.int16]]:
    """Give each row of the other tables its cluster, or -1 where `own` lacks its ID.

    Sorting 56-bit hashes is several times faster and smaller than a join on text.
    """
    carried = dict.fromkeys(others, labels)
    shuffled = {
        site: table.ids
        for site, table in others.items()
        if own.ids is not None and table.ids is not None and not table.ids.equals(own.ids)
    }
    if own.ids is None or not shuffled:
        return carried
    # A label rides in the low byte of its ID's hash; 255 is -1, as there are fewer clusters.
    known = np.sort(own.ids.hash().to_numpy() << 8 | labels.astype(np.uint8))
    for site, ids in shuffled.items():
        blocks = (ids.slice(start, _JOIN_BLOCK) for start in range(0, len(ids), _JOIN_BLOCK))
        carried[site] = np.concatenate([_look_up(known, block) for block in blocks])
    return carried


def _look_up(known: NDArray[np.uint64], ids: pl.Series) -> NDArray[np.int16]:
    hashes = ids.hash().to_numpy() << 8
    # Searching in nearly sorted order stays in the cache, and sort is faster than argsort.
    rows = np.arange(len(ids), dtype=np.uint64)
    order = (np.sort(hashes // _JOIN_BLOCK * _JOIN_BLOCK | rows) & _JOIN_BLOCK - 1).view(np.int64)
    wanted = hashes.take(order)
    found = known.take(known.searchsorted(wanted), mode="clip") ^ wanted
    labels = np.empty(len(ids), np.int16)
    labels[order] = np.where(found < 255, found.astype(np.int16), -1)
    return labels
