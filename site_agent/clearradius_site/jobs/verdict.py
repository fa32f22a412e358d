"""Tests whether clusters are distinct groups, or slices of one population.

Any population can be cut into clusters. However skewed, heavy-tailed, flat or correlated it is, its
records still form one hump along any line. So the records are viewed along the line that best tells
two clusters apart, and the groups are distinct if some such line has a valley between two humps.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Self

import numpy as np
import scipy

from clearradius_site.jobs.result import Verdict
from clearradius_site.methods.interface import Matrix
from clearradius_site.methods.joint.mixture import (
    normalised,
    within_covariance,
)
from clearradius_site.methods.joint.search import Clustering, search
from clearradius_site.methods.joint.starts import centred

# Counts are smoothed over this many standard deviations of a cluster, at this many places.
_BANDWIDTH, _COUNTED_PLACES = 0.5, 11
# The covariance moves towards its diagonal by this many times columns / records. With less, a line
# that is fitted to the clusters pushes their records apart, and digs a valley of its own.
_SHRINKAGE = 8
# Only the pairs among this many largest clusters are looked at.
_MOST_CLUSTERS = 12
# The depth that a valley needs, and what it gains with the logarithm of the number of pairs. They
# were set so that under 5% of generated single populations pass, from 2 to 10 clusters.
_LEAST_Z, _PER_LOG_PAIR = 2.05, 0.3
# Records come in groups, so small counts vary more than usual. This is added to their variance.
_ADDED_COUNT = 10
# Two groups of far records make a hump of their own. One counts from this height or this share.
_LEAST_PEAK, _LEAST_PEAK_SHARE = 15, 0.05
# One yes/no column makes a squared gap of 8 times the variance due to ties, whatever the records
# are. A gap counts only if it is wider than three such columns would make it.
_BEYOND_TIES = 24.0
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
    """The part of the covariance that is due to tied values."""
    untied: Matrix
    """The points with just enough noise to give a yes/no column a single hump."""

    @classmethod
    def of(cls, clustering: Clustering) -> Self:
        sites, memberships = clustering.openings.stack.sites, clustering.memberships
        count, random = len(memberships), np.random.default_rng(0)
        # The records' scatter is put back, or each group would make a hump of its own.
        points = np.hstack(centred(clustering.openings.stack)) + np.hstack(
            [_deviates(site.scatter, count, random) * site.present[:, None] for site in sites]
        )
        points -= points.mean(axis=0)
        untied = points + np.hstack([_deviates(2 * site.ties, count, random) for site in sites])
        sizes = memberships.sum(axis=0, dtype=np.float64) + 1e-9
        means = memberships.T @ points / sizes[:, None]
        within = within_covariance(points.T @ points / count, sizes, means)
        ties = scipy.linalg.block_diag(*(site.ties for site in sites))
        return cls(points, sizes, means, within, ties, untied)

    @cached_property
    def slopes(self) -> Matrix:
        """W⁻¹ μ_k, a column per cluster. The difference of two columns is Fisher's line."""
        count, width = self.points.shape
        share = min(1, _SHRINKAGE * width / count)
        covariance = (1 - share) * self.within + share * np.diag(self.within.diagonal()) + self.ties
        slopes: Matrix = np.linalg.solve(covariance + 1e-9 * np.eye(width), self.means.T)
        return slopes

    @cached_property
    def log_odds(self) -> Matrix:
        """The log-odds of the untied points, as clusters × records."""
        offsets = np.log(self.sizes) - (self.means * self.slopes.T).sum(axis=1) / 2
        log_odds: Matrix = (self.untied @ self.slopes + offsets).T
        return log_odds

    def deepest_valley(self) -> float:
        """The greatest depth of a valley between two of the larger clusters."""
        largest = np.argsort(-self.sizes)[:_MOST_CLUSTERS].tolist()
        return max(self.valley_between(*pair) for pair in combinations(largest, 2))

    def valley_between(self, first: int, second: int) -> float:
        """The depth of the valley along the line between two clusters, in standard errors."""
        line = self.slopes[:, first] - self.slopes[:, second]
        step = self.means[first] - self.means[second]
        gap = float(line @ step)
        if gap**2 <= _BEYOND_TIES * float(line @ self.ties @ line) + 1e-12:
            return 0.0
        border = (self.means[first] + self.means[second]) @ line / 2
        along, untied = ((each @ line - border) / gap for each in (self.points, self.untied))
        # Other clusters would fill the valley. But taking only the pair's members would cut a
        # notch into a single hump, so records are chosen by where they lie across the line alone.
        at_border = normalised(self.log_odds - np.outer(step @ self.slopes, untied))
        in_corridor = at_border[first] + at_border[second] >= _CORRIDOR_SHARE
        spread = math.sqrt(abs(float(line @ self.within @ line))) / gap
        return valley_z(along[in_corridor], _BANDWIDTH * spread + 0.005)


def judge(clustering: Clustering) -> Verdict:
    clusters = min(clustering.rivals.shape[1], _MOST_CLUSTERS)
    depth = PooledClusters.of(clustering).deepest_valley()
    if depth > needed_depth(clusters) or clusters == 2:
        return Verdict(distinct=depth > needed_depth(clusters), z=depth)
    # Small clusters may each be too few to show a valley that a split in two makes plain.
    halves = search(clustering.openings, 2, np.random.default_rng(0))
    coarse_depth = PooledClusters.of(halves).deepest_valley()
    return Verdict(distinct=coarse_depth > needed_depth(3), z=max(depth, coarse_depth))


def needed_depth(clusters: int) -> float:
    """The more pairs are looked at, the deeper the deepest valley is by chance."""
    return _LEAST_Z + _PER_LOG_PAIR * math.log(math.comb(clusters, 2))


def valley_z(places: Matrix, bandwidth: float) -> float:
    """The depth of the valley between two means, at −½ and ½, in standard errors of the counts.

    It is (p − f) / √(p + f + m), where p is the smoothed count at the emptier mean, f is the least
    count between the means, and m is a constant.
    """
    apart = (places[:, None] - np.linspace(-0.5, 0.5, _COUNTED_PLACES)) / bandwidth
    # At this height, the variance of a smoothed count equals the count, as in a plain bin.
    counts = np.sqrt(2) * np.exp(-np.minimum(apart**2, 100) / 2).sum(axis=0)
    peak, valley = min(counts[0], counts[-1]), counts.min()
    if peak < min(_LEAST_PEAK, _LEAST_PEAK_SHARE * len(places)):
        return 0.0
    return float((peak - valley) / np.sqrt(peak + valley + _ADDED_COUNT))


def _deviates(covariance: Matrix, count: int, random: np.random.Generator) -> Matrix:
    """Normal noise. The symmetric root does not depend on the signs that the axes happen to get."""
    variances, axes = np.linalg.eigh(covariance)
    root = (axes * np.sqrt(variances.clip(0))) @ axes.T
    deviates: Matrix = random.standard_normal((count, len(root))) @ root
    return deviates
