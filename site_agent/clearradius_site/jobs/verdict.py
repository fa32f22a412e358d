"""Tests whether clusters are distinct groups, or slices of one population.

Any population can be cut into clusters. However skewed, heavy-tailed, flat or correlated it is, its
records still form one hump along any line. So the records are viewed along the line that best tells
two clusters apart, and the groups are distinct if some such line has a valley between two humps.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Self

import numpy as np
import scipy

from clearradius_site.jobs.result import Verdict
from clearradius_site.methods.interface import Matrix
from clearradius_site.methods.joint.mixture import (
    SitePoints,
    Stack,
    normalised,
    towards_sphere,
    within_covariance,
)
from clearradius_site.methods.joint.search import Clustering
from clearradius_site.methods.joint.starts import centred

# Counts are smoothed over this many standard deviations of a cluster, in bins a quarter as wide.
_BANDWIDTH, _BINS = 0.5, 4
_MOST_BINS = 2000
# Only the pairs among this many largest clusters are looked at.
_MOST_CLUSTERS = 12
# The depth that a valley needs, and what it gains with the logarithm of the number of pairs. They
# were set so that about 3% of generated single populations pass, at 2, 3 and 6 clusters.
_LEAST_Z, _PER_LOG_PAIR = 2.1, 0.45
# One yes/no column makes a squared gap of 8 times the variance due to ties, whatever the records
# are. A gap counts only if it is wider than two such columns would make it.
_BEYOND_TIES = 16.0
# A record is in a pair's corridor if the two clusters would have this share of it at their border.
_CORRIDOR_SHARE = 0.35


@dataclass(frozen=True)
class PooledClusters:
    """The clusters among every site's points side by side, with one covariance for all columns."""

    points: Matrix
    sizes: Matrix
    means: Matrix
    within: Matrix
    ties: Matrix

    @classmethod
    def of(cls, clustering: Clustering) -> Self:
        sites, memberships = clustering.openings.stack.sites, clustering.memberships
        points = np.hstack(centred(Stack([_scattered(site) for site in sites]))).astype(np.float64)
        sizes = memberships.sum(axis=0, dtype=np.float64) + 1e-9
        means = memberships.T @ points / sizes[:, None]
        within = within_covariance(points.T @ points / len(points), sizes, means)
        return cls(points, sizes, means, within, scipy.linalg.block_diag(*(s.ties for s in sites)))

    @cached_property
    def slopes(self) -> Matrix:
        """W⁻¹ μ_k, a column per cluster. The difference of two columns is Fisher's line."""
        count, width = self.points.shape
        share = np.array(min(1, 2 * width / count + 0.003))
        covariance = towards_sphere(self.within, np.eye(width), share) + self.ties
        slopes: Matrix = np.linalg.solve(covariance + 1e-9 * np.eye(width), self.means.T)
        return slopes

    @cached_property
    def log_odds(self) -> Matrix:
        """Clusters × records."""
        offsets = np.log(self.sizes) - (self.means * self.slopes.T).sum(axis=1) / 2
        log_odds: Matrix = (self.points @ self.slopes + offsets).T
        return log_odds

    def shallowest_valley(self) -> float:
        """The least depth of the valley between any cluster and its nearest neighbour."""
        products = self.means @ self.slopes
        squared = np.add.outer(products.diagonal(), products.diagonal()) - 2 * products
        np.fill_diagonal(squared, np.inf)
        pairs = {frozenset(pair) for pair in enumerate(squared.argmin(axis=1).tolist())}
        return min(self.valley_between(*sorted(pair)) for pair in pairs)

    def valley_between(self, first: int, second: int) -> float:
        """The depth of the valley along the line between two clusters, in standard errors."""
        line = self.slopes[:, first] - self.slopes[:, second]
        step = self.means[first] - self.means[second]
        gap = float(line @ step)
        if gap**2 <= _BEYOND_TIES * line @ self.ties @ line + 1e-12:
            return 0.0
        along = (self.points - self.means[[first, second]].mean(axis=0)) @ line / gap
        # Other clusters would fill the valley. But taking only the pair's members would cut a
        # notch into a single hump, so records are chosen by where they lie across the line alone.
        at_border = normalised(self.log_odds - np.outer(step @ self.slopes, along))
        in_corridor = at_border[first] + at_border[second] >= _CORRIDOR_SHARE
        spread = np.sqrt(max(0, line @ self.within @ line)) / gap
        return valley_z(along[in_corridor], _BANDWIDTH * spread + 0.005)


def judge(clustering: Clustering) -> Verdict:
    pooled = PooledClusters.of(clustering)
    largest = np.argsort(-pooled.sizes)[:_MOST_CLUSTERS].tolist()
    depths = [pooled.valley_between(*pair) for pair in combinations(largest, 2)]
    needed = _LEAST_Z + _PER_LOG_PAIR * np.log(len(depths))
    return Verdict(distinct=max(depths) > needed, z=max(depths))


def valley_z(values: Matrix, bandwidth: float) -> float:
    """The deepest valley in the smoothed counts, in standard errors of a difference of counts.

    At each place that is (p − f) / √(p + f + 1), where f is the count there, and p is the lower of
    the highest counts on its two sides.
    """
    if not len(values):
        return 0.0
    bins = np.rint((values - np.median(values)) * _BINS / bandwidth).clip(-_MOST_BINS, _MOST_BINS)
    # At this height, the variance of a smoothed count equals the count, as in a plain bin.
    bell = np.sqrt(2) * np.exp(-(np.linspace(-4, 4, 8 * _BINS + 1) ** 2) / 2)
    counts = np.convolve(np.bincount((bins - bins.min()).astype(int)), bell)
    peaks = np.minimum(np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1])
    return float(((peaks - counts) / np.sqrt(peaks + counts + 1)).max())


def _scattered(site: SitePoints) -> SitePoints:
    """Group means with their records' scatter put back, or each group would be a hump."""
    variances, axes = np.linalg.eigh(site.scatter)
    deviates = np.random.default_rng(0).standard_normal(site.points.shape)
    # The symmetric root does not depend on the signs that the axes happen to get.
    root = (axes * np.sqrt(variances.clip(0))) @ axes.T
    return replace(site, points=site.points + deviates @ root)
