"""Tells missing-value codes and gross errors from values that are merely far out."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_SIZES = [99, 99.9, 99.99, 999.9, 999.99, 9999.9, 9999.99, 99999.9, 99999.99] + [
    float(spelling)
    for digits in range(3, 13)
    for spelling in (
        "9" * digits,
        "9" * (digits - 1) + "8",
        "9" * (digits - 1) + "7",
        "8" * digits,
        "7" * digits,
    )
]
CODES = np.array([-9, *_SIZES, *np.negative(_SIZES)])

# A gross error is at least this many times further from the median than any accepted value.
JUMP = 20
# With under ten distinct distances (counts, flags, scores), the spread says little.
_COARSE_JUMP = 1_000
MOST_ERRORS = 0.1  # of a column; codes may be any share


def is_wild_code(values: Floats, least: Any, most: Any) -> NDArray[np.bool_]:
    """A code such as -999 that stands well apart from the range of the other values."""
    gap, spread, size = np.maximum(least - values, values - most), most - least, np.abs(values)
    # A count may well happen to be 99 or 777, so those must stand further out.
    is_common = (size < 9_000) & (np.floor(size) != 999)
    apart = np.where(is_common, (gap > 4 * spread) & (spread > 0), gap > spread / 2)
    only_negative = (values < 0) & (least >= 0) & ((size > 9) | (gap > spread))
    return np.asarray(np.isin(values, CODES) & (gap > size / 4) & (apart | only_negative))


def reach(distances: Floats, counts: NDArray[Any]) -> Floats:
    """How far from the median a value may lie, given the sorted distances of those accepted.

    One row a column, NaN after its `counts`. The longer the tail already is, the further.
    """
    rows, last = np.arange(len(distances)), np.maximum(counts - 1, 0)
    furthest = distances[rows, last]
    typical = distances[rows, np.minimum(((distances == 0).sum(axis=1) + last + 1) // 2, last)]
    distinct = 1 + (distances[:, 1:] > distances[:, :-1]).sum(axis=1)
    least_jump = np.where(distinct < 10, _COARSE_JUMP, JUMP)
    return np.asarray(furthest * np.fmax(least_jump, 5 * furthest / typical))


def jumps(distances: Floats, counts: NDArray[Any]) -> NDArray[np.bool_]:
    """Where sorted distances leap, with few enough beyond for those to be errors."""
    beyond = counts[:, None] - np.arange(1, distances.shape[1])
    leap = (distances[:, 1:] > JUMP * distances[:, :-1]) & (distances[:, :-1] > 0)
    return np.asarray(leap & (beyond <= np.maximum(1, MOST_ERRORS * counts)[:, None]))


def accepted(values: Floats) -> Floats:
    """One column's sorted values, without the wild ones."""
    # Twice, because a gross error can hide a code by widening the range.
    return _without_codes(_without_errors(_without_codes(values[np.abs(values) < 1e300])))


def _without_codes(values: Floats) -> Floats:
    ordinary = values[~np.isin(values, CODES)]
    return values[~is_wild_code(values, ordinary[0], ordinary[-1])] if len(ordinary) else values


def _without_errors(values: Floats) -> Floats:
    if len(values) < 3:
        return values
    centred = values - np.median(values)
    distances = np.sort(np.abs(centred))[None]
    for count in np.flatnonzero(jumps(distances, np.array([len(values)]))) + 1:
        limit = reach(distances[:, :count], np.array([count]))[0]
        # Zero is a measurement, however far from the rest.
        is_far = (np.abs(centred) > limit) & (values != 0)
        far = np.unique(centred[is_far])
        # Errors repeat or scatter. Three different values close together are a cluster.
        is_cluster = (far[2:] - far[:-2] < np.abs(far[1:-1]) / 4).any()
        if distances[0, count] > limit and not is_cluster:
            return np.compress(~is_far, values)
    return values
