"""Computes new means for records that have been averaged before.

Every mean and every table-wide statistic is taken over whole averaged sets. No sum of them can
then tell two members of a set apart, whichever columns they are of.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from clearradius_shared.limits import MIN_GROUP_SIZE
from clearradius_shared.methods import GROUPING_METHOD
from clearradius_site.numerics.sampling import Indices
from clearradius_site.summarise.build import fit_records
from clearradius_site.summarise.grouping import form_groups
from clearradius_site.summarise.history import NEVER_AVERAGED, Grouping, keys_of
from clearradius_site.summarise.passes import Spaces, Views, mean_points, new_groups, renumbered
from clearradius_site.summarise.ranks import some_sets
from clearradius_site.summary.space import Space
from clearradius_site.summary.summary import Summary, View
from clearradius_site.tables import Encoding, Table

# Each mean of transformed rows is a further equation on a set's five unknown values. After this
# many, a set's plain mean is transformed instead, which adds none.
_TRANSFORMED_MEANS = 2
# Table-wide statistics leave out a random part of the sets. Those of two versions then differ by
# many sets, and their difference is not the covariance of a single one.
_SAMPLED_SHARE = 0.75


def with_enough_whole_sets(
    grouping: Grouping, records: Summary, table: Table, space: Space
) -> Grouping:
    """Form sets from newcomers, or by pooling remnants, if those would outnumber the others."""
    keys, size = keys_of(records.digests), records.group_size
    sets = _sets_in_table(grouping, records, table)
    members = grouping.members_among(sets)
    is_broken = (members > 0) & (members < grouping.sizes)
    if is_broken.sum() // MIN_GROUP_SIZE > np.count_nonzero(members[~is_broken]):
        remnants = np.isin(sets, np.flatnonzero(is_broken))
        # A pool lacks a member of each of its sets, so subtraction gives a sum of five or more.
        labels = renumbered(sets[remnants])
        means = mean_points(table, records.rows[remnants], labels, space)
        pools = form_groups(means, MIN_GROUP_SIZE)[labels]
        pooled = np.isin(grouping.sets, np.flatnonzero(is_broken))
        grouping = grouping.retiring(grouping.keys[pooled]).with_sets(keys[remnants], pools)
    new = (sets == NEVER_AVERAGED) & table.present[records.rows]
    if new.sum() >= max(size, members.sum()):
        labels, _ = new_groups(table, records.rows[new], {GROUPING_METHOD: space}, size)
        grouping = grouping.with_sets(keys[new], labels)
    return grouping


def in_whole_sets(grouping: Grouping, records: Summary, table: Table) -> NDArray[np.bool_]:
    """Mark the records whose set has all its members in the table."""
    sets = _sets_in_table(grouping, records, table)
    return np.isin(sets, np.flatnonzero(grouping.members_among(sets) == grouping.sizes))


def sample_of_sets(grouping: Grouping, sets: Indices, table: Table) -> NDArray[np.bool_]:
    """Choose the records that table-wide statistics may use, given the set of each."""
    count = min(fit_records(table), int(_SAMPLED_SHARE * len(sets)))
    return some_sets(sets, count, seed=len(grouping.samples))


def centred_on(table: Table, rows: Indices) -> Encoding:
    """Take the offsets from these rows, since a blank cell carries its offset into a mean."""
    features = []
    for feature, column in zip(table.encoding.features, table.original(rows).T, strict=True):
        usual = np.mean if feature.kind in ("boolean", "category") else np.median
        values = column[~np.isnan(column)]
        features.append(feature._replace(offset=float(usual(values)) if len(values) else 0.0))
    return replace(table.encoding, features=tuple(features))


def average_sets(
    grouping: Grouping,
    sets: Indices,
    table: Table,
    rows: Indices,
    sampled: NDArray[np.bool_],
    spaces: Spaces,
) -> Views:
    """Return a mean for each set. `sets`, `rows` and `sampled` have an entry for each member."""
    labels = renumbered(sets)
    is_worn = grouping.uses[np.unique(sets)] >= _TRANSFORMED_MEANS
    plain_means = mean_points(table, rows, labels)[is_worn]
    views = {}
    for name, space in spaces.items():
        means = mean_points(table, rows, labels, space)
        scatter = np.zeros((0, 0))
        if name == GROUPING_METHOD:
            apart = space.place(table.with_gaps(rows[sampled])) - means[labels[sampled]]
            scatter = (apart.T @ apart / len(apart)).astype(np.float64)
        if is_worn.any():
            means[is_worn] = space.place(plain_means)
        views[name] = View(space, means, scatter)
    return views


def _sets_in_table(grouping: Grouping, records: Summary, table: Table) -> Indices:
    """Return each record's set. A record without any value counts as absent from it."""
    sets = grouping.sets_of(keys_of(records.digests))
    return np.where(table.present[records.rows], sets, NEVER_AVERAGED)
