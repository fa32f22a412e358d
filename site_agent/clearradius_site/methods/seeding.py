"""Where prototypes start: k-means++, and k-means from there."""

import numpy as np

from clearradius_site.methods import clear_radius
from clearradius_site.methods.interface import Matrix

_LLOYD_ROUNDS = 25
_SETTLED_SHARE = 0.002


def spread_out(points: Matrix, clusters: int, random: np.random.Generator) -> Matrix:
    """Greedy k-means++, then each seed moves to the mean of the points nearest to it.

    A prototype left on a point would hold that point alone, and in many columns never leave it.
    """
    chosen = [int(random.integers(len(points)))]
    nearest = clear_radius.squared_distances(points, points[chosen])[:, 0]
    labels = np.zeros(len(points), int)
    for cluster in range(1, clusters):
        totals = np.cumsum(nearest, dtype=float)
        tries = np.searchsorted(totals, random.random(3 + int(np.log(clusters))) * totals[-1])
        options = np.minimum(nearest, clear_radius.squared_distances(points, points[tries]).T)
        best = options.sum(axis=1).argmin()
        labels[options[best] < nearest] = cluster
        chosen.append(int(tries[best]))
        nearest = options[best]
    members = (labels == np.arange(clusters)[:, None]).astype(float)
    members[np.arange(clusters), chosen] = 1
    means: Matrix = members @ points / members.sum(axis=1, keepdims=True)
    return means


def kmeans(points: Matrix, clusters: int, random: np.random.Generator, tries: int) -> Matrix:
    """The centres of the best of several runs."""
    points = np.asfortranarray(points, np.float32)
    runs = [_lloyd(points, spread_out(points, clusters, random)) for _ in range(tries)]
    return min(runs, key=lambda run: run[0])[1]


def _lloyd(points: Matrix, centres: Matrix) -> tuple[float, Matrix]:
    centres, before = centres.astype(np.float32), np.zeros((len(points), len(centres)), bool, "F")
    for _ in range(_LLOYD_ROUNDS):
        squared = clear_radius.squared_distances(points, centres)
        least = squared.min(axis=1, keepdims=True)
        members = squared == least
        if np.count_nonzero(members > before) <= _SETTLED_SHARE * len(points):
            break
        before, weights = members, members.T.astype(np.float32)
        sizes = weights.sum(axis=1, keepdims=True)
        np.divide(weights @ points, sizes, out=centres, where=sizes > 0)
    return float(least.sum()), centres
