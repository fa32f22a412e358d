"""Nearest neighbours among a few thousand points.

scikit-learn and SciPy take about three times as long for 600 to 2,000 points, and a small job
makes a dozen such searches.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearradius_site.numerics.blocks import spans
from clearradius_site.numerics.compiled import kernel

Points = NDArray[np.floating[Any]]
Neighbours = NDArray[np.int32]
_LANES = 64


def nearest_neighbours(points: Points, count: int) -> Neighbours:
    """For each point, the `count` nearest other points, nearest first."""
    points = np.ascontiguousarray(points, np.float32)
    halves = (points**2).sum(axis=1) / 2
    found = np.zeros((len(points), min(count, len(points) - 1)), np.int32)
    for span in spans(len(points), len(points)):
        _keep_nearest(points[span] @ points.T, halves, span.start, found[span])
    return found


@kernel
def _keep_nearest(products: Points, halves: Points, first: int, found: Neighbours) -> None:
    """|b|²/2 − a·b orders the points b as their distance from a does."""
    count, last = len(halves), found.shape[1] - 1
    least, lanes = np.empty(last + 1, np.float32), np.empty(_LANES, np.float32)
    for row in range(len(found)):
        least[:] = _beyond(products[row], halves, last + 2, lanes)
        # Starting after the point itself spreads ties, so that equal points make no hub.
        for start, stop in ((first + row + 1, count), (0, first + row)):
            for other in range(np.uint64(start), np.uint64(stop)):
                value = halves[other] - products[row, other]
                if value < least[last]:
                    place = last
                    while place and least[place - 1] > value:
                        least[place], found[row, place] = least[place - 1], found[row, place - 1]
                        place -= 1
                    least[place], found[row, place] = value, other


@kernel
def _beyond(products: Points, halves: Points, rank: int, lanes: Points) -> float:
    """A value that at least `rank` points lie below. It spares the search most of its sorting."""
    lanes[:] = np.inf
    for start in range(0, len(halves) - _LANES + 1, _LANES):
        some, their = halves[start : start + _LANES], products[start : start + _LANES]
        for lane in range(len(some)):
            lanes[lane] = min(lanes[lane], some[lane] - their[lane])
    bound = np.inf
    for value in lanes:
        below = np.int32(0)
        for lane in range(len(lanes)):
            below += np.int32(lanes[lane] < value)
        bound = min(bound, value if below >= rank else np.inf)
    return bound


@kernel
def linked_sums(values: Points, neighbours: Neighbours) -> Points:
    """Each point's sum of `values` over its links, which run both ways."""
    sums = np.zeros_like(values)
    for point in range(len(neighbours)):
        for other in neighbours[point]:
            for axis in range(values.shape[1]):
                sums[point, axis] += values[other, axis]
            for axis in range(values.shape[1]):
                sums[other, axis] += values[point, axis]
    return sums
