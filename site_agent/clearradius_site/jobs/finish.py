"""The last pass over a job's records: memberships, refinement, tiers and cluster numbers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from clearradius_shared.plan import Plan
from clearradius_site.methods import clear_radius
from clearradius_site.methods.interface import Matrix, Model, Peers, SiteContext, peers_of
from clearradius_site.methods.messages import Selection
from clearradius_site.methods.tiers import FUZZY, SUB_CLEAR
from clearradius_site.numerics.blocks import map_blocks, spans
from clearradius_site.numerics.sampling import Indices, evenly
from clearradius_site.summary.space import Space

_REACH_RECORDS = 5000


@dataclass(frozen=True)
class ClusterLayout:
    """What a fit fixes for the records assigned later, in the model's own cluster order."""

    order: NDArray[np.intp]
    """The model's clusters, largest first."""
    radii: Matrix
    reach: Matrix
    """A record further than this from every prototype is far."""


@dataclass(frozen=True)
class Source:
    """Where the records' points come from: exact rows to be placed in a space, or group means."""

    blocks: Callable[[Sequence[Selection]], Callable[[int], Matrix]]
    """Given the blocks of a pass, a reader of each by its number."""
    width: int
    space: Space | None = None

    @classmethod
    def of_means(cls, site: SiteContext) -> Self:
        return cls(lambda blocks: lambda i: site.points(blocks[i]), site.view.means.shape[1])

    def points(self, records: Indices) -> Matrix:
        """Place some records, a block at a time, since rows may be far wider than points."""

        def place(span: slice) -> Matrix:
            return _placed(self.blocks([records[span]])(0), self.space)

        return np.concatenate([place(span) for span in spans(max(1, len(records)), self.width)])


@dataclass(frozen=True)
class Grading:
    """The graded records, in the site's record order and the model's own cluster order."""

    memberships: Matrix
    """Clusters × records, so that one cluster at a time can be put in another order."""
    labels: NDArray[np.int16]
    tiers: NDArray[np.int8]
    fuzzy: NDArray[np.intp]
    fuzzy_memberships: Matrix
    far: NDArray[np.bool_]
    layout: ClusterLayout


@dataclass(frozen=True)
class _Block:
    """All that a worker needs about some records."""

    model: Model
    plan: Plan
    rows: Matrix
    space: Space | None
    present: NDArray[np.bool_]
    peers: Peers

    def memberships(self) -> tuple[Matrix, Matrix]:
        return self.model.memberships(_placed(self.rows, self.space), self.present, self.peers)


def finish(
    site: SiteContext,
    model: Model,
    peers: Peers,
    source: Source,
    fixed: ClusterLayout | None = None,
) -> Grading:
    plan, present = site.plan, site.present
    records, clusters = len(present), len(model.prototypes)
    width = max(source.width, clusters)

    def over(blocks: Sequence[Selection], work: Callable[..., Any], *more: Any) -> Iterator[Any]:
        read = source.blocks(blocks)

        def load(number: int) -> tuple[Any, ...]:
            chosen = blocks[number]
            theirs = peers_of(peers, chosen)
            return _Block(model, plan, read(number), source.space, present[chosen], theirs), *more

        return map_blocks(work, range(len(blocks)), load)

    if fixed:
        reach = fixed.reach
    else:
        some = evenly(np.arange(records), _REACH_RECORDS)
        theirs = peers_of(peers, some)
        reach = _reach(_Block(model, plan, source.points(some), None, present[some], theirs))
    memberships = np.empty((clusters, records), site.view.means.dtype)
    labels, tiers = np.empty(records, np.int16), np.empty(records, np.int8)
    far, sums = np.empty(records, bool), np.zeros((clusters, 2))
    blocks = spans(records, width)
    for span, (*block, block_sums) in zip(blocks, over(blocks, _grade, reach), strict=True):
        memberships[:, span], labels[span], tiers[span], far[span] = block
        sums += block_sums
    radii = fixed.radii if fixed else clear_radius.radii_from(sums)

    fuzzy = np.flatnonzero(tiers == FUZZY)
    before = memberships[:, fuzzy].T
    if plan.refine and site.is_target:
        parts = [fuzzy[span] for span in spans(len(fuzzy), width)]
        for part, after in zip(parts, over(parts, _refine, radii), strict=True):
            memberships[:, part], labels[part], tiers[part] = after

    layout = fixed or ClusterLayout(_largest_first(labels, clusters), radii, reach)
    return Grading(memberships, labels, tiers, fuzzy, before, far, layout)


def _largest_first(labels: NDArray[np.int16], clusters: int) -> NDArray[np.intp]:
    """Clusters of one size go by their first records, so that no start decides their numbers."""
    firsts = np.array([np.argmax(labels == cluster) for cluster in range(clusters)])
    return np.lexsort([firsts, -np.bincount(labels, minlength=clusters)])


def _placed(rows: Matrix, space: Space | None) -> Matrix:
    return rows if space is None else space.place(rows)


def _labelled(u: Matrix, plan: Plan) -> tuple[Matrix, NDArray[np.intp], NDArray[np.int8]]:
    by_cluster = clear_radius.columns(u)
    return by_cluster, by_cluster.argmax(axis=0), clear_radius.tiers_of(by_cluster.T, plan)


def _grade(
    block: _Block, reach: Matrix
) -> tuple[Matrix, NDArray[np.intp], NDArray[np.int8], NDArray[np.bool_], Matrix]:
    u, distances = block.memberships()
    by_cluster, labels, tiers = _labelled(u, block.plan)
    # An absent record has no distance, so it must not count towards a clear radius.
    measured = np.where(block.present, tiers, np.int8(SUB_CLEAR))
    far = (clear_radius.columns(distances) > reach[:, None]).all(axis=0) & block.present
    sums = clear_radius.clear_sums(by_cluster.T, distances, measured)
    return by_cluster, labels, tiers, far, sums


def _refine(block: _Block, radii: Matrix) -> tuple[Matrix, NDArray[np.intp], NDArray[np.int8]]:
    u, distances = block.memberships()
    refined = block.model.refined(u, distances, radii)
    return _labelled(np.where(block.present[:, None], refined, u), block.plan)


def _reach(block: _Block) -> Matrix:
    """Tukey's far-out fence on records' distances, in units of their own cluster's mean one."""
    u, distances = block.memberships()
    labels, clusters = u[block.present].argmax(axis=1), u.shape[1]
    if not len(labels):
        return np.full(clusters, np.inf)
    own = distances[block.present][np.arange(len(labels)), labels]
    # One average record joins each cluster, so that a tiny cluster has a sensible unit.
    unit = (np.bincount(labels, own, clusters) + own.mean() + 1e-30) / (
        np.bincount(labels, minlength=clusters) + 1
    )
    low, high = np.quantile(own / unit[labels], [0.25, 0.75])
    reach: Matrix = unit * max(high + 3 * (high - low), 2.0)
    return reach
