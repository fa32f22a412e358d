"""Tells missing-value codes and gross errors from values that are merely far out."""

from typing import Any, NamedTuple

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
# One cell with such a code is enough, if it stands well apart from the other values.
_CODES = np.array([-9, *_SIZES, *np.negative(_SIZES)])
# Questionnaires use these for "refused" and the like. They count only where they are repeated.
_TWO_DIGITS = [66, 77, 88, 96, 97, 98]
_ANSWER_CODES = np.array([*_CODES, *_TWO_DIGITS, *np.negative(_TWO_DIGITS), -1, -2, -3, -7, -8])
_LONGEST_SCALE = 12

# A gross error is at least this many times further from the median than any accepted value.
JUMP = 20
# With under ten distinct distances (counts, flags, scores), the spread says little.
_COARSE_JUMP = 1_000
MOST_ERRORS = 0.1  # At most this share of a column is errors. Codes may be any share.


class Screened(NamedTuple):
    accepted: Floats
    codes: list[float]  # These were told by their repeats, which later records may not show.


def is_wild_code(values: Floats, least: Any, most: Any) -> NDArray[np.bool_]:
    """Flag the codes, such as -999, that stand well apart from the range of the other values."""
    gap, spread, size = np.maximum(least - values, values - most), most - least, np.abs(values)
    # A count may well happen to be 99 or 777, so those must stand further out.
    is_common = (size < 9_000) & (np.floor(size) != 999)
    apart = np.where(is_common, (gap > 4 * spread) & (spread > 0), gap > spread / 2)
    only_negative = (values < 0) & (least >= 0) & ((size > 9) | (gap > spread))
    return np.asarray(np.isin(values, _CODES) & (gap > size / 4) & (apart | only_negative))


def reach(distances: Floats, counts: NDArray[Any]) -> Floats:
    """Return how far from the median a value may lie, which is further where the tail is long.

    Each column has a row of the sorted distances of its accepted values, with NaN after its count.
    """
    rows, last = np.arange(len(distances)), np.maximum(counts - 1, 0)
    furthest = distances[rows, last]
    typical = distances[rows, np.minimum(((distances == 0).sum(axis=1) + last + 1) // 2, last)]
    distinct = 1 + (distances[:, 1:] > distances[:, :-1]).sum(axis=1)
    least_jump = np.where(distinct < 10, _COARSE_JUMP, JUMP)
    return np.asarray(furthest * np.fmax(least_jump, 5 * furthest / typical))


def _jumps(distances: Floats, counts: NDArray[Any]) -> NDArray[np.bool_]:
    """Flag where sorted distances leap, with few enough beyond for those to be errors."""
    beyond = counts[:, None] - np.arange(1, distances.shape[1])
    leap = (distances[:, 1:] > JUMP * distances[:, :-1]) & (distances[:, :-1] > 0)
    return np.asarray(leap & (beyond <= np.maximum(1, MOST_ERRORS * counts)[:, None]))


def may_be_wild(columns: Floats, distances: Floats, counts: NDArray[Any]) -> NDArray[np.bool_]:
    """Flag the columns worth screening. Each has a sorted row, with NaN after its count."""
    rows = np.arange(len(columns))
    least, most = columns[:, 0], columns[rows, np.maximum(counts - 1, 0)]
    suspect = np.asarray(_jumps(distances, counts).any(axis=1))
    for end in (least, most):
        suspect |= (np.isin(end, _ANSWER_CODES) & (np.abs(end) > 3)) | (np.abs(end) >= 1e300)
    suspect |= np.isin(least, _ANSWER_CODES) & (most > 1) & ~(columns == 0).any(axis=1)
    suspect |= (most % 50 == 0) & (columns[rows, np.maximum(counts - 3, 0)] == most)
    return suspect


def screen(values: Floats) -> Screened:
    """Return one column's sorted values without the codes and the gross errors."""
    values, codes = without_codes(values)
    # The codes are looked for again, because a gross error can hide one by widening the range.
    return Screened(_without_distant_codes(_without_errors(values)), codes)


def without_codes(values: Floats) -> Screened:
    """Return one column's sorted values without the codes for missing cells."""
    values = values[np.abs(values) < 1e300]
    codes = _answer_codes(values)
    values = _without_distant_codes(values[~np.isin(values, codes)])
    if _has_ceiling_code(values):
        codes, values = [*codes, float(values[-1])], values[values < values[-1]]
    return Screened(values, codes)


def _answer_codes(values: Floats) -> list[float]:
    """Return the repeated codes that lie off a scale: 77 beside 1 to 5, or -1 beside 18 to 90."""
    is_candidate = np.isin(values, _ANSWER_CODES)
    answers, candidates = values[~is_candidate], values[is_candidate]
    if len(values) < 20 or not len(answers) or not 0 <= answers[0] < answers[-1]:
        return []
    is_scale = answers[-1] <= _LONGEST_SCALE and not (answers % 1).any()
    high, low = candidates[candidates > 0], candidates[candidates <= -7]
    small = candidates[(candidates < 0) & (candidates > -7)]
    # Small negative numbers are real if they mirror the positive ones, or run on through zero.
    runs_on = -answers[-1] in small or (answers[0] == 0 and not (low >= -9).any())
    codes = [
        *(high if is_scale and len(high) > 1 else ()),
        *(low if len(low) > 1 else ()),
        *(small if len(small) + len(low) > 2 and not runs_on else ()),
    ]
    return sorted(set(map(float, codes)))


def _has_ceiling_code(values: Floats) -> bool:
    """Say whether a round number repeats far above all the others, as an age of 300 does."""
    rest = values[values < values[-1]] if len(values) else values
    if not 3 <= len(values) - len(rest) <= len(values) / 4 or values[-1] % 50 or values[-1] <= 0:
        return False
    return bool(values[-1] - rest[-1] > 2 * (rest[-1] - rest[0])) and len(np.unique(rest)) >= 10


def _without_distant_codes(values: Floats) -> Floats:
    ordinary = values[~np.isin(values, _CODES)]
    if not len(ordinary):
        return values
    is_code = is_wild_code(values, ordinary[0], ordinary[-1])
    # Counts and laboratory values have long tails, in which one cell may well look like a code.
    has_long_tail = ordinary[0] >= 0 and ordinary[-1] > JUMP * np.median(ordinary)
    if has_long_tail and np.count_nonzero(is_code & (values > 0)) == 1:
        is_code &= (values < 0) | (values > max(100, 10 * ordinary[-1]))
    return values[~is_code]


def _without_errors(values: Floats) -> Floats:
    if len(values) < 3:
        return values
    centred = values - np.median(values)
    distances = np.sort(np.abs(centred))[None]
    for count in np.flatnonzero(_jumps(distances, np.array([len(values)]))) + 1:
        limit = reach(distances[:, :count], np.array([count]))[0]
        # Zero is a measurement, however far from the rest.
        is_far = (np.abs(centred) > limit) & (values != 0)
        far = np.unique(centred[is_far])
        # Errors repeat or scatter. Three different values close together are a cluster.
        is_cluster = (far[2:] - far[:-2] < np.abs(far[1:-1]) / 4).any()
        if distances[0, count] > limit and not is_cluster:
            return np.compress(~is_far, values)
    return values
