"""Removes forgotten records from a table, and their values from its encoding and notes."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from clearradius_site.numerics.blocks import spans
from clearradius_site.tables import Table
from clearradius_site.tables.encoding import Feature

# Values may be stored in float32, about their feature's offset.
_ROUNDING = 1e-6


def without_traces(table: Table, rows: NDArray[np.intp]) -> Table:
    """Return the table less these rows, or the table itself if it shows nothing of them.

    An encoding passes from version to version, so its ranges can stem from records that this
    version does not hold. They are therefore narrowed even if there are no `rows`.
    """
    rest = table.without(rows) if len(rows) else table
    least, most = _ranges(rest)
    was_held = np.count_nonzero(table.original(rows) > 0.5, axis=0)
    features = []
    for at, feature in enumerate(table.encoding.features):
        if feature.level is not None and was_held[at] and not most[at] > 0.5:
            level = f"(forgotten level {at})"
            feature = feature._replace(name=f"{feature.column}={level}", level=level)
        elif feature.kind in ("numeric", "date"):
            feature = _narrowed(feature, float(least[at]), float(most[at]))
        features.append(feature)
    altered = {each.column for each in set(features) - set(table.encoding.features)}
    if rest is table and not altered:
        return table
    notes = tuple(
        replace(note, detail="") if note.name in altered or note.stray or note.wild else note
        for note in table.notes
    )
    return replace(rest, encoding=replace(table.encoding, features=tuple(features)), notes=notes)


def _ranges(table: Table) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return each feature's least and greatest value, or its offset if it has none."""
    least, most = np.full((2, table.values.shape[1]), np.nan)
    for span in spans(*table.values.shape):
        block = table.original(span)
        least, most = np.fmin(least, np.fmin.reduce(block)), np.fmax(most, np.fmax.reduce(block))
    empty, offsets = np.isnan(least), table.encoding.offsets
    return np.where(empty, offsets, least), np.where(empty, offsets, most)


def _narrowed(feature: Feature, least: float, most: float) -> Feature:
    """Fit the accepted range to the records, if it has an end that none of them reaches."""
    slack = _ROUNDING * max(abs(least - feature.offset), abs(most - feature.offset))
    if feature.least >= least - 2 * slack and feature.most <= most + 2 * slack:
        return feature
    # The reach is a multiple of the furthest value's distance, so it is cut to a power of two.
    reach = math.ldexp(0.5, math.frexp(feature.reach)[1])
    return feature._replace(least=least - slack, most=most + slack, reach=reach)
