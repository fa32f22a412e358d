"""A site's whole description of a job's clusters: its columns and its outcome."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from clearradius_shared.errors import InputError
from clearradius_site.numerics.sampling import evenly
from clearradius_site.outputs.statistics import columns, survival
from clearradius_site.outputs.statistics.moments import (
    Floats,
    Labels,
    Moments,
    described_numbers,
    table_moments,
)
from clearradius_site.outputs.statistics.overlay import Overlay
from clearradius_site.outputs.statistics.survival_columns import read_survival
from clearradius_site.outputs.statistics.telling import most_telling
from clearradius_site.protocol.statistics import (
    ColumnStatistics,
    SiteStatistics,
    SurvivalStatistics,
)
from clearradius_site.tables import Table

UNGUARDED = 0
"""The group size that gives exact figures, which must stay at the site."""
# These keep a release small. They apply to used and to described columns separately.
_MAX_COLUMNS = 100
_MAX_CELLS = 1000
# In a larger table, the quantiles of the used columns come from an even sample.
_SAMPLE_CELLS = 4_000_000
_SAMPLE_RECORDS = 20_000
_OVERLAPPING = "beside an earlier release, the figures could single out a few records"


def describe_clusters(
    site: str,
    table: Table,
    labels: Labels,
    moments: Moments,
    group_size: int,
    overlay: Overlay | None = None,
) -> SiteStatistics:
    """Work out every figure that rests on at least `group_size` records.

    `labels` has an entry per row of the table, with -1 for a row outside the job, and `moments`
    are the table's by those labels. `overlay` lays them over the labels of earlier releases.
    """
    clusters = moments.mean.shape[1]
    chosen, omissions = _most_telling_columns(moments), []
    if overlay and (exposed := _exposed_columns(table, overlay) & set(chosen)):
        chosen = [name for name in chosen if name not in exposed]
        omissions.append(f"{len(exposed):,} of the columns are withheld: {_OVERLAPPING}.")
    outcome = None
    try:
        outcome = _describe_outcome(table, labels, clusters, group_size, overlay)
    except InputError as error:
        omissions.append(f"Survival is left out. {error}")
    describe = _column_describer(table, labels, group_size)
    return SiteStatistics(
        site=site,
        group_size=group_size,
        columns=tuple(describe(moments.column(name)) for name in chosen),
        column_counts=Counter(moments.measures[rows[0]].use for rows in moments.rows.values()),
        survival=outcome,
        omissions=tuple(omissions),
    )


def _most_telling_columns(moments: Moments) -> list[str]:
    """Choose the columns to describe, and return their names in the table's order."""
    limit = min(_MAX_COLUMNS, _MAX_CELLS // moments.mean.shape[1])
    chosen: set[str] = set()
    for use in ("used", "described"):
        rows = [row for row, measure in enumerate(moments.measures) if measure.use == use]
        ranked = (moments.measures[rows[place]] for place in most_telling(moments.difference[rows]))
        chosen.update(list(dict.fromkeys(measure.column for measure in ranked))[:limit])
    return [name for name in moments.rows if name in chosen]


def _exposed_columns(table: Table, overlay: Overlay) -> set[str]:
    """Find the columns in which blanks or a rare level leave few records behind a difference."""
    by_part = table_moments(table, overlay.parts, len(overlay.sizes))
    exposed = set()
    for name in by_part.rows:
        column = by_part.column(name)
        is_share = column.measures[0].is_share
        counts = columns.level_counts(column).values() if is_share else column.records
        if not all(map(overlay.protects, counts)):
            exposed.add(name)
    return exposed


def _describe_outcome(
    table: Table, labels: Labels, clusters: int, group_size: int, overlay: Overlay | None
) -> SurvivalStatistics | None:
    outcome = read_survival(table)
    if outcome is None:
        return None
    if overlay and not survival.is_protected(outcome, overlay):
        raise InputError(f"It is withheld: {_OVERLAPPING}.")
    return survival.describe_survival(outcome, labels, clusters, group_size, overlay)


def _column_describer(
    table: Table, labels: Labels, group_size: int
) -> Callable[[Moments], ColumnStatistics]:
    """Read the sample of rows once, for all columns."""
    features = {feature.column: place for place, feature in enumerate(table.encoding.features)}
    size = min(_SAMPLE_RECORDS, _SAMPLE_CELLS // max(len(features), 1))
    sampled = evenly(np.flatnonzero(labels >= 0), max(size, 1))
    sample = table.original(sampled)

    def values_of(name: str) -> tuple[Floats, Labels]:
        if name in features:
            return sample[:, features[name]], labels[sampled]
        return described_numbers(table.described[name]), labels

    def describe(column: Moments) -> ColumnStatistics:
        measure = column.measures[0]
        if measure.is_share:
            return columns.describe_levels(column, group_size)
        return columns.describe_numbers(column, *values_of(measure.column), group_size)

    return describe
