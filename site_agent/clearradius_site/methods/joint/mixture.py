"""The E step and the M step of a Gaussian mixture whose columns are spread over sites.

Each site has a mean per cluster and one covariance. Sites are independent given the cluster. The
target's search fits all sites from several starts at once; a round fits one site from one start.

Array axes are named s for start, i for site, k for cluster, r for record, and a, b for component.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from clearradius_site.methods.interface import Matrix
from clearradius_site.methods.joint import tuning


@dataclass(frozen=True)
class SitePoints:
    """The points of some records at one site."""

    points: Matrix
    """Records × components. The row of a record that is not present is arbitrary."""
    present: NDArray[np.bool_]
    scatter: Matrix
    """The covariance of the real records about these points."""
    ties: Matrix
    """The part of the records' covariance that is due to tied values, as in yes/no columns."""
    alpha: float = 1.0
    are_counts: bool = False
    """Whether the points come from counts, whose noise follows a record's depth."""

    def only(self, records: NDArray[np.intp]) -> Self:
        return replace(self, points=self.points[records], present=self.present[records])


class Stack:
    """The points of the same records at several sites, padded with zeros to one width."""

    def __init__(self, sites: Sequence[SitePoints]) -> None:
        self.sites = sites
        self.widths = np.array([site.points.shape[1] for site in sites])
        self.alpha = np.array([site.alpha for site in sites])
        self.present = np.array([site.present for site in sites], np.float32)
        self.counts = np.maximum(self.present.sum(axis=1, dtype=np.float64), 1)
        self.records, width = self.present.shape[1], self.widths.max()
        self.points = np.zeros((len(sites), width, self.records), np.float32)
        self.scatter, self.ties = np.zeros((2, len(sites), width, width))
        for i, (site, own) in enumerate(zip(sites, self.widths, strict=True)):
            self.points[i, :own] = site.points.T * site.present
            self.scatter[i, :own, :own], self.ties[i, :own, :own] = site.scatter, site.ties
        self.identity = np.eye(width) * (np.arange(width) < self.widths[:, None, None])
        """Per site, the identity matrix of its own components."""

    def only(self, records: NDArray[np.intp]) -> "Stack":
        return Stack([site.only(records) for site in self.sites])

    @cached_property
    def moments(self) -> Matrix:
        """Per site, the mean of x xᵀ over its real records."""
        precise = self.points.astype(np.float64)
        moments: Matrix = precise @ precise.mT / self.counts[:, None, None] + self.scatter
        return moments

    @cached_property
    def floor(self) -> Matrix:
        """What is added to each covariance, or a cluster could collapse onto a tied value."""
        usual = np.trace(self.moments, axis1=1, axis2=2) / self.widths + 1e-9
        least = tuning.LEAST_VARIANCE * usual[:, None, None] * self.identity
        padding = np.eye(self.identity.shape[1]) - self.identity
        floor: Matrix = tuning.TIE_FLOOR * self.ties + least + padding
        return floor


@dataclass(frozen=True)
class Mixture:
    shares: Matrix
    """π_sk, each cluster's share of the records."""
    means: Matrix
    """μ_sika, each cluster's mean at each site."""
    precisions: Matrix
    """P_siab, the inverse of each site's covariance."""


def m_step(stack: Stack, memberships: Matrix) -> Mixture:
    """The mixture that best explains the points, given memberships u_skr."""
    sizes, means = cluster_means(stack, memberships)
    within = within_covariance(stack.moments, sizes, means)
    share = np.minimum(1, tuning.SHRINKAGE * stack.widths / stack.counts)
    precisions = np.linalg.inv(towards_sphere(within, stack.identity, share) + stack.floor)
    means = drawn_together(means, sizes, precisions, stack.widths)
    return Mixture(cluster_shares(memberships), means, precisions)


def e_step(stack: Stack, mixture: Mixture) -> Matrix:
    """Memberships u_skr ∝ π_k Π_i f_ikr^α_i, where f is a cluster's density at a site."""
    return normalised(_log_odds(stack, mixture))


def cluster_shares(memberships: Matrix) -> Matrix:
    """π_k = (n_k + 1) / Σ_l (n_l + 1). The added record keeps an empty cluster possible."""
    sizes = memberships.sum(axis=-1, dtype=np.float64) + 1
    shares: Matrix = sizes / sizes.sum(axis=-1, keepdims=True)
    return shares


def cluster_means(stack: Stack, memberships: Matrix) -> tuple[Matrix, Matrix]:
    """n_sik = Σ_r u_kr and μ_sika = Σ_r u_kr x_ra / n_k, over the records that each site holds."""
    starts, clusters, records = memberships.shape
    weights = memberships.reshape(-1, records)
    sizes = (weights @ stack.present.T).reshape(starts, clusters, -1).mT.astype(np.float64) + 1e-9
    sums = weights @ stack.points.reshape(-1, records).T
    by_site = sums.reshape(starts, clusters, len(stack.sites), -1).swapaxes(1, 2)
    return sizes, by_site / sizes[..., None]


def within_covariance(moments: Matrix, sizes: Matrix, means: Matrix) -> Matrix:
    """W = mean(x xᵀ) − Σ_k n_k μ_k μ_kᵀ / n."""
    shares = sizes / sizes.sum(axis=-1, keepdims=True)
    within: Matrix = moments - (means * shares[..., None]).mT @ means
    return within


def towards_sphere(covariance: Matrix, identity: Matrix, share: Matrix) -> Matrix:
    """(1 − s) W + s (tr W / d) I, since few records make some directions look thin by chance."""
    variance = np.trace(covariance, axis1=-2, axis2=-1) / np.trace(identity, axis1=-2, axis2=-1)
    sphere = variance[..., None, None] * identity
    shrunk: Matrix = covariance + share[..., None, None] * (sphere - covariance)
    return shrunk


def drawn_together(
    means: Matrix, sizes: Matrix, precisions: Matrix, widths: NDArray[np.intp]
) -> Matrix:
    """μ_k − (μ_k − μ) min(1, (c − 1) d / Σ_k n_k |μ_k − μ|²), which is James and Stein's rule.

    A site whose means lie no further apart than chance would put them then says nothing.
    """
    centre = (sizes[..., None, :] @ means) / sizes.sum(axis=-1)[..., None, None]
    apart = means - centre
    observed = (sizes * (apart @ precisions * apart).sum(axis=-1)).sum(axis=-1)
    by_chance = (sizes.shape[-1] - 1) * widths
    drawn: Matrix = means - apart * np.minimum(1, by_chance / (observed + 1e-9))[..., None, None]
    return drawn


def normalised(log_odds: Matrix) -> Matrix:
    """exp(l_k) / Σ_j exp(l_j), along the last axis but one. It overwrites `log_odds`."""
    log_odds -= log_odds.max(axis=-2, keepdims=True)
    # Far smaller odds would be subnormal numbers, which are slow.
    odds: Matrix = np.exp(np.maximum(log_odds, -60, out=log_odds), out=log_odds)
    odds /= odds.sum(axis=-2, keepdims=True)
    return odds


def log_likelihood(stack: Stack, mixture: Mixture) -> Matrix:
    """Per start, the mean over the records of log Σ_k π_k Π_i f_ikr^α_i, less a constant."""
    squares = (mixture.precisions * (stack.moments + stack.floor)).sum(axis=(2, 3))
    common = (np.linalg.slogdet(mixture.precisions)[1] - squares) / 2
    held = stack.counts / stack.records
    total: Matrix = _mean_log_sum(_log_odds(stack, mixture)) + common @ (stack.alpha * held)
    return total


def shared_information(stack: Stack, mixture: Mixture) -> Matrix:
    """Per start, the mean of log p(x) − Σ_i α_i log p(x_i), where x_i is a record at one site.

    It measures how much of the dependence between the sites the clusters explain. Clusters that
    only one site can see add nothing to it.
    """
    slopes, offsets = (terms.astype(np.float32) for terms in _linear_terms(mixture))
    log_shares = np.log(mixture.shares, dtype=np.float32)[..., None]
    information = _mean_log_sum(_log_odds(stack, mixture))
    for i, alpha in enumerate(stack.alpha):
        alone = slopes[:, i] @ stack.points[i] + offsets[:, i, :, None] * stack.present[i]
        information -= alpha * _mean_log_sum(alone + log_shares)
    return information


def cluster_spreads(memberships: Matrix, squared: Matrix) -> Matrix:
    """s_k = (Σ_r u_kr d_kr² / d² + m) / (n_k + m), where d² is the mean over all clusters.

    Both arguments have a row per record. The m added records keep a small cluster's spread usual.
    """
    sizes, totals = memberships.sum(axis=0), (memberships * squared).sum(axis=0)
    usual = totals.sum(dtype=np.float64) / max(1, sizes.sum()) + 1e-12
    spreads: Matrix = (totals / usual + tuning.USUAL_RECORDS) / (sizes + tuning.USUAL_RECORDS)
    return spreads


def _mean_log_sum(log_odds: Matrix) -> Matrix:
    """Per start, the mean over the records of log Σ_k exp(l_k)."""
    highest = log_odds.max(axis=1)
    sums = np.exp(np.maximum(log_odds - highest[:, None], -60)).sum(axis=1)
    means: Matrix = (highest + np.log(sums)).mean(axis=1, dtype=np.float64)
    return means


def _linear_terms(mixture: Mixture) -> tuple[Matrix, Matrix]:
    """The slopes P μ_k and the offsets −μ_kᵀ P μ_k / 2 of each site's log-density."""
    slopes = mixture.means @ mixture.precisions
    return slopes, (slopes * mixture.means).sum(axis=-1) / -2


def _log_odds(stack: Stack, mixture: Mixture) -> Matrix:
    """log π_k + Σ_i α_i (x_r − μ_k / 2)ᵀ P μ_k: the terms of the log-density that depend on k."""
    starts, clusters = mixture.shares.shape
    slopes, offsets = _linear_terms(mixture)
    slopes, offsets = slopes * stack.alpha[:, None, None], offsets * stack.alpha[:, None]

    def by_cluster(values: Matrix) -> Matrix:
        return values.swapaxes(1, 2).reshape(starts * clusters, -1).astype(np.float32)

    log_odds: Matrix = by_cluster(slopes) @ stack.points.reshape(-1, stack.records)
    log_odds += np.dot(by_cluster(offsets), stack.present)
    log_odds += np.log(mixture.shares, dtype=np.float32).reshape(-1, 1)
    return log_odds.reshape(starts, clusters, -1)
