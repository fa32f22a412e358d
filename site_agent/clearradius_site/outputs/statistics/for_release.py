"""The statistics that a site may release, given the clusters of its earlier releases."""

from collections.abc import Sequence

import numpy as np

from clearradius_shared.errors import InputError
from clearradius_site.outputs.statistics.moments import Labels, table_moments
from clearradius_site.outputs.statistics.overlay import Overlay
from clearradius_site.outputs.statistics.site import describe_clusters
from clearradius_site.protocol.statistics import SiteStatistics
from clearradius_site.tables import Table


def releasable_labels(labels: Labels, group_size: int) -> Labels:
    """Leave out the clusters of which the site holds less than a group."""
    sizes = np.bincount(labels + 1)
    return np.where(sizes[labels + 1] >= group_size, labels, -1).astype(np.int16)


def same_clusters(first: Labels, second: Labels) -> bool:
    """Tell whether two labellings of the same records differ only in their clusters' numbers."""
    if not np.array_equal(first < 0, second < 0):
        return False
    pairs = np.unique(first.astype(np.int64) * (int(second.max()) + 2) + second)
    return len(pairs) == len(np.unique(first)) == len(np.unique(second))


def statistics_for_release(
    site: str,
    table: Table,
    labels: Labels,
    clusters: int,
    group_size: int,
    earlier: Sequence[Labels] = (),
    *,
    describing: bool = False,
) -> SiteStatistics:
    """Work out the guarded statistics, or refuse clusters that are too close to earlier ones.

    `labels` has an entry per row of the table. Each of `earlier` starts with the same rows, and
    goes on with the records that were released before and are not in the table.
    """
    labels, overlay = releasable_labels(labels, group_size), None
    if earlier:
        padded = np.pad(labels, (0, len(earlier[0]) - len(labels)), constant_values=-1)
        related = _sharing_records(padded, earlier)
        if not all(same_clusters(padded, each) for each in related):
            overlay = Overlay([*related, padded], len(labels), group_size)
    if overlay and not overlay.protects(overlay.sizes):
        raise InputError(
            "These clusters cannot be released: they differ from those of an earlier release by "
            f"so few records that subtraction could describe fewer than {group_size}."
        )
    moments = table_moments(table, labels, clusters)
    moments = moments.only_described() if describing else moments
    return describe_clusters(site, table, labels, moments, group_size, overlay)


def _sharing_records(labels: Labels, earlier: Sequence[Labels]) -> list[Labels]:
    """Find the earlier releases that share records with this one, directly or through others.

    Those of a separate cohort cannot be subtracted from it.
    """
    covered, related, rest = labels >= 0, [], list(earlier)
    while touching := [each for each in rest if (each[covered] >= 0).any()]:
        rest = [each for each in rest if not (each[covered] >= 0).any()]
        related += touching
        covered = covered | (np.array(touching) >= 0).any(axis=0)
    return related
