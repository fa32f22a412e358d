"""Each site's opening partition, and the starts that the target makes of them."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice, repeat

import numpy as np
from numpy.typing import NDArray

from clearradius_shared.codec import Note
from clearradius_site.methods.clear_radius import squared_distances
from clearradius_site.methods.interface import Matrix
from clearradius_site.methods.joint.evidence import combined, levels_of
from clearradius_site.methods.joint.merging import merged
from clearradius_site.methods.joint.spectral import embedding
from clearradius_site.methods.seeding import kmeans
from clearradius_site.numerics.axes import principal_axes
from clearradius_site.numerics.sampling import evenly

_STARTS, _MOST_STRANGERS = 5, 8
_FEWEST, _PER_CLUSTER, _SHARE, _MOST = 200, 60, 0.2, 2000
_TRIES = 8
# An opening's cell says how much further a prototype is than the nearest, against the mean.
_OPENING_CUTS = np.array([0.2, 0.6, 1.2])
_EXTRA_PROTOTYPES = 4
_NARROW, _NARROW_CUTS = 4, np.array([0.4])
_WIDEST_PICTURE = 32
_BEYOND_CHANCE, _RELATED, _LEAST_WEIGHT = 1.5, 4, 0.1
_FAINT = 0.01  # of the leading axis's variance


def few_records(records: int, clusters: int, exact: bool) -> NDArray[np.bool_]:
    """Which of the target's records the starts are made from."""
    wanted = records if exact else max(_FEWEST, _PER_CLUSTER * clusters, int(_SHARE * records))
    few = np.zeros(records, bool)
    few[evenly(np.arange(records), min(wanted, max(_MOST, 20 * clusters)))] = True
    return few


def opening(points: Matrix, clusters: int) -> Note:
    """A partition finer than the job's, since a site cannot tell alone which splits matter.

    That would give a narrow table away, so one only says which of c prototypes are near. Neither
    depends on the seed, so repeating a job shows no new one.
    """
    count, cuts = clusters + max(_EXTRA_PROTOTYPES, clusters // 2), _OPENING_CUTS
    if points.shape[1] <= _NARROW:
        count, cuts = clusters, _NARROW_CUTS
    levels = np.zeros((len(points), count), np.uint8)
    if len(points):
        further = _to_centres(half_whitened(points), count, np.random.default_rng(0), _TRIES)
        further -= further.min(axis=1, keepdims=True)
        levels = levels_of(further, cuts * further.mean() * count / (count - 1))
    return Note(levels, len(cuts) + 1)


def half_whitened(components: Matrix) -> Matrix:
    """Halfway to equal variances, because the largest component is often not the telling one."""
    if not len(components):
        return components
    scaled: Matrix = components / (components.var(axis=0) + 1e-12) ** 0.25
    return scaled


def picture(rows: Matrix, clusters: int) -> Matrix:
    """A site's records as principal components of total variance 1. A zero row stays zero."""
    known = rows.any(axis=1, keepdims=True)
    centred = (rows - rows.sum(axis=0) / max(1, known.sum())).astype(np.float32) * known
    axes = principal_axes(centred, min(_WIDEST_PICTURE, max(10, 2 * clusters)), _FAINT)
    return _of_unit_variance(centred @ axes)


def alone(picture: Matrix, clusters: int, random: np.random.Generator) -> Matrix:
    """The memberships that one site's picture gives on its own."""
    squared = _to_centres(picture, clusters, random, tries=2)
    variance = squared.min(axis=1).mean() / picture.shape[1] + 1e-9
    return combined(squared / (-2 * variance))


def propose(
    pictures: Sequence[Matrix], clusters: int, count: int | None, random: np.random.Generator
) -> Note:
    """A column of labels per start."""
    related = _relatedness(pictures)
    weights = np.maximum(1 - _BEYOND_CHANCE / related, _LEAST_WEIGHT)
    weighed = zip((weights / weights.max()).tolist(), pictures, strict=True)
    evened = np.hstack([share * _of_unit_variance(half_whitened(each)) for share, each in weighed])
    # A site counts by the dimensions that it fills, as it would if the columns were pooled.
    by_width = np.hstack([each / np.linalg.norm(each.var(axis=0) + 1e-9) for each in pictures])
    # Where no site bears out another, all but one may be noise, and only a race can tell which.
    strangers = pictures[:_MOST_STRANGERS] if len(pictures) > 1 and related.max() < _RELATED else []

    def starts(tries: int) -> Iterator[NDArray[np.intp]]:
        """Each suits another kind of cluster."""

        def kmeans_in(view: Matrix, count: int = clusters, tries: int = tries) -> NDArray[np.intp]:
            labels: NDArray[np.intp] = _to_centres(view, count, random, tries).argmin(axis=1)
            return labels

        def merged_in(view: Matrix) -> NDArray[np.intp]:
            return merged(view, kmeans_in(view, 2 * clusters + 2, min(tries, 2)), clusters)

        yield kmeans_in(evened)
        yield from map(kmeans_in, strangers)
        yield from map(merged_in, strangers)
        yield kmeans_in(by_width)
        yield kmeans_in(embedding(evened, clusters, random))
        yield merged_in(evened)
        # With every site whitened, only what several sites see stands out (canonical correlation).
        shared = _whitened(evened)
        yield kmeans_in(_whitened(shared @ principal_axes(shared, clusters + 1, _FAINT)))

    # Further starts are there to differ, so they get one try each.
    endless = chain.from_iterable(map(starts, chain([_TRIES], repeat(1))))
    count = count or max(_STARTS, 2 + 2 * len(strangers))
    return Note(np.column_stack(list(islice(endless, count))), clusters, matrices=count)


def _relatedness(pictures: Sequence[Matrix]) -> Matrix:
    """Per site, the most that another's picture has in common with its own. Chance gives 1."""
    widths = np.array([each.shape[1] for each in pictures])
    whitened, edges = _whitened(np.hstack(pictures)), widths.cumsum() - widths
    squares = (whitened.T @ whitened) ** 2 / len(whitened)
    by_pair = np.add.reduceat(np.add.reduceat(squares, edges, axis=0), edges, axis=1)
    np.fill_diagonal(by_pair, 1e-9)
    related: Matrix = (by_pair / np.outer(widths, widths)).max(axis=1)
    return related


def _of_unit_variance(points: Matrix) -> Matrix:
    scaled: Matrix = points / np.sqrt(points.var(axis=0).sum() + 1e-12)
    return scaled


def _whitened(components: Matrix) -> Matrix:
    scaled: Matrix = components / (components.std(axis=0) + 1e-6)
    return scaled


def _to_centres(points: Matrix, clusters: int, random: np.random.Generator, tries: int) -> Matrix:
    """Squared distances to the centres that k-means finds."""
    tries = tries if clusters < 25 else min(tries, 3)
    centres = kmeans(points, clusters, random, tries)
    return squared_distances(points, centres)
