"""Carries groups over to a changed table.

Regrouping would let a partner intersect two groupings, and moving a mean would give away the
record that moved it. So records keep their groups and groups keep their means.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from clearradius_site.numerics.blocks import single_threaded_blas, spans
from clearradius_site.numerics.sampling import Indices
from clearradius_site.summarise.grouping import form_groups
from clearradius_site.summarise.ids import Ordered, find, id_order
from clearradius_site.summarise.kdtree import Points, group_sums
from clearradius_site.summarise.passes import (
    Spaces,
    Views,
    each_alone,
    new_groups,
    place_all,
)
from clearradius_site.summary.space import Scaled
from clearradius_site.summary.summary import ABSENT, Summary, View
from clearradius_site.tables import Encoding, Table

# This many newcomers form groups of their own that are fine enough for any job.
_CROWD = 20_000
# Newcomers are strangers when most lie this many group radii from the nearest mean.
_STRANGE = 4


def next_version(
    draft: Summary, table: Table, old: Summary, old_table: Table, fit_spaces: Callable[[], Spaces]
) -> Summary:
    """Fill in `draft`, which has the new table's records and no groups yet."""
    groups, views, size = _unchanged(draft, table, old, old_table), old.views, draft.group_size
    same_space = table.encoding.features == old_table.encoding.features and draft.scale == old.scale
    counts = _counts(groups, views)
    if counts.sum() < size and not same_space:
        held = table.present[draft.rows]
        groups[held], views = new_groups(table, draft.rows[held], fit_spaces(), size)
        return replace(draft, groups=groups, views=views)

    intact = counts >= size
    if same_space and size <= old.group_size:
        # A group that is small only because newcomers joined an old mean has lost nobody.
        intact |= (counts > 0) & (counts == _counts(old.groups, views))
    if counts.sum() >= size and (size > old.group_size or not intact.any()):
        groups, views = _pooled(groups, views, size)
        counts = _counts(groups, views)
        intact = counts >= min(size, counts.max())
    if intact.any():
        groups = _merge_into(groups, views["joint"].means, intact)
        views = {name: replace(view, means=view.means[intact]) for name, view in views.items()}
    carried = replace(draft, groups=groups, views=views)
    if not same_space:
        carried = _in_spaces(carried, table, old_table.encoding, fit_spaces())
    return _admit(carried, table, min(_CROWD, size * len(views["joint"].means) + 1))


def as_newcomers(table: Table, old: Summary, order: Ordered | None = None) -> Summary:
    """The summary of records that are all new to `old`, for assigning them to its clusters."""
    digests, rows = order or id_order(table)
    groups = np.full(len(rows), ABSENT, np.int32)
    draft = replace(old, digests=digests, rows=rows, groups=groups)
    with single_threaded_blas():
        if old.group_size == 1:
            return each_alone(draft, table, {name: view.space for name, view in old.views.items()})
        return _admit(draft, table, _CROWD)


def without_records(summary: Summary) -> Summary:
    """What `as_newcomers` needs of a summary: its spaces, and its means unless they are rows."""
    if summary.group_size == 1:
        views = {name: replace(view, means=view.means[:0]) for name, view in summary.views.items()}
        summary = replace(summary, views=views)
    return replace(
        summary, digests=summary.digests[:0], rows=summary.rows[:0], groups=summary.groups[:0]
    )


def _admit(summary: Summary, table: Table, crowd: int) -> Summary:
    """Newcomers join the nearest group without moving its mean; a crowd forms its own.

    So do strangers, such as a new population, whom no old mean would describe.
    """
    new = (summary.groups == ABSENT) & table.present[summary.rows]
    rows, views = summary.rows[new], summary.views
    if not len(rows):
        return summary
    joint, groups = views["joint"], summary.groups.copy()
    if len(rows) < max(crowd, summary.group_size):
        points = place_all(table, rows, joint.space)
        groups[new] = nearest = _nearest(points, joint.means)
        apart = np.median(((points - joint.means[nearest]) ** 2).sum(axis=1))
        if apart <= _STRANGE**2 * np.trace(joint.scatter) or len(rows) < 4 * summary.group_size:
            return replace(summary, groups=groups)
    spaces = {name: view.space for name, view in views.items()}
    own, added = new_groups(table, rows, spaces, summary.group_size)
    groups[new] = own + len(joint.means)
    grown: Views = {
        name: replace(view, means=np.concatenate([view.means, added[name].means]))
        for name, view in views.items()
    }
    return replace(summary, groups=groups, views=grown)


def _unchanged(draft: Summary, table: Table, old: Summary, old_table: Table) -> NDArray[np.int32]:
    """The old group of each record whose values are the same in the columns that both have."""
    before = find(draft.digests, old.digests)
    groups = np.where((before >= 0) & table.present[draft.rows], old.groups[before], ABSENT)
    ours, theirs = _shared_features(table.encoding, old_table.encoding)
    stayed = np.flatnonzero(groups != ABSENT)
    for span in spans(len(stayed), max(table.values.shape[1], old_table.values.shape[1])):
        records = stayed[span]
        now = table.original(draft.rows[records])[:, ours]
        then = old_table.original(old.rows[before[records]])[:, theirs]
        # Either table may be held in float32, and each about its own offsets.
        slack = 1e-6 * (
            abs(now - table.encoding.offsets[ours]) + abs(then - old_table.encoding.offsets[theirs])
        )
        differs = (abs(now - then) > slack) | (np.isnan(now) != np.isnan(then))
        groups[records[differs.any(axis=1)]] = ABSENT
    return groups


def _shared_features(new: Encoding, old: Encoding) -> tuple[list[int], list[int]]:
    places = {(each.name, each.kind): place for place, each in enumerate(old.features)}
    found = [places.get((each.name, each.kind)) for each in new.features]
    shared = {ours: theirs for ours, theirs in enumerate(found) if theirs is not None}
    return list(shared), list(shared.values())


def _counts(groups: NDArray[np.int32], views: Views) -> NDArray[np.intp]:
    return np.bincount(groups[groups != ABSENT], minlength=len(views["joint"].means))


def _merge_into(
    groups: NDArray[np.int32], means: Points, intact: NDArray[np.bool_]
) -> NDArray[np.int32]:
    """Renumber the intact groups from 0, and merge each other group whole into the nearest."""
    number = np.cumsum(intact) - 1
    if not intact.all():
        number[~intact] = _nearest(means[~intact], means[intact])
    return np.where(groups == ABSENT, ABSENT, number[groups]).astype(np.int32)


def _pooled(groups: NDArray[np.int32], views: Views, size: int) -> tuple[NDArray[np.int32], Views]:
    """Pool whole groups towards `size` members. A pool's mean comes from their means alone."""
    counts = _counts(groups, views)
    used = np.flatnonzero(counts)
    per_pool = min(len(used), math.ceil(size / np.median(counts[used])))
    pools = np.zeros(len(counts), np.int32)
    pools[used] = (
        form_groups(views["joint"].means[used], per_pool) if per_pool > 1 else range(len(used))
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


def _in_spaces(summary: Summary, table: Table, old: Encoding, spaces: Spaces) -> Summary:
    """The same groups in new spaces. Only columns that had no mean yet are averaged."""
    kept = summary.groups != ABSENT
    groups, rows = summary.groups[kept], summary.rows[kept]
    blocks = spans(len(rows), table.values.shape[1])
    means = np.zeros((len(summary.views["joint"].means), table.values.shape[1]))
    for span in blocks:
        np.add.at(means, groups[span], table.rows(rows[span]))
    means /= np.bincount(groups)[:, None]
    # An agent's summaries have this view, which holds a mean for every column.
    if (by_column := summary.views.get("classic")) and isinstance(
        scaled := by_column.space, Scaled
    ):
        ours, theirs = _shared_features(table.encoding, old)
        stored = by_column.means / np.where(scaled.factor, scaled.factor, 1) + scaled.centre
        stored = (stored * old.units + old.offsets)[:, theirs]
        means[:, ours] = (stored - table.encoding.offsets[ours]) / table.encoding.units[ours]

    views: Views = {}
    for name, space in spaces.items():
        placed = space.place(means.astype(table.values.dtype))
        scatter = np.zeros((placed.shape[1] if name == "joint" else 0,) * 2)
        for span in blocks if scatter.size else ():
            apart = space.place(table.rows(rows[span])) - placed[groups[span]]
            scatter += apart.T @ apart
        views[name] = View(space, placed, scatter / len(rows))
    return replace(summary, views=views)


def _nearest(points: Points, means: Points) -> Indices:
    from scipy.spatial import KDTree

    nearest: Indices = KDTree(means).query(points)[1]
    return nearest
