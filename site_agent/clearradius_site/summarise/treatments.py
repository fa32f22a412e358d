"""Decides what kind of column each feature is, and so how the joint method's space treats it."""

import numpy as np
from numpy.typing import NDArray

from clearradius_site.summarise.column_statistics import SortedColumns, means, variances
from clearradius_site.summary.components import Components
from clearradius_site.summary.space import Mask, Scaled, Space
from clearradius_site.summary.summary import Scale
from clearradius_site.tables import Encoding

Treatments = NDArray[np.str_]
"""For each feature: measurement, ordinal, yes/no, category, count, sparse count or covariate."""

# Counts have a standard deviation of at least this share of their mean. Ages, blood pressures
# and other whole measurements stay near 0.3 or below.
_COUNT_VARIATION = 0.4
# With fewer columns than these, a record's total is more likely a finding than a depth.
_COUNT_COLUMNS, _SPARSE_COLUMNS = 20, 100
# Counts are sparse when this share of them is zero.
_SPARSE_SHARE = 0.7


def choose_treatments(columns: SortedColumns, encoding: Encoding) -> Treatments:
    """Take the treatments that the description sets, and detect the others from the values."""
    kinds = np.array([feature.kind for feature in encoding.features])
    declared = np.array([encoding.treatments.get(each.column, "") for each in encoding.features])
    is_open = np.isin(kinds, ("numeric", "boolean")) & (declared == "") & ~encoding.is_covariate
    is_count = _find_counts(columns, encoding, is_open)
    first_that_applies = [
        (encoding.is_covariate, "covariate"),
        (declared != "", declared),
        (kinds == "category", "category"),
        (is_count, "sparse count" if _are_sparse(columns, is_count) else "count"),
        (columns.distinct <= 2, "yes/no"),
        (kinds == "ordinal", "ordinal"),
    ]
    conditions, treatments = zip(*first_that_applies, strict=True)
    return np.asarray(np.select(conditions, treatments, default="measurement"))


def columns_by_treatment(
    space: Space, encoding: Encoding, scale: Scale
) -> dict[str, tuple[str, ...]]:
    """List a table's columns under what its fitted space does to them."""
    if isinstance(space, Components):
        is_skewed = space.logged & (space.treatments == "measurement")
        treatments = np.where(is_skewed, "skewed measurement", space.treatments)
    else:
        standardised = "standardised" if isinstance(space, Scaled) else "version 1"
        treatment = standardised if scale == "auto" else "as given"
        treatments = np.where(encoding.is_covariate, "covariate", treatment)
    names = np.array([feature.column for feature in encoding.features])
    return {
        treatment: tuple(dict.fromkeys(names[treatments == treatment].tolist()))
        for treatment in dict.fromkeys(treatments.tolist())
    }


def _find_counts(columns: SortedColumns, encoding: Encoding, is_open: Mask) -> Mask:
    """Mark the columns that count reads, words or codes, if most open columns do."""
    units, offsets = encoding.units, encoding.offsets
    # Rounding may have moved a stored zero a little.
    least = np.round((columns.least + offsets / units), 6)
    mean = means(columns.values) + offsets / units
    is_whole = _are_whole(columns, encoding)
    is_varied = np.sqrt(variances(columns.values)) > _COUNT_VARIATION * mean
    is_mostly_zero = (least == 0) & (columns.share_at_least > 1 / 2)
    found: Mask = is_open & (least >= 0) & is_varied & (is_whole | is_mostly_zero)
    if 2 * found.sum() > is_open.sum():
        if found.sum() >= _SPARSE_COLUMNS and _are_sparse(columns, found):
            return found
        found &= is_whole
        greatest = (columns.most * units + offsets)[found]
        if found.sum() >= _COUNT_COLUMNS and not _share_a_ceiling(greatest):
            return found
    return np.zeros_like(found)


def _are_whole(columns: SortedColumns, encoding: Encoding) -> Mask:
    """Mark the columns whose values differ by whole numbers."""
    above_least = (columns.values - columns.least) * encoding.units
    is_fraction = np.abs(above_least - np.rint(above_least)) > 1e-3
    whole: Mask = ~is_fraction.any(axis=0) & ((columns.most - columns.least) * encoding.units > 0.5)
    return whole


def _are_sparse(columns: SortedColumns, chosen: Mask) -> bool:
    return bool(columns.share_at_least[chosen].sum() > _SPARSE_SHARE * chosen.sum())


def _share_a_ceiling(greatest: NDArray[np.float64]) -> bool:
    """Say whether many columns end at one value, as ratings and pixels do and counts do not."""
    median, high = np.quantile(np.rint(greatest), [0.5, 0.9], method="lower")
    return bool(median == high)
