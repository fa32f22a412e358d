"""Whether an earlier job's clusters recur in the records that were assigned to them.

Any records can be given to the nearest prototype, and then resemble it. So a cluster recurs only
if its records also stand further from the other clusters than those of a single population would.
All is measured on the result's sample, in the coordinates that the method uses at this site.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from clearradius_shared.limits import MIN_GROUP_SIZE
from clearradius_site.jobs.result import Result
from clearradius_site.outputs.statistics.moments import Floats, Labels

# With 99 single populations, a cluster that beats all but one of them has p = 0.02.
_NULL_DRAWS = 99
_RECURRENCE_P = 0.02
_LEAST_CORRELATION = 0.5
_NULL_RECORDS = 500


@dataclass(frozen=True)
class Recurrence:
    """One cluster among the new records. It has figures only if it holds a group of them."""

    cluster: int
    records: int
    profile_correlation: float | None = None
    """The uncentred correlation between its mean and its prototype, each less that of all."""
    in_group_proportion: float | None = None
    """The share of its records whose nearest neighbour is in it too (Kapp and Tibshirani)."""
    p: float | None = None
    """How often a single Gaussian population of the same covariance is as well separated."""
    recurs: bool = False


def recurrences(result: Result) -> list[Recurrence]:
    """Judge each cluster of an assignment."""
    points, labels, prototypes = result.view, result.labels[result.view_rows], result.prototypes
    sizes = np.bincount(result.labels, minlength=len(prototypes)).tolist()
    found = [Recurrence(cluster + 1, size) for cluster, size in enumerate(sizes)]
    present = np.flatnonzero(np.bincount(labels, minlength=len(prototypes)) >= MIN_GROUP_SIZE)
    if len(present) < 2:
        return found
    means = np.array([points[labels == cluster].mean(axis=0) for cluster in present])
    stays = _nearest_neighbours_label(points, labels) == labels
    chances = _chance_of_separation(points, prototypes, result.findings.plan.seed)
    for cluster, correlation in zip(present, _cosines(means, prototypes[present]), strict=True):
        found[cluster] = Recurrence(
            cluster=int(cluster) + 1,
            records=sizes[cluster],
            profile_correlation=round(float(correlation), 3),
            in_group_proportion=round(float(stays[labels == cluster].mean()), 3),
            p=round(float(chances[cluster]), 3),
            recurs=bool(chances[cluster] <= _RECURRENCE_P and correlation >= _LEAST_CORRELATION),
        )
    return found


def _cosines(first: Floats, second: Floats) -> Floats:
    first, second = first - first.mean(axis=0), second - second.mean(axis=0)
    lengths = np.linalg.norm(first, axis=1) * np.linalg.norm(second, axis=1)
    cosines: Floats = (first * second).sum(axis=1) / np.where(lengths > 0, lengths, np.inf)
    return cosines


def _nearest_neighbours_label(points: Floats, labels: Labels) -> Labels:
    distances = scipy.spatial.distance.cdist(points, points, "sqeuclidean")
    np.fill_diagonal(distances, np.inf)
    nearest: Labels = labels[distances.argmin(axis=1)]
    return nearest


def _chance_of_separation(points: Floats, prototypes: Floats, seed: int) -> Floats:
    """Give each cluster a Monte Carlo p-value for its separation from the others."""
    # Only the directions between prototypes decide which of them is nearest.
    axes = np.linalg.svd((prototypes[1:] - prototypes[0]), full_matrices=False).Vh.T
    points, prototypes = points @ axes, prototypes @ axes
    observed = _separation(points, prototypes)
    shape = _NULL_DRAWS, min(len(points), _NULL_RECORDS)
    mean, covariance = points.mean(axis=0), np.atleast_2d(np.cov(points.T))
    draws = np.random.default_rng(seed).multivariate_normal(
        mean, covariance, shape, check_valid="ignore"
    )
    as_good = sum(_separation(draw, prototypes) >= observed for draw in draws)
    return np.asarray((1 + as_good) / (1 + _NULL_DRAWS))


def _separation(points: Floats, prototypes: Floats) -> Floats:
    """Give each prototype the simplified silhouette of its nearest points: the mean of 1 − a/b.

    a is a point's distance to that prototype, and b its distance to the next nearest.
    """
    distances = scipy.spatial.distance.cdist(points, prototypes)
    own, other = np.partition(distances, 1, axis=1)[:, :2].T
    nearest, widths = distances.argmin(axis=1), 1 - own / np.where(other > 0, other, np.inf)
    sizes = np.bincount(nearest, minlength=len(prototypes))
    return np.asarray(np.bincount(nearest, widths, len(prototypes)) / sizes.clip(min=1))
