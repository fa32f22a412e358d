"""Whole private fits through the estimator, beside scikit-fuzzy and k-means on pooled arrays."""

from collections.abc import Iterator

import numpy as np
import skfuzzy
from generated import blobs
from measuring import best_seconds
from sklearn.cluster import KMeans
from sklearn.preprocessing import scale

from clearradius import CollaborativeClustering

SHAPES = [(200, 4, 3), (2000, 50, 10), (10_000, 10, 5), (100_000, 10, 5)]


def seconds(values: np.ndarray, clusters: int) -> list[float]:
    tables = np.hsplit(values, 3)
    fits = [
        lambda: CollaborativeClustering(clusters).fit(tables),
        lambda: skfuzzy.cmeans(scale(values).T, clusters, 2, 1e-3, 300, seed=0),
        lambda: KMeans(clusters, n_init=10, random_state=0).fit(scale(values)),
    ]
    return [best_seconds(fit, 2) for fit in fits]


def rows() -> Iterator[list[str]]:
    yield ["Each of three arrays, c", "Ours", "scikit-fuzzy", "k-means, 10 starts"]
    for records, columns, clusters in SHAPES:
        ours, *peers = seconds(blobs(records, 3 * columns, clusters), clusters)
        cells = [f"{1000 * peer:,.0f} ms ({peer / ours:.2g}×)" for peer in peers]
        yield [f"{records:,} × {columns}, {clusters}", f"{1000 * ours:,.0f} ms", *cells]
