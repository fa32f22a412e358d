"""Measures each feature's centre and accepted range, whatever the order of the rows."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..hashing import hash_rows
from ..records.cells import Matrix
from . import wild

SAMPLE = 4_096
BATCH_CELLS = 2**16  # This many stay in the processor's cache.

# A call goes through the table once, in batches of at most `batch_rows` rows.
Batches = Callable[[], Iterator[Matrix]]


class Statistics(NamedTuple):
    """Holds one entry for each feature. The numbers are NaN for a feature without values."""

    offset: Matrix
    least: Matrix
    most: Matrix
    reach: Matrix
    is_binary: NDArray[np.bool_]
    is_serial: NDArray[np.bool_]  # Its values are whole numbers that never repeat.
    had_wild: NDArray[np.bool_]
    codes: NDArray[np.object_]  # Each entry is None, or a list of the codes that were found.


def batch_rows(width: int) -> int:
    return max(1, BATCH_CELLS // width)


def tiled(row: Matrix, records: int) -> Matrix:
    """Repeat a row to the size of a batch, because numpy broadcasts over short rows slowly."""
    return np.tile(row, (min(records, batch_rows(len(row))), 1))


def representative_rows(
    batches: Batches, records: int, hashes: NDArray[np.uint64] | None
) -> list[Matrix]:
    """Return all of a small table, or else a sample and every value outside its range."""
    if records <= 2 * SAMPLE:
        return list(batches())
    if hashes is None:
        hashes = np.concatenate([hash_rows(batch) for batch in batches()])
    sampled = hashes < np.uint64(2**64 * SAMPLE // records)
    if abs(sampled.sum() - SAMPLE) > SAMPLE / 10:  # Many equal rows are all in or all out.
        return list(batches())
    sample = np.concatenate([batch[flags] for batch, flags in _beside(batches, sampled)])
    least = tiled(np.fmin.reduce(sample, initial=np.inf), records)
    most = tiled(np.fmax.reduce(sample, initial=-np.inf), records)
    features, values = [], []
    for batch in batches():
        outside = np.flatnonzero((batch < least[: len(batch)]) | (batch > most[: len(batch)]))
        features.append(outside % batch.shape[1])
        values.append(batch.ravel()[outside])
    return [sample, _stack(np.concatenate(features), np.concatenate(values), sample.shape[1])]


def _stack(features: NDArray[np.intp], values: Matrix, width: int) -> Matrix:
    """Put each value in its feature's column, padded with NaN."""
    order = np.argsort(features)
    features = features[order]
    depth = np.arange(len(features)) - np.searchsorted(features, features)
    stacked = np.full((depth.max(initial=0) + 1, width), np.nan)
    stacked[depth, features] = values[order]
    return stacked


def _beside(
    batches: Batches, flags: NDArray[np.bool_]
) -> Iterator[tuple[Matrix, NDArray[np.intp]]]:
    start = 0
    for batch in batches():
        yield batch, np.flatnonzero(flags[start : start + len(batch)])
        start += len(batch)


def measure(rows: list[Matrix], screened: NDArray[np.bool_]) -> Statistics:
    """Measure each feature. The wild values of those that are `screened` do not count."""
    step = max(1, 2**19 // sum(map(len, rows)))
    parts = []
    with np.errstate(all="ignore"):
        for start in range(0, rows[0].shape[1], step):
            columns = np.concatenate([batch[:, start : start + step] for batch in rows]).T.copy()
            columns += 0.0  # Otherwise -0.0 and 0.0 would sort in the order they came.
            columns.sort()
            parts.append(_measure_sorted(columns, screened[start : start + step]))
    return Statistics(*map(np.concatenate, zip(*parts, strict=True)))


def _measure_sorted(columns: Matrix, screened: NDArray[np.bool_]) -> Statistics:
    """Measure features that each have a row, in ascending order with NaN last."""
    rows, counts = np.arange(len(columns)), (~np.isnan(columns)).sum(axis=1)
    last = np.maximum(counts - 1, 0)
    least, most = columns[:, 0].copy(), columns[rows, last]
    median = columns[rows, last // 2] / 2 + columns[rows, (last + 1) // 2] / 2
    distances = np.abs(columns - median[:, None])
    distances.sort()

    had_wild, codes = np.zeros(len(rows), bool), np.full(len(rows), None)
    suspects = wild.may_be_wild(columns, distances, counts) & (screened | np.isinf(most - least))
    for row in np.flatnonzero(suspects):
        values = columns[row, : counts[row]]
        accepted, codes[row] = (
            wild.screen(values) if screened[row] else (values[np.isfinite(values)], None)
        )
        had_wild[row] = len(accepted) < counts[row]
        columns[row, : len(accepted)], columns[row, len(accepted) :] = accepted, np.nan
    if had_wild.any():
        return _measure_sorted(columns, np.zeros_like(screened))._replace(
            had_wild=had_wild, codes=codes
        )

    distinct = 1 + (columns[:, 1:] > columns[:, :-1]).sum(axis=1)
    is_binary = (distinct == 2) & (least == 0) & (most == 1)
    is_serial = (distinct == counts) & (least % 1 == 0)
    is_serial[is_serial] = ~(columns[is_serial] % 1 > 0).any(axis=1)
    # The centre is the share of ones, since the median would put every gap with the larger group.
    median[is_binary] = (columns[is_binary] == 1).sum(axis=1) / counts[is_binary]
    reach = np.minimum(wild.reach(distances, counts), 1e300)
    return Statistics(median, least, most, reach, is_binary, is_serial, had_wild, codes)
