"""Refits on subsamples of the opened records, and the doubt between clusters that they show."""

from collections.abc import Sequence

import numpy as np

from clearradius_shared.progress import Progress, Stage
from clearradius_site.methods.comparing import match_labels
from clearradius_site.methods.interface import Matrix, Refit, SiteContext, draw_subsample
from clearradius_site.methods.joint.search import Clustering, best_rival, one_hot, settled
from clearradius_site.methods.seeding import kmeans

_ROUNDS = 3


def refit(site: SiteContext, clustering: Clustering, count: int) -> list[Refit]:
    """Race a fresh k-means start against the search's rivals, on each of `count` subsamples."""
    openings, clusters = clustering.openings, clustering.rivals.shape[1]
    random, refits = site.random(clusters, 1), []
    for number in range(1, count + 1):
        if number <= site.plan.stability:
            site.on_progress(
                Progress(stage=Stage.REFITTING, done=number, total=site.plan.stability)
            )
        drawn = draw_subsample(len(openings.records), clusters, random)
        stack = openings.stack.only(drawn)
        fresh = one_hot(kmeans(openings.starts.even[drawn], clusters, random, 1)[None], clusters)
        rivals = settled(stack, np.concatenate([fresh, clustering.rivals[..., drawn]]), _ROUNDS)
        refits.append(Refit(drawn, rivals[best_rival(stack, rivals)].argmax(axis=0)))
    return refits


def doubt_from(clustering: Clustering, refits: Sequence[Refit]) -> Matrix:
    """Row k holds the chances that a refit puts a record of cluster k in each cluster.

    A record counts by how sure its memberships are, because they already show the doubt of one
    near a boundary.
    """
    clusters = clustering.rivals.shape[1]
    sureness = clustering.memberships.max(axis=1) ** 8
    moves = 1e-9 * np.eye(clusters)
    for each in refits:
        ours = clustering.labels[each.records]
        matched = match_labels(each.labels, clustering.memberships[each.records], clusters)
        np.add.at(moves, (ours, matched[each.labels]), sureness[each.records])
    doubt: Matrix = moves / moves.sum(axis=1, keepdims=True)
    return doubt
