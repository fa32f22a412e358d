"""Tests whether each partner's records bear any relation to the target's.

If the IDs do not mean the same people at two sites, shuffling one site's records changes nothing.
So the covariance between two sites' points is compared with that after shuffles.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy.special import chdtrc, ndtr, ndtri

from clearradius_site.jobs.result import LinkCheck
from clearradius_site.methods.interface import Matrix
from clearradius_site.methods.joint.mixture import SitePoints

_SHUFFLES = 40
# With fewer shared records, even a strong relation is often missed.
_FEWEST_RECORDS = 100
# The share of partners with shuffled IDs that may pass for related.
_FALSE_PASSES = 0.01


def check_links(sites: Mapping[str, SitePoints], target: str) -> dict[str, LinkCheck]:
    """A partner is related if it bears on the target, or on a partner that is related itself."""
    best = {partner: -np.inf for partner in sites if partner != target}
    related = [target]
    for known in related:
        for partner in [name for name in best if name not in related]:
            best[partner] = max(best[partner], relation_z(sites[known], sites[partner]))
            # A partner has one try with each other site, so each try must be stricter.
            if ndtr(-best[partner]) < _FALSE_PASSES / len(best):
                related.append(partner)
        # A target with faint clusters may show its relation only to all the partners together.
        if related == [target] and len(best) > 1:
            together = _side_by_side([sites[partner] for partner in best])
            if ndtr(-relation_z(sites[target], together)) < _FALSE_PASSES:
                related.append(max(best, key=best.__getitem__))

    def checked(partner: str) -> LinkCheck:
        z, shared = best[partner], sites[partner].present & sites[target].present
        if partner in related:
            return LinkCheck(relation="related", z=z, left_out=False)
        if np.count_nonzero(shared) < _FEWEST_RECORDS:
            return LinkCheck(relation="too_few", z=z, left_out=False)
        return LinkCheck(relation="unrelated", z=z, left_out=True)

    return {partner: checked(partner) for partner in best}


def relation_z(first: SitePoints, second: SitePoints) -> float:
    """How unlikely the squared covariance between two sites is by chance, as a normal score.

    A χ² curve with the mean and variance of the shuffles gives the far tail (Satterthwaite).
    """
    shared = first.present & second.present
    if np.count_nonzero(shared) < 3:
        return 0.0
    ours, theirs = _tamed(first.points[shared]), _tamed(second.points[shared])
    orders = np.tile(np.arange(len(ours)), (_SHUFFLES, 1))
    shuffles = np.random.default_rng(0).permuted(orders, axis=1)
    by_chance = _squared_covariance(ours, theirs.take(shuffles, axis=0))
    scale = by_chance.var(ddof=1) / (2 * by_chance.mean() + 1e-30) + 1e-30
    chance = chdtrc(by_chance.mean() / scale, _squared_covariance(ours, theirs) / scale)
    return float(-ndtri(np.clip(np.nan_to_num(chance, nan=0.5), 1e-300, 1 - 1e-9)))


def _side_by_side(sites: list[SitePoints]) -> SitePoints:
    """The sites' points as one site's, for the records that all of them hold."""
    present = np.all([site.present for site in sites], axis=0)
    return replace(sites[0], points=np.hstack([site.points for site in sites]), present=present)


def _squared_covariance(ours: Matrix, theirs: Matrix) -> Matrix:
    """Σ_ab cov(x_a, y_b)², the numerator of Escoufier's RV coefficient."""
    squares: Matrix = ((ours.T @ theirs / len(ours)) ** 2).sum(axis=(-2, -1), dtype=np.float64)
    return squares


def _tamed(points: Matrix) -> Matrix:
    """Centred, with far records drawn in, so that no two of them can meet by chance and decide."""
    centred = points - points.mean(axis=0)
    lengths = np.linalg.norm(centred, axis=1, keepdims=True) + 1e-12
    tamed = centred * np.minimum(1, np.quantile(lengths, 0.9) / lengths)
    return np.asarray(tamed - tamed.mean(axis=0), np.float32)
