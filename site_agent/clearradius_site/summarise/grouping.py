"""Forms groups of similar records among those that fit in memory together.

A group that straddles two clusters costs accuracy in every job. So groups are tight along the
directions that carry structure, and a small table's groups follow its natural clumps.
"""

import heapq

import numpy as np
from numpy.typing import NDArray

from clearradius_site.numerics.axes import principal_axes
from clearradius_site.numerics.compiled import kernel
from clearradius_site.numerics.neighbours import Neighbours, nearest_neighbours
from clearradius_site.summarise.kdtree import Points, split

# The sets named here are those of the ablation benchmark that a rule helps.
# A larger table is only split by the k-d tree. Ward's merging helps dermatology and tcga_brca.
_SMALL_TABLE = 10_000
# Neighbours are sought among about this many records at a time, since the time is quadratic.
_SEARCHED_RECORDS = 1500
# Ward's merging looks at this many neighbours of each record.
_NEIGHBOURS = 20
# Joining a clump that is large enough already costs this many times more, which keeps groups small.
_CROWDING = 2.0
# The local covariance is estimated this many times, from this many neighbours of each record.
# It helps tcga_brca and wdbc, and many small clusters beside a wide spread that means nothing.
_LOCAL_PASSES, _LOCAL_NEIGHBOURS = 3, 4
# It is moved this far towards a sphere, and gains this share of the variance due to ties,
# without which groups straddle the latent classes of categories.
_TOWARDS_SPHERE, _TIED_SHARE = 0.1, 0.5
# A local covariance whose variances differ by less than this factor is taken to be round.
# Whitening by it would only add noise, which hides faint clusters.
_ROUND = 3
# Every direction is taken to hold at least this share of signal, so that none is ignored.
_LEAST_SIGNAL = 0.05


def form_groups(points: Points, size: int, ties: Points | None = None) -> NDArray[np.int32]:
    """Number groups of at least `size` records from 0. There must be that many records.

    `ties` is the part of the points' covariance that is due to tied values.
    """
    if size > _NEIGHBOURS or not 2 * size <= len(points) <= _SMALL_TABLE:
        return split(_emphasised(points), size)[0]
    points = _emphasised(_locally_whitened(points, ties)).astype(np.float32)
    clumps = _clump(points, _neighbours_by_region(points), size, _CROWDING)
    pieces = np.zeros_like(clumps)
    for clump in np.flatnonzero(np.bincount(clumps) >= 2 * size):
        pieces[clumps == clump] = split(points[clumps == clump], size)[0]
    return np.unique(clumps * len(points) + pieces, return_inverse=True)[1].astype(np.int32)


def signal_shares(variances: Points) -> Points:
    """Return the share of each principal variance that exceeds the median one, taken as noise."""
    shares: Points = np.maximum(1 - np.median(variances) / variances, _LEAST_SIGNAL)
    return shares


def _emphasised(points: Points) -> Points:
    """Turn the points to their principal axes, and keep of each variance only its signal."""
    centred = points - points.mean(axis=0)
    axes = principal_axes(centred, points.shape[1])
    variances = np.einsum("pa,pq,qa->a", axes, centred.T @ centred, axes)
    emphasised: Points = points @ (axes * np.sqrt(signal_shares(variances + 1e-12)))
    return emphasised


def _locally_whitened(points: Points, ties: Points | None) -> Points:
    """Measure the points in units of the differences between neighbours, who share a cluster.

    A direction in which clusters lie apart then counts for more than a wide one within them.
    Neighbours agree on a yes/no column whatever the clusters are, which `ties` makes up for.
    """
    sample, width = points[:: 1 + len(points) // _SEARCHED_RECORDS], points.shape[1]
    tied = 0 if ties is None else _TIED_SHARE * ties
    axes = np.eye(width)
    for _ in range(_LOCAL_PASSES):
        near = nearest_neighbours(sample @ axes, _LOCAL_NEIGHBOURS)
        steps = (sample[:, None] - sample[near]).reshape(-1, width)
        variances, axes = np.linalg.eigh(steps.T @ steps / (2 * len(steps)) + tied)
        if variances[-1] <= _ROUND * variances[0]:
            return points
        shares = variances / (variances.mean() or 1)
        axes /= np.sqrt(shares + _TOWARDS_SPHERE * (1 - shares))
    whitened: Points = points @ axes
    return whitened


def _neighbours_by_region(points: Points) -> Neighbours:
    """Find each record's nearest neighbours within its region of a k-d tree."""
    regions = split(points, _SEARCHED_RECORDS)[0]
    near = np.empty((len(points), min(_NEIGHBOURS, len(points) - 1)), np.int32)
    for region in range(regions.max() + 1):
        members = np.flatnonzero(regions == region)
        near[members] = members[nearest_neighbours(points[members], _NEIGHBOURS)]
    return near


@kernel
def _clump(points: Points, neighbours: Neighbours, size: int, crowding: float) -> NDArray[np.intp]:
    """Ward's merging among neighbours, in which a clump stops seeking once it has `size` records.

    Returns each record's clump, named after one of its records.
    """
    clumps, next_member = np.arange(len(points)), np.arange(len(points))
    counts, means = np.ones(len(points), np.intp), points.copy()
    seeking = [(0.0, record) for record in range(len(points))]
    while seeking:
        expected, clump = heapq.heappop(seeking)
        count = counts[clump]
        if clumps[clump] != clump or count >= size:
            continue
        least, chosen, member = np.inf, clump, clump
        for _ in range(count):
            for neighbour in neighbours[member]:
                other, cost = clumps[neighbour], 0.0
                for axis in range(points.shape[1]):
                    cost += (means[clump, axis] - means[other, axis]) ** 2
                cost *= count * counts[other] / (count + counts[other])
                cost *= crowding if counts[other] >= size else 1.0
                if other != clump and cost < least:
                    least, chosen = cost, other
            member = next_member[member]
        if least > expected:
            heapq.heappush(seeking, (least, clump))
            continue
        for _ in range(count):
            clumps[member], member = chosen, next_member[member]
        counts[chosen] += count
        share = count / counts[chosen]
        for axis in range(points.shape[1]):
            means[chosen, axis] += share * (means[clump, axis] - means[chosen, axis])
        # Each clump's members form a ring, and swapping two links makes one ring of two.
        next_member[clump], next_member[chosen] = next_member[chosen], next_member[clump]
    return clumps
