"""Forms groups of similar records among those that fit in memory together.

A group that straddles two clusters costs accuracy in every job, so groups are tight along the
directions that carry structure, and a small table's follow its natural clumps.
"""

import heapq

import numpy as np
from numpy.typing import NDArray

from clearradius_site.numerics.compiled import kernel
from clearradius_site.numerics.neighbours import Neighbours, nearest_neighbours
from clearradius_site.summarise.kdtree import Points, split

_SMALL_TABLE = 10_000
_LEAST_EMPHASIS = (0.02, 0.01)
_STRETCHES, _STRETCH_RECORDS, _STRETCH_NEIGHBOURS, _TOWARDS_SPHERE = 5, 2000, 5, 0.2
_SMOOTHED_OVER = 10
_NEIGHBOURS, _REGION_RECORDS = 20, 1500
# Joining a clump that is large enough already costs this many times more.
_CROWDING = 2.0


def form_groups(points: Points, size: int) -> NDArray[np.int32]:
    """Groups numbered from 0, each of at least `size` records. There must be that many."""
    points = points * _emphasis(points)
    if size > _NEIGHBOURS or not 2 * size <= len(points) <= _SMALL_TABLE:
        return split(points, size)[0]
    points = _stretched(points.astype(np.float32))
    near = _neighbours_by_region(points, max(1, min(_SMOOTHED_OVER, len(points) // 8)))
    points = (points + points[near].mean(axis=1)) / 2
    clumps = _clump(points, _neighbours_by_region(points, _NEIGHBOURS), size)
    pieces = np.zeros_like(clumps)
    for clump in np.flatnonzero(np.bincount(clumps) >= 2 * size):
        pieces[clumps == clump] = split(points[clumps == clump], size)[0]
    return np.unique(clumps * len(points) + pieces, return_inverse=True)[1].astype(np.int32)


def _emphasis(components: Points) -> Points:
    """Weights that favour the components that rise above the flat tail of the spectrum."""
    centred = components - components.mean(axis=0)
    variances = np.einsum("rc,rc->c", centred, centred) / len(centred) + 1e-12
    noise = min(np.quantile(variances, 0.35), 1.5 * variances.min())
    # A small table's spectrum is less certain.
    least = _LEAST_EMPHASIS[len(components) > _SMALL_TABLE]
    weights: Points = variances**0.125 * np.sqrt(np.maximum(1 - noise / variances, least))
    return weights


def _stretched(points: Points) -> Points:
    """In units of the differences between neighbours, who mostly share a cluster.

    A direction in which clusters lie apart then counts for more than a wide one within them.
    """
    sample, width = points[:: -(-len(points) // _STRETCH_RECORDS)], points.shape[1]
    axes = np.eye(width, dtype=points.dtype)
    for _ in range(_STRETCHES):
        near = nearest_neighbours(sample @ axes, _STRETCH_NEIGHBOURS)
        steps = (sample[:, None] - sample[near]).reshape(-1, width)
        variances, axes = np.linalg.eigh(steps.T @ steps)
        shares = variances / (variances.mean() or 1)
        axes /= np.sqrt(shares + _TOWARDS_SPHERE * (1 - shares))
    stretched: Points = points @ axes
    return stretched


def _neighbours_by_region(points: Points, count: int) -> Neighbours:
    """The search takes time by the square of the records, so it stays within k-d regions."""
    regions = split(points, _REGION_RECORDS)[0]
    near = np.empty((len(points), min(count, len(points) - 1)), np.int32)
    for region in range(regions.max() + 1):
        members = np.flatnonzero(regions == region)
        near[members] = members[nearest_neighbours(points[members], count)]
    return near


@kernel
def _clump(points: Points, neighbours: Neighbours, size: int) -> NDArray[np.intp]:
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
                cost *= _CROWDING if counts[other] >= size else 1.0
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
