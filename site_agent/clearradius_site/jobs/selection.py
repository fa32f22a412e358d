"""Chooses among several values of c, from the target's clusterings of the opened records."""

from collections.abc import Sequence

import numpy as np

from clearradius_shared.plan import Plan
from clearradius_site.jobs.result import Candidate
from clearradius_site.methods.clear_radius import squared_distances, tiers_of
from clearradius_site.methods.comparing import mean_agreement
from clearradius_site.methods.joint.search import Clustering
from clearradius_site.methods.tiers import CLEAR


def compare(plan: Plan, clusterings: Sequence[Clustering]) -> tuple[Candidate, ...]:
    """A candidate for each clustering, with the best one chosen."""
    fits = [silhouette(each) for each in clusterings]
    return tuple(
        Candidate(
            clusters=each.memberships.shape[1],
            fit=fit,
            clarity=float((tiers_of(each.memberships, plan) == CLEAR).mean()),
            sizes=tuple(np.sort(np.bincount(each.labels, minlength=each.rivals.shape[1]))[::-1]),
            chosen=index == np.argmax(fits),
            stability=mean_agreement(each.rivals.argmax(axis=1))[each.winner],
        )
        for index, (each, fit) in enumerate(zip(clusterings, fits, strict=True))
    )


def silhouette(clustering: Clustering) -> float:
    points, u = clustering.openings.starts.even, clustering.memberships
    centres = u.T @ points / (u.sum(axis=0)[:, None] + 1e-9)
    distances = np.sort(np.sqrt(squared_distances(points, centres)), axis=1)
    return float((1 - distances[:, 0] / (distances[:, 1] + 1e-12)).mean())
