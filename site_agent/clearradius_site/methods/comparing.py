"""Ways to compare two partitions of the same records."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearradius_site.methods.interface import Matrix

Labels = NDArray[np.integer[Any]]


def cross_table(first: Labels, second: Labels, size: int) -> NDArray[np.intp]:
    return np.bincount(first.astype(int) * size + second, minlength=size**2).reshape(size, size)


def adjusted_rand(first: Labels, second: Labels) -> float:
    def pairs(counts: NDArray[np.intp]) -> float:
        return float((counts * (counts - 1.0)).sum() / 2)

    table = cross_table(first, second, int(max(first.max(initial=0), second.max(initial=0))) + 1)
    rows, columns = pairs(table.sum(axis=1)), pairs(table.sum(axis=0))
    expected = rows * columns / max(pairs(np.array(len(first))), 1)
    most = (rows + columns) / 2
    return 1.0 if most == expected else (pairs(table) - expected) / (most - expected)


def accuracy(truth: Labels, labels: Labels) -> float:
    """The share of records in the right cluster, once clusters are matched to classes."""
    clusters = int(max(truth.max(), labels.max())) + 1
    return float((match_labels(truth, np.eye(clusters)[labels], clusters)[truth] == labels).mean())


def match_labels(labels: Labels, memberships: Matrix, clusters: int) -> NDArray[np.intp]:
    """For each label, the column of `memberships` that the Hungarian method pairs it with."""
    from scipy.optimize import linear_sum_assignment

    overlap = np.zeros((clusters, clusters))
    np.add.at(overlap, labels, memberships)
    columns: NDArray[np.intp] = linear_sum_assignment(overlap, maximize=True)[1]
    return columns


def proximity(memberships: Matrix) -> Matrix:
    """Pedrycz's proximity of each pair of records, Σ_k min(u_kr, u_ks), which needs no matching.

    It is records × records, so give it a sample.
    """
    total = np.zeros((len(memberships),) * 2, np.float32)
    for column in memberships.T.astype(np.float32):
        total += np.minimum(column[:, None], column)
    return total
