"""Which cells of a partner's profiles.csv are blanked, as they describe too few records."""

from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from clearradius_site.outputs.statistics.moments import Floats, Moments


def suppress(moments: Moments, least: int) -> tuple[Moments, NDArray[np.bool_]]:
    """Drop the levels that fewer than `least` records have, and mark the cells to hide.

    The target knows each cluster's size, so a hidden count must not follow from the others.
    """
    hidden = moments.records < least
    counts = _counts(moments)
    measures = moments.measures
    rare = np.array([measure.level is not None for measure in measures], bool)
    rare &= counts.sum(axis=1) < least
    counted = np.flatnonzero(~rare & ~np.isnan(counts).any(axis=1))
    for _, group in groupby(counted, lambda row: measures[row].column):
        rows = list(group)
        hidden[rows] |= _small_cells(counts[rows], moments.records[rows[0]], least)
    kept = np.flatnonzero(~rare)
    return moments.take(kept.tolist()), hidden[kept]


def _counts(moments: Moments) -> Floats:
    """Count the records at the upper value of each two-valued measure, which its mean gives away.

    NaN for other measures.
    """
    low = np.array([measure.least for measure in moments.measures])
    high = np.array([measure.most for measure in moments.measures])
    is_share = np.array([measure.is_share for measure in moments.measures], bool)
    low, span = np.where(is_share, 0, low)[:, None], np.where(is_share, 1, high - low)[:, None]
    span = np.where(span > 0, span, np.inf)
    share = np.nan_to_num((moments.mean - low) / span)
    # Values within a range reach this variance only if all of them lie at its ends.
    scatter = np.nan_to_num(moments.sd / span) ** 2 * (moments.records - 1)
    shortfall = (moments.records * share * (1 - share) - scatter).sum(axis=1)
    two_valued = is_share | (np.abs(shortfall) <= 1e-6 * moments.records.sum(axis=1))
    return np.where(two_valued[:, None], np.round(share * moments.records), np.nan)


def _small_cells(counts: Floats, records: Floats, least: int) -> NDArray[np.bool_]:
    """Mark the cells to hide, given one column's counts as levels × clusters."""
    hidden = (counts > 0) & (counts < least)
    # Subtraction gives the total of the hidden cells and of the levels that have no row.
    unlisted = records - counts.sum(axis=0)
    total = (counts * hidden).sum(axis=0) + unlisted
    pieces = hidden.sum(axis=0) + (unlisted > 0)
    exposed = (total > 0) & (total < least) | (pieces == 1) & hidden.any(axis=0)
    next_smallest = np.where(counts >= least, counts, np.inf).argmin(axis=0)
    hidden[next_smallest[exposed], np.flatnonzero(exposed)] = True
    return hidden
