"""Chooses among several values of c, from the target's clusterings of the opened records.

The likelihood alone keeps splitting, because real classes are never quite Gaussian. So a candidate
also scores by whether its closest clusters have a valley between them, and by whether rival starts
arrive at it.
"""

from collections.abc import Sequence

import numpy as np

from clearradius_shared.plan import Plan
from clearradius_site.jobs.result import Candidate
from clearradius_site.jobs.verdict import PooledClusters
from clearradius_site.methods.clear_radius import tiers_of
from clearradius_site.methods.comparing import mean_agreement
from clearradius_site.methods.joint.search import Clustering, gains
from clearradius_site.methods.tiers import CLEAR

# Each parameter costs this much log-likelihood, which is between Akaike's rule and Schwarz's.
_PENALTY = 1.5
# Gains below this per record are too small to tell candidates apart.
_LEAST_GAIN = 0.05
# A valley of this depth earns the whole of this weight. Fit and stability each weigh 1.
_DEEP_ENOUGH, _VALLEY_WEIGHT = 2.5, 2.0


def compare(plan: Plan, clusterings: Sequence[Clustering]) -> tuple[Candidate, ...]:
    """A candidate for each clustering, with the one of the highest score chosen."""
    gain = np.array([penalised_gain(each) for each in clusterings])
    valleys = np.array([PooledClusters.of(each).shallowest_valley() for each in clusterings])
    stability = [mean_agreement(each.rivals.argmax(axis=1))[each.winner] for each in clusterings]
    scores = np.maximum(gain / max(gain.max(), _LEAST_GAIN), -1) + stability
    scores += _VALLEY_WEIGHT * np.minimum(valleys / _DEEP_ENOUGH, 1)
    return tuple(
        Candidate(
            clusters=each.rivals.shape[1],
            fit=scores[index],
            clarity=float((tiers_of(each.memberships, plan) == CLEAR).mean()),
            sizes=tuple(np.sort(np.bincount(each.labels, minlength=each.rivals.shape[1]))[::-1]),
            chosen=index == scores.argmax(),
            stability=stability[index],
        )
        for index, each in enumerate(clusterings)
    )


def penalised_gain(clustering: Clustering) -> float:
    """The log-likelihood per record above one cluster's, less a penalty for each further mean."""
    stack = clustering.openings.stack
    parameters = (clustering.rivals.shape[1] - 1) * stack.widths.sum()
    gain = gains(stack, clustering.rivals[[clustering.winner]])[0]
    return float(gain - _PENALTY * parameters / stack.records)
