"""Forms groups of similar records among those that fit in memory together.

A group that straddles two clusters costs accuracy in every job, so groups are tight along the
directions that carry structure, and a small table's follow its dense regions.
"""

import numpy as np
from numpy.typing import NDArray

from clearradius_site.compiled import kernel
from clearradius_site.summary.kdtree import Points, group_sums, split
from clearradius_site.summary.neighbours import Neighbours, nearest_neighbours

_SMALL_TABLE = 10_000
_SMOOTHED_OVER = 10
_SMOOTHINGS = 2
_TRADING_PARTNERS = 20
_SWEEPS = 8
_LEAST_EMPHASIS = (0.2, 0.01)


def form_groups(points: Points, size: int) -> NDArray[np.int32]:
    """Groups numbered from 0, each of at least `size` records. There must be that many."""
    points = points * _emphasis(points)
    if not 2 * size <= len(points) <= _SMALL_TABLE:
        return split(points, size)[0]
    points = points.astype(np.float32)
    near = nearest_neighbours(points, max(1, min(_SMOOTHED_OVER, len(points) // 8)))
    for _ in range(_SMOOTHINGS):
        points = (points + points[near].mean(axis=1)) / 2
    groups = split(points, size)[0]
    sums = group_sums(points, groups, groups.max() + 1)
    partners = nearest_neighbours(points, _TRADING_PARTNERS)
    _trade(points, partners, groups, sums, np.bincount(groups), size)
    return groups


def _emphasis(components: Points) -> Points:
    """Weights that favour the components that rise above the flat tail of the spectrum."""
    variances = components[:: 1 + len(components) // 8000].var(axis=0) + 1e-12
    noise = min(np.quantile(variances, 0.35), 1.5 * variances.min())
    # A small table's spectrum is less certain.
    least = _LEAST_EMPHASIS[len(components) > _SMALL_TABLE]
    weights: Points = variances**0.125 * np.sqrt(np.maximum(1 - noise / variances, least))
    return weights


@kernel
def _trade(
    points: Points,
    partners: Neighbours,
    groups: NDArray[np.int32],
    sums: NDArray[np.float64],
    counts: NDArray[np.intp],
    size: int,
) -> None:
    """Each record swaps with a neighbour, or joins its group, if that lowers the scatter."""
    for _ in range(_SWEEPS):
        for record in range(len(points)):
            home, best, chosen, swaps = groups[record], -1e-9, -1, False
            for other in partners[record]:
                away = groups[other]
                if away == home:
                    continue
                here, there = counts[home], counts[away]
                swap = stay = join = 0.0
                for axis in range(points.shape[1]):
                    value = points[record, axis]
                    step = points[other, axis] - value
                    ours, theirs = sums[home, axis] / here, sums[away, axis] / there
                    swap -= step * (2 * (ours - theirs) + step * (1 / here + 1 / there))
                    stay += (value - ours) ** 2
                    join += (value - theirs) ** 2
                if swap < best:
                    best, chosen, swaps = swap, other, True
                move = join * there / (there + 1) - stay * here / (here - 1)
                if here > size and move < best:
                    best, chosen, swaps = move, other, False
            if chosen < 0:
                continue
            away = groups[chosen]
            for mover, old, new in ((record, home, away), (np.int64(chosen), away, home)):
                groups[mover] = new
                counts[old] -= 1
                counts[new] += 1
                for axis in range(points.shape[1]):
                    sums[old, axis] -= points[mover, axis]
                    sums[new, axis] += points[mover, axis]
                if not swaps:
                    break
