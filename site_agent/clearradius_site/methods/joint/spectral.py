"""The spectral embedding of a neighbour graph, in which curved clusters become round."""

import numpy as np

from clearradius_site.methods.interface import Matrix
from clearradius_site.numerics.neighbours import linked_sums, nearest_neighbours

_NEIGHBOURS = 10
# Weak links between all points keep a few stray ones from taking an eigenvector.
_WEAK_LINKS = 0.02
_SPARE_VECTORS = 6
_FILTERS, _DEGREE = 4, 8


def spectral_axes(points: Matrix, clusters: int) -> Matrix:
    """The leading eigenvectors of the normalised graph, as columns in falling order."""
    count, random = len(points), np.random.default_rng(0)
    neighbours = nearest_neighbours(points, max(1, min(_NEIGHBOURS, count // clusters)))
    degrees = linked_sums(np.ones((count, 1), np.float32), neighbours)
    weak = _WEAK_LINKS * degrees.mean()
    scale = 1 / np.sqrt(degrees + weak)

    def step(vectors: Matrix) -> Matrix:
        """One step of the walk, moved so that eigenvalues from -0.5 to 0.7 land within ±1."""
        scaled = np.ascontiguousarray(scale * vectors)
        walked: Matrix = scale * (linked_sums(scaled, neighbours) + weak * scaled.mean(axis=0))
        return (walked - 0.1 * vectors) / 0.6

    # Subspace iteration with Chebyshev polynomials, which grow fastest outside ±1.
    vectors: Matrix = random.standard_normal((count, clusters + _SPARE_VECTORS), np.float32)
    for _ in range(_FILTERS):
        before, vectors = vectors, step(vectors)
        for _ in range(_DEGREE - 1):
            before, vectors = vectors, 2 * step(vectors) - before
        vectors = np.linalg.qr(vectors)[0]
    leading: Matrix = vectors @ np.linalg.eigh(vectors.T @ step(vectors))[1][:, ::-1][:, :clusters]
    return leading
