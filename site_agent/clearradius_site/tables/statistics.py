"""Each feature's fill value and accepted range, whatever the order of the rows."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import wild
from .cells import Matrix
from .hashing import hash_rows

SAMPLE = 4_096
SLAB_CELLS = 2**16  # stays in the processor's cache

# Goes through the table once, in slabs of at most `slab_rows` rows.
Slabs = Callable[[], Iterator[Matrix]]


class Statistics(NamedTuple):
    """One entry a feature. NaN where it has no value."""

    offset: Matrix
    least: Matrix
    most: Matrix
    reach: Matrix
    is_binary: NDArray[np.bool_]
    is_serial: NDArray[np.bool_]  # whole numbers that never repeat
    had_wild: NDArray[np.bool_]


def slab_rows(width: int) -> int:
    return max(1, SLAB_CELLS // width)


def tiled(row: Matrix, records: int) -> Matrix:
    """A row repeated to the size of a slab: numpy broadcasts over short rows slowly."""
    return np.tile(row, (min(records, slab_rows(len(row))), 1))


def representative_rows(
    slabs: Slabs, records: int, hashes: NDArray[np.uint64] | None
) -> list[Matrix]:
    """All of a small table. Of a large one, a sample and every value outside its range."""
    if records <= 2 * SAMPLE:
        return list(slabs())
    if hashes is None:
        hashes = np.concatenate([hash_rows(slab) for slab in slabs()])
    sampled = hashes < np.uint64(2**64 * SAMPLE // records)
    if abs(sampled.sum() - SAMPLE) > SAMPLE / 10:  # many equal rows, all in or all out
        return list(slabs())
    sample = np.concatenate([slab[flags] for slab, flags in _beside(slabs, sampled)])
    least = tiled(np.fmin.reduce(sample, initial=np.inf), records)
    most = tiled(np.fmax.reduce(sample, initial=-np.inf), records)
    features, values = [], []
    for slab in slabs():
        outside = np.flatnonzero((slab < least[: len(slab)]) | (slab > most[: len(slab)]))
        features.append(outside % slab.shape[1])
        values.append(slab.ravel()[outside])
    return [sample, _stack(np.concatenate(features), np.concatenate(values), sample.shape[1])]


def _stack(features: NDArray[np.intp], values: Matrix, width: int) -> Matrix:
    """Each value in its feature's column, padded with NaN."""
    order = np.argsort(features)
    features = features[order]
    depth = np.arange(len(features)) - np.searchsorted(features, features)
    stacked = np.full((depth.max(initial=0) + 1, width), np.nan)
    stacked[depth, features] = values[order]
    return stacked


def _beside(slabs: Slabs, flags: NDArray[np.bool_]) -> Iterator[tuple[Matrix, NDArray[np.intp]]]:
    start = 0
    for slab in slabs():
        yield slab, np.flatnonzero(flags[start : start + len(slab)])
        start += len(slab)


def measure(rows: list[Matrix]) -> Statistics:
    step = max(1, 2**19 // sum(map(len, rows)))
    parts = []
    with np.errstate(all="ignore"):
        for start in range(0, rows[0].shape[1], step):
            columns = np.concatenate([slab[:, start : start + step] for slab in rows]).T.copy()
            columns += 0.0  # -0.0 and 0.0 would sort in the order they came
            columns.sort()
            parts.append(_measure_sorted(columns))
    return Statistics(*map(np.concatenate, zip(*parts, strict=True)))


def _measure_sorted(columns: Matrix, *, screen: bool = True) -> Statistics:
    """One row a feature, in ascending order with NaN last."""
    rows, counts = np.arange(len(columns)), (~np.isnan(columns)).sum(axis=1)
    last = np.maximum(counts - 1, 0)
    least, most = columns[:, 0].copy(), columns[rows, last]
    median = columns[rows, last // 2] / 2 + columns[rows, (last + 1) // 2] / 2
    distances = np.abs(columns - median[:, None])
    distances.sort()

    if screen:
        suspect = wild.jumps(distances, counts).any(axis=1)
        for end in (least, most):
            suspect |= np.isin(end, wild.CODES) | (np.abs(end) >= 1e300)
        had_wild = np.zeros(len(columns), bool)
        for row in np.flatnonzero(suspect):
            accepted = wild.accepted(columns[row, : counts[row]])
            had_wild[row] = len(accepted) < counts[row]
            columns[row, : len(accepted)], columns[row, len(accepted) :] = accepted, np.nan
        if had_wild.any():
            return _measure_sorted(columns, screen=False)._replace(had_wild=had_wild)

    distinct = 1 + (columns[:, 1:] > columns[:, :-1]).sum(axis=1)
    is_binary = (distinct == 2) & (least == 0) & (most == 1)
    is_serial = (distinct == counts) & (least % 1 == 0)
    is_serial[is_serial] = ~(columns[is_serial] % 1 > 0).any(axis=1)
    # The share of ones: the median would put every gap with the larger group.
    median[is_binary] = (columns[is_binary] == 1).sum(axis=1) / counts[is_binary]
    reach = np.minimum(wild.reach(distances, counts), 1e300)
    return Statistics(median, least, most, reach, is_binary, is_serial, np.zeros(len(rows), bool))
