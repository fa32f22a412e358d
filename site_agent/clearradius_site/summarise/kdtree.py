"""Splits records into sets of similar ones by cutting at the median of the widest coordinate."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearradius_site.numerics.compiled import kernel

Points = NDArray[np.floating[Any]]
# The widest coordinate of a large node is judged from this many of its records.
_JUDGES = 48


@kernel
def split(points: Points, size: int) -> tuple[NDArray[np.int32], NDArray[np.int32], Points]:
    """Leaves of at least `size` records, and the tree that made them.

    Equal records stay together where both sides can spare them, so a leaf may be larger.
    Returns each record's leaf; per node its axis (-1 at a leaf) and first child (or leaf number);
    and per node the least value on its second side.
    """
    count = len(points)
    order, keys = np.arange(count).astype(np.int32), np.empty(count, points.dtype)
    leaves = np.empty(count, np.int32)
    most = 2 * (count // size) + 1
    nodes, cuts = np.empty((most, 2), np.int32), np.zeros(most, points.dtype)
    moments = np.empty((2, points.shape[1]), points.dtype)
    pending = [(0, 0, count)]
    node_count, leaf_count = 1, 0
    while pending:
        node, start, stop = pending.pop()
        axis = -1
        if stop - start >= 2 * size:
            axis = _widest(points, order, start, stop, max(1, (stop - start) // _JUDGES), moments)
            if axis < 0:
                axis = _widest(points, order, start, stop, 1, moments)
        if axis < 0:
            nodes[node, 0], nodes[node, 1] = -1, leaf_count
            for position in range(start, stop):
                leaves[order[position]] = leaf_count
            leaf_count += 1
            continue
        for position in range(start, stop):
            keys[position] = points[order[position], axis]
        wanted = (stop - start) // size
        middle = start + (stop - start) * (wanted // 2) // wanted
        below, above = _select(keys, order, start, stop, middle)
        cuts[node] = keys[middle]
        below_fits, above_fits = below - start >= size, stop - above >= size
        if below_fits and (middle - below <= above - middle or not above_fits):
            middle = below
        elif above_fits:
            middle = above
            cuts[node] = keys[above:stop].min()
        nodes[node, 0], nodes[node, 1] = axis, node_count
        pending.append((node_count + 1, middle, stop))
        pending.append((node_count, start, middle))
        node_count += 2
    return leaves, nodes[:node_count], cuts[:node_count]


@kernel
def descend(points: Points, nodes: NDArray[np.int32], cuts: Points) -> NDArray[np.int32]:
    """The leaf of a tree from `split` into which each point falls."""
    leaves = np.empty(len(points), np.int32)
    for record in range(len(points)):
        node = 0
        while nodes[node, 0] >= 0:
            node = nodes[node, 1] + (points[record, nodes[node, 0]] >= cuts[node])
        leaves[record] = nodes[node, 1]
    return leaves


@kernel
def group_sums(points: Points, groups: NDArray[np.int32], count: int) -> NDArray[np.float64]:
    sums = np.zeros((count, points.shape[1]))
    for record in range(len(points)):
        for axis in range(points.shape[1]):
            sums[groups[record], axis] += points[record, axis]
    return sums


@kernel
def _widest(
    points: Points, order: NDArray[np.int32], start: int, stop: int, step: int, moments: Points
) -> int:
    """The coordinate with the largest variance, or -1 if the records looked at are equal."""
    width, first, seen = points.shape[1], order[start], 1
    for axis in range(width):
        moments[0, axis] = moments[1, axis] = 0
    for position in range(start + step, stop, step):
        record = order[position]
        seen += 1
        for axis in range(width):
            offset = points[record, axis] - points[first, axis]
            moments[0, axis] += offset
            moments[1, axis] += offset * offset
    widest, most = -1, 0.0
    for axis in range(width):
        spread = seen * moments[1, axis] - moments[0, axis] ** 2
        if spread > most:
            widest, most = axis, spread
    return widest


@kernel
def _select(
    keys: Points, order: NDArray[np.int32], start: int, stop: int, rank: int
) -> tuple[int, int]:
    """Quickselect. Returns the run of keys equal to the one that ends up at `rank`."""
    while True:
        first, second, third = keys[start], keys[(start + stop) // 2], keys[stop - 1]
        pivot = max(min(first, second), min(max(first, second), third))
        below = _gather(keys, order, start, stop, pivot, False)
        if rank < below:
            stop = below
        elif below > start:
            start = below
        else:
            above = _gather(keys, order, start, stop, pivot, True)
            if rank < above:
                return below, above
            start = above


@kernel
def _gather(
    keys: Points, order: NDArray[np.int32], start: int, stop: int, pivot: Any, or_equal: bool
) -> int:
    """Move keys below the pivot to the front, without a branch that the CPU must guess."""
    front = np.uint64(start)  # unsigned indices spare numba its test for negative ones
    for position in range(np.uint64(start), np.uint64(stop)):
        key, record = keys[position], order[position]
        keys[position], order[position] = keys[front], order[front]
        keys[front], order[front] = key, record
        front += np.uint64((key < pivot) | (or_equal & (key == pivot)))
    return int(np.int64(front))
