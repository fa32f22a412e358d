"""Ways to compare two partitions of the same records."""

from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray

from clearradius_site.methods.interface import Matrix

Labels = NDArray[np.integer[Any]]


def cross_table(first: Labels, second: Labels, size: int) -> NDArray[np.intp]:
    return np.bincount(first.astype(int) * size + second, minlength=size**2).reshape(size, size)


def adjusted_rand(first: Labels, second: Labels) -> float:
    size = int(max(first.max(initial=0), second.max(initial=0))) + 1
    return float(_adjusted_rand_of(cross_table(first, second, size)))


def mean_agreement(labels: Labels) -> Matrix:
    """For each row of labels, its mean adjusted Rand index with all the rows."""
    count, size = len(labels), int(labels.max()) + 1
    members = (labels[:, None] == np.arange(size)[:, None]).reshape(count * size, -1).astype("f4")
    tables = (members @ members.T).reshape(count, size, count, size).swapaxes(1, 2)
    agreement: Matrix = _adjusted_rand_of(tables).mean(axis=1)
    return agreement


def _adjusted_rand_of(tables: NDArray[Any]) -> Matrix:
    """Hubert and Arabie's index for each cross table along the last two axes.

    A search compares thousands of pairs, and scikit-learn's function takes one at a time.
    """

    def pairs(counts: NDArray[Any]) -> Matrix:
        counted: Matrix = counts * (counts - np.float64(1)) / 2
        return counted

    together = pairs(tables).sum(axis=(-2, -1))
    rows, columns = (pairs(tables.sum(axis=axis)).sum(axis=-1) for axis in (-1, -2))
    expected = rows * columns / np.maximum(pairs(tables.sum(axis=(-2, -1))), 1)
    room = (rows + columns) / 2 - expected
    return np.where(room == 0, 1, (together - expected) / np.where(room == 0, 1, room))


def accuracy(truth: Labels, labels: Labels) -> float:
    """The share of records in the right cluster, once clusters are matched to classes."""
    clusters = int(max(truth.max(), labels.max())) + 1
    return float((match_labels(truth, np.eye(clusters)[labels], clusters)[truth] == labels).mean())


def match_labels(labels: Labels, memberships: Matrix, clusters: int) -> NDArray[np.intp]:
    """For each label, the column of `memberships` that the Hungarian method pairs it with."""
    overlap = (labels == np.arange(clusters)[:, None]).astype(memberships.dtype) @ memberships
    columns: NDArray[np.intp] = scipy.optimize.linear_sum_assignment(overlap, maximize=True)[1]
    return columns


def proximity(memberships: Matrix) -> Matrix:
    """Pedrycz's proximity of each pair of records, Σ_k min(u_kr, u_ks), which needs no matching.

    It is records × records, so give it a sample.
    """
    total = np.zeros((len(memberships),) * 2, np.float32)
    for column in memberships.T.astype(np.float32):
        total += np.minimum(column[:, None], column)
    return total
