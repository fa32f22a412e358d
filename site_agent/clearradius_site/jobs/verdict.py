"""Tests whether clusters are distinct groups, or slices of one population.

Any population can be cut into clusters. However skewed, heavy-tailed, flat or correlated it is, its
records still form one hump along any line. So each cluster is viewed along the line that best sets
it apart from the rest, and the groups are distinct if some line shows a valley between two humps.
"""

import numpy as np
from scipy.linalg import block_diag

from clearradius_site.jobs.result import Verdict
from clearradius_site.methods.interface import Matrix
from clearradius_site.methods.joint import tuning
from clearradius_site.methods.joint.mixture import (
    SitePoints,
    Stack,
    cluster_means,
    towards_sphere,
    within_covariance,
)
from clearradius_site.methods.joint.search import Clustering
from clearradius_site.methods.joint.starts import centred

# The width of the smoothing, in standard deviations within a cluster, and the bins to one width.
_BANDWIDTH, _BINS = 0.5, 4
_MOST_BINS = 2000
# A valley must be this deep with two clusters. More clusters mean more lines, and so more chances.
_LEAST_Z, _PER_LOG_LINE = 2.0, 0.35
# A gap counts only if its variance is this many times what tied values give along the same line.
_BEYOND_TIES = 4.0


def judge(clustering: Clustering) -> Verdict:
    stack, memberships = clustering.openings.stack, clustering.memberships
    points = np.hstack(centred(Stack([_scattered(site) for site in stack.sites])))
    ties = block_diag(*(site.ties for site in stack.sites))
    lines = discriminants(points, memberships, ties)
    depths = [0.0]
    for line in lines.T:
        along = points @ line
        means = along @ memberships / (memberships.sum(axis=0) + 1e-9)
        within = float((memberships * (along[:, None] - means) ** 2).sum() / len(along))
        # A yes/no column has two humps of its own, whatever the records are.
        if along.var() - within > _BEYOND_TIES * line @ ties @ line:
            depths.append(valley_z(along, _BANDWIDTH * np.sqrt(within) + 0.01 * along.std()))
    needed = _LEAST_Z + _PER_LOG_LINE * np.log(max(1, memberships.shape[1] / 2))
    return Verdict(distinct=max(depths) > needed, z=max(depths))


def discriminants(points: Matrix, memberships: Matrix, ties: Matrix) -> Matrix:
    """Fisher's line W⁻¹ (μ_k − μ) for each cluster, as columns. The points must be centred."""
    count, width = points.shape
    none = np.zeros((width, width))
    pooled = Stack([SitePoints(points, np.ones(count, bool), none, ties)])
    sizes, means = cluster_means(pooled, np.ascontiguousarray(memberships.T)[None])
    within = within_covariance(pooled.moments, sizes, means)
    share = np.minimum(1, tuning.SHRINKAGE * pooled.widths / count)
    covariance = towards_sphere(within, pooled.identity, share) + pooled.floor + ties / 2
    lines: Matrix = np.linalg.solve(covariance[0, 0], means[0, 0].T)
    return lines


def valley_z(values: Matrix, bandwidth: float) -> float:
    """The deepest valley in the smoothed counts, in standard errors of a difference of counts.

    At each place that is (p − f) / √(p + f + 1), where f is the count there, and p is the lower of
    the highest counts on its two sides.
    """
    bins = ((values - values.min()) * _BINS / (bandwidth + 1e-30)).clip(0, _MOST_BINS).astype(int)
    # At this height, the variance of a smoothed count equals the count, as in a plain bin.
    bell = np.sqrt(2) * np.exp(-(np.linspace(-4, 4, 8 * _BINS + 1) ** 2) / 2)
    counts = np.convolve(np.bincount(bins), bell)
    peaks = np.minimum(np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1])
    return float(((peaks - counts) / np.sqrt(peaks + counts + 1)).max())


def _scattered(site: SitePoints) -> SitePoints:
    """Group means with their records' scatter put back, or each group would be a hump."""
    variances, axes = np.linalg.eigh(site.scatter)
    deviates = np.random.default_rng(0).standard_normal(site.points.shape)
    # The symmetric root does not depend on the signs that the axes happen to get.
    points = site.points + deviates @ (axes * np.sqrt(variances.clip(0))) @ axes.T
    return SitePoints(points, site.present, site.scatter, site.ties)
