"""Refits on subsamples of the opened records, and the doubt between clusters that they show."""

from collections.abc import Sequence

import numpy as np

from clearradius_shared.progress import Progress, Stage
from clearradius_site.methods.comparing import match_labels
from clearradius_site.methods.interface import Matrix, Refit, SiteContext, draw_subsample
from clearradius_site.methods.joint.search import Clustering, best_rival, gains, one_hot, settled
from clearradius_site.methods.seeding import kmeans

# A refit's starts are close to where they will end, so they need few rounds.
_ROUNDS = 3
# A rival fits about as well as the winner if its gain is within this share of the best one.
_CLOSE_GAIN = 0.2
# A record counts by its top membership to this power, which leaves little but the sure ones.
_SURENESS = 4
# The most of a cluster's membership that doubt moves. It is enough to make its records fuzzy.
_MOST_MOVED = 0.4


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
    """Row k holds the chances that another fit puts a record of cluster k in each cluster.

    The other fits are the refits, and the rival starts that fit about as well as the winner. Of
    the two kinds, the one that moves more of a cluster's records gives its row.
    """
    gain = gains(clustering.openings.stack, clustering.rivals)
    close = clustering.rivals[gain >= gain[clustering.winner] - _CLOSE_GAIN * abs(gain).max()]
    everyone = np.arange(len(clustering.labels))
    by_rivals = _moves(clustering, [Refit(everyone, each.argmax(axis=0)) for each in close])
    by_refits = _moves(clustering, refits)
    moves = np.where((by_rivals.diagonal() < by_refits.diagonal())[:, None], by_rivals, by_refits)
    # However doubtful a cluster is, its records must stay in it, or the job would lose a cluster.
    staying = np.eye(len(moves))
    scale = _MOST_MOVED / np.maximum(1 - moves.diagonal(), _MOST_MOVED)
    doubt: Matrix = staying + scale[:, None] * (moves - staying)
    return doubt


def _moves(clustering: Clustering, fits: Sequence[Refit]) -> Matrix:
    """The share of each cluster's records that the fits put in each of the matching clusters.

    A record counts by how sure its memberships are, because they already show the doubt of one
    near a boundary.
    """
    clusters = clustering.rivals.shape[1]
    sureness = clustering.memberships.max(axis=1) ** _SURENESS
    counts = 1e-9 * np.eye(clusters)
    for each in fits:
        ours = clustering.labels[each.records]
        matched = match_labels(each.labels, clustering.memberships[each.records], clusters)
        np.add.at(counts, (ours, matched[each.labels]), sureness[each.records])
    moves: Matrix = counts / counts.sum(axis=1, keepdims=True)
    return moves
