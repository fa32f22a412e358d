"""Fuzzy c-means and the clear radius on tiles of records.

Every array here has one column per record, so that the inner loops run across records and
vectorise. Equation numbers are those of docs/method.md.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearradius_site.methods.tiers import CLEAR, FUZZY, SUB_CLEAR
from clearradius_site.numerics.compiled import kernel

Tile = NDArray[np.floating[Any]]
Tiers = NDArray[np.int8]
# Stands in for a zero distance, so that a record on a prototype gets membership 1.
_TINY = np.float32(1e-30)
_ZERO, _ONE = np.float32(0), np.float32(1)


@kernel
def squared_distances(x: Tile, prototypes: Tile, out: Tile) -> None:
    width, records = x.shape
    whole = width - width % 4
    out[:] = 0
    # Four columns at a time stay in the nearest cache while every prototype visits them.
    for j in range(0, whole, 4):
        for k in range(len(prototypes)):
            v = prototypes[k]
            v0, v1, v2, v3 = v[j], v[j + 1], v[j + 2], v[j + 3]
            for r in range(records):
                a, b, c, d = x[j, r] - v0, x[j + 1, r] - v1, x[j + 2, r] - v2, x[j + 3, r] - v3
                out[k, r] += a * a + b * b + c * c + d * d
    for j in range(whole, width):
        for k in range(len(prototypes)):
            v0 = prototypes[k, j]
            for r in range(records):
                out[k, r] += (x[j, r] - v0) * (x[j, r] - v0)


@kernel
def add_weighted(x: Tile, weights: Tile, sums: NDArray[np.float64]) -> None:
    """The sums of equation (2): per cluster Σ w·x, and Σ w in the last column."""
    width, records = x.shape
    whole = width - width % 4
    zero = x.dtype.type(0)
    for j in range(0, whole, 4):
        for k in range(len(weights)):
            a = b = c = d = zero
            for r in range(records):
                a += weights[k, r] * x[j, r]
                b += weights[k, r] * x[j + 1, r]
                c += weights[k, r] * x[j + 2, r]
                d += weights[k, r] * x[j + 3, r]
            sums[k, j] += a
            sums[k, j + 1] += b
            sums[k, j + 2] += c
            sums[k, j + 3] += d
    for k in range(len(weights)):
        for j in range(whole, width):
            a = zero
            for r in range(records):
                a += weights[k, r] * x[j, r]
            sums[k, j] += a
        a = zero
        for r in range(records):
            a += weights[k, r]
        sums[k, width] += a


@kernel
def inverse_shares(squared: Tile, out: Tile, spare: Tile) -> None:
    """f of equation (3): memberships in inverse proportion to squared distance."""
    for k in range(len(out)):
        for r in range(out.shape[1]):
            out[k, r] = _ONE / max(squared[k, r], _TINY)
    _normalise(out, spare[0])


@kernel
def _normalise(shares: Tile, totals: Tile) -> None:
    totals[:] = 0
    for k in range(len(shares)):
        for r in range(len(totals)):
            totals[r] += shares[k, r]
    for r in range(len(totals)):
        totals[r] = _ONE / totals[r]
    for k in range(len(shares)):
        for r in range(len(totals)):
            shares[k, r] *= totals[r]


@kernel
def grade(u: Tile, clear_above: float, fuzzy_below: float, tiers: Tiers, spare: Tile) -> None:
    top = spare[0]
    top[:] = 0
    for k in range(len(u)):
        for r in range(len(top)):
            top[r] = max(top[r], u[k, r])
    above, below = u.dtype.type(clear_above), u.dtype.type(fuzzy_below)
    for r in range(len(top)):
        tiers[r] = CLEAR if top[r] > above else FUZZY if top[r] < below else SUB_CLEAR


@kernel
def add_clear(u: Tile, distances: Tile, tiers: Tiers, sums: NDArray[np.float64]) -> None:
    """The sums of equation (6): per cluster, its clear records' total distance and their count."""
    half = np.float32(0.5)  # a clear record has exactly one membership above this
    for k in range(len(u)):
        total = count = u.dtype.type(0)
        for r in range(len(tiers)):
            member = _ONE if (tiers[r] == CLEAR) & (u[k, r] > half) else _ZERO
            total += member * distances[k, r]
            count += member
        sums[k, 0] += total
        sums[k, 1] += count


@kernel
def beyond_radii(u: Tile, distances: Tile, radii: Tile, out: Tile, spare: Tile) -> None:
    """Equations (7) and (8). The clear spheres that a record lies inside share it instead."""
    nearest = spare[0]
    nearest[:] = 1
    for k in range(len(u)):
        radius = radii[k]
        for r in range(len(nearest)):
            nearest[r] = min(nearest[r], distances[k, r] - radius)
    for k in range(len(u)):
        radius = radii[k]
        for r in range(len(nearest)):
            gap = distances[k, r] - radius
            inside = u[k, r] + _TINY if gap <= _ZERO else _ZERO
            outside = _ONE / max(gap * gap, _TINY)
            out[k, r] = inside if nearest[r] <= _ZERO else outside
    _normalise(out, spare[0])


@kernel
def _refine_fuzzy(u: Tile, distances: Tile, radii: Tile, tiers: Tiers) -> None:
    found, count = np.empty(len(tiers), np.uint32), 0
    for r in range(len(tiers)):
        if tiers[r] == FUZZY:
            found[count] = r
            count += 1
    # Side by side, so that the work follows the number of fuzzy records.
    fuzzy, gathered = found[:count], np.empty((4, len(u), count), u.dtype)
    for k in range(len(u)):
        for i in range(len(fuzzy)):
            gathered[0, k, i], gathered[1, k, i] = u[k, fuzzy[i]], distances[k, fuzzy[i]]
    beyond_radii(gathered[0], gathered[1], radii, gathered[2], gathered[3])
    for k in range(len(u)):
        for i in range(len(fuzzy)):
            u[k, fuzzy[i]] = gathered[2, k, i]


@kernel
def sweep(
    tiles: Tile,
    records: int,
    prototypes: Tile,
    radii: Tile,
    thresholds: tuple[float, float],
    tiers: Tiers,
    frozen: bool,
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """One pass of a site on its own: memberships, refinement if `radii` has any, and the sums
    for the next prototypes and radii. Only the first `records` in the tiles are real."""
    clusters, size = len(prototypes), tiles.shape[2]
    sums, clear = np.zeros((clusters, tiles.shape[1] + 1)), np.zeros((clusters, 2))
    distances = np.empty((clusters, size), tiles.dtype)
    u, spare = np.empty_like(distances), np.empty((1, size), tiles.dtype)
    for t in range(len(tiles)):
        tier, real = tiers[t], min(size, records - t * size)
        squared_distances(tiles[t], prototypes, distances)
        inverse_shares(distances, u, spare)
        if len(radii):
            if not frozen:
                grade(u, thresholds[0], thresholds[1], tier, spare)
                tier[real:] = SUB_CLEAR
            for k in range(clusters):
                for r in range(size):
                    distances[k, r] = np.sqrt(distances[k, r])
            add_clear(u, distances, tier, clear)
            _refine_fuzzy(u, distances, radii, tier)
        for k in range(clusters):
            for r in range(size):
                u[k, r] *= u[k, r]
            u[k, real:] = 0
        add_weighted(tiles[t], u, sums)
    return sums, clear


@kernel
def kmeans(x: Tile, draws: Tile, rounds: int) -> tuple[Tile, NDArray[np.intp]]:
    """The centres and labels of the best of Lloyd's runs, one for each layer of `draws`."""
    records, clusters = x.shape[1], draws.shape[1]
    squared, least = np.empty((clusters, records), x.dtype), np.empty(records, x.dtype)
    by_record = np.ascontiguousarray(x.T)
    best_total, best = np.inf, (by_record[:0], np.zeros(records, np.intp))
    for run in range(len(draws)):
        centres, labels = _seeds(x, by_record, draws[run]), np.full(records, -1, np.intp)
        for _ in range(rounds):
            squared_distances(x, centres, squared)
            moved = _relabel(squared, least, labels)
            _move_centres(by_record, labels, centres)
            if moved <= records // 500:
                break
        total = least.sum()
        if total < best_total:
            best_total, best = total, (centres, labels)
    return best


@kernel
def _seeds(x: Tile, by_record: Tile, draws: Tile) -> Tile:
    """Greedy k-means++: each seed is the best of some points drawn by their squared distance."""
    records, (clusters, tries) = x.shape[1], draws.shape
    seeds, candidates = np.empty((clusters, len(x)), x.dtype), np.empty((tries, len(x)), x.dtype)
    squared = np.empty((tries, records), x.dtype)
    nearest, running = np.full(records, np.inf, x.dtype), np.arange(1.0, records + 1)
    for k in range(clusters):
        count = tries if k else 1
        for t in range(count):
            drawn = min(np.searchsorted(running, draws[k, t] * running[-1]), records - 1)
            for j in range(len(x)):
                candidates[t, j] = by_record[drawn, j]
        squared_distances(x, candidates[:count], squared[:count])
        best, least_total = 0, np.float32(np.inf)
        for t in range(count):
            total = _ZERO
            for r in range(records):
                total += min(squared[t, r], nearest[r])
            if total < least_total:
                best, least_total = t, total
        for j in range(len(x)):
            seeds[k, j] = candidates[best, j]
        so_far = 0.0
        for r in range(records):
            nearest[r] = min(squared[best, r], nearest[r])
            so_far += nearest[r]
            running[r] = so_far
    return seeds


@kernel
def _relabel(squared: Tile, least: Tile, labels: NDArray[np.intp]) -> int:
    """Give each record its nearest centre and the distance to it, and count those that move."""
    nearest = np.zeros(len(labels), np.int32)
    least[:] = np.inf
    for k in range(len(squared)):
        for r in range(len(labels)):
            nearest[r] = k if squared[k, r] < least[r] else nearest[r]
            least[r] = min(least[r], squared[k, r])
    moved = 0
    for r in range(len(labels)):
        moved += labels[r] != nearest[r]
        labels[r] = nearest[r]
    return moved


@kernel
def _move_centres(by_record: Tile, labels: NDArray[np.intp], centres: Tile) -> None:
    """Put each centre that has any record at their mean."""
    sums, sizes = np.zeros_like(centres), np.zeros(len(centres))
    for r in range(len(labels)):
        sizes[labels[r]] += 1
        for j in range(centres.shape[1]):
            sums[labels[r], j] += by_record[r, j]
    for k in range(len(centres)):
        for j in range(centres.shape[1] if sizes[k] else 0):
            centres[k, j] = sums[k, j] / sizes[k]
