"""Carries groups over to a changed table.

Regrouping would let a partner intersect two groupings, and moving a mean would give away the
record that moved it. So records keep their groups and groups keep their means.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from clearradius_site.blocks import single_threaded_blas, spans
from clearradius_site.summary.grouping import form_groups
from clearradius_site.summary.ids import Ordered, find, id_order
from clearradius_site.summary.kdtree import Points
from clearradius_site.summary.passes import (
    Indices,
    Spaces,
    Views,
    each_alone,
    measure_groups,
    new_groups,
    place_all,
)
from clearradius_site.summary.summary import ABSENT, Summary
from clearradius_site.tables import Table

# This many newcomers form groups of their own that are fine enough for any job.
_CROWD = 20_000


def next_version(
    draft: Summary, table: Table, old: Summary, old_table: Table, fit_spaces: Callable[[], Spaces]
) -> Summary:
    """Fill in `draft`, which has the new table's records and no groups yet."""
    before = find(draft.digests, old.digests)
    groups = np.where((before >= 0) & table.present[draft.rows], old.groups[before], ABSENT)
    views, size = old.views, draft.group_size
    same_columns = table.encoding.features == old_table.encoding.features
    if same_columns:
        stayed = np.flatnonzero(groups != ABSENT)
        for span in spans(len(stayed), table.values.shape[1]):
            records = stayed[span]
            differs = table.rows(draft.rows[records]) != old_table.rows(old.rows[before[records]])
            groups[records[differs.any(axis=1)]] = ABSENT

    means = views["joint"].means
    counts = _counts(groups, len(means))
    if same_columns and draft.scale == old.scale and size <= old.group_size:
        # A group that is small only because newcomers joined an old mean has lost nobody.
        intact = (counts >= size) | ((counts > 0) & (counts == _counts(old.groups, len(means))))
        if intact.any():
            groups = _merge_into(groups, means, intact)
            views = {name: replace(view, means=view.means[intact]) for name, view in views.items()}
    else:
        spaces = fit_spaces()
        if counts.sum() < size:
            held = table.present[draft.rows]
            groups[held], views = new_groups(table, draft.rows[held], spaces, size)
            return replace(draft, groups=groups, views=views)
        kept = groups != ABSENT
        groups[kept] = _coarsen(groups[kept], means, size, old.group_size)
        views = measure_groups(table, draft.rows[kept], groups[kept], spaces)
    crowd = min(_CROWD, size * len(views["joint"].means) + 1)
    return _admit(replace(draft, groups=groups, views=views), table, crowd)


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
    """Newcomers join the nearest group without moving its mean; a crowd forms its own."""
    new = (summary.groups == ABSENT) & table.present[summary.rows]
    rows, views = summary.rows[new], summary.views
    if not len(rows):
        return summary
    joint, groups = views["joint"], summary.groups.copy()
    if len(rows) < max(crowd, summary.group_size):
        groups[new] = _nearest(place_all(table, rows, joint.space), joint.means)
        return replace(summary, groups=groups)
    spaces = {name: view.space for name, view in views.items()}
    own, added = new_groups(table, rows, spaces, summary.group_size)
    groups[new] = own + len(joint.means)
    grown: Views = {
        name: replace(view, means=np.concatenate([view.means, added[name].means]))
        for name, view in views.items()
    }
    return replace(summary, groups=groups, views=grown)


def _counts(groups: NDArray[np.int32], count: int) -> NDArray[np.intp]:
    return np.bincount(groups[groups != ABSENT], minlength=count)


def _merge_into(
    groups: NDArray[np.int32], means: Points, intact: NDArray[np.bool_]
) -> NDArray[np.int32]:
    """Renumber the intact groups from 0, and merge each other group whole into the nearest."""
    number = np.cumsum(intact) - 1
    if not intact.all():
        number[~intact] = _nearest(means[~intact], means[intact])
    return np.where(groups == ABSENT, ABSENT, number[groups]).astype(np.int32)


def _coarsen(
    groups: NDArray[np.int32], means: Points, size: int, old_size: int
) -> NDArray[np.int32]:
    """Merge whole groups until each has `size` members, so that new means can be taken."""
    merged = -(-size // old_size)
    if 1 < merged <= len(means):
        coarse = form_groups(means, merged)
        groups, means = coarse[groups], means[np.unique(coarse, return_index=True)[1]]
    counts = _counts(groups, len(means))
    intact = counts >= size
    intact[counts.argmax()] = True
    return _merge_into(groups, means, intact)


def _nearest(points: Points, means: Points) -> Indices:
    from scipy.spatial import KDTree

    nearest: Indices = KDTree(means).query(points)[1]
    return nearest
