"""The starts of the target's search. Each suits another kind of cluster."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from clearradius_site.methods.interface import Matrix
from clearradius_site.methods.joint import tuning
from clearradius_site.methods.joint.merging import merged
from clearradius_site.methods.joint.mixture import Stack
from clearradius_site.methods.joint.spectral import spectral_axes
from clearradius_site.methods.seeding import kmeans
from clearradius_site.numerics.axes import principal_axes


def centred(stack: Stack) -> list[Matrix]:
    """Each site's points about their mean, with a record that it lacks at that mean."""
    means = stack.points.sum(axis=2, keepdims=True) / stack.counts[:, None, None]
    points = (stack.points - means * stack.present[:, None]).astype(np.float32)
    return [own[:width].T for own, width in zip(points, stack.widths, strict=True)]


def whitened(points: Matrix) -> Matrix:
    """Centred points along their principal axes, each with a variance of 1."""
    components = points @ principal_axes(points, points.shape[1], 1e-6)
    scaled: Matrix = components / (components.std(axis=0) + 1e-9)
    return scaled


class Starts:
    """The embeddings of the opened records that starts are made in. They serve every c."""

    def __init__(self, stack: Stack, most_clusters: int) -> None:
        self._sites, self._most_clusters = centred(stack), most_clusters
        self._weights = np.sqrt(stack.alpha).tolist()

    def labels(
        self, clusters: int, random: np.random.Generator, count: int | None
    ) -> NDArray[np.intp]:
        """A row of labels per start. Without a `count` there is one start of each kind."""

        def kmeans_in(points: Matrix) -> NDArray[np.intp]:
            return kmeans(points, clusters, random, tuning.KMEANS_TRIES)

        def merging_in(points: Matrix) -> NDArray[np.intp]:
            pieces = min(tuning.PIECES_PER_CLUSTER * clusters, len(points))
            return merged(points, kmeans(points, pieces, random, 1), clusters)

        kinds: list[Callable[[], NDArray[np.intp]]] = [
            lambda: kmeans_in(self.even),
            lambda: kmeans_in(_directions(self._spectral[:, :clusters])),
            lambda: kmeans_in(self._shared[:, : clusters - 1]),
            lambda: merging_in(self.even),
            lambda: kmeans_in(_directions(self._by_variance)),
            lambda: kmeans_in(self._shared[:, : clusters + 1]),
            lambda: merging_in(self._by_variance),
            lambda: merging_in(self._shared[:, : clusters + 1]),
        ]
        return np.array([kinds[start % len(kinds)]() for start in range(count or len(kinds))])

    @cached_property
    def even(self) -> Matrix:
        """Every site's points side by side, each site with a total variance of α."""
        return self._side_by_side(self._sites)

    @cached_property
    def _by_variance(self) -> Matrix:
        """The same with the components' own variances, as k-means on pooled columns has them."""
        return self._side_by_side([points * points.std(axis=0) for points in self._sites])

    @cached_property
    def _spectral(self) -> Matrix:
        return spectral_axes(_directions(self.even), self._most_clusters)

    @cached_property
    def _shared(self) -> Matrix:
        """With every site whitened, only what several sites see stands out. This is Carroll's
        generalised canonical correlation."""
        if len(self._sites) == 1:
            return whitened(self._sites[0])
        return whitened(np.hstack([whitened(points) for points in self._sites]))

    def _side_by_side(self, sites: list[Matrix]) -> Matrix:
        scaled = (points / np.sqrt(points.var(axis=0).sum() + 1e-12) for points in sites)
        weighted = [weight * points for weight, points in zip(self._weights, scaled, strict=True)]
        return np.asfortranarray(np.hstack(weighted))


def _directions(points: Matrix) -> Matrix:
    unit: Matrix = points / (np.linalg.norm(points, axis=1, keepdims=True) + 1e-12)
    return unit
