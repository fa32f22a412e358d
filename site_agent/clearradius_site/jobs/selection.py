"""Chooses among several values of c, from the target's clusterings of the opened records.

The likelihood alone keeps splitting, because real classes are never quite Gaussian. So a candidate
scores by how much of the dependence between the sites it explains, and by whether rival starts
arrive at it.
"""

from collections.abc import Sequence

import numpy as np

from clearradius_shared.plan import Plan
from clearradius_site.jobs.result import Candidate
from clearradius_site.methods.clear_radius import tiers_of
from clearradius_site.methods.comparing import mean_agreement
from clearradius_site.methods.interface import Matrix
from clearradius_site.methods.joint.mixture import m_step, shared_information
from clearradius_site.methods.joint.search import Clustering, gains
from clearradius_site.methods.tiers import CLEAR

# What each parameter costs in shared information, and in log-likelihood, which overfits more.
_SHARED_PENALTY, _LIKELIHOOD_PENALTY = 0.5, 2.5
# A gain per record below this is too small to tell candidates apart.
_LEAST_GAIN = 0.05
# The weight of stability in a candidate's score. Its relative gain weighs 1.
_STABILITY_WEIGHT = 2.0


def compare(plan: Plan, clusterings: Sequence[Clustering]) -> tuple[Candidate, ...]:
    """A candidate for each clustering, with the one of the highest score chosen."""
    counts = [each.rivals.shape[1] for each in clusterings]
    stability = [mean_agreement(each.rivals.argmax(axis=1))[each.winner] for each in clusterings]
    scores = relative_gains(clusterings) + _STABILITY_WEIGHT * np.array(stability)
    return tuple(
        Candidate(
            clusters=counts[index],
            fit=scores[index],
            clarity=float((tiers_of(each.memberships, plan) == CLEAR).mean()),
            sizes=tuple(np.sort(np.bincount(each.labels, minlength=counts[index]))[::-1]),
            chosen=index == scores.argmax(),
            stability=stability[index],
        )
        for index, each in enumerate(clusterings)
    )


def relative_gains(clusterings: Sequence[Clustering]) -> Matrix:
    """Each clustering's penalised gain over one cluster, as a share of the highest.

    The gain is in what the sites share. Where they share nothing, as when there is only one, it is
    in the log-likelihood.
    """
    stack = clusterings[0].openings.stack
    winners = [each.rivals[[each.winner]] for each in clusterings]
    parameters = np.array([each.shape[1] - 1 for each in winners]) * stack.widths.sum()
    gain = np.concatenate([shared_information(stack, m_step(stack, each)) for each in winners])
    gain -= _SHARED_PENALTY * parameters / stack.records
    if gain.max() < _LEAST_GAIN:
        gain = np.concatenate([gains(stack, each) for each in winners])
        gain -= _LIKELIHOOD_PENALTY * parameters / stack.records
    relative: Matrix = np.maximum(gain / max(gain.max(), _LEAST_GAIN), -1)
    return relative
