"""Fits a table's records to means that already exist, without moving any of them."""

import math
from dataclasses import replace

import numpy as np
import scipy
from numpy.typing import NDArray

from clearradius_shared.methods import GROUPING_METHOD
from clearradius_site.numerics.blocks import single_threaded_blas
from clearradius_site.numerics.sampling import Indices
from clearradius_site.summarise.build import start_summary
from clearradius_site.summarise.grouping import form_groups
from clearradius_site.summarise.ids import Ordered
from clearradius_site.summarise.kdtree import Points, group_sums
from clearradius_site.summarise.passes import (
    Views,
    each_alone,
    mean_points,
    new_groups,
    place_all,
    renumbered,
)
from clearradius_site.summary.summary import ABSENT, Summary, View
from clearradius_site.tables import Table

# This many newcomers form groups of their own that are fine enough for any job.
_MANY_NEWCOMERS = 20_000
# Newcomers are a new population when most lie this many group radii from the nearest mean, and
# they are enough for this many groups.
_FAR_RADII, _POPULATION_GROUPS = 4, 4


def carried(records: Summary, old: Summary) -> Summary:
    """Give the means of `old` to records that are still in its groups."""
    records = replace(records, views=old.views)
    if records.group_size > old.group_size:
        return with_full_groups(records)
    # A group that is small only because newcomers joined an old mean has lost nobody.
    counts = _counts(records.groups, old.views)
    unharmed = (counts > 0) & (counts == _counts(old.groups, old.views))
    intact = unharmed | (counts >= records.group_size)
    return _merged(records, intact) if intact.any() else with_full_groups(records)


def without_rows(summary: Summary, table_rows: Indices) -> Summary:
    """Return the summary of a table once these rows, in rising order, have been taken out."""
    kept = ~np.isin(summary.rows, table_rows)
    rows = summary.rows[kept]
    rows -= np.searchsorted(table_rows, rows).astype(rows.dtype)
    rest = replace(summary, digests=summary.digests[kept], rows=rows, groups=summary.groups[kept])
    return carried(rest, summary) if summary.views else rest


def with_full_groups(summary: Summary) -> Summary:
    """Pool and merge whole groups until each has the summary's group size."""
    size = summary.group_size
    if _counts(summary.groups, summary.views).sum() < size:
        return summary
    groups, views = _pooled(summary.groups, summary.views, size)
    counts = _counts(groups, views)
    return _merged(replace(summary, groups=groups, views=views), counts >= min(size, counts.max()))


def join_nearest(summary: Summary, table: Table, labels: Indices) -> Summary:
    """Send records with the same label to one mean. Those with a negative label get no group."""
    view, groups = summary.grouping_view, np.full(len(labels), ABSENT, np.int32)
    members = (labels >= 0) & table.present[summary.rows]
    labels = renumbered(labels[members])
    points = mean_points(table, summary.rows[members], labels, view.space)
    groups[members] = _nearest(points, view.means)[labels]
    return replace(summary, groups=groups)


def admit(summary: Summary, table: Table, may_average: NDArray[np.bool_]) -> Summary:
    """Give a group to every record that has values and no group yet.

    Newcomers join the nearest mean. Those that `may_average` marks form groups of their own
    instead if they are many, or a population that no old mean describes.
    """
    view, size = summary.grouping_view, summary.group_size
    new = (summary.groups == ABSENT) & table.present[summary.rows]
    many = min(_MANY_NEWCOMERS, size * len(view.means) + 1)
    if _need_own_groups(summary, table, new & may_average, many):
        summary = _with_own_groups(summary, table, new & may_average)
    return _with_all_placed(summary, table)


def as_newcomers(table: Table, old: Summary, order: Ordered | None = None) -> Summary:
    """Summarise records that are all new to `old`, for assigning them to its clusters."""
    summary = replace(start_summary(table, old.scale, old.group_size, order), views=old.views)
    with single_threaded_blas():
        if old.group_size == 1:
            return each_alone(summary, table, old.spaces)
        new = table.present[summary.rows]
        if _need_own_groups(summary, table, new, _MANY_NEWCOMERS):
            return _with_own_groups(summary, table, new)
        return _with_all_placed(summary, table)


def without_records(summary: Summary) -> Summary:
    """Keep what `as_newcomers` needs: its spaces, and its means unless they are rows."""
    if summary.group_size == 1:
        views = {name: replace(view, means=view.means[:0]) for name, view in summary.views.items()}
        summary = replace(summary, views=views)
    return replace(
        summary, digests=summary.digests[:0], rows=summary.rows[:0], groups=summary.groups[:0]
    )


def _need_own_groups(summary: Summary, table: Table, new: NDArray[np.bool_], many: int) -> bool:
    if new.sum() >= max(many, summary.group_size):
        return True
    if new.sum() < _POPULATION_GROUPS * summary.group_size:
        return False
    view = summary.grouping_view
    points = place_all(table, summary.rows[new], view.space)
    apart = ((points - view.means[_nearest(points, view.means)]) ** 2).sum(axis=1)
    return bool(np.median(apart) > _FAR_RADII**2 * np.trace(view.scatter))


def _with_own_groups(summary: Summary, table: Table, new: NDArray[np.bool_]) -> Summary:
    own, added = new_groups(table, summary.rows[new], summary.spaces, summary.group_size)
    groups = summary.groups.copy()
    groups[new] = own + len(summary.grouping_view.means)
    views = {
        name: replace(view, means=np.concatenate([view.means, added[name].means]))
        for name, view in summary.views.items()
    }
    return replace(summary, groups=groups, views=views)


def _with_all_placed(summary: Summary, table: Table) -> Summary:
    new = (summary.groups == ABSENT) & table.present[summary.rows]
    if not new.any():
        return summary
    view, groups = summary.grouping_view, summary.groups.copy()
    groups[new] = _nearest(place_all(table, summary.rows[new], view.space), view.means)
    return replace(summary, groups=groups)


def _counts(groups: NDArray[np.int32], views: Views) -> NDArray[np.intp]:
    return np.bincount(groups[groups != ABSENT], minlength=len(views[GROUPING_METHOD].means))


def _merged(summary: Summary, intact: NDArray[np.bool_]) -> Summary:
    """Renumber the intact groups from 0, and merge each other group whole into the nearest."""
    means, number = summary.grouping_view.means, np.cumsum(intact) - 1
    if not intact.all():
        number[~intact] = _nearest(means[~intact], means[intact])
    groups = np.where(summary.groups == ABSENT, ABSENT, number[summary.groups]).astype(np.int32)
    views = {name: replace(view, means=view.means[intact]) for name, view in summary.views.items()}
    return replace(summary, groups=groups, views=views)


def _pooled(groups: NDArray[np.int32], views: Views, size: int) -> tuple[NDArray[np.int32], Views]:
    """Pool whole groups towards `size` members. A pool's mean comes from their means alone."""
    counts = _counts(groups, views)
    used = np.flatnonzero(counts)
    per_pool = min(len(used), math.ceil(size / np.median(counts[used])))
    pools = np.zeros(len(counts), np.int32)
    pools[used] = (
        form_groups(views[GROUPING_METHOD].means[used], per_pool)
        if per_pool > 1
        else range(len(used))
    )
    totals = np.bincount(pools, counts)
    pooled: Views = {}
    for name, view in views.items():
        means = group_sums(view.means * counts[:, None], pools, len(totals)) / totals[:, None]
        scatter = view.scatter
        if scatter.size:
            apart = view.means - means[pools]
            scatter = scatter + (apart.T * counts) @ apart / counts.sum()
        pooled[name] = View(view.space, means.astype(view.means.dtype), scatter)
    return np.where(groups == ABSENT, ABSENT, pools[groups]).astype(np.int32), pooled


def _nearest(points: Points, means: Points) -> Indices:
    nearest: Indices = scipy.spatial.KDTree(means).query(points)[1]
    return nearest
