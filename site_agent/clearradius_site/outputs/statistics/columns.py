"""One column's statistics per cluster, guarded so that each rests on a group of records.

A group size of 0 gives the exact figures, for a report that stays at the site.
"""

import numpy as np

from clearradius_site.outputs.statistics.association import levels_association, numbers_association
from clearradius_site.outputs.statistics.moments import OTHER_LEVELS, Floats, Labels, Moments
from clearradius_site.outputs.statistics.rounding import significant, to_step
from clearradius_site.outputs.statistics.small_counts import guarded_counts
from clearradius_site.protocol.statistics import ColumnStatistics, Numbers

YES, NO = "yes", "no"
# A quantile is some record's value, so it is rounded to a step of at most this share of the
# cluster's interquartile range, or of its standard deviation if that range is 0.
_QUANTILE_STEP = 1 / 4
_MEAN_STEP = 1 / 1000
# A count, a mean and a standard deviation together give the counts of up to this many values.
_SOLVABLE_VALUES = 3


def level_counts(column: Moments) -> dict[str, Floats]:
    """Count the records per cluster at each level of a category, or at yes and no."""
    counts = np.round(np.nan_to_num(column.mean) * column.records)
    rest = column.records[0] - counts.sum(axis=0)
    if column.measures[0].kind == "boolean":
        return {YES: counts[0], NO: rest}
    levels = {str(measure.level): row for measure, row in zip(column.measures, counts, strict=True)}
    levels[OTHER_LEVELS] = levels.get(OTHER_LEVELS, 0) + rest
    return {level: row for level, row in levels.items() if row.any()}


def describe_levels(column: Moments, group_size: int) -> ColumnStatistics:
    """Count each level. Rare levels are pooled, since even their names say too much."""
    measure, counts = column.measures[0], level_counts(column)
    rare = [level for level, row in counts.items() if row.sum() < group_size]
    if rare and measure.kind != "boolean":
        pooled = [
            counts.pop(level) for level in dict.fromkeys([*rare, OTHER_LEVELS]) if level in counts
        ]
        counts[OTHER_LEVELS] = np.sum(pooled, axis=0)
    if len(counts) == 1 and group_size:
        # Without a second level, the count would give every record's value.
        counts.setdefault(OTHER_LEVELS, np.zeros_like(column.records[0]))
    records = _records(column, group_size)
    table = np.array(list(counts.values()), int).reshape(len(counts), len(records))
    by_cluster = [
        guarded_counts(cluster, group_size) if size else None
        for size, cluster in zip(records, table.T.tolist(), strict=True)
    ]
    levels = {
        level: tuple(cluster[place] if cluster else None for cluster in by_cluster)
        for place, level in enumerate(counts)
    }
    tested = measure.use == "described" and levels
    return ColumnStatistics(
        name=measure.column,
        use=measure.use,
        kind=measure.kind,
        records=records,
        levels=levels,
        association=levels_association(levels.values()) if tested else None,
    )


def describe_numbers(
    column: Moments, values: Floats, labels: Labels, group_size: int
) -> ColumnStatistics:
    """Give means and quantiles. `values` and `labels` may cover just a sample of the records."""
    measure, records = column.measures[0], _records(column, group_size)
    known = np.isfinite(values)
    samples = {
        cluster: np.sort(values[known & (labels == cluster)])
        for cluster, size in enumerate(records)
        if size
    }
    numbers = {
        cluster: _numbers(sample, column.mean[0, cluster], column.sd[0, cluster], group_size)
        for cluster, sample in samples.items()
    }
    association = None
    if measure.use == "described":
        coarse = group_size > 0 and any(each.sd is None for each in numbers.values())
        tested = [sample for sample in samples.values() if len(sample)]
        association = numbers_association(tested, coarse=coarse)
    return ColumnStatistics(
        name=measure.column,
        use=measure.use,
        kind=measure.kind,
        records=records,
        numbers=tuple(numbers.get(cluster) for cluster in range(len(records))),
        association=association,
    )


def _records(column: Moments, group_size: int) -> tuple[int | None, ...]:
    return tuple(int(size) if size >= max(group_size, 1) else None for size in column.records[0])


def _numbers(ordered: Floats, mean: float, sd: float, group_size: int) -> Numbers:
    """Describe one cluster's sorted values, leaving out each figure that would expose a few."""
    if not len(ordered):
        return Numbers()
    places = np.multiply([0.25, 0.5, 0.75], len(ordered) - 1)
    quantiles = np.interp(places, np.arange(len(ordered)), ordered)
    spread = quantiles[2] - quantiles[0] or ordered.std()
    step = spread * (_QUANTILE_STEP if group_size else _MEAN_STEP)
    low, median, high = (to_step(quantile, step) for quantile in quantiles)
    repeats = np.unique_counts(ordered).counts
    # The mean of values that are nearly all equal would give away the few others.
    has_mean = len(ordered) - repeats.max() >= group_size or len(repeats) == len(ordered)
    solvable = len(repeats) <= _SOLVABLE_VALUES and repeats.min() < group_size
    return Numbers(
        mean=to_step(mean, np.nan_to_num(sd) * _MEAN_STEP) if has_mean else None,
        sd=significant(sd) if has_mean and not solvable and np.isfinite(sd) else None,
        # A quantile needs a group of records on either side of it.
        median=median if len(ordered) >= 2 * group_size else None,
        quartiles=(low, high) if len(ordered) >= 4 * group_size else None,
    )
